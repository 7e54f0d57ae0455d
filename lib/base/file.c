#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <dirent.h>
#include <poll.h>

#include "base/text.h"

#define READ_CHUNK_BYTES 65536
#define LISTEN_BACKLOG   4096

void
mce_fd_close(int *fd)
{
    if (*fd != -1) {
        int saved = errno;

        close(mce_fd_take(fd));
        errno = saved;
    }
}

int
mce_fd_take(int *fd)
{
    int taken = *fd;

    *fd = -1;

    return taken;
}

int
mce_fd_read_all(int fd, mce_buf_t *out, mce_err_t *err)
{
    for (;;) {
        size_t spare = out->capacity ? out->capacity - out->len - 1 : 0;
        size_t limit = MCE_MIN(spare ? spare : READ_CHUNK_BYTES,
                               out->max_bytes - out->len);
        char probe;
        char *to = limit ? mce_buf_reserve(out, limit) : &probe;

        if (to == NULL) {
            return mce_fail_memory(err);
        }

        ssize_t n = read(fd, to, limit ? limit : 1);

        if (n == 0) {
            return MCE_OK;
        }

        if (n == -1 && errno != EINTR) {
            return mce_fail_errno(err, "read");
        }

        if (n > 0 && limit == 0) {
            return mce_fail(err, MCE_E_LIMIT,
                            "larger than the limit of %zu bytes",
                            out->max_bytes);
        }

        if (n > 0) {
            mce_buf_commit(out, (size_t) n);
        }
    }
}

int
mce_fd_write_all(int fd, mce_str_t bytes, mce_err_t *err)
{
    while (bytes.len > 0) {
        ssize_t n = write(fd, bytes.data, bytes.len);

        /* Whoever gave us the descriptor may have left it non-blocking. */
        if (n == -1 && errno == EAGAIN) {
            (void) poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);

        } else if (n == -1 && errno != EINTR) {
            return mce_fail_errno(err, "write");
        }

        bytes = mce_str_slice(bytes, (size_t) MCE_MAX(n, 0), bytes.len);
    }

    return MCE_OK;
}

int
mce_path_format(char path[PATH_MAX], mce_err_t *err, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    int len = vsnprintf(path, PATH_MAX, fmt, args);
    va_end(args);

    if (len < 0 || len >= PATH_MAX) {
        return mce_fail(err, MCE_E_LIMIT, "path \"%.80s...\" is too long",
                        path);
    }

    return MCE_OK;
}

/*
 * The kernel grants a read lease only while nobody has the file open for
 * writing, and keeps new writers waiting until we close it.  It announces them
 * by a signal, for which SIGURG is harmless.  A network file system refuses
 * leases for reasons of its own, so its refusal says nothing.
 */
static bool
has_writer(int fd)
{
    struct statfs fs;

    return fcntl(fd, F_SETSIG, SIGURG) == 0
           && fcntl(fd, F_SETLEASE, F_RDLCK) == -1 && errno == EAGAIN
           && fstatfs(fd, &fs) == 0 && fs.f_type != NFS_SUPER_MAGIC
           && fs.f_type != CIFS_SUPER_MAGIC && fs.f_type != SMB2_SUPER_MAGIC;
}

