/* One run of "mce compile", which reads what the helper itself must not. */

#ifndef MCE_SPAWN_H
#define MCE_SPAWN_H

#include "base/json.h"
#include "helper/base/context.h"

typedef struct mce_spawn_s mce_spawn_t;

/* "report" is what "mce compile --json" printed; absent with "failure". */
typedef void (*mce_compiled_pt)(void *data, mce_json_t report,
                                const mce_err_t *failure);

/*
 * Runs "mce compile --dir DIR" with the arguments, of which the last is NULL.
 * Unless this fails, "done" is called once, from the loop, and it is over.
 * A report counts whatever the exit status, since one server's failure leaves
 * the others compiled.
 */
mce_spawn_t *mce_spawn_start(mce_context_t *context,
                             const char *const *arguments, mce_compiled_pt done,
                             void *data, mce_err_t *err);

/* Kills it.  No callback follows. */
void mce_spawn_cancel(mce_spawn_t *child);

#endif /* MCE_SPAWN_H */
