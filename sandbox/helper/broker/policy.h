/* Whether a request may be sent, judged by its final method and URL. */

#ifndef MCE_BROKER_POLICY_H
#define MCE_BROKER_POLICY_H

#include "caller/caller.h"
#include "helper/http/message.h"
#include "state/bindings.h"

/* One server's policy, as it bears on one request. */
typedef struct {
    const mce_server_t *server;
    mce_str_t base_path;

    /* These are used only for "reads", and for rules with a "function". */
    const mce_catalog_t *catalog; /* NULL if it has not compiled */
    const mce_bindings_t *bindings;
    size_t op_index; /* of the function that was called, or MCE_NOT_FOUND */
} mce_policy_t;

/* Whether the server's "reads" make a read of the request. */
bool mce_policy_lists_read(const mce_policy_t *policy,
                           const mce_http_request_t *request);

/*
 * What the caller's access, is_read_only, "rules" and "writes" say of a request
 * to one server.  "why" is set with MCE_ACTION_DENY.
 */
mce_rule_action_t mce_policy_judge(const mce_policy_t *policy,
                                   mce_access_t access,
                                   const mce_http_request_t *request,
                                   bool write, mce_err_t *why);

#endif /* MCE_BROKER_POLICY_H */
