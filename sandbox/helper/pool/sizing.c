/* How many sandboxes a pool should have: which to start, and which to drop. */

#include "helper/pool/pool_private.h"

#include "base/clock.h"

#define CLEANING_DEADLINE_MS 5000

#define MIN_BACKOFF_MS 50
#define MAX_BACKOFF_MS 2000

#define LINT_POOL_SIZE 2

size_t
mce_sizing_limit(const mce_pool_t *pool)
{
    const mce_settings_t *settings = mce_context_settings(pool->context);
    int64_t all = settings->pool_memory_mb / pool->sandbox_memory_mb;
    int64_t lint = settings->lint_enabled ? MCE_MAX(all / 4, 1) : 0;

    return (size_t) MCE_MAX(pool->kind == MCE_SANDBOX_LINT ? lint : all - lint,
                            1);
}

static size_t
count_live(const mce_pool_t *pool)
{
    size_t count = 0;

    for (size_t state = 0; state < MCE_SLOT_SPENT; state++) {
        count += pool->counts[state];
    }

    return count;
}

static size_t
count_room(const mce_pool_t *pool)
{
    size_t limit = mce_sizing_limit(pool);
    size_t live = count_live(pool);

    return limit - MCE_MIN(limit, live);
}

static bool
is_in_use(const mce_pool_t *pool)
{
    return !pool->context->stopping
           && (pool->kind != MCE_SANDBOX_LINT
               || mce_context_settings(pool->context)->lint_enabled);
}

/* How many should be waiting for whoever comes next. */
static size_t
count_spares_wanted(const mce_pool_t *pool)
{
    size_t size = (size_t) mce_context_settings(pool->context)->warm_pool_size;

    if (!is_in_use(pool)) {
        return 0;
    }

    /* Only a start can show that the engine works. */
    if (size == 0) {
        return pool->ready_ms == 0 || pool->failures > 0;
    }

    if (pool->kind == MCE_SANDBOX_LINT) {
        size = MCE_MIN(size, LINT_POOL_SIZE);
    }

    return size;
}

/* Someone who waits is worth an early try. */
static int64_t
backoff_left_ms(const mce_pool_t *pool)
{
    if (!mce_supply_is_down(pool)) {
        return 0;
    }

    unsigned doublings =
        pool->queue.waiting > 0 ? 0 : MCE_MIN(pool->failures, 8);
    int64_t backoff_ms = MCE_MIN(MIN_BACKOFF_MS << doublings, MAX_BACKOFF_MS);

    return pool->failed_ms + backoff_ms - mce_clock_steady_ms();
}

static size_t
count_unserved(const mce_pool_t *pool)
{
    size_t waiting = pool->queue.waiting;

    return waiting - MCE_MIN(waiting, pool->counts[MCE_SLOT_CLEANING]);
}

/* Those whose replacement can wait, since their script may be a short one. */
static size_t
count_just_lent(const mce_pool_t *pool, int64_t now_ms)
{
    const mce_slot_t *slot;
    size_t count = 0;

    TAILQ_FOREACH (slot, &pool->slots, link) {
        count += slot->state == MCE_SLOT_LENT
                 && now_ms - slot->since_ms < MCE_POOL_AFTER_GRANT_MS;
    }

    return count;
}

/* How many should be fresh or starting: the spares, and one for each waiter. */
static size_t
count_wanted(const mce_pool_t *pool)
{
    size_t wanted = count_spares_wanted(pool) + count_unserved(pool);

    if (pool->kind != MCE_SANDBOX_WARM && pool->queue.waiting == 0) {
        wanted -= MCE_MIN(wanted, count_just_lent(pool, mce_clock_steady_ms()));
    }

    return wanted;
}

/*
 * A start keeps a core busy.  nginx shares the machine, so the last core is
 * taken only for executions that wait.
 */
