/* A container's life until its removal: create, attach, start, and its end. */

#include "helper/backend/docker.h"

#include <stdio.h>

#include "helper/base/log.h"

#define EVENTS_TIMEOUT_MS 2000
#define MAX_SPEC_BYTES    (4 << 20)
#define MAX_KEPT_BYTES    (256 * 1024)

static const char rebuild[] =
    "build the image again, with \"make image\" or mce-image";

static bool
contains(mce_str_t text, const char *part)
{
    return mce_str_find(text, mce_str(part)) != MCE_NOT_FOUND;
}

static void
on_events(void *data, long status, mce_str_t reply, const mce_err_t *failure)
{
    mce_container_t *container = data;
    mce_sandbox_t *sandbox = &container->sandbox;

    (void) status;

    if (contains(reply, "\"oom\"")) {
        mce_sandbox_fail_memory(sandbox);

    } else if (failure != NULL) {
        mce_docker_lose_touch(mce_container_docker(container));
        mce_sandbox_fail(sandbox, failure);

    } else {
        mce_sandbox_fail_ended(sandbox, rebuild);
    }
}

/*
 * One that was killed outright has no last words, and may be gone already.
 * But the engine remembers its recent events.
 */
static void
explain_end(mce_container_t *container)
{
    char path[192];

    if (container->sandbox.last_words_len > 0
        && container->sandbox.program == NULL) {
        mce_sandbox_fail_ended(&container->sandbox, rebuild);
        return;
    }

    /* filters={"container":["NAME"],"event":["oom","die"]} */
    (void) snprintf(
        path, sizeof(path),
        "/events?since=1&filters=%%7B%%22container%%22:%%5B%%22%s"
        "%%22%%5D,%%22event%%22:%%5B%%22oom%%22,%%22die%%22%%5D%%7D",
        container->name);

    mce_engine_request_t request = {
        .method = "GET",
        .path = path,
        .timeout_ms = EVENTS_TIMEOUT_MS,
        .until = "\"exitCode\"",
    };

    mce_engine_call(&container->call, &mce_container_docker(container)->engine,
                    &request, on_events, container);
}

static void
on_started(void *data, long status, mce_str_t reply, const mce_err_t *failure)
{
    mce_container_t *container = data;
    mce_err_t err;

    container->state = MCE_CONTAINER_RUNNING;

    if (failure != NULL) {
        mce_docker_lose_touch(mce_container_docker(container));
        mce_sandbox_fail(&container->sandbox, failure);

    } else if (status != 204 && status != 304) {
        mce_engine_refusal("start a sandbox", status, reply, &err);
        mce_sandbox_fail(&container->sandbox, &err);

    } else if (container->stream_ended) {
        explain_end(container);

    } else if (container->sandbox.program != NULL) {
        mce_program_note_running(&container->sandbox);
    }
}

static void
start(mce_container_t *container)
{
    char path[64];

    (void) snprintf(path, sizeof(path), "/containers/%s/start",
                    container->name);

    mce_engine_request_t request = {
        .method = "POST",
        .path = path,
        .timeout_ms = MCE_DOCKER_TIMEOUT_MS,
    };

    container->state = MCE_CONTAINER_STARTING;

    mce_engine_call(&container->call, &mce_container_docker(container)->engine,
                    &request, on_started, container);
}

/* Returns how many bytes were whole frames. */
static size_t
deliver_frames(mce_sandbox_t *sandbox, mce_str_t input)
{
    size_t used = 0;
    mce_frame_t frame;
    mce_err_t err;

    while (mce_sandbox_is_live(sandbox)) {
        int rc = mce_frame_parse(mce_str_slice(input, used, input.len),
                                 sandbox->max_frame_bytes, &frame, &err);

        if (rc == MCE_ERROR) {
            mce_sandbox_fail_framing(sandbox, &err);
        }

        if (rc != MCE_OK) {
            break;
        }

        mce_sandbox_deliver(sandbox, &frame);
        used += frame.size;
    }

    return used;
}

static void
read_stdout(mce_container_t *container, mce_str_t bytes)
{
    mce_sandbox_t *sandbox = &container->sandbox;
    mce_buf_t *input = &container->input;
    mce_err_t err;

    mce_buf_append(input, bytes);

    if (mce_buf_check(input, "a sandbox's frame", &err) != MCE_OK) {
        mce_sandbox_fail_framing(sandbox, &err);
        return;
    }

    size_t used = deliver_frames(sandbox, mce_buf_str(input));

    if (used == input->len && input->capacity > MAX_KEPT_BYTES) {
        mce_buf_free(input);

    } else if (used > 0) {
        mce_buf_consume(input, used);
    }
}

static void
on_link_event(void *data, const mce_attach_event_t *event)
{
    mce_container_t *container = data;

    if (!mce_sandbox_is_live(&container->sandbox)) {
        return;
    }

    if (container->sandbox.program != NULL && event->kind != MCE_ATTACH_OPENED)
    {
        mce_program_note_output(&container->sandbox, event->bytes,
                                event->kind == MCE_ATTACH_STDERR);
        return;
    }

    switch (event->kind) {
    case MCE_ATTACH_OPENED:
        start(container);
        break;

    case MCE_ATTACH_STDOUT:
        read_stdout(container, event->bytes);
        break;

    case MCE_ATTACH_STDERR:
        mce_sandbox_note_stderr(&container->sandbox, event->bytes);
        break;
    }
}

