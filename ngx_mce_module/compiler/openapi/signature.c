/*
 * The names and the order of a function's arguments.  Scripts pass them by
 * position too, so whatever the Python MCE had no argument for comes after
 * those that it had.
 */

#include "base/wildcard.h"
#include "catalog/naming.h"
#include "compiler/openapi/unit.h"

typedef enum {
    RANK_REQUIRED,
    RANK_REQUIRED_REPEAT, /* of a name that another location has */
    RANK_OPTIONAL,
    RANK_JSON_BODY,
    RANK_OPTIONAL_REPEAT,
    RANK_COUNT
} rank_t;

static bool
is_json_body(const mce_operation_t *operation, size_t index)
{
    return operation->has_request_body
           && operation->params[index].in == MCE_IN_BODY;
}

static bool
is_token_name(mce_str_t name)
{
    return mce_wildcard_fits(name, "token access_token");
}

/* Whether this is the very place where a credential goes. */
static bool
is_filled_by(const mce_param_t *param, mce_json_t credential,
             mce_arena_t *arena)
{
    mce_str_t name = mce_json_get_str(credential, "name", arena);

    return mce_json_is(mce_json_get(credential, "in"),
                       mce_parameter_location(param->in))
           && (param->in == MCE_IN_HEADER
                   ? mce_str_eq_nocase(name, param->wire_name)
                   : mce_str_eq(name, param->wire_name));
}

static bool
carries_a_token(mce_json_t credential, mce_arena_t *arena)
{
    mce_str_t name = mce_json_get_str(credential, "name", arena);

    return is_token_name(name) || mce_str_is_nocase(name, "Authorization");
}

/*
 * An API may declare a "token" parameter and take the same token as a bearer,
 * so a script need not give one.  One that it gives is sent: it may be data.
 */
static bool
may_be_the_servers_token(const mce_param_t *param)
{
    return param->in == MCE_IN_HEADER || param->description.len == 0
           || mce_str_find(param->description, MCE_STR("uthenticat"))
                  != MCE_NOT_FOUND;
}

static void
apply_credentials(mce_unit_t *unit, mce_param_t *param)
{
    if (param->in == MCE_IN_PATH || param->in == MCE_IN_BODY) {
        return;
    }

    mce_json_each (credential, unit->input->credentials) {
        if (is_filled_by(param, credential, unit->arena)) {
            param->credential = true;

        } else if (is_token_name(param->wire_name)
                   && carries_a_token(credential, unit->arena))
        {
            param->required &= !may_be_the_servers_token(param);
        }
    }

    param->required &= !param->credential;
}

/* A parameter that the path has renamed keeps its declared name in "name". */
static mce_str_t
declared_name(const mce_param_t *param)
{
    return param->name.len ? param->name : param->wire_name;
}

static rank_t
rank_of(const mce_operation_t *operation, size_t index)
{
    const mce_param_t *param = &operation->params[index];

    if (is_json_body(operation, index)) {
        return RANK_JSON_BODY;
    }

    for (size_t i = 0; i < index; i++) {
        if (mce_str_eq(declared_name(&operation->params[i]),
                       declared_name(param))) {
            return param->required ? RANK_REQUIRED_REPEAT
                                   : RANK_OPTIONAL_REPEAT;
        }
    }

    return param->required ? RANK_REQUIRED : RANK_OPTIONAL;
}

/* For a parameter whose own name is taken: id_query, or start_time_lt. */
static mce_str_t
second_name(mce_unit_t *unit, const mce_param_t *param, bool repeat)
{
    mce_str_t stem = param->name;
    const char *suffix = NULL;

    if (mce_str_ends(stem, "_")) {
        stem.len--;
    }

    if (repeat || mce_str_is(stem, "json_body")) {
        suffix = param->in == MCE_IN_FORM ? "form"
                                          : mce_parameter_location(param->in);

    } else if (mce_str_ends(param->wire_name, "<")) {
        suffix = "lt";

    } else if (mce_str_ends(param->wire_name, ">")) {
        suffix = "gt";
    }

    return suffix ? mce_arena_printf(unit->arena, "%.*s_%s", MCE_STR_ARG(stem),
                                     suffix)
                  : param->name;
}

static void
name_params(mce_unit_t *unit, const rank_t *ranks)
{
    mce_operation_t *operation = unit->current;
    size_t count = operation->op.param_count;
    mce_auto_arena mce_arena_t slots = MCE_ARENA(unit->arena->max_bytes);
    mce_table_t taken = {0};

    /* The callable takes json_body even where the signature lacks it. */
    mce_table_add(&taken, &slots, MCE_STR("json_body"), count);

    /*
     * Give out the parameters' own names first, so that no generated name takes
     * one.
     */
    for (size_t i = 0; i < count; i++) {
        mce_param_t *param = &operation->params[i];

        mce_name_param(&unit->scratch, declared_name(param));
        param->name = mce_unit_take(unit);
        mce_table_add(&taken, &slots, param->name, i);
    }

    for (size_t i = 0; i < count; i++) {
        mce_param_t *param = &operation->params[i];
        size_t owner = mce_table_get(&taken, param->name);

        if (owner == i || (owner == count && param->in == MCE_IN_BODY)) {
            continue;
        }

        bool repeat = ranks[i] == RANK_REQUIRED_REPEAT
                      || ranks[i] == RANK_OPTIONAL_REPEAT;

        param->name = mce_unit_claim(unit, &taken,
                                     second_name(unit, param, repeat), "_", i);
    }

    unit->arena->failed |= slots.failed;
}

void
mce_signature_compile(mce_unit_t *unit)
{
    mce_operation_t *operation = unit->current;
    size_t count = operation->op.param_count;
    mce_param_t *sorted = mce_arena_array(unit->arena, count, sizeof(*sorted));
    rank_t ranks[MCE_OP_MAX_PARAMS];
    size_t placed = 0;

    if (sorted == NULL || count == 0) {
        return;
    }

    for (size_t i = 0; i < count; i++) {
        apply_credentials(unit, &operation->params[i]);
        ranks[i] = rank_of(operation, i);
    }

    name_params(unit, ranks);

    for (rank_t rank = 0; rank < RANK_COUNT; rank++) {
        for (size_t i = 0; i < count; i++) {
            if (ranks[i] == rank) {
                sorted[placed++] = operation->params[i];
            }
        }
    }

    operation->params = sorted;
}