static int
read_file(const char *path, const char *name, bool closed_only, mce_buf_t *out,
          mce_err_t *err)
{
    struct stat st;

    /* O_NONBLOCK, or opening a FIFO would wait for a writer. */
    mce_auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd == -1 || fstat(fd, &st) == -1) {
        mce_err_set_errno(err, "open \"%s\"", name);
        err->code = err->saved_errno == ENOENT ? MCE_E_NOT_FOUND : err->code;
        return MCE_ERROR;
    }

    if (!S_ISREG(st.st_mode)) {
        return mce_fail(err, MCE_E_VALIDATION, "\"%s\" is not a regular file",
                        name);
    }

    if (closed_only && has_writer(fd)) {
        return mce_fail(err, MCE_E_BUSY, "%s is still open for writing", name);
    }

    size_t limit = out->max_bytes - out->len;

    if ((uint64_t) st.st_size > limit) {
        return mce_fail(err, MCE_E_LIMIT,
                        "\"%s\", at %jd bytes, is larger than the limit of %zu "
                        "bytes",
                        name, (intmax_t) st.st_size, out->max_bytes);
    }

    /* One byte more, so that finding the end grows nothing. */
    mce_buf_reserve(out, MCE_MIN((size_t) st.st_size + 1, limit));

    if (mce_fd_read_all(fd, out, err) != MCE_OK) {
        return mce_wrap(err, "\"%s\"", name);
    }

    return MCE_OK;
}

int
mce_file_read(const char *path, mce_buf_t *out, mce_err_t *err)
{
    return read_file(path, path, false, out, err);
}

int
mce_file_read_as(const char *path, const char *name, mce_buf_t *out,
                 mce_err_t *err)
{
    return read_file(path, name, false, out, err);
}

int
mce_file_read_closed(const char *path, mce_buf_t *out, mce_err_t *err)
{
    return read_file(path, path, true, out, err);
}

