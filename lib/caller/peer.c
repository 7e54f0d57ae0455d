#include "caller/peer.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "base/file.h"

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address_t;

static void
put_end(const address_t *address, __be16 *port, __be32 *host)
{
    if (address->any.sa_family == AF_INET) {
        *port = address->v4.sin_port;
        *host = address->v4.sin_addr.s_addr;

    } else {
        *port = address->v6.sin6_port;
        memcpy(host, &address->v6.sin6_addr, sizeof(struct in6_addr));
    }
}

static int
get_peer(int fd, address_t *peer)
{
    return getpeername(fd, &peer->any, &(socklen_t){sizeof(*peer)});
}

/* sock_diag(7): the kernel describes the socket that has our ends reversed. */
static int
find_tcp_owner(int fd, const address_t *own, uid_t *uid, mce_err_t *err)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } request = {
        .head = {sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
        .body = {.sdiag_family = (__u8) own->any.sa_family,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } reply = {0};

    struct inet_diag_sockid *id = &request.body.id;
    address_t peer = {0};

    if (get_peer(fd, &peer) == -1) {
        return mce_fail(err, MCE_E_DENIED, "the client has gone");
    }

    put_end(&peer, &id->idiag_sport, id->idiag_src);
    put_end(own, &id->idiag_dport, id->idiag_dst);

    mce_auto_close int kernel =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
               NETLINK_SOCK_DIAG);

    if (kernel == -1 || send(kernel, &request, sizeof(request), 0) == -1
        || recv(kernel, &reply, sizeof(reply), 0) == -1)
    {
        return mce_fail_errno(err, "ask the kernel who the client is");
    }

    /*
     * The kernel may answer with a listener on that port, and calls a closed
     * socket root's.  After a reset, a new connection may have the same ends.
     */
    if (reply.head.nlmsg_type != SOCK_DIAG_BY_FAMILY
        || reply.body.id.idiag_dport != id->idiag_dport
        || reply.body.idiag_inode == 0 || get_peer(fd, &peer) == -1)
    {
        return mce_fail(err, MCE_E_DENIED,
                        "the kernel knows no local user for this connection");
    }

    *uid = reply.body.idiag_uid;

    return MCE_OK;
}

int
mce_peer_uid(int fd, uid_t *uid, mce_err_t *err)
{
    address_t own = {0};
    struct ucred peer;

    if (getsockname(fd, &own.any, &(socklen_t){sizeof(own)}) == -1) {
        return mce_fail_errno(err, "find the connection's address");
    }

    if (own.any.sa_family != AF_UNIX) {
        return find_tcp_owner(fd, &own, uid, err);
    }

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer,
                   &(socklen_t){sizeof(peer)})
        == -1)
    {
        return mce_fail_errno(err, "ask the kernel who the client is");
    }

    *uid = peer.uid;

    return MCE_OK;
}
