/* Whether a request may be sent, judged by its final method and URL. */

#ifndef MCE_BROKER_POLICY_H
#define MCE_BROKER_POLICY_H

#include "config/config.h"
#include "helper/http/message.h"
#include "caller/caller.h"

/*
 * What the caller's access, is_read_only, "rules" and "writes" say of a request
 * to one server.  "why" is set with MCE_ACTION_DENY.
 */
mce_rule_action_t mce_policy_judge(const mce_server_t *server,
                                   mce_str_t base_path, mce_access_t access,
                                   const mce_http_request_t *request,
                                   mce_err_t *why);

#endif /* MCE_BROKER_POLICY_H */
