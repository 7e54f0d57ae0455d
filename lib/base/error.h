/*
 * The one error type.  A function that can fail returns MCE_OK or MCE_ERROR
 * and fills the caller's mce_err_t; reporting never allocates.
 */

#ifndef MCE_ERROR_H
#define MCE_ERROR_H

#include "base/str.h"

#define MCE_OK    0
#define MCE_ERROR (-1)
#define MCE_AGAIN (-2) /* needs more input; no error is set */

#define MCE_ERR_MAX_BYTES 1024

typedef enum {
    /* The values of "error_type" in a result object. */
    MCE_E_INTERNAL,
    MCE_E_SECURITY,
    MCE_E_UNSUPPORTED, /* a harmless refusal; see mce_code_error_type() */
    MCE_E_SYNTAX,
    MCE_E_LINT,
    MCE_E_TIMEOUT,
    MCE_E_MEMORY,
    MCE_E_EXECUTION,
    MCE_E_APPROVAL,
    MCE_E_UNSETTLED,
    MCE_E_CONNECT,
    MCE_E_CANCELLED,
    MCE_E_CACHE_MISS,
    MCE_E_VALIDATION,
    MCE_E_BUSY,
    MCE_E_UNAVAILABLE,

    /* Codes that stay between our own programs. */
    MCE_E_NOT_FOUND,
    MCE_E_DENIED,
    MCE_E_CONFLICT,
    MCE_E_LIMIT,
    MCE_E_SYSTEM
} mce_code_t;

typedef struct {
    mce_code_t code;
    int saved_errno;
    char message[MCE_ERR_MAX_BYTES]; /* cut, if need be, between characters */
} mce_err_t;

void mce_err_set(mce_err_t *err, mce_code_t code, const char *fmt, ...)
    MCE_PRINTF(3, 4);
void mce_err_set_errno(mce_err_t *err, const char *fmt, ...) MCE_PRINTF(2, 3);
void mce_err_prefix(mce_err_t *err, const char *fmt, ...) MCE_PRINTF(2, 3);

static inline int
mce_failed(void)
{
    return MCE_ERROR;
}

/*
 * Each of these has the value MCE_ERROR.  They are macros so that compilers
 * and analysers, which do not follow variadic calls, can see that.
 */

/* mce_fail(err, code, fmt, ...) */
#define mce_fail(...) (mce_err_set(__VA_ARGS__), mce_failed())

/* mce_fail_errno(err, fmt, ...): MCE_E_SYSTEM, "message: strerror(errno)". */
#define mce_fail_errno(...) (mce_err_set_errno(__VA_ARGS__), mce_failed())

/* mce_wrap(err, fmt, ...): keeps the code, and puts "context: " in front. */
#define mce_wrap(...) (mce_err_prefix(__VA_ARGS__), mce_failed())

#define mce_fail_memory(err) mce_fail(err, MCE_E_INTERNAL, "out of memory")

/* "security", "cache_miss", "not_found", ... */
const char *mce_code_name(mce_code_t code);

/* What an agent is told.  Only the operator's records say "unsupported". */
const char *mce_code_error_type(mce_code_t code);

/* The reverse of mce_code_name(); an unknown name is MCE_E_INTERNAL. */
mce_code_t mce_code_from_name(mce_str_t name);

#endif /* MCE_ERROR_H */
