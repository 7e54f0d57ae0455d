/* How many sandboxes a pool should have: which to start, and which to drop. */

#include "helper/pool/pool_private.h"

#include "base/clock.h"

#define FINISHING_DEADLINE_MS 5000

#define MIN_BACKOFF_MS 50
#define MAX_BACKOFF_MS 2000

#define LINT_POOL_SIZE 2

static bool
is_in_use(const mce_pool_t *pool)
{
    return !pool->context->stopping
           && (pool->kind != MCE_SANDBOX_LINT
               || mce_context_settings(pool->context)->lint_enabled);
}

static size_t
count_spares_set(const mce_pool_t *pool)
{
    size_t size = (size_t) mce_context_settings(pool->context)->warm_pool_size;

    return pool->kind == MCE_SANDBOX_LINT ? MCE_MIN(size, LINT_POOL_SIZE)
                                          : size;
}

void
mce_sizing_note_taken(mce_pool_t *pool)
{
    if (pool->kind != MCE_SANDBOX_WARM
        && ++pool->burst > count_spares_set(pool)) {
        pool->peak_burst = MCE_MAX(pool->peak_burst, pool->burst);
        pool->burst_ms = mce_clock_steady_ms();
    }
}

/* How many should be ready: as many as are set, or enough for another burst. */
static size_t
count_spares_wanted(const mce_pool_t *pool)
{
    size_t size = count_spares_set(pool);
    size_t burst = MCE_MIN(pool->peak_burst, mce_pool_limit(pool));

    if (!is_in_use(pool)) {
        return 0;
    }

    /* Only a start can show that the engine works. */
    if (size == 0) {
        return pool->ready_ms == 0 || pool->failures > 0;
    }

    return MCE_MAX(size, burst - MCE_MIN(burst, pool->counts[MCE_SLOT_LENT]));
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

/* Executions that wait, and have no warm sandbox of their own to wait for. */
static size_t
count_unserved(const mce_pool_t *pool)
{
    const mce_flow_t *flow;
    size_t count = 0;

    TAILQ_FOREACH (flow, &pool->queue.flows, link) {
        if (flow->waiting > 0) {
            size_t needed = flow->waiting + flow->served;
            size_t owned = mce_supply_count_owned(pool, flow->caller_id);

            count += needed - MCE_MIN(needed, owned);
        }
    }

    return count;
}

/* Scripts that have just begun, and may be short ones. */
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
    size_t unserved = count_unserved(pool);
    size_t wanted = count_spares_wanted(pool) + unserved;
    size_t limit = mce_pool_limit(pool);

    /* Replacements wait, unless they are needed, so as not to slow a burst. */
    if (pool->kind != MCE_SANDBOX_WARM
        && unserved <= pool->counts[MCE_SLOT_FRESH]) {
        size_t recent = count_just_lent(pool, mce_clock_steady_ms())
                        + pool->counts[MCE_SLOT_SPENT];

        wanted -= MCE_MIN(wanted, recent);
    }

    /* More than could run would hold memory that those who wait need. */
    if (pool->queue.waiting > 0) {
        size_t running = MCE_MIN(limit, mce_pool_count_running(pool));

        wanted = MCE_MIN(wanted, limit - running);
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
           && mce_pool_count_addable(pool) > 0)
    {
        if (!mce_supply_start(pool)) {
            return;
        }
    }

    /* The pool has caught up, so the burst is over. */
    if (counts[MCE_SLOT_STARTING] == 0 && pool->queue.waiting == 0
        && count_just_lent(pool, mce_clock_steady_ms()) == 0)
    {
        pool->burst = 0;
    }
}

static bool
is_unwanted(const mce_slot_t *slot, int64_t now_ms)
{
    const mce_pool_t *pool = slot->pool;
    const mce_context_t *context = pool->context;
    int64_t idle_ms = 1000 * mce_context_settings(context)->pool_idle_seconds;
    int64_t age_ms = now_ms - slot->since_ms;
    bool useless = mce_pool_count_addable(pool) < 0
                   || (!is_in_use(pool) && pool->queue.waiting == 0)
                   || slot->packages_hash != pool->packages_hash
                   || mce_sandbox_is_outdated(slot->sandbox);

    switch (slot->state) {
    case MCE_SLOT_FRESH:
        return useless
               || (age_ms > idle_ms
                   && pool->counts[MCE_SLOT_FRESH]
                          > count_spares_wanted(pool) + pool->queue.waiting);

    case MCE_SLOT_IDLE:
        return useless || age_ms > idle_ms;

    case MCE_SLOT_FINISHING:
        return age_ms > FINISHING_DEADLINE_MS;

    case MCE_SLOT_SPENT:
        return age_ms >= MCE_POOL_AFTER_GRANT_MS
               || count_just_lent(pool, now_ms) == 0;

    default:
        return false;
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
    int64_t coming = (int64_t) pool->counts[MCE_SLOT_STARTING]
                     + mce_pool_count_addable(pool);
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

static bool
has_a_sandbox(void *pool, const mce_flow_t *flow)
{
    return mce_supply_find(pool, flow->caller_id) != NULL;
}

void
mce_sizing_free_memory(mce_pool_t *pool)
{
    /* A short script may be about to free its own. */
    if (mce_pool_can_run_another(pool) || pool->counts[MCE_SLOT_FINISHING] > 0
        || mce_pool_count_running(pool) >= mce_pool_limit(pool)
        || count_just_lent(pool, mce_clock_steady_ms()) > 0)
    {
        return;
    }

    mce_ticket_t *ticket = mce_queue_next(&pool->queue, has_a_sandbox, pool);

    if (ticket == NULL) {
        return;
    }

    mce_slot_t *needed = mce_supply_find(pool, ticket->flow->caller_id);
    mce_slot_t *next = TAILQ_FIRST(&pool->slots);

    while (next != NULL && !mce_pool_can_run_another(pool)) {
        mce_slot_t *slot = next;

        next = TAILQ_NEXT(slot, link);

        if (slot != needed && slot->state != MCE_SLOT_LENT) {
            mce_supply_destroy(slot);
        }
    }
}

void
mce_sizing_prune(mce_pool_t *pool)
{
    int64_t now_ms = mce_clock_steady_ms();
    int64_t idle_seconds =
        mce_context_settings(pool->context)->pool_idle_seconds;
    mce_slot_t *next;

    if (now_ms - pool->burst_ms > 1000 * idle_seconds) {
        pool->peak_burst = 0;
    }

    for (mce_slot_t *slot = TAILQ_FIRST(&pool->slots); slot; slot = next) {
        next = TAILQ_NEXT(slot, link);

        if (is_unwanted(slot, now_ms)) {
            mce_supply_destroy(slot);
        }
    }

    evict_idle(pool, now_ms);
}
