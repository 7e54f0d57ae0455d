/* The admin socket, behind the console and the commands. */

#ifndef MCE_ADMIN_H
#define MCE_ADMIN_H

#include "helper/base/context.h"
#include "wire/topic.h"

mce_admin_t *mce_admin_open(mce_helper_t *helper, mce_err_t *err);
void mce_admin_close(mce_admin_t *admin);

/*
 * Says that something has changed.  It only sets a bit, so it is fit for hot
 * paths; consoles are told a moment later.  helper->admin may be NULL.
 */
void mce_admin_notify(mce_helper_t *helper, mce_topic_t topic);

#endif /* MCE_ADMIN_H */
