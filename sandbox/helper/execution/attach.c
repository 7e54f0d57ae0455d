/* attach(): a file goes to the store part by part, each after the last. */

#include "helper/execution/execution_private.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "helper/http/message.h"
#include "wire/attachment.h"

#define MAX_FILES            100
#define MAX_MEDIA_TYPE_BYTES 128
#define TOKEN_TEXT_SIZE      (48 + 1)

static void
answer(mce_execution_t *execution, const mce_err_t *failure)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(16 * MCE_ERR_MAX_BYTES);
    size_t start = mce_frame_begin(&out, failure ? "fault" : "reply");

    mce_json_put_int(&out, "id", execution->upload.question);

    if (failure != NULL) {
        execution->upload.left_bytes = 0;
        mce_json_put_text(&out, "kind",
                          failure->code == MCE_E_VALIDATION ? "invalid"
                                                            : "limit");
        mce_json_put_text(&out, "message", failure->message);
    }

    mce_frame_end(&out, start, MCE_STR_EMPTY);
    mce_monitor_send(execution, &out);
}

static void
on_stored(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    mce_execution_t *execution = data;
    mce_upload_t *upload = &execution->upload;

    (void) row;

    upload->storing = false;
    mce_buf_free(&upload->part);

    if (failure == NULL && upload->left_bytes == 0) {
        mce_json_put_raw(&execution->files, NULL, mce_buf_str(&upload->entry));
    }

    if (execution->stage == MCE_STAGE_SCRIPT) {
        answer(execution, failure);
    }

    mce_execution_proceed(execution);
}

static bool
is_media_type(mce_str_t text)
{
    mce_str_t essence = mce_media_essence(text);
    mce_str_t type;

    return text.len <= MAX_MEDIA_TYPE_BYTES
           && mce_str_plain_length(text, '"', '<', '\\') == text.len
           && mce_str_next(&essence, '/', &type) && mce_str_is_token(type)
           && mce_str_is_token(essence);
}

static int
check_file(const mce_execution_t *execution, int64_t bytes,
           mce_str_t media_type, mce_err_t *err)
{
    int64_t quota = execution->settings->result_quota_bytes;

    if (!is_media_type(media_type)) {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "media_type must be one such as \"text/csv\", or left out");
    }

    if (execution->file_count == MAX_FILES) {
        return mce_fail(
            err, MCE_E_LIMIT,
            "a script may attach %d files; put them into one with zipfile",
            MAX_FILES);
    }

    if (bytes < 0 || bytes > quota - (int64_t) execution->file_bytes) {
        return mce_fail(err, MCE_E_LIMIT,
                        "a script's files may have %" PRId64 " bytes together "
                        "(MCE_RESULT_QUOTA_BYTES)",
                        quota);
    }

    return MCE_OK;
}

/* An admin's file has no URL, since no key would end it. */
static void
put_url(mce_buf_t *out, const mce_execution_t *execution, const char *token)
{
    mce_auto_buf mce_buf_t url = MCE_BUF(MCE_URL_MAX_BYTES);
    mce_str_t base = mce_str(execution->settings->public_url);

    base = base.len > 0 ? base : execution->request.endpoint;

    if (base.len == 0
        || mce_str_starts(mce_str(execution->request.caller.id),
                          MCE_ADMIN_CALLER_PREFIX))
    {
        mce_json_put_null(out, "url");
        return;
    }

    mce_buf_printf(&url, "%s%c" MCE_FILE_ARGUMENT "=%s", base.data,
                   mce_str_find_char(base, '?') == MCE_NOT_FOUND ? '?' : '&',
                   token);
    mce_json_put_str(out, "url", mce_buf_str(&url));
}

static int
begin_file(mce_execution_t *execution, const mce_frame_t *frame, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(frame->size + MCE_PART_BYTES);
    mce_auto_buf mce_buf_t name = MCE_BUF(MCE_FILE_NAME_MAX_BYTES);
    mce_upload_t *upload = &execution->upload;
    int64_t bytes = mce_json_int(mce_json_get(frame->head, "size"), -1);
    mce_str_t media_type =
        mce_json_str(mce_json_get(frame->head, "media_type"), &arena);
    char token[TOKEN_TEXT_SIZE];

    if (check_file(execution, bytes, media_type, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (frame->blob.len != MCE_MIN((size_t) bytes, MCE_PART_BYTES)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "its first part has the wrong size");
    }

    execution->file_count++;
    execution->file_bytes += (size_t) bytes;
    upload->bytes = (size_t) bytes;
    upload->left_bytes = upload->bytes - frame->blob.len;

    mce_random_text(upload->id, sizeof(upload->id));
    mce_random_text(token, sizeof(token));
    mce_attachment_put_name(
        &name, mce_json_str(mce_json_get(frame->head, "name"), &arena));
    mce_buf_free(&upload->part);
    mce_buf_append(&upload->part, frame->blob);

    mce_buf_truncate(&upload->entry, 0);
    mce_json_begin_object(&upload->entry, NULL);
    mce_json_put_str(&upload->entry, "name", mce_buf_str(&name));
    mce_json_put_str(&upload->entry, "media_type", media_type);
    mce_json_put_int(&upload->entry, "size", bytes);
    put_url(&upload->entry, execution, token);
    mce_json_put_text(&upload->entry, "result_id", upload->id);
    mce_json_end_object(&upload->entry);

    mce_stored_result_t file = {
        .caller = &execution->request.caller,
        .id = upload->id,
        .servers = mce_buf_str(&execution->servers),
        .json = mce_buf_str(&upload->part),
        .for_a_day = execution->lasting,
        .name = mce_buf_str(&name),
        .media_type = media_type,
        .token = token,
        .bytes = upload->bytes,
    };

    if (name.failed || upload->part.failed || upload->entry.failed
        || execution->servers.failed)
    {
        return mce_fail_memory(err);
    }

    return mce_store_put_result(execution->executions->parts.store, &file,
                                on_stored, execution, err);
}

static int
continue_file(mce_execution_t *execution, mce_str_t part, mce_err_t *err)
{
    mce_upload_t *upload = &execution->upload;
    size_t number = (upload->bytes - upload->left_bytes) / MCE_PART_BYTES;

    if (part.len == 0
        || part.len != MCE_MIN(upload->left_bytes, MCE_PART_BYTES)) {
        return mce_fail(err, MCE_E_VALIDATION, "a part has the wrong size");
    }

    upload->left_bytes -= part.len;

    return mce_store_put_part(execution->executions->parts.store, upload->id,
                              (int64_t) number, part, on_stored, execution,
                              err);
}

int
mce_attach_handle(mce_execution_t *execution, const mce_frame_t *frame,
                  mce_err_t *err)
{
    mce_upload_t *upload = &execution->upload;

    if (upload->storing) {
        return mce_fail(err, MCE_E_EXECUTION,
                        "the last part has no answer yet");
    }

    upload->question = mce_json_int(mce_json_get(frame->head, "id"), -1);

    if ((mce_json_is_unset(mce_json_get(frame->head, "name"))
             ? continue_file(execution, frame->blob, err)
             : begin_file(execution, frame, err))
        != MCE_OK)
    {
        answer(execution, err);
        return MCE_OK;
    }

    upload->storing = true;
    execution->awaited++;

    return MCE_OK;
}
