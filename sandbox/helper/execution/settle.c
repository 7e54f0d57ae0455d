/*
 * "settle": what a caller has found out about the writes of earlier runs, as
 * in {"7": "again", "8-20": "sent", "21": {"reply": {"id": 5}}}.
 */

#include "helper/execution/execution_private.h"

#include "base/utf8.h"

#define MAX_MEMBERS   1000
#define MAX_KEY_BYTES 48

#define GIVEN_REPLY_HEAD                                                       \
    "{\"status\":200,\"headers\":[[\"content-type\",\"application/json\"]],"   \
    "\"form\":\"json\",\"url\":\"\"}"

static int
read_member(mce_settlement_t *settlement, mce_json_t key, mce_json_t value,
            mce_err_t *err)
{
    static const char *const words[] = {"sent", "again", "other"};
    mce_str_t last = mce_str_slice(key.raw, 1, key.raw.len - 1);
    mce_json_t reply = mce_json_get(value, "reply");
    mce_str_t first = MCE_STR_EMPTY;

    *settlement = (mce_settlement_t){0};
    mce_str_next(&last, '-', &first);

    for (size_t i = 0; i < MCE_COUNT(words); i++) {
        if (mce_json_is(value, words[i])) {
            settlement->word = words[i];
        }
    }

    if (reply.raw.len > 0 && mce_json_count(value) == 1 && last.len == 0) {
        settlement->word = "sent";
        settlement->reply =
            (mce_kept_reply_t){MCE_STR(GIVEN_REPLY_HEAD), reply.raw};
    }

    if (settlement->word == NULL || !mce_str_to_int(first, &settlement->first)
        || !mce_str_to_int(last.len > 0 ? last : first, &settlement->last))
    {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "settle: %.*s must be a write's number or a range, such "
            "as \"7\" or \"7-20\", with \"sent\", \"again\" or "
            "\"other\"; one number may have {\"reply\": ...}",
            MCE_STR_ARG(mce_utf8_head(key.raw, MAX_KEY_BYTES)));
    }

    return MCE_OK;
}

int
mce_settle_check(const mce_execution_request_t *request, mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(request->settle);
    size_t count = mce_json_count(request->settle);
    mce_settlement_t settlement;

    if (!mce_json_is_unset(request->settle)
        && (!iter.object || count > MAX_MEMBERS))
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "settle must be an object of up to %d members, such as "
                        "{\"7\": \"sent\"}",
                        MAX_MEMBERS);
    }

    if (count > 0 && request->resume.len == 0) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "settle needs resume, with the id of the execution "
                        "whose writes it is about");
    }

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        if (read_member(&settlement, key, value, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

int
mce_settle_store(mce_execution_t *execution, mce_stored_pt done, mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(execution->request.settle);
    mce_settlement_t settlement;

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        if (read_member(&settlement, key, value, err) != MCE_OK
            || mce_journal_settle(execution->executions->parts.store,
                                  execution->run.journal_id, &settlement, done,
                                  execution, err)
                   != MCE_OK)
        {
            return MCE_ERROR;
        }

        execution->awaited++;
    }

    return MCE_OK;
}
