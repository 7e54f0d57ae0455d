/* mce run: the files that a script has attached are written to a folder. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"
#include "cli/remote.h"
#include "wire/attachment.h"

#define MAX_NAMESAKES 1000

/* Nothing is overwritten: "a.csv" becomes "2-a.csv" if it is taken. */
static int
create(char path[PATH_MAX], const char *folder, const char *name,
       mce_err_t *err)
{
    for (int n = 1; n <= MAX_NAMESAKES; n++) {
        if ((n == 1 ? mce_path_format(path, err, "%s/%s", folder, name)
                    : mce_path_format(path, err, "%s/%d-%s", folder, n, name))
            != MCE_OK)
        {
            return -1;
        }

        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

        if (fd != -1) {
            return fd;
        }

        if (errno != EEXIST) {
            break;
        }
    }

    return mce_fail_errno(err, "create \"%s\"", path);
}

static int
copy_part(const mce_invocation_t *call, mce_json_t file, int64_t part, int fd,
          mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MCE_ANSWER_MAX_BYTES);
    mce_auto_buf mce_buf_t request = mce_request_begin("run.file");
    mce_auto_buf mce_buf_t bytes = MCE_BUF(2 * MCE_PART_BYTES);
    mce_invocation_t one = *call;
    mce_json_t answer;

    one.arena = &arena;
    mce_json_put_raw(&request, "result_id",
                     mce_json_get(file, "result_id").raw);
    mce_json_put_int(&request, "part", part);

    if (mce_remote_call(&one, &request, MCE_STR_EMPTY, &answer, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (!mce_base64_decode(&bytes, mce_json_str(answer, &arena)) || bytes.failed
        || arena.failed)
    {
        return mce_fail_memory(err);
    }

    return mce_fd_write_all(fd, mce_buf_str(&bytes), err);
}

static int
save_file(const mce_invocation_t *call, const char *folder, mce_json_t file,
          mce_err_t *err)
{
    mce_auto_buf mce_buf_t name = MCE_BUF(MCE_FILE_NAME_MAX_BYTES);
    int64_t bytes = mce_json_get_int(file, "size");
    char path[PATH_MAX];

    mce_attachment_put_name(&name, mce_json_get_str(file, "name", call->arena));

    mce_auto_close int fd = create(path, folder, mce_buf_str(&name).data, err);

    if (fd == -1) {
        return MCE_ERROR;
    }

    for (int64_t part = 0; part * MCE_PART_BYTES < bytes; part++) {
        if (copy_part(call, file, part, fd, err) != MCE_OK) {
            unlink(path);
            return mce_wrap(err, "write \"%s\"", path);
        }
    }

    (void) fprintf(stderr, "mce: wrote %s\n", path);

    return MCE_OK;
}

int
mce_run_save_files(const mce_invocation_t *call, mce_json_t result,
                   mce_err_t *err)
{
    const char *folder = mce_option(call, "files");

    folder = folder != NULL ? folder : "mce-files";

    mce_json_each (file, mce_json_get(result, "files")) {
        if (mkdir(folder, 0700) == -1 && errno != EEXIST) {
            return mce_fail_errno(err, "make the folder \"%s\" (--files)",
                                  folder);
        }

        if (save_file(call, folder, file, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}
