/* What an event on the admin socket says has changed. */

#ifndef MCE_TOPIC_H
#define MCE_TOPIC_H

typedef enum {
    MCE_TOPIC_STATUS = 1 << 0,
    MCE_TOPIC_SERVERS = 1 << 1,    /* also credentials and keys */
    MCE_TOPIC_EXECUTIONS = 1 << 2, /* also their calls and the audit trail */
    MCE_TOPIC_APPROVALS = 1 << 3
} mce_topic_t;

#define MCE_TOPICS ((1 << 4) - 1)

#endif /* MCE_TOPIC_H */
