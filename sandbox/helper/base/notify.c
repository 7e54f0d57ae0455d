#include "helper/base/notify.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "helper/base/log.h"

void
mce_notify_init(mce_notify_t *notify)
{
    mce_str_t name = mce_str(getenv("NOTIFY_SOCKET"));
    char *path = notify->address.sun_path;

    *notify = (mce_notify_t){.address.sun_family = AF_UNIX};

    if (name.len > 0
        && mce_str_copy(path, sizeof(notify->address.sun_path), name)) {
        notify->size =
            (socklen_t) (offsetof(struct sockaddr_un, sun_path) + name.len);
    }

    /* A name in the abstract namespace. */
    if (path[0] == '@') {
        path[0] = '\0';
    }

    (void) unsetenv("NOTIFY_SOCKET");
}

void
mce_notify_send(const mce_notify_t *notify, const char *state)
{
    if (notify->size == 0) {
        return;
    }

    mce_auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd == -1
        || sendto(fd, state, strlen(state), MSG_DONTWAIT | MSG_NOSIGNAL,
                  (const struct sockaddr *) &notify->address, notify->size)
               == -1)
    {
        mce_log(MCE_LOG_WARNING, NULL, "write to NOTIFY_SOCKET: %s",
                strerror(errno));
    }
}
