/*
 * The scripts that wait for the guard in one worker.  Callers take turns, with
 * one script running each, and no caller can fill the backlog and shut the
 * others out.
 */

#ifndef MCE_BACKLOG_H
#define MCE_BACKLOG_H

#include <sys/queue.h>

#include "view/view.h"

#define MCE_BACKLOG_MAX_RUNNING 4
#define MCE_BACKLOG_MAX_BYTES   (2 << 20)

/* What an entry weighs beside its code. */
#define MCE_BACKLOG_ENTRY_BYTES 1024

/* Its owner sets the first two fields, and embeds it in something larger. */
typedef struct mce_backlog_entry_s {
    char caller_id[MCE_CALLER_ID_SIZE];
    size_t code_bytes;
    bool running;
    TAILQ_ENTRY(mce_backlog_entry_s) link;
} mce_backlog_entry_t;

typedef TAILQ_HEAD(mce_backlog_list_s, mce_backlog_entry_s) mce_backlog_list_t;

typedef struct {
    mce_backlog_list_t waiting;
    mce_backlog_list_t running;
    size_t waiting_bytes;
    size_t running_count;
} mce_backlog_t;

void mce_backlog_init(mce_backlog_t *backlog);

/* False if the caller's waiting bytes already equal the free space. */
bool mce_backlog_add(mce_backlog_t *backlog, mce_backlog_entry_t *entry);

/* The entry whose turn it is, now running; NULL if none may start. */
mce_backlog_entry_t *mce_backlog_take(mce_backlog_t *backlog);

/* Removes an entry that waits, or one that has finished running. */
void mce_backlog_remove(mce_backlog_t *backlog, mce_backlog_entry_t *entry);

#endif /* MCE_BACKLOG_H */
