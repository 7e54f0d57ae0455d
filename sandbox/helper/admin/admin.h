/* The admin socket, behind the console and the commands. */

#ifndef MCE_ADMIN_H
#define MCE_ADMIN_H

#include "helper/helper.h"

typedef enum {
    MCE_TOPIC_STATUS = 1 << 0,
    MCE_TOPIC_SERVERS = 1 << 1,    /* also credentials and keys */
    MCE_TOPIC_EXECUTIONS = 1 << 2, /* also their calls and the audit trail */
    MCE_TOPIC_APPROVALS = 1 << 3
} mce_topic_t;

mce_admin_t *mce_admin_open(mce_helper_t *helper, mce_err_t *err);
void mce_admin_close(mce_admin_t *admin);

/*
 * Says that something has changed.  It only sets a bit, so it is fit for hot
 * paths; consoles are told a moment later.  helper->admin may be NULL.
 */
void mce_admin_notify(mce_helper_t *helper, mce_topic_t topic);

#endif /* MCE_ADMIN_H */
