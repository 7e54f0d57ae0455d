/* The guard: a script's syntax tree is checked before anything runs. */

#ifndef MCE_GUARD_H
#define MCE_GUARD_H

#include "view/view.h"

#define MCE_GUARD_SERVERS_MAX_BYTES 4096

/*
 * MCE_OK, or "line N: the rule; what to write instead" with MCE_E_SYNTAX,
 * MCE_E_SECURITY, or MCE_E_UNSUPPORTED if the only fault is a harmless import.
 * Code over the view's size limit is refused unparsed.  A function that the
 * caller cannot import is MCE_E_EXECUTION, as it would be in the sandbox.  Safe
 * on any thread; it gives up after "budget_ms" of that thread's CPU time.
 * The servers that it imports go to "servers", with commas; that may be NULL.
 */
int mce_guard_check(mce_str_t code, const mce_view_t *view, mce_str_t scope,
                    int64_t budget_ms, mce_buf_t *servers, mce_err_t *err);

/*
 * The same check for a script that is to be a tool.  Of the view it needs only
 * the limits and the servers' module names.  It adds to an open JSON object:
 *
 *     "description"  the docstring
 *     "parameters"   {name: JSON Schema}, for the top-level assignments
 *     "required"     the names of those without a default
 *     "imports"      [{"server", "function" (may be "")}], not yet looked up
 */
int mce_guard_outline(mce_buf_t *out, mce_str_t code, const mce_view_t *view,
                      int64_t budget_ms, mce_err_t *err);

/* The size limit alone, which costs nothing and so needs no thread. */
int mce_guard_check_size(size_t code_bytes, const mce_view_t *view,
                         mce_err_t *err);

/* Appends the importable modules, separated by ", ". */
void mce_guard_list_modules(mce_buf_t *out, const mce_view_t *view);

#endif /* MCE_GUARD_H */
