/*
 * A pool: pool.c lends sandboxes, supply.c runs them, sizing.c decides how many
 * are wanted, and memory.c how many fit.
 */

#ifndef MCE_POOL_PRIVATE_H
#define MCE_POOL_PRIVATE_H

#include "helper/pool/pool.h"

/*
 * Starting or removing a container takes a hundred times the CPU of a short
 * script.  So neither begins until the reply has had time to reach its client,
 * or the script has proved to be a long one.
 */
#define MCE_POOL_AFTER_REPLY_MS 5
#define MCE_POOL_AFTER_GRANT_MS 100

/* A warm sandbox that has been idle this long is not in steady use. */
#define MCE_POOL_UNUSED_MS 1000

typedef enum {
    MCE_SLOT_STARTING,
    MCE_SLOT_FRESH, /* ready, and has served nobody */
    MCE_SLOT_LENT,
    MCE_SLOT_FINISHING, /* warm: between an outcome and the next "ready" */
    MCE_SLOT_IDLE,      /* warm: ready again, for its owner alone */
    MCE_SLOT_SPENT,     /* to be destroyed in a moment */
    MCE_SLOT_STATES
} mce_slot_state_t;

struct mce_slot_s {
    TAILQ_ENTRY(mce_slot_s) link;
    mce_pool_t *pool;
    mce_sandbox_t *sandbox;
    mce_lease_t *lease;
    mce_slot_state_t state;
    int64_t since_ms;
    uint64_t packages_hash;         /* of those that it offers */
    char owner[MCE_CALLER_ID_SIZE]; /* "" until it is first lent */
};

struct mce_pool_s {
    mce_context_t *context;
    mce_subscriber_t subscriber;
    mce_backend_t *backend;
    mce_backend_kind_t backend_kind;
    mce_sandbox_kind_t kind;
    int64_t sandbox_memory_mb;
    int64_t preloaded_mb;   /* what the image's packages add to an idle one */
    uint64_t packages_hash; /* of the newest sandbox */
    size_t max_starts;      /* at once */
    size_t spare_cores;     /* all but one, which is nginx's */

    uv_timer_t timer;
    int64_t due_ms;

    TAILQ_HEAD(, mce_slot_s) slots; /* longest in their state first */
    size_t counts[MCE_SLOT_STATES];
    mce_queue_t queue;

    /* Sandboxes that serve once: the bursts that they are kept ready for. */
    size_t burst;      /* lent since the pool last caught up */
    size_t peak_burst; /* the largest, of late */
    int64_t burst_ms;  /* when one last passed MCE_WARM_POOL_SIZE */

    /* The engine. */
    uint64_t starts;
    uint64_t failed_starts;
    unsigned failures; /* in a row */
    int64_t failed_ms;
    int64_t ready_ms; /* when a start last succeeded; 0 if none has */
    mce_err_t fault;
};

/* supply.c */

bool mce_supply_is_down(const mce_pool_t *pool);

/* Whether the engine has gone silent, so that waiting would be in vain. */
bool mce_supply_is_stalled(const mce_pool_t *pool);

/* The sandbox that this caller would be lent now, or NULL. */
mce_slot_t *mce_supply_find(const mce_pool_t *pool, const char *caller_id);

/* Sandboxes that are lent to this caller, or are kept for it. */
size_t mce_supply_count_owned(const mce_pool_t *pool, const char *caller_id);

void mce_supply_move(mce_slot_t *slot, mce_slot_state_t state);
void mce_supply_destroy(mce_slot_t *slot);

/* False for want of memory. */
bool mce_supply_start(mce_pool_t *pool);

/* memory.c */

/* How many scripts can run at once; at least 1. */
size_t mce_pool_limit(const mce_pool_t *pool);

size_t mce_pool_count_running(const mce_pool_t *pool);

/* Whether there is memory for a script in one of the idle sandboxes. */
bool mce_pool_can_run_another(const mce_pool_t *pool);

/* How many more sandboxes fit.  Negative if the budget has been lowered. */
int64_t mce_pool_count_addable(const mce_pool_t *pool);

/* sizing.c */

/* A fresh sandbox has been lent. */
void mce_sizing_note_taken(mce_pool_t *pool);

/* Destroys what is spent or not needed, or is in another's way. */
void mce_sizing_prune(mce_pool_t *pool);

void mce_sizing_refill(mce_pool_t *pool);

/* Destroys the oldest idle sandboxes, if a script waits for their memory. */
void mce_sizing_free_memory(mce_pool_t *pool);

/* pool.c */

/* Does whatever is due: it may call any lease's handler. */
void mce_pool_tend(mce_pool_t *pool);

void mce_pool_schedule(mce_pool_t *pool, int64_t delay_ms);

/* Turns away those who could only be served by a new sandbox. */
void mce_pool_refuse_waiting(mce_pool_t *pool, const mce_err_t *why);

#endif /* MCE_POOL_PRIVATE_H */
