/*
 * A server as an admin fills it in, and as swaggers.yaml has it.
 *
 * A "form" is a flat JSON object (docs/admin-protocol.md) and holds no secret:
 * where the entry needs one, it gets a ${VARIABLE} named after the server.  An
 * "entry" is as in config/edit.h.
 */

#ifndef MCE_ENTRY_H
#define MCE_ENTRY_H

#include "base/json.h"

/* These two append the members of a form to an open object. */
void mce_entry_describe(mce_buf_t *out, mce_json_t entry);

/* "report" is the compiler's, of the description at "location". */
void mce_entry_propose(mce_buf_t *out, mce_json_t report, mce_str_t location,
                       mce_arena_t *arena);

/*
 * Appends an object with what "form" changes in "entry", which is absent for
 * a new server.  A member that the form leaves out stays as it is.
 */
int mce_entry_changes(mce_buf_t *out, mce_json_t form, mce_json_t entry,
                      mce_arena_t *arena, mce_err_t *err);

#endif /* MCE_ENTRY_H */
