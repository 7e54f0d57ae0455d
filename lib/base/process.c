#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the child.  It returns only on failure, with errno set. */
static void
become(const char *program, const mce_process_t *process, pid_t parent)
{
    sigset_t none;

    for (int i = 0; i < 3; i++) {
        int fd = process->stdio[i] != -1
                     ? process->stdio[i]
                     : open("/dev/null", O_RDWR | O_CLOEXEC);

        if (fd == i) {
            (void) fcntl(fd, F_SETFD, 0);

        } else if (dup2(fd, i) == -1) {
            return;
        }
    }

    if (process->service
        && (signal(SIGTERM, SIG_DFL) == SIG_ERR || setsid() == -1
            || prctl(PR_SET_PDEATHSIG, SIGTERM) == -1 || getppid() != parent))
    {
        return;
    }

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(process->max_seconds);
    execve(program, (char *const *) process->argv, process->env);
}

int
mce_process_start(pid_t *pid, const mce_process_t *process, mce_err_t *err)
{
    const char *program =
        process->program ? process->program : process->argv[0];
    pid_t parent = getpid();
    int ends[2];
    int why = 0;

    /* The child writes its errno here; a successful exec closes it instead. */
    if (pipe2(ends, O_CLOEXEC) == -1) {
        return mce_fail_errno(err, "run %s", program);
    }

    mce_auto_close int report = ends[0];
    pid_t child = fork();

    if (child == 0) {
        become(program, process, parent);
        why = errno;
        _exit(write(ends[1], &why, sizeof(why)) > 0 ? 127 : 126);
    }

    mce_fd_close(&ends[1]);

    if (child != -1 && TEMP_FAILURE_RETRY(read(report, &why, sizeof(why))) <= 0)
    {
        *pid = child;
        return MCE_OK;
    }

    if (child != -1) {
        waitpid(child, NULL, 0);
        errno = why;
    }

    return mce_fail_errno(err, "run %s", program);
}
