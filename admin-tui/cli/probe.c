#include "cli/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/version.h"
#include "compile/pipe.h"
#include "config/engine.h"

#define TIMEOUT_SECONDS  5
#define ENGINE_SECONDS   15 /* Podman starts at the first request */
#define ANSWER_MAX_BYTES (1 << 20)

int
mce_probe_helper(const mce_paths_t *paths, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(ANSWER_MAX_BYTES);
    mce_auto_buf mce_buf_t blob = MCE_BUF(ANSWER_MAX_BYTES);
    mce_auto_close int fd = mce_unix_connect(paths->worker_socket, err);
    mce_pipe_t pipe = {fd, fd, mce_clock_steady_ms() + TIMEOUT_SECONDS * 1000};
    mce_json_t head;

    if (fd == -1) {
        return MCE_ERROR;
    }

    mce_json_put_int(&text, "version", MCE_WORKER_PROTOCOL);

    if (mce_pipe_send(&pipe, "status", &text, MCE_STR_EMPTY, err) != MCE_OK
        || mce_pipe_receive(&pipe, &text, &head, &blob, err) != MCE_OK)
    {
        return mce_fail(err, MCE_E_UNAVAILABLE, "the helper does not answer");
    }

    if (mce_json_get_bool(head, "healthy")) {
        return MCE_OK;
    }

    mce_auto_arena mce_arena_t arena = MCE_ARENA(4 * ANSWER_MAX_BYTES);
    mce_json_t refusal;

    /* A peer or a version that it refuses gets a result object instead. */
    if (mce_json_parse(mce_buf_str(&blob), &refusal, err) == MCE_OK) {
        return mce_fail(err, MCE_E_DENIED, "%s",
                        mce_json_get_str(refusal, "error", &arena).data);
    }

    return mce_fail(err, MCE_E_BUSY, "%s",
                    mce_json_get_str(head, "reason", &arena).data);
}

int
mce_probe_nginx(int port, const char *socket, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(4 * ANSWER_MAX_BYTES);
    mce_auto_buf mce_buf_t body = MCE_BUF(ANSWER_MAX_BYTES);
    mce_curl_options_t options = {
        .url = {.host = MCE_STR("127.0.0.1"),
                .port = port == -1 ? 80 : port,
                .path = MCE_STR("/health")},
        .socket = port == -1 ? socket : NULL,
        .proxy = "",
        .timeout_ms = TIMEOUT_SECONDS * 1000L,
        .body = &body,
    };
    CURL *curl = NULL;
    mce_json_t health;
    bool answered = mce_curl_prepare(&curl, &options)
                    && curl_easy_perform(curl) == CURLE_OK;

    curl_easy_cleanup(curl);

    if (!answered || mce_json_parse(mce_buf_str(&body), &health, err) != MCE_OK)
    {
        return mce_fail(err, MCE_E_UNAVAILABLE, "nginx does not answer");
    }

    return mce_json_get_bool(health, "healthy")
               ? MCE_OK
               : mce_fail(err, MCE_E_BUSY, "%s",
                          mce_json_get_str(health, "reason", &arena).data);
}

int
mce_probe_engine(const mce_settings_t *settings, const char *path,
                 mce_buf_t *body, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ANSWER_MAX_BYTES);
    mce_curl_options_t options;
    CURL *curl = NULL;
    long os_errno = 0;

    if (mce_engine_locate(&options, settings->docker_host,
                          settings->docker_cert_path, &arena, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    options.url.path = mce_str(path);
    options.timeout_ms = ENGINE_SECONDS * 1000L;
    options.body = body;

    CURLcode result = mce_curl_prepare(&curl, &options)
                          ? curl_easy_perform(curl)
                          : CURLE_FAILED_INIT;
    long status = mce_curl_status(curl);

    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &os_errno);
    curl_easy_cleanup(curl);

    if (result != CURLE_OK && os_errno == EACCES) {
        return mce_fail(err, MCE_E_DENIED, "this user may not use %s",
                        settings->docker_host);
    }

    if (result != CURLE_OK) {
        return mce_fail(err, MCE_E_UNAVAILABLE, "no engine answers at %s (%s)",
                        settings->docker_host, curl_easy_strerror(result));
    }

    if (status != 200) {
        return mce_fail(err,
                        status == 404 ? MCE_E_NOT_FOUND : MCE_E_UNAVAILABLE,
                        "the engine at %s answered HTTP %ld",
                        settings->docker_host, status);
    }

    return MCE_OK;
}

int
mce_probe_program(char path[PATH_MAX], const char *name, mce_err_t *err)
{
    const char *lists[] = {getenv("PATH"), "/usr/local/sbin:/usr/sbin:/usr/bin:"
                                           "/usr/local/nginx/sbin"};
    struct stat status;

    for (size_t i = 0; i < MCE_COUNT(lists); i++) {
        mce_str_t rest = mce_str(lists[i]);

        for (mce_str_t folder; mce_str_next(&rest, ':', &folder);) {
            if (mce_str_starts(folder, "/")
                && mce_path_format(path, err, "%.*s/%s", MCE_STR_ARG(folder),
                                   name)
                       == MCE_OK
                && stat(path, &status) == 0 && S_ISREG(status.st_mode)
                && access(path, X_OK) == 0)
            {
                return MCE_OK;
            }
        }
    }

    return mce_fail(err, MCE_E_NOT_FOUND, "%s is not installed", name);
}

void
mce_probe_environment(char *env[MCE_ENVIRONMENT_SIZE])
{
    size_t count = 0;

    for (char **at = environ; *at && count + 1 < MCE_ENVIRONMENT_SIZE; at++) {
        if (mce_str_starts(mce_str(*at), "LD_")
            || mce_str_starts(mce_str(*at), "ASAN_OPTIONS="))
        {
            env[count++] = *at;
        }
    }

    env[count] = NULL;
}

int
mce_probe_output(const char *const *argv, mce_buf_t *out, mce_err_t *err)
{
    char *env[MCE_ENVIRONMENT_SIZE];
    int ends[2];
    int status = -1;

    if (pipe2(ends, O_CLOEXEC) == -1) {
        return mce_fail_errno(err, "run %s", argv[0]);
    }

    mce_probe_environment(env);

    mce_auto_close int from_child = ends[0];
    mce_process_t process = {.argv = argv,
                             .env = env,
                             .stdio = {-1, ends[1], ends[1]},
                             .max_seconds = 2 * TIMEOUT_SECONDS};
    pid_t pid;
    int rc = mce_process_start(&pid, &process, err);

    mce_fd_close(&ends[1]);

    if (rc != MCE_OK) {
        return MCE_ERROR;
    }

    rc = mce_fd_read_all(from_child, out, err);
    mce_fd_close(&from_child);
    waitpid(pid, &status, 0);

    if (rc == MCE_OK && status != 0) {
        mce_str_t rest = mce_buf_str(out);
        mce_str_t line = MCE_STR_EMPTY;

        mce_str_next(&rest, '\n', &line);

        return mce_fail(err, MCE_E_EXECUTION, "%s failed: %.*s", argv[0],
                        MCE_STR_ARG(line));
    }

    return rc;
}
