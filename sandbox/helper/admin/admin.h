/* The admin socket, behind the console and the commands. */

#ifndef MCE_ADMIN_H
#define MCE_ADMIN_H

#include "helper/admin/request.h"

typedef struct mce_admin_s mce_admin_t;

/* "parts" must last until the loop has ended. */
mce_admin_t *mce_admin_open(const mce_admin_parts_t *parts, mce_err_t *err);
void mce_admin_close(mce_admin_t *admin);

#endif /* MCE_ADMIN_H */
