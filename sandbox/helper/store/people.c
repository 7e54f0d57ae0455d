/* The people who have signed in, as they were last seen. */

#include "helper/store/queue.h"

#include "base/clock.h"
#include "base/utf8.h"

#define MAX_SUBJECT_BYTES 1024

void
mce_person_note(mce_store_t *store, const mce_caller_t *person,
                mce_str_t issuer, mce_str_t subject)
{
    mce_row_t args = MCE_ROW(
        MCE_TEXT("id", mce_str(person->id)), MCE_TEXT("issuer", issuer),
        MCE_TEXT("subject", mce_utf8_head(subject, MAX_SUBJECT_BYTES)),
        MCE_TEXT("name", mce_str(person->name)),
        MCE_TEXT("scope", person->scope),
        MCE_NUMBER("now", person->scope.len > 0 ? mce_clock_wall_ms() : 0));

    mce_store_submit(store, &(mce_store_job_t){.op = MCE_OP_PERSON_NOTE}, args,
                     NULL);
}

int
mce_person_find(mce_store_t *store, mce_str_t who, mce_stored_pt done,
                void *data, mce_err_t *err)
{
    mce_store_job_t job = {
        .op = MCE_OP_PERSON_FIND,
        .refusal_code = MCE_E_NOT_FOUND,
        .refusal =
            "no such person has run a script; \"mce person list\" shows those who have",
        .done = done,
        .data = data};

    return mce_store_submit(store, &job, MCE_ROW(MCE_TEXT("who", who)), err);
}

int
mce_person_get(mce_store_t *store, const char *id, mce_stored_pt done,
               void *data, mce_err_t *err)
{
    mce_store_job_t job = {.op = MCE_OP_PERSON_GET, .done = done, .data = data};

    return mce_store_submit(store, &job, MCE_ROW(MCE_TEXT("id", mce_str(id))),
                            err);
}
