/*
 * A tool's arguments, as language models really send them.  A form whose
 * meaning is plain is taken; any other fails with MCE_E_VALIDATION and the
 * right form.
 */

#ifndef MCE_ARGUMENTS_H
#define MCE_ARGUMENTS_H

#include "mcp/toolset.h"

/* One call of a tool. */
typedef struct {
    mce_toolset_t *toolset;
    mce_str_t scope;
    mce_json_t arguments;
    const mce_script_tool_t *script; /* if the tool is one */
    mce_arena_t *arena;
    bool missed; /* it named something that a newer generation may have */
} mce_tool_call_t;

typedef struct {
    const char *name;
    const char *alias; /* may be NULL */
    mce_json_t value;  /* absent if it was left out, null or "" */
} mce_argument_t;

/*
 * Fills in the values from an object.  An unknown member fails, with "usage"
 * in the message.
 */
int mce_arguments_read(mce_json_t object, mce_argument_t *arguments,
                       size_t count, const char *usage, mce_err_t *err);

/* The array or object that a string holds, or else the value as it is. */
mce_json_t mce_argument_unwrap(mce_json_t value, mce_arena_t *arena);

/* A string, or a number as it was written; "" if absent. */
int mce_argument_text(const mce_argument_t *argument, mce_arena_t *arena,
                      mce_str_t *text, mce_err_t *err);

/* 5, "5" or 5.0, and not negative.  If it is absent, "number" is left alone. */
int mce_argument_number(const mce_argument_t *argument, mce_arena_t *arena,
                        int64_t *number, mce_err_t *err);

/* true, "True" or 1, and their opposites; false if absent. */
int mce_argument_flag(const mce_argument_t *argument, mce_arena_t *arena,
                      bool *flag, mce_err_t *err);

/*
 * The server that the caller means by "name".  One outside its scope fails
 * just as one that does not exist.
 */
const mce_compiled_server_t *
mce_tool_find_server(mce_tool_call_t *call, mce_str_t name, mce_err_t *err);

#endif /* MCE_ARGUMENTS_H */
