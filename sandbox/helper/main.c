#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/frame.h"
#include "base/version.h"
#include "helper/base/log.h"
#include "helper/service.h"

#define EXIT_USAGE 2

#define MAX_DESCRIPTORS 65536

static const char usage[] =
    "Usage: mce-helper [--dir DIR] [--trial]\n"
    "\n"
    "Runs agents' scripts in sandboxes, and makes their API calls, for the\n"
    "MCE module in nginx. It stays in the foreground and logs to stderr.\n"
    "\n"
    "  --dir DIR   the folder with swaggers.yaml and .env\n"
    "              (default: $MCE_DIR, or else " MCE_DEFAULT_DIR ")\n"
    "  --trial     as under \"mce up\": admit this user without a key until the\n"
    "              first one is made, and cancel running scripts on SIGTERM\n"
    "  --admin-only  for the mce command: serve \"mce server\" and \"mce secret\"\n"
    "              on standard input, and run no script\n"
    "  --help      print this and exit\n"
    "  --version   print the version and exit\n"
    "\n"
    "SIGHUP reads the folder again. SIGTERM lets running scripts finish, and\n"
    "then removes every sandbox; a second one cancels them.\n";

/* Its memory holds every credential: no core file, and no tracing by a peer. */
static int
prepare_process(mce_err_t *err)
{
    struct rlimit files;

    if (prctl(PR_SET_DUMPABLE, 0) != 0) {
        return mce_fail_errno(err, "make the process undumpable");
    }

    if (getrlimit(RLIMIT_NOFILE, &files) == 0
        && files.rlim_cur < MAX_DESCRIPTORS) {
        files.rlim_cur = MCE_MIN(files.rlim_max, MAX_DESCRIPTORS);
        (void) setrlimit(RLIMIT_NOFILE, &files);
    }

    /* The unit's CAP_LEASE is for the helper, and not for what it starts. */
    (void) prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    (void) signal(SIGPIPE, SIG_IGN);

    if (sodium_init() < 0) {
        return mce_fail(err, MCE_E_SYSTEM, "libsodium did not start");
    }

    return MCE_OK;
}

static int
make_folders(const mce_paths_t *paths, mce_err_t *err)
{
    struct stat status;

    if (stat(paths->dir, &status) != 0) {
        return mce_fail_errno(err, "folder \"%s\" (\"mce init\" makes one)",
                              paths->dir);
    }

    if (mce_dir_make(paths->var, 0755, err) != MCE_OK
        || mce_dir_make(paths->run, 0755, err) != MCE_OK
        || mce_dir_make(paths->view, 0700, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_dir_make(paths->state, 0700, err);
}

/* Mode 0600, since whoever can open the file can hold the lock. */
static int
take_lock(const mce_paths_t *paths, int *fd, mce_err_t *err)
{
    *fd = open(paths->helper_lock, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
               0600);

    if (*fd == -1) {
        return mce_fail_errno(err, "open \"%s\"", paths->helper_lock);
    }

    if (flock(*fd, LOCK_EX | LOCK_NB) == 0) {
        return MCE_OK;
    }

    if (errno == EWOULDBLOCK) {
        return mce_fail(err, MCE_E_CONFLICT,
                        "another mce-helper is already serving \"%s\"; stop "
                        "it, or give this one a folder of its own",
                        paths->dir);
    }

    return mce_fail_errno(err, "lock \"%s\"", paths->helper_lock);
}

/* The command that started this helper reads no log. */
static void
tell_command(const mce_err_t *why)
{
    mce_auto_buf mce_buf_t frame = MCE_BUF(8 * MCE_ERR_MAX_BYTES);
    size_t start = mce_frame_begin(&frame, "error");
    mce_err_t ignored;

    mce_json_put_text(&frame, "code", mce_code_name(why->code));
    mce_json_put_text(&frame, "message", why->message);
    mce_frame_end(&frame, start, MCE_STR_EMPTY);
    (void) mce_fd_write_all(STDIN_FILENO, mce_buf_str(&frame), &ignored);
}

static int
serve(const char *dir, mce_service_mode_t mode)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(1024 * 1024);
    mce_auto_close int lock = -1;
    mce_paths_t paths;
    mce_err_t err;

    if (prepare_process(&err) != MCE_OK
        || mce_paths_init(&paths, dir, &arena, &err) != MCE_OK
        || (mode != MCE_SERVICE_ADMIN_ONLY
            && (make_folders(&paths, &err) != MCE_OK
                || take_lock(&paths, &lock, &err) != MCE_OK))
        || mce_service_run(&paths, mode, &err) != MCE_OK)
    {
        if (mode == MCE_SERVICE_ADMIN_ONLY) {
            tell_command(&err);
        }

        mce_log(MCE_LOG_ERROR, NULL, "mce-helper cannot start: %s",
                err.message);
        return EXIT_FAILURE;
    }

    mce_log(MCE_LOG_INFO, NULL, "stopped");

    return EXIT_SUCCESS;
}

int
main(int argc, char **argv)
{
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'd'},
        {"trial", no_argument, NULL, 't'},
        {"admin-only", no_argument, NULL, 'a'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    const char *dir = NULL;
    mce_service_mode_t mode = MCE_SERVICE_NORMAL;
    int option;

    while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
        switch (option) {
        case 'd':
            dir = optarg;
            break;

        case 't':
            mode = MCE_SERVICE_TRIAL;
            break;

        case 'a':
            mode = MCE_SERVICE_ADMIN_ONLY;
            break;

        case 'h':
            (void) fputs(usage, stdout);
            return EXIT_SUCCESS;

        case 'V':
            (void) puts("mce-helper " MCE_VERSION);
            return EXIT_SUCCESS;

        default:
            (void) fputs("Try \"mce-helper --help\".\n", stderr);
            return EXIT_USAGE;
        }
    }

    if (optind < argc) {
        (void) fprintf(stderr,
                       "mce-helper takes no arguments; name a folder with "
                       "--dir.\n");
        return EXIT_USAGE;
    }

    int status = serve(dir, mode);

    mce_log_flush();

    return status;
}
