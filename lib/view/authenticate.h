/* Callers, by the table of keys in a view. */

#ifndef MCE_VIEW_AUTHENTICATE_H
#define MCE_VIEW_AUTHENTICATE_H

#include "view/view.h"

/*
 * Finds who holds "key"; an empty one asks for the anonymous caller.  Fails
 * with MCE_E_DENIED (a 401), or MCE_E_UNAVAILABLE if the key list could not
 * be read (a 503).
 */
int mce_view_authenticate(const mce_view_t *view, mce_str_t key, int64_t now_ms,
                          mce_caller_t *caller, mce_err_t *err);

/* The present scope of a key, or "" if it is no longer good. */
mce_str_t mce_view_scope(const mce_view_t *view, mce_str_t caller_id,
                         int64_t now_ms);

/* Whether the caller's key is still good, and for all of its scope. */
bool mce_view_admits(const mce_view_t *view, const mce_caller_t *caller,
                     int64_t now_ms);

#endif /* MCE_VIEW_AUTHENTICATE_H */
