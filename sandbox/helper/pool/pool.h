/*
 * Sandboxes of one kind: started ahead, lent to executions in a fair order,
 * and replaced behind them.
 */

#ifndef MCE_POOL_H
#define MCE_POOL_H

#include "helper/backend/backend.h"
#include "helper/pool/queue.h"

typedef struct mce_pool_s mce_pool_t;
typedef struct mce_slot_s mce_slot_t;

/* Called from the loop only, never from inside a function below. */
typedef struct {
    void (*granted)(void *data);

    /* The call may release the lease. */
    void (*frame)(void *data, const mce_frame_t *frame);

    /* The wait was in vain, or the sandbox has gone.  The lease is released. */
    void (*lost)(void *data, const mce_err_t *why);
} mce_lease_handler_t;

/* Its owner sets the first two members, and keeps it in place until release. */
typedef struct {
    const mce_lease_handler_t *handler;
    void *data;

    mce_sandbox_t *sandbox; /* once granted */
    mce_pool_t *pool;       /* NULL when released */
    mce_slot_t *slot;
    mce_ticket_t ticket;
    int64_t asked_ms;
} mce_lease_t;

typedef struct {
    mce_backend_kind_t backend; /* as it was set at the start */
    mce_sandbox_kind_t kind;
    size_t ready;
    size_t starting;
    size_t busy;
    size_t limit;
    size_t queued;
    size_t removing;
    uint64_t starts;
    uint64_t failed_starts;
    bool proven;        /* a sandbox has been ready */
    const char *engine; /* its name and version */
    const char *fault;  /* why none can be started now, or "" */
} mce_pool_status_t;

/* NULL for want of memory. */
mce_pool_t *mce_pool_open(mce_context_t *context, mce_backend_t *backend,
                          mce_sandbox_kind_t kind);

/* Every lease must have been released. */
void mce_pool_close(mce_pool_t *pool);

/* Acts soon on context->stopping. */
void mce_pool_wake(mce_pool_t *pool);

/*
 * MCE_OK with a sandbox; MCE_AGAIN if "granted" or "lost" will follow; or
 * MCE_ERROR, with MCE_E_BUSY or MCE_E_UNAVAILABLE.
 */
int mce_pool_acquire(mce_pool_t *pool, mce_lease_t *lease,
                     const char *caller_id, mce_err_t *err);

/*
 * In any state, and safe to repeat.  "clean" says that the run ended by
 * itself, with nothing in flight, so that a warm sandbox may serve again.
 */
void mce_pool_release(mce_lease_t *lease, bool clean);

/* The fault is valid until the loop next runs. */
mce_pool_status_t mce_pool_status(const mce_pool_t *pool);

#endif /* MCE_POOL_H */
