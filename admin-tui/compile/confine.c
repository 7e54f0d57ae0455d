#include "compile/confine.h"

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZED true
#endif
#endif

#if !defined(SANITIZED) && defined(__SANITIZE_ADDRESS__)
#define SANITIZED true
#elif !defined(SANITIZED)
#define SANITIZED false
#endif

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#elif defined(__i386__)
#define ARCHITECTURE AUDIT_ARCH_I386
#elif defined(__arm__)
#define ARCHITECTURE AUDIT_ARCH_ARM
#elif defined(__riscv)
#define ARCHITECTURE AUDIT_ARCH_RISCV64
#elif defined(__s390x__)
#define ARCHITECTURE AUDIT_ARCH_S390X
#elif defined(__powerpc64__)
#define ARCHITECTURE AUDIT_ARCH_PPC64LE
#else
#error "add this architecture's AUDIT_ARCH_ value"
#endif

#define LOAD(field)                                                            \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, (action))
#define ALLOW(call)                                                            \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                     \
        RETURN(SECCOMP_RET_ALLOW)

static int
filter_calls(void)
{
    struct sock_filter filter[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
        RETURN(SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        ALLOW(read),
        ALLOW(write),
        ALLOW(brk),
#ifdef SYS_mmap2
        ALLOW(mmap2),
#else
        ALLOW(mmap),
#endif
        ALLOW(mremap),
        ALLOW(munmap),
        ALLOW(madvise),
        ALLOW(futex),
#ifdef SYS_futex_time64
        ALLOW(futex_time64),
#endif
        ALLOW(clock_gettime),
        ALLOW(getrandom),
        ALLOW(sysinfo), /* glibc's qsort() asks how much memory there is */
        ALLOW(exit_group),

        /* Not fatal, since malloc() tries to read a file in /proc. */
        RETURN(SECCOMP_RET_ERRNO | EPERM),
    };

    struct sock_fprog program = {MCE_COUNT(filter), filter};

    /* A positive result names a thread that could not be given the filter. */
    long refused = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                           SECCOMP_FILTER_FLAG_TSYNC, &program);

    return refused == 0 ? 0 : -1;
}

/* In a container, root may be the only user, or be unable to leave. */
static int
become_nobody(void)
{
    if (geteuid() != 0
        || (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0
            && setresuid(NOBODY, NOBODY, NOBODY) == 0))
    {
        return 0;
    }

    return errno == EINVAL || errno == EPERM ? 0 : -1;
}

static int
set_limits(void)
{
    static const struct {
        int resource;
        rlim_t value;
    } limits[] = {
        {RLIMIT_CPU, MCE_CONFINE_CPU_SECONDS},
        {RLIMIT_AS, (rlim_t) MCE_CONFINE_MEMORY_MB << 20},
        {RLIMIT_CORE, 0},
        {RLIMIT_FSIZE, 0},
        {RLIMIT_NOFILE, 0},
        {RLIMIT_NPROC, 0},
    };

    for (size_t i = 0; i < MCE_COUNT(limits); i++) {
        struct rlimit limit;

        if (getrlimit(limits[i].resource, &limit) == -1) {
            return -1;
        }

        limit.rlim_cur = MCE_MIN(limit.rlim_cur, limits[i].value);
        limit.rlim_max = limit.rlim_cur;

        if (setrlimit(limits[i].resource, &limit) == -1) {
            return -1;
        }
    }

    return 0;
}

int
mce_confine_privileges(mce_err_t *err)
{
    closefrom(STDERR_FILENO + 1);

    /* Changing user clears the death signal, so that comes after. */
    if (chdir("/") == -1 || become_nobody() == -1
        || prctl(PR_SET_PDEATHSIG, SIGKILL) == -1
        || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == -1)
    {
        return mce_fail_errno(err, "drop the compiler's privileges");
    }

    return MCE_OK;
}

int
mce_confine_calls(mce_err_t *err)
{
    if (!SANITIZED
        && (close(STDERR_FILENO) == -1 || set_limits() == -1
            || filter_calls() == -1))
    {
        return mce_fail_errno(err, "confine the compiler");
    }

    return MCE_OK;
}