int
mce_file_read_text(const char *path, mce_buf_t *out, mce_err_t *err)
{
    if (mce_file_read(path, out, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (mce_text_normalize(out, err) != MCE_OK) {
        return mce_wrap(err, "%s", path);
    }

    return MCE_OK;
}

static int
open_parent(const char *path, int flags)
{
    const char *slash = strrchr(path, '/');
    char parent[PATH_MAX] = ".";

    if (slash != NULL) {
        mce_str_copy(parent, sizeof(parent),
                     (mce_str_t){path, (size_t) (slash - path) + 1});
    }

    return open(parent, flags | O_DIRECTORY | O_CLOEXEC);
}

static int
inherit_owner(int fd, const char *path, bool replacing)
{
    struct stat st;

    if (geteuid() != 0) {
        return 0;
    }

    if (!replacing || lstat(path, &st) == -1) {
        mce_auto_close int parent = open_parent(path, O_PATH);

        if (parent == -1 || fstat(parent, &st) == -1) {
            return -1;
        }
    }

    /* Root in a container may lack CAP_CHOWN, or a mapping for the owner. */
    if (fchown(fd, st.st_uid, st.st_gid) == -1 && errno != EPERM
        && errno != EINVAL) {
        return -1;
    }

    return 0;
}

int
mce_file_replace(const char *path, mce_str_t bytes, mode_t mode, bool durable,
                 mce_err_t *err)
{
    char temporary[PATH_MAX];

    if (mce_path_format(temporary, err, "%s.tmp-XXXXXX", path) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_auto_close int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd == -1) {
        return mce_fail_errno(err, "write \"%s\"", path);
    }

    if (mce_fd_write_all(fd, bytes, err) != MCE_OK) {
        unlink(temporary);
        return mce_wrap(err, "\"%s\"", path);
    }

    if (fchmod(fd, mode) == -1 || inherit_owner(fd, path, true) == -1
        || (durable && fsync(fd) == -1) || close(mce_fd_take(&fd)) == -1
        || rename(temporary, path) == -1)
    {
        mce_err_set_errno(err, "write \"%s\"", path);
        unlink(temporary);
        return MCE_ERROR;
    }

    if (durable) {
        mce_auto_close int parent = open_parent(path, O_RDONLY);

        if (parent == -1 || fsync(parent) == -1) {
            return mce_fail_errno(err, "sync the folder of \"%s\"", path);
        }
    }

    return MCE_OK;
}

int
mce_file_read_json(mce_json_t *json, const char *path, size_t max_bytes,
                   mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(max_bytes);

    *json = (mce_json_t){0};

    if (mce_file_read(path, &text, err) != MCE_OK) {
        return err->code == MCE_E_NOT_FOUND ? MCE_OK : MCE_ERROR;
    }

    if (mce_json_parse(mce_arena_copy(arena, mce_buf_str(&text)), json, err)
        != MCE_OK)
    {
        json->raw = MCE_STR("null");
    }

    return mce_arena_check(arena, path, err);
}

int
mce_dir_list(const char *const **names, const char *path, const char *suffix,
             mce_arena_t *arena, mce_err_t *err)
{
    struct dirent **entries = NULL;
    int found = scandir(path, &entries, NULL, versionsort);

    if (found == -1 && errno != ENOENT && errno != ENOTDIR) {
        return mce_fail_errno(err, "open \"%s\"", path);
    }

    const char **next =
        mce_arena_array(arena, (size_t) MCE_MAX(found, 0) + 1, sizeof(char *));

    *names = next;

    for (int i = 0; i < found; i++) {
        mce_str_t name = mce_str(entries[i]->d_name);

        if (next != NULL && name.data[0] != '.' && mce_str_ends(name, suffix)) {
            *next++ = mce_arena_copy(arena, name).data;
        }

        free(entries[i]);
    }

    free(entries);

    return mce_arena_check(arena, path, err);
}

int
mce_dir_make(const char *path, mode_t mode, mce_err_t *err)
{
    if (mkdir(path, mode) == -1) {
        return errno == EEXIST
                   ? MCE_OK
                   : mce_fail_errno(err, "make folder \"%s\"", path);
    }

    mce_auto_close int fd =
        open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    /* The mode is set again because mkdir() applied the umask. */
    if (fd == -1 || fchmod(fd, mode) == -1
        || inherit_owner(fd, path, false) == -1) {
        return mce_fail_errno(err, "make folder \"%s\"", path);
    }

    return MCE_OK;
}

/* A long path is reached through "*parent", which must stay open meanwhile. */
static int
unix_address(const char *path, struct sockaddr_un *addr, int *parent)
{
    const char *name = strrchr(path, '/');

    *addr = (struct sockaddr_un){.sun_family = AF_UNIX};

    if (mce_str_copy(addr->sun_path, sizeof(addr->sun_path), mce_str(path))) {
        return 0;
    }

    *parent = open_parent(path, O_PATH);

    if (*parent == -1) {
        return -1;
    }

    if (name == NULL
        || (size_t) snprintf(addr->sun_path, sizeof(addr->sun_path),
                             "/proc/self/fd/%d%s", *parent, name)
               >= sizeof(addr->sun_path))
    {
        errno = ENAMETOOLONG;
        return -1;
    }

    return 0;
}

int
mce_unix_connect(const char *path, mce_err_t *err)
{
    struct sockaddr_un addr;
    mce_auto_close int parent = -1;
    mce_auto_close int fd =
        socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd == -1 || unix_address(path, &addr, &parent) == -1
        || connect(fd, (struct sockaddr *) &addr, sizeof(addr)) == -1)
    {
        return mce_fail_errno(err, "connect to \"%s\"", path);
    }

    return mce_fd_take(&fd);
}

int
mce_unix_listen(const char *path, mode_t mode, mce_err_t *err)
{
    struct sockaddr_un addr;
    mce_auto_close int parent = -1;
    mce_auto_close int fd =
        socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd == -1 || unix_address(path, &addr, &parent) == -1
        || (unlink(path) == -1 && errno != ENOENT)
        || bind(fd, (struct sockaddr *) &addr, sizeof(addr)) == -1
        || chmod(path, mode) == -1 || listen(fd, LISTEN_BACKLOG) == -1)
    {
        return mce_fail_errno(err, "listen on \"%s\"", path);
    }

    return mce_fd_take(&fd);
}

bool
mce_path_is_inside(const char *path, const char *folder)
{
    size_t len = strlen(folder);

    return len > 0 && strncmp(path, folder, len) == 0
           && (path[len] == '/' || path[len] == '\0' || folder[len - 1] == '/');
}
