/*
 * Stored results.  Each belongs to one caller.  A value is written and read in
 * parts, a job for each, so that a long one keeps no other job waiting.
 */

#include "helper/store/queue.h"

#include <stdlib.h>

#include "base/clock.h"
#include "wire/attachment.h"

#define NO_RESULT                                                              \
    "no stored result has this id: it has expired, or newer ones took its "    \
    "place (MCE_RESULT_QUOTA_BYTES); run the script that made it again"

#define PUSHED_OUT                                                             \
    "newer results took its place at once (MCE_RESULT_QUOTA_BYTES)"

typedef struct {
    mce_store_t *store;
    char id[MCE_ID_TEXT_SIZE];
    int64_t number;    /* of the next part */
    size_t left_bytes; /* 0 after the last part */
    const char *from;  /* when writing */
    mce_buf_t *to;     /* when reading */
    mce_stored_pt done;
    void *data;
} transfer_t;

static void on_part(void *data, const mce_row_t *row, const mce_err_t *failure);

static int
submit_part(transfer_t *transfer, mce_err_t *err)
{
    int64_t number = transfer->number++;

    if (transfer->to == NULL) {
        mce_str_t part = {transfer->from,
                          MCE_MIN(transfer->left_bytes, MCE_PART_BYTES)};

        transfer->from += part.len;
        transfer->left_bytes -= part.len;

        return mce_store_put_part(transfer->store, transfer->id, number, part,
                                  on_part, transfer, err);
    }

    mce_store_job_t job = {.op = MCE_OP_PART_GET,
                           .refusal_code = MCE_E_NOT_FOUND,
                           .refusal = NO_RESULT,
                           .done = on_part,
                           .data = transfer};

    return mce_store_submit(transfer->store, &job,
                            MCE_ROW(MCE_TEXT("id", mce_str(transfer->id)),
                                    MCE_NUMBER("number", number)),
                            err);
}

static void
on_part(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    transfer_t *transfer = data;
    mce_err_t err;

    if (failure == NULL && transfer->to != NULL) {
        mce_str_t part = mce_row_text(row, "part");

        mce_buf_append(transfer->to, part);
        transfer->left_bytes -= MCE_MIN(part.len, transfer->left_bytes);
    }

    /* An empty file has one part too. */
    if (failure == NULL && (transfer->left_bytes > 0 || transfer->number == 0))
    {
        if (submit_part(transfer, &err) == MCE_OK) {
            return;
        }

        failure = &err;
    }

    transfer->done(transfer->data, NULL, failure);
    free(transfer);
}

static transfer_t *
new_transfer(transfer_t model, mce_str_t id, mce_err_t *err)
{
    transfer_t *transfer = malloc(sizeof(*transfer));

    if (transfer == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    *transfer = model;
    mce_str_copy(transfer->id, sizeof(transfer->id), id);

    return transfer;
}

int
mce_store_put_result(mce_store_t *store, const mce_stored_result_t *result,
                     mce_stored_pt done, void *data, mce_err_t *err)
{
    int64_t quota = mce_store_settings(store)->result_quota_bytes;
    int64_t ttl_ms = mce_store_settings(store)->cache_ttl_seconds * 1000;
    int64_t extra_ms = result->for_a_day ? MCE_DAY_MS - ttl_ms : 0;
    transfer_t model = {.store = store,
                        .left_bytes = result->json.len,
                        .from = result->json.data,
                        .done = done,
                        .data = data};
    mce_store_job_t job = {.op = MCE_OP_RESULT_ADD, .done = on_part};
    mce_row_t args = MCE_ROW(
        MCE_TEXT("caller_id", mce_str(result->caller->id)),
        MCE_TEXT("id", mce_str(result->id)),
        MCE_NUMBER("now", mce_clock_wall_ms() + MCE_MAX(extra_ms, 0)),
        MCE_NUMBER("bytes", MCE_MAX(result->json.len, result->bytes)),
        MCE_TEXT("name", result->name),
        MCE_TEXT("media_type", result->media_type),
        MCE_TEXT("token", mce_str(result->token)),
        MCE_TEXT("servers", result->servers), MCE_NUMBER("quota", quota));

    job.data = new_transfer(model, mce_str(result->id), err);

    if (job.data == NULL || mce_store_submit(store, &job, args, err) != MCE_OK)
    {
        free(job.data);
        return MCE_ERROR;
    }

    return MCE_OK;
}

int
mce_store_put_part(mce_store_t *store, const char *id, int64_t number,
                   mce_str_t part, mce_stored_pt done, void *data,
                   mce_err_t *err)
{
    mce_store_job_t job = {.op = MCE_OP_PART_PUT,
                           .refusal_code = MCE_E_NOT_FOUND,
                           .refusal = PUSHED_OUT,
                           .done = done,
                           .data = data};

    return mce_store_submit(store, &job,
                            MCE_ROW(MCE_TEXT("id", mce_str(id)),
                                    MCE_NUMBER("number", number),
                                    MCE_BYTES("part", part)),
                            err);
}

int
mce_store_get_file(mce_store_t *store, mce_str_t token, const char *caller_id,
                   mce_str_t id, int64_t number, mce_stored_pt done, void *data,
                   mce_err_t *err)
{
    mce_store_job_t job = {.op = MCE_OP_FILE_GET,
                           .refusal_code = MCE_E_NOT_FOUND,
                           .refusal = MCE_NO_FILE,
                           .done = done,
                           .data = data};
    mce_row_t args = MCE_ROW(MCE_TEXT("token", token),
                             MCE_TEXT("caller_id", mce_str(caller_id)),
                             MCE_TEXT("id", id), MCE_NUMBER("number", number),
                             MCE_NUMBER("oldest", mce_store_oldest_ms(store)));

    return mce_store_submit(store, &job, args, err);
}

int
mce_store_find_result(mce_store_t *store, const mce_caller_t *caller,
                      mce_str_t id, mce_stored_pt done, void *data,
                      mce_err_t *err)
{
    mce_store_job_t job = {.op = MCE_OP_RESULT_FIND,
                           .refusal_code = MCE_E_NOT_FOUND,
                           .refusal = NO_RESULT,
                           .done = done,
                           .data = data};
    mce_row_t args =
        MCE_ROW(MCE_TEXT("caller_id", mce_str(caller->id)), MCE_TEXT("id", id),
                MCE_NUMBER("oldest", mce_store_oldest_ms(store)));

    return mce_store_submit(store, &job, args, err);
}

int
mce_store_read_result(mce_store_t *store, const mce_row_t *found,
                      mce_buf_t *out, mce_stored_pt done, void *data,
                      mce_err_t *err)
{
    transfer_t model = {.store = store,
                        .left_bytes = (size_t) mce_row_number(found, "bytes"),
                        .to = out,
                        .done = done,
                        .data = data};
    transfer_t *transfer = new_transfer(model, mce_row_text(found, "id"), err);

    if (transfer == NULL || submit_part(transfer, err) != MCE_OK) {
        free(transfer);
        return MCE_ERROR;
    }

    return MCE_OK;
}
