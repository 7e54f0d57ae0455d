#ifndef MCE_VERSION_H
#define MCE_VERSION_H

#define MCE_VERSION "0.1.0"

/* The streams of docs/protocols.md. */
#define MCE_WORKER_PROTOCOL  2
#define MCE_SANDBOX_PROTOCOL 2
#define MCE_ADMIN_PROTOCOL   1

#endif /* MCE_VERSION_H */
