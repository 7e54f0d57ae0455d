#include "mcp/elicit.h"

#include <stdio.h>

#include "base/encode.h"

#define SESSION_PREFIX "opens-urls-"
#define MESSAGE        "Connect your own account, so that your agent can act as you."

static bool
opens_urls(mce_json_t capabilities)
{
    return mce_json_type(
               mce_json_get(mce_json_get(capabilities, "elicitation"), "url"))
           == MCE_JSON_OBJECT;
}

void
mce_elicit_note_client(mce_mcp_t *x, mce_str_t version)
{
    char id[2 * MCE_ID_TEXT_SIZE - 1];

    if (mce_toolset_view(x->in.toolset)->signin.client_id.len > 0
        && mce_str_is(version, MCE_MCP_NEWEST_LEGACY)
        && opens_urls(x->rpc.legacy_capabilities))
    {
        mce_random_text(id, sizeof(id));
        (void) snprintf(x->session, sizeof(x->session), SESSION_PREFIX "%s",
                        id);
    }
}

static void
put_request(mce_buf_t *out, mce_json_t url)
{
    mce_json_put_text(out, "mode", "url");
    mce_json_put_text(out, "message", MESSAGE);
    mce_json_put_raw(out, "url", url.raw);
}

static void
put_modern(mce_mcp_t *x, mce_json_t url)
{
    mce_buf_t *out = &x->reply;

    x->rpc.needs_input = true;
    mce_rpc_begin_result(out, &x->rpc);
    mce_json_begin_object(out, "inputRequests");
    mce_json_begin_object(out, "connect");
    mce_json_put_text(out, "method", "elicitation/create");
    mce_json_begin_object(out, "params");
    put_request(out, url);
    mce_buf_puts(out, "}}}");
    mce_rpc_end_result(out, &x->rpc);
}

static void
put_legacy(mce_mcp_t *x, mce_json_t url)
{
    mce_buf_t *out = &x->reply;

    mce_rpc_begin_error(
        out, &x->rpc, MCE_RPC_URL_REQUIRED,
        mce_json_str(mce_json_get(x->job.result, "error"), &x->arena).data);
    mce_json_begin_object(out, "data");
    mce_json_begin_array(out, "elicitations");
    mce_json_begin_object(out, NULL);
    put_request(out, url);
    mce_json_put_text(out, "elicitationId", x->job.execution_id);
    mce_buf_puts(out, "}]}}}");
}

bool
mce_elicit_put_reply(mce_mcp_t *x)
{
    if (x->job.frame == MCE_JOB_GET
        || !mce_str_is(mce_str(x->job.verdict), "connect"))
    {
        return false;
    }

    mce_json_t url = mce_json_get(x->job.result, "connect_url");
    mce_json_t answer =
        mce_json_get(mce_json_get(x->rpc.responses, "connect"), "action");
    bool declined =
        !mce_json_is_unset(answer) && !mce_json_is(answer, "accept");

    if (mce_json_is_unset(url) || declined
        || !(x->rpc.modern
                 ? opens_urls(x->rpc.capabilities)
                 : mce_str_starts(x->in.headers->session, SESSION_PREFIX)))
    {
        return false;
    }

    if (x->rpc.modern) {
        put_modern(x, url);

    } else {
        put_legacy(x, url);
    }

    x->verdict = x->job.verdict;

    return true;
}
