#include "mcp/backlog.h"

#include <string.h>

static size_t
weight(const mce_backlog_entry_t *entry)
{
    return entry->code_bytes + MCE_BACKLOG_ENTRY_BYTES;
}

static bool
same_caller(const mce_backlog_entry_t *a, const mce_backlog_entry_t *b)
{
    return strcmp(a->caller_id, b->caller_id) == 0;
}

/* The weight of what the entry's caller has in the list. */
static size_t
share(const mce_backlog_list_t *list, const mce_backlog_entry_t *entry)
{
    size_t bytes = 0;

    for (const mce_backlog_entry_t *other = TAILQ_FIRST(list); other != NULL;
         other = TAILQ_NEXT(other, link))
    {
        bytes += same_caller(other, entry) ? weight(other) : 0;
    }

    return bytes;
}

void
mce_backlog_init(mce_backlog_t *backlog)
{
    *backlog = (mce_backlog_t){0};

    TAILQ_INIT(&backlog->waiting);
    TAILQ_INIT(&backlog->running);
}

bool
mce_backlog_add(mce_backlog_t *backlog, mce_backlog_entry_t *entry)
{
    if (backlog->waiting_bytes + share(&backlog->waiting, entry)
        >= MCE_BACKLOG_MAX_BYTES)
    {
        return false;
    }

    entry->running = false;
    TAILQ_INSERT_TAIL(&backlog->waiting, entry, link);
    backlog->waiting_bytes += weight(entry);

    return true;
}

mce_backlog_entry_t *
mce_backlog_take(mce_backlog_t *backlog)
{
    mce_backlog_entry_t *entry = TAILQ_FIRST(&backlog->waiting);

    if (backlog->running_count == MCE_BACKLOG_MAX_RUNNING) {
        return NULL;
    }

    while (entry != NULL && share(&backlog->running, entry) > 0) {
        entry = TAILQ_NEXT(entry, link);
    }

    if (entry != NULL) {
        mce_backlog_remove(backlog, entry);

        entry->running = true;
        TAILQ_INSERT_TAIL(&backlog->running, entry, link);
        backlog->running_count++;
    }

    return entry;
}

/* A caller that has had its turn goes behind all the others. */
static void
end_turn(mce_backlog_t *backlog, const mce_backlog_entry_t *finished)
{
    mce_backlog_list_t moved = TAILQ_HEAD_INITIALIZER(moved);
    mce_backlog_entry_t *next;

    for (mce_backlog_entry_t *entry = TAILQ_FIRST(&backlog->waiting);
         entry != NULL; entry = next)
    {
        next = TAILQ_NEXT(entry, link);

        if (same_caller(entry, finished)) {
            TAILQ_REMOVE(&backlog->waiting, entry, link);
            TAILQ_INSERT_TAIL(&moved, entry, link);
        }
    }

    TAILQ_CONCAT(&backlog->waiting, &moved, link);
}

void
mce_backlog_remove(mce_backlog_t *backlog, mce_backlog_entry_t *entry)
{
    if (!entry->running) {
        TAILQ_REMOVE(&backlog->waiting, entry, link);
        backlog->waiting_bytes -= weight(entry);
        return;
    }

    TAILQ_REMOVE(&backlog->running, entry, link);
    backlog->running_count--;
    end_turn(backlog, entry);
}
