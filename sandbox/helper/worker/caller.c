/* Who is behind a worker's request.  The helper works that out for itself. */

#include "helper/worker/workers_private.h"

/* One for the provider's metadata, and one for the token. */
#define MAX_QUESTIONS 2

#define PROVIDER_MS 20000

static int
identify(mce_worker_t *connection, mce_err_t *err)
{
    const mce_workers_t *workers = connection->workers;
    mce_generation_t *generation = workers->context->generation;
    mce_bearer_t bearer = {.text = connection->token,
                           .arena = &connection->arena};

    if (mce_watch_key_fault(workers->watch)[0] != '\0') {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "mce-helper cannot bring its key list up to date; its "
                        "log tells the operator why");
    }

    int rc = mce_provider_identify(workers->provider, &bearer, err);

    if (mce_caller_is_person(bearer.caller.id)) {
        mce_person_note(workers->store, &bearer.caller,
                        generation->view->signin.issuer,
                        mce_claims_subject(bearer.claims, bearer.arena));
    }

    connection->claims = bearer.claims;

    if (rc == MCE_OK) {
        connection->caller = bearer.caller;
        connection->generation = mce_generation_retain(generation);
    }

    return rc;
}

static void
on_answered(void *data, const mce_err_t *failure)
{
    mce_worker_t *connection = data;
    mce_err_t err;

    connection->turn = TURN_FIRST;

    if (failure != NULL
        || mce_worker_dispatch(connection, &connection->first, &err) != MCE_OK)
    {
        mce_worker_fail(connection, failure != NULL ? failure : &err);
    }
}

/* Leaves "err" as it is unless the provider cannot be asked. */
static int
ask_provider(mce_worker_t *connection, const mce_frame_t *frame, mce_err_t *err)
{
    mce_arena_t *arena = &connection->arena;

    if (connection->question_count == 0) {
        mce_json_t head = {mce_arena_copy(arena, frame->head.raw)};

        connection->first =
            (mce_frame_t){head, mce_json_get(head, "type"),
                          mce_arena_copy(arena, frame->blob), frame->size};
        connection->question =
            (mce_token_question_t){.done = on_answered, .data = connection};
    }

    if (arena->failed) {
        return mce_fail_memory(err);
    }

    if (connection->question_count++ == MAX_QUESTIONS
        || mce_provider_ask(connection->workers->provider,
                            &connection->question, connection->token, err)
               != MCE_AGAIN)
    {
        return MCE_ERROR;
    }

    mce_worker_await(connection, TURN_RUNNING, PROVIDER_MS);

    return MCE_AGAIN;
}

int
mce_worker_authenticate(mce_worker_t *connection, const mce_frame_t *frame,
                        mce_err_t *err)
{
    mce_context_t *context = connection->workers->context;
    mce_json_t member = mce_json_get(frame->head, "key");

    if (connection->unlisted) {
        mce_worker_explain_unlisted(connection, err);
        return MCE_ERROR;
    }

    if (mce_json_type(member) != MCE_JSON_STRING) {
        return mce_fail(err, MCE_E_VALIDATION, "\"key\" must be text");
    }

    connection->token = mce_json_str(member, &connection->arena);

    if (connection->arena.failed) {
        return mce_fail_memory(err);
    }

    /* The worker may have seen a newer generation, and a key be newer still. */
    if (mce_view_is_current(context->generation->view, &context->paths)
        && identify(connection, err) == MCE_OK)
    {
        return MCE_OK;
    }

    mce_watch_poll(connection->workers->watch);

    int rc = identify(connection, err);

    if (rc == MCE_AGAIN) {
        rc = ask_provider(connection, frame, err);
    }

    if (rc == MCE_ERROR && err->code != MCE_E_BUSY) {
        err->code = err->code == MCE_E_DENIED || err->code == MCE_E_SECURITY
                        ? MCE_E_SECURITY
                        : MCE_E_UNAVAILABLE;
    }

    return rc;
}
