/* A person confirms a write, or a plan, that their own agent has made. */

#include "helper/pages/page.h"

#include <inttypes.h>

#define GONE                                                                   \
    "It has been answered, has expired, or is for someone else. Only the "     \
    "person whose agent asked can answer."

static void
on_decided(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    mce_page_t *page = data;

    if (failure != NULL) {
        mce_page_say(page, 409, "Not answered",
                     failure->code == MCE_E_NOT_FOUND ? GONE
                                                      : "Try again later.");
        return;
    }

    mce_approvals_wake(page->pages->brokers, mce_row_number(row, "id"),
                       mce_row_number(row, "wide") != 0);
    mce_page_say(page, 200,
                 mce_row_number(row, "approved") ? "Confirmed" : "Refused",
                 "You can close this page, and tell your agent.");
}

static void
decide(mce_page_t *page, mce_json_t request)
{
    mce_decision_t decision = {
        .id = mce_json_get_int(request, "id"),
        .approve = mce_json_is(mce_json_get(page->form, "do"), "confirm"),
        .user = mce_page_text(page, request, "caller").data,
    };
    mce_err_t err;

    if (mce_approval_decide(page->pages->store, &decision, on_decided, page,
                            &err)
        != MCE_OK)
    {
        on_decided(page, NULL, &err);
    }
}

static void
add_part(mce_page_t *page, const char *heading, mce_str_t text)
{
    if (text.len > 0) {
        mce_page_put(page, "heading", mce_str(heading));
        mce_page_put(page, "code", text);
    }
}

static void
show(mce_page_t *page, mce_json_t request)
{
    static const char *const buttons[] = {"confirm", "Confirm", "refuse",
                                          "Refuse", NULL};
    bool is_plan = mce_json_get_int(request, "plan") != 0;
    int64_t body_bytes = mce_json_get_int(request, "body_bytes");
    mce_str_t url = mce_page_text(page, request, "url");

    if (is_plan) {
        mce_page_put(
            page, "text",
            mce_arena_printf(&page->arena, "Your agent plans %s.", url.data));

    } else {
        mce_page_put(page, "text",
                     mce_arena_printf(
                         &page->arena,
                         "Your agent wants to send this to %s, in your name.",
                         mce_page_text(page, request, "server").data));
        add_part(page, "Function", mce_page_text(page, request, "function"));
        add_part(page, "Request",
                 mce_arena_printf(
                     &page->arena, "%s %s\n%s",
                     mce_page_text(page, request, "method").data, url.data,
                     mce_page_text(page, request, "headers").data));
    }

    add_part(page, is_plan ? "Writes" : "Body",
             mce_page_text(page, request, "body"));

    if (body_bytes > MCE_APPROVAL_MAX_BODY_BYTES) {
        mce_page_put(page, "text",
                     mce_arena_printf(&page->arena,
                                      "That is only the start of its %" PRId64
                                      " bytes.",
                                      body_bytes));
    }

    add_part(page, "What the agent says it is for",
             mce_page_text(page, request, "description"));
    mce_page_add_form(page, buttons, NULL);
    mce_page_finish(page, 200, is_plan ? "Confirm a plan" : "Confirm a write");
}

static void
on_found(void *data, mce_str_t json, const mce_err_t *failure)
{
    mce_page_t *page = data;
    mce_json_iter_t rows = mce_json_iter((mce_json_t){json});
    mce_json_t request;

    if (failure != NULL) {
        mce_page_say(page, 503, "Not available", "Try again later.");

    } else if (!mce_json_next(&rows, NULL, &request)) {
        mce_page_say(page, 404, "Nothing to confirm", GONE);

    } else if (mce_json_is_unset(page->form)) {
        show(page, request);

    } else {
        decide(page, request);
    }
}

void
mce_confirm_page(mce_page_t *page)
{
    mce_query_t query = {.kind = MCE_QUERY_APPROVALS,
                         .id = mce_page_text(page, page->query, "id"),
                         .confirmer = mce_str(page->person.id)};
    mce_err_t err;

    if (query.id.len == 0) {
        on_found(page, MCE_STR_EMPTY, NULL);

    } else if (mce_store_query(page->pages->store, &query, on_found, page, &err)
               != MCE_OK)
    {
        on_found(page, MCE_STR_EMPTY, &err);
    }
}
