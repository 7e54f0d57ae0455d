/* Cached and saved scripts.  Each belongs to one caller. */

#include "helper/store/queue.h"

#include <stdio.h>

#include "base/clock.h"
#include "wire/script_name.h"

#define MAX_SAVED 100

#define NO_SPACE_TO_SAVE                                                       \
    "a caller may save 100 scripts, and you have as many; reuse a name "       \
    "(get_execution without an id lists them), or ask an admin to remove some"

int64_t
mce_store_oldest_ms(const mce_store_t *store)
{
    int64_t ttl_ms = mce_store_settings(store)->cache_ttl_seconds * 1000;

    return mce_clock_wall_ms() - ttl_ms;
}

/* The same for the same script, and different for each caller. */
static void
name_script(char id[MCE_ID_TEXT_SIZE], const mce_caller_t *caller,
            mce_str_t name, mce_str_t code)
{
    char hash[MCE_HASH_TEXT_SIZE];
    char parts[MCE_CALLER_ID_SIZE + MCE_HASH_TEXT_SIZE + MCE_SCRIPT_NAME_SIZE];

    mce_sha256_text(hash, code);
    (void) snprintf(parts, sizeof(parts), "%s%s%.*s", caller->id, hash,
                    MCE_STR_ARG(name));
    mce_sha256_text(hash, mce_str(parts));
    mce_str_copy(id, MCE_ID_TEXT_SIZE, (mce_str_t){hash, MCE_ID_TEXT_SIZE - 1});
}

int
mce_store_put_script(mce_store_t *store, const mce_caller_t *caller,
                     mce_str_t code, mce_str_t description,
                     char id[MCE_ID_TEXT_SIZE])
{
    name_script(id, caller, MCE_STR_EMPTY, code);

    mce_row_t args = MCE_ROW(
        MCE_TEXT("caller_id", mce_str(caller->id)), MCE_TEXT("id", mce_str(id)),
        MCE_TEXT("caller", mce_str(caller->name)),
        MCE_NUMBER("now", mce_clock_wall_ms()),
        MCE_TEXT("description", description), MCE_TEXT("code", code),
        MCE_NUMBER("bytes", code.len + description.len),
        MCE_NUMBER("max_count", mce_store_settings(store)->cache_max_entries));

    return mce_store_submit(store, &(mce_store_job_t){.op = MCE_OP_SCRIPT_PUT},
                            args, NULL);
}

int
mce_store_get_script(mce_store_t *store, const mce_caller_t *caller,
                     mce_str_t id, mce_stored_pt done, void *data,
                     mce_err_t *err)
{
    mce_store_job_t job = {.op = MCE_OP_SCRIPT_GET,
                           .refusal_code = MCE_E_NOT_FOUND,
                           .refusal = "no cached script has this id",
                           .done = done,
                           .data = data};
    bool cached = mce_store_settings(store)->cache_enabled;
    mce_row_t args = MCE_ROW(
        MCE_TEXT("caller_id", mce_str(caller->id)), MCE_TEXT("id", id),
        MCE_NUMBER("now", mce_clock_wall_ms()),
        MCE_NUMBER("oldest", cached ? mce_store_oldest_ms(store) : INT64_MAX));

    return mce_store_submit(store, &job, args, err);
}

int
mce_store_save_script(mce_store_t *store, const mce_saved_script_t *script,
                      bool only_ask, mce_stored_pt done, void *data,
                      mce_err_t *err)
{
    mce_store_job_t job = {.op = only_ask ? MCE_OP_SCRIPT_MAY_SAVE
                                          : MCE_OP_SCRIPT_SAVE,
                           .durable = !only_ask,
                           .refusal_code = MCE_E_VALIDATION,
                           .refusal = NO_SPACE_TO_SAVE,
                           .done = done,
                           .data = data};
    char id[MCE_ID_TEXT_SIZE];

    name_script(id, script->caller, script->name, script->code);

    mce_row_t args = MCE_ROW(
        MCE_TEXT("caller_id", mce_str(script->caller->id)),
        MCE_TEXT("id", mce_str(id)),
        MCE_TEXT("caller", mce_str(script->caller->name)),
        MCE_TEXT("name", script->name), MCE_NUMBER("now", mce_clock_wall_ms()),
        MCE_TEXT("description", script->description),
        MCE_TEXT("code", script->code),
        MCE_NUMBER("bytes", script->code.len + script->description.len),
        MCE_NUMBER("max_count", MAX_SAVED));

    return mce_store_submit(store, &job, args, err);
}

int
mce_store_drop_scripts(mce_store_t *store, mce_str_t id, mce_stored_pt done,
                       void *data, mce_err_t *err)
{
    mce_store_job_t job = {
        .op = MCE_OP_SCRIPT_DROP,
        .refusal_code = MCE_E_NOT_FOUND,
        .refusal = id.len > 0 ? "no cached script has this id" : NULL,
        .done = done,
        .data = data,
    };

    return mce_store_submit(store, &job, MCE_ROW(MCE_TEXT("id", id)), err);
}