static void
on_link_ended(void *data, const mce_err_t *why)
{
    mce_container_t *container = data;

    mce_link_close(container->link);
    container->link = NULL;
    container->stream_ended = true;

    if (why != NULL) {
        mce_sandbox_fail(&container->sandbox, why);
    }

    /* While it is starting, the answer to "start" may say more. */
    if (container->state == MCE_CONTAINER_RUNNING
        && mce_sandbox_is_live(&container->sandbox))
    {
        explain_end(container);
    }
}

/* An engine that cannot set a limit only warns, and would run without it. */
static int
check_warnings(mce_docker_t *docker, mce_str_t reply, mce_err_t *err)
{
    mce_json_t body;
    mce_json_t warning;

    if (mce_json_parse(reply, &body, err) != MCE_OK) {
        return mce_wrap(err, "the Docker engine's answer is not JSON");
    }

    mce_json_iter_t warnings = mce_json_iter(mce_json_get(body, "Warnings"));

    while (mce_json_next(&warnings, NULL, &warning)) {
        if (contains(warning.raw, "discarded")) {
            return mce_fail(err, MCE_E_UNAVAILABLE,
                            "the Docker engine cannot limit a sandbox: %.*s; "
                            "enable that control group, or delegate it to a "
                            "rootless engine's user",
                            MCE_STR_ARG(warning.raw));
        }

        if (!docker->warned) {
            mce_log(MCE_LOG_WARNING, NULL, "the Docker engine warns: %.*s",
                    MCE_STR_ARG(warning.raw));
        }
    }

    docker->warned = true;

    return MCE_OK;
}

static void
explain_refusal(const mce_container_t *container, long status, mce_str_t reply,
                mce_err_t *err)
{
    const mce_docker_t *docker = mce_container_docker(container);
    bool lint = container->sandbox.kind == MCE_SANDBOX_LINT;
    const mce_program_t *program = container->sandbox.program;

    if (status == 404 && program != NULL) {
        mce_err_set(err, MCE_E_UNAVAILABLE,
                    "the engine lacks its image; run \"docker pull %s\"",
                    program->server->image);
        return;
    }

    if (status == 404) {
        mce_err_set(err, MCE_E_UNAVAILABLE,
                    "the Docker engine at %s has no image \"%s\"; build it "
                    "with \"make image\" or mce-image, or correct %s",
                    docker->engine.host,
                    lint ? docker->lint_image : docker->image,
                    lint ? "MCE_LINT_IMAGE" : "MCE_DOCKER_IMAGE");
        return;
    }

    mce_engine_refusal("create a sandbox", status, reply, err);

    if (docker->runtime[0] != '\0' && contains(reply, "runtime")) {
        mce_err_prefix(err, "check MCE_DOCKER_RUNTIME");
    }
}

static int
attach(mce_container_t *container, mce_str_t reply, mce_err_t *err)
{
    static const mce_link_handler_t handler = {on_link_event, on_link_ended};
    mce_docker_t *docker = mce_container_docker(container);

    if (check_warnings(docker, reply, err) != MCE_OK) {
        return MCE_ERROR;
    }

    container->input =
        MCE_BUF(container->sandbox.max_frame_bytes + MAX_KEPT_BYTES);
    container->link =
        mce_link_open(docker->backend.context->loop, &docker->engine,
                      container->name, &handler, container);

    return container->link != NULL ? MCE_OK : mce_fail_memory(err);
}

static void
on_created(void *data, long status, mce_str_t reply, const mce_err_t *failure)
{
    mce_container_t *container = data;
    mce_sandbox_t *sandbox = &container->sandbox;
    mce_err_t err;

    /* Unless the engine plainly refused, the container may exist. */
    bool refused = status == 400 || status == 403 || status == 404;

    container->state = refused ? MCE_CONTAINER_ABSENT : MCE_CONTAINER_ATTACHING;

    /* An upgraded engine says 400 to a version that it has dropped. */
    if (failure != NULL || status == 400) {
        mce_docker_lose_touch(mce_container_docker(container));
    }

    if (container->unwanted) {
        mce_container_remove(sandbox);

    } else if (failure != NULL) {
        mce_sandbox_fail(sandbox, failure);

    } else if (status != 201) {
        explain_refusal(container, status, reply, &err);
        mce_sandbox_fail(sandbox, &err);

    } else if (attach(container, reply, &err) != MCE_OK) {
        mce_sandbox_fail(sandbox, &err);
    }
}

void
mce_container_create(mce_container_t *container)
{
    mce_auto_buf mce_buf_t spec = MCE_BUF_SECRET(MAX_SPEC_BYTES);
    char path[64];
    mce_err_t err;

    mce_container_put_spec(&spec, container);

    if (mce_buf_check(&spec, "a container's settings", &err) != MCE_OK) {
        mce_sandbox_fail(&container->sandbox, &err);
        return;
    }

    (void) snprintf(path, sizeof(path), "/containers/create?name=%s",
                    container->name);

    mce_engine_request_t request = {
        .method = "POST",
        .path = path,
        .json = mce_buf_str(&spec),
        .timeout_ms = MCE_DOCKER_TIMEOUT_MS,
    };

    container->state = MCE_CONTAINER_CREATING;

    mce_engine_call(&container->call, &mce_container_docker(container)->engine,
                    &request, on_created, container);
}