static size_t
count_starts_allowed(const mce_pool_t *pool)
{
    /* An engine that fails, or is behind with removals, gets one at a time. */
    if (pool->failures > 0
        || mce_backend_removing(pool->backend) > 2 * pool->max_starts)
    {
        return 1;
    }

    return MCE_MIN(MCE_MAX(pool->spare_cores, pool->queue.waiting),
                   pool->max_starts);
}

void
mce_sizing_refill(mce_pool_t *pool)
{
    const size_t *counts = pool->counts;
    size_t wanted = count_wanted(pool);
    int64_t backoff_ms = backoff_left_ms(pool);

    if (backoff_ms > 0) {
        mce_pool_schedule(pool, backoff_ms);
        return;
    }

    while (counts[MCE_SLOT_FRESH] + counts[MCE_SLOT_STARTING] < wanted
           && counts[MCE_SLOT_STARTING] < count_starts_allowed(pool)
           && count_room(pool) > 0)
    {
        if (!mce_supply_start(pool)) {
            return;
        }
    }
}

static bool
is_unwanted(const mce_slot_t *slot, int64_t now_ms)
{
    const mce_pool_t *pool = slot->pool;
    const mce_context_t *context = pool->context;
    int64_t idle_ms = 1000 * mce_context_settings(context)->pool_idle_seconds;
    int64_t age_ms = now_ms - slot->since_ms;
    bool useless = count_live(pool) > mce_sizing_limit(pool)
                   || (!is_in_use(pool) && pool->queue.waiting == 0)
                   || mce_sandbox_is_outdated(slot->sandbox);

    switch (slot->state) {
    case MCE_SLOT_FRESH:
        return useless
               || (age_ms > idle_ms
                   && pool->counts[MCE_SLOT_FRESH]
                          > count_spares_wanted(pool) + pool->queue.waiting);

    case MCE_SLOT_IDLE:
        return useless || age_ms > idle_ms;

    case MCE_SLOT_CLEANING:
        return age_ms > CLEANING_DEADLINE_MS;

    default:
        return slot->state == MCE_SLOT_SPENT;
    }
}

/* Another's idle sandbox that should give way to this caller, or NULL. */
static mce_slot_t *
find_yielding(const mce_pool_t *pool, const char *caller_id, int64_t now_ms)
{
    size_t owned = mce_supply_count_owned(pool, caller_id);
    mce_slot_t *slot;

    TAILQ_FOREACH (slot, &pool->slots, link) {
        if (slot->state == MCE_SLOT_IDLE
            && (owned == 0 || now_ms - slot->since_ms > MCE_POOL_UNUSED_MS
                || mce_supply_count_owned(pool, slot->owner) > owned + 1))
        {
            return slot;
        }
    }

    return NULL;
}

/* A warm sandbox never changes hands: it is destroyed to make room. */
static void
evict_idle(mce_pool_t *pool, int64_t now_ms)
{
    size_t coming = pool->counts[MCE_SLOT_STARTING] + count_room(pool);
    const mce_flow_t *flow;

    TAILQ_FOREACH (flow, &pool->queue.flows, link) {
        if (pool->counts[MCE_SLOT_IDLE] == 0) {
            return;
        }

        if (flow->waiting == 0
            || mce_supply_find(pool, flow->caller_id) != NULL) {
            continue;
        }

        if (coming > 0) {
            coming--;
            continue;
        }

        mce_slot_t *slot = find_yielding(pool, flow->caller_id, now_ms);

        if (slot != NULL) {
            mce_supply_destroy(slot);
        }
    }
}

void
mce_sizing_prune(mce_pool_t *pool)
{
    int64_t now_ms = mce_clock_steady_ms();
    mce_slot_t *next;

    for (mce_slot_t *slot = TAILQ_FIRST(&pool->slots); slot; slot = next) {
        next = TAILQ_NEXT(slot, link);

        if (is_unwanted(slot, now_ms)) {
            mce_supply_destroy(slot);
        }
    }

    evict_idle(pool, now_ms);
}
