/* Tells a service manager how the helper is, as sd_notify(3) describes. */

#ifndef MCE_NOTIFY_H
#define MCE_NOTIFY_H

#include <sys/socket.h>
#include <sys/un.h>

typedef struct {
    struct sockaddr_un address;
    socklen_t size; /* 0 if nobody listens */
} mce_notify_t;

/* Takes NOTIFY_SOCKET out of the environment, so that no child has it. */
void mce_notify_init(mce_notify_t *notify);

/* "state" is such as "READY=1".  A failure is logged. */
void mce_notify_send(const mce_notify_t *notify, const char *state);

#endif /* MCE_NOTIFY_H */
