/* A script's files in MCP: as blocks of a tool's result, and as resources. */

#include "mcp/methods.h"

#include "base/encode.h"

#define FILE_SCHEME "mce://files/"

void
mce_files_put_blocks(mce_mcp_t *x)
{
    mce_buf_t *out = &x->reply;
    mce_json_iter_t files = mce_json_iter(mce_json_get(x->job.result, "files"));

    if (x->job.images.len > 0 && !x->job.images.failed) {
        mce_json_put_raw(out, NULL, mce_buf_str(&x->job.images));
    }

    /* The oldest revision has no such block, and its clients refuse one. */
    if (!x->rpc.modern
        && (x->in.headers->version.data == NULL
            || mce_str_is(x->in.headers->version, MCE_MCP_BATCHING)))
    {
        return;
    }

    for (mce_json_t file; mce_json_next(&files, NULL, &file);) {
        mce_json_begin_object(out, NULL);
        mce_json_put_text(out, "type", "resource_link");
        mce_json_put_str(
            out, "uri",
            mce_arena_printf(
                &x->arena, FILE_SCHEME "%s",
                mce_json_str(mce_json_get(file, "result_id"), &x->arena).data));
        mce_json_put_raw(out, "name", mce_json_get(file, "name").raw);
        mce_json_put_raw(out, "mimeType", mce_json_get(file, "media_type").raw);
        mce_json_put_raw(out, "size", mce_json_get(file, "size").raw);
        mce_json_end_object(out);
    }
}

bool
mce_files_ask(mce_mcp_t *x)
{
    mce_str_t uri = mce_json_str(x->rpc.uri, &x->arena);

    if (!mce_json_is(x->rpc.method, "resources/read")
        || !mce_str_starts(uri, FILE_SCHEME))
    {
        return false;
    }

    size_t start = strlen(FILE_SCHEME);

    x->job = (mce_job_t){
        .step = MCE_JOB_SEND,
        .frame = MCE_JOB_READ,
        .arena = &x->arena,
        .view = mce_toolset_view(x->in.toolset),
        .key = x->in.key,
        .file.id = mce_str_slice(uri, start, start + MCE_JOB_ID_SIZE),
    };

    return true;
}

bool
mce_files_put_reply(mce_mcp_t *x)
{
    const mce_job_t *job = &x->job;
    mce_buf_t *out = &x->reply;

    if (!mce_json_is(x->rpc.method, "resources/read")) {
        return false;
    }

    x->verdict = job->verdict;

    if (job->result.raw.len > 0) {
        int unknown =
            x->rpc.modern ? MCE_RPC_INVALID_PARAMS : MCE_RPC_RESOURCE_NOT_FOUND;

        mce_rpc_put_error(
            out, &x->rpc,
            strcmp(job->verdict, "validation") == 0 ? unknown
                                                    : MCE_RPC_INTERNAL_ERROR,
            mce_json_str(mce_json_get(job->result, "error"), &x->arena).data);
        return true;
    }

    mce_rpc_begin_result(out, &x->rpc);
    mce_json_begin_array(out, "contents");
    mce_json_begin_object(out, NULL);
    mce_json_put_raw(out, "uri", x->rpc.uri.raw);
    mce_json_put_str(out, "mimeType", job->file.media_type);

    if (job->file.base64.len > 0) {
        mce_buf_puts(out, ",\"blob\":\"");
        mce_buf_append(out, mce_buf_str(&job->file.base64));
        mce_buf_putc(out, '"');

    } else {
        mce_json_put_str(out, "text", job->file.text);
    }

    mce_json_end_object(out);
    mce_json_end_array(out);

    if (x->rpc.modern) {
        mce_json_put_int(out, "ttlMs", 0);
        mce_json_put_text(out, "cacheScope", "private");
    }

    mce_rpc_end_result(out, &x->rpc);

    return true;
}
