#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>


static const char *const code_names[] = {
    [MCE_E_INTERNAL] = "internal",
    [MCE_E_SECURITY] = "security",
    [MCE_E_UNSUPPORTED] = "unsupported",
    [MCE_E_SYNTAX] = "syntax",
    [MCE_E_LINT] = "lint",
    [MCE_E_TIMEOUT] = "timeout",
    [MCE_E_MEMORY] = "memory",
    [MCE_E_EXECUTION] = "execution",
    [MCE_E_APPROVAL] = "approval",
    [MCE_E_UNSETTLED] = "unsettled",
    [MCE_E_CONNECT] = "connect",
    [MCE_E_CANCELLED] = "cancelled",
    [MCE_E_CACHE_MISS] = "cache_miss",
    [MCE_E_VALIDATION] = "validation",
    [MCE_E_BUSY] = "busy",
    [MCE_E_UNAVAILABLE] = "unavailable",
    [MCE_E_NOT_FOUND] = "not_found",
    [MCE_E_DENIED] = "denied",
    [MCE_E_CONFLICT] = "conflict",
    [MCE_E_LIMIT] = "limit",
    [MCE_E_SYSTEM] = "system",
};

/* The arguments and "cause" may point into the message being replaced. */
static void
compose(mce_err_t *err, const char *cause, const char *fmt, va_list args)
{
    char text[2 * MCE_ERR_MAX_BYTES];

    if (vsnprintf(text, sizeof(text), fmt, args) < 0) {
        text[0] = '\0';
    }

    if (cause != NULL) {
        size_t len = strlen(text);

        (void) snprintf(text + len, sizeof(text) - len, ": %s", cause);
    }

    mce_str_copy(err->message, sizeof(err->message),
                 mce_utf8_head(mce_str(text), sizeof(err->message) - 1));
}

void
mce_err_set(mce_err_t *err, mce_code_t code, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    compose(err, NULL, fmt, args);
    va_end(args);

    err->code = code;
    err->saved_errno = 0;
}

void
mce_err_set_errno(mce_err_t *err, const char *fmt, ...)
{
    int saved = errno;
    char scratch[128];
    va_list args;

    va_start(args, fmt);
    compose(err, strerror_r(saved, scratch, sizeof(scratch)), fmt, args);
    va_end(args);

    err->code = MCE_E_SYSTEM;
    err->saved_errno = saved;
}

void
mce_err_prefix(mce_err_t *err, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    compose(err, err->message, fmt, args);
    va_end(args);
}

const char *
mce_code_name(mce_code_t code)
{
    return code_names[code];
}

const char *
mce_code_error_type(mce_code_t code)
{
    return code_names[code == MCE_E_UNSUPPORTED ? MCE_E_SECURITY : code];
}

mce_code_t
mce_code_from_name(mce_str_t name)
{
    for (size_t i = 0; i < MCE_COUNT(code_names); i++) {
        if (mce_str_is(name, code_names[i])) {
            return (mce_code_t) i;
        }
    }

    return MCE_E_INTERNAL;
}
