/* The life of a pool's sandboxes: when they start, and when they go. */

#include "helper/pool_private.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/version.h"
#include "helper/admin/admin.h"
#include "helper/log.h"

#define START_DEADLINE_MS    60000
#define CLEANING_DEADLINE_MS 5000

/* One failure may be one container's bad luck. */
#define FAILURES_WHEN_DOWN 2

#define MIN_BACKOFF_MS 50
#define MAX_BACKOFF_MS 2000
#define STALL_MS       3000

/* A warm sandbox that is unused for this long yields to anyone who waits. */
#define UNUSED_MS 1000

/* One to run while the other cleans up. */
#define WARM_KEPT_PER_CALLER 2

#define LINT_POOL_SIZE 2

size_t
mce_supply_limit(const mce_pool_t *pool)
{
    const mce_settings_t *settings = mce_helper_settings(pool->helper);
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
    size_t limit = mce_supply_limit(pool);
    size_t live = count_live(pool);

    return limit - MCE_MIN(limit, live);
}

static bool
is_in_use(const mce_pool_t *pool)
{
    return !pool->helper->stopping
           && (pool->kind != MCE_SANDBOX_LINT
               || mce_helper_settings(pool->helper)->lint_enabled);
}

/* How many should be waiting for whoever comes next. */
static size_t
count_spares_wanted(const mce_pool_t *pool)
{
    size_t size = (size_t) mce_helper_settings(pool->helper)->warm_pool_size;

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

    return size + pool->growth;
}

bool
mce_supply_is_down(const mce_pool_t *pool)
{
    return pool->failures >= FAILURES_WHEN_DOWN;
}

bool
mce_supply_is_stalled(const mce_pool_t *pool)
{
    const mce_slot_t *slot;

    if (!mce_supply_is_down(pool)) {
        return false;
    }

    TAILQ_FOREACH (slot, &pool->slots, link) {
        if (slot->state == MCE_SLOT_STARTING) {
            return mce_clock_steady_ms() - slot->since_ms > STALL_MS;
        }
    }

    return false;
}

/* Taking them in turn spreads the work over their CPU quotas. */
mce_slot_t *
mce_supply_find(const mce_pool_t *pool, const char *caller_id)
{
    mce_slot_t *fresh = NULL;
    mce_slot_t *slot;

    TAILQ_FOREACH (slot, &pool->slots, link) {
        if (slot->state == MCE_SLOT_IDLE && strcmp(slot->owner, caller_id) == 0)
        {
            return slot;
        }

        if (slot->state == MCE_SLOT_FRESH && fresh == NULL) {
            fresh = slot;
        }
    }

    if (fresh == NULL) {
        return NULL;
    }

    /* In all but a tiny pool, no caller can take the last sandbox as well. */
    size_t limit = mce_supply_limit(pool);

    return limit < 4 || mce_supply_count_owned(pool, caller_id) < limit - 1
               ? fresh
               : NULL;
}

size_t
mce_supply_count_owned(const mce_pool_t *pool, const char *caller_id)
{
    const mce_slot_t *slot;
    size_t count = 0;

    TAILQ_FOREACH (slot, &pool->slots, link) {
        count += slot->state >= MCE_SLOT_LENT && slot->state != MCE_SLOT_SPENT
                 && strcmp(slot->owner, caller_id) == 0;
    }

    return count;
}

static void
attach(mce_slot_t *slot, mce_slot_state_t state)
{
    mce_pool_t *pool = slot->pool;

    slot->state = state;
    slot->since_ms = mce_clock_steady_ms();
    pool->counts[state]++;
    TAILQ_INSERT_TAIL(&pool->slots, slot, link);
}

static void
detach(mce_slot_t *slot)
{
    mce_pool_t *pool = slot->pool;

    pool->counts[slot->state]--;
    TAILQ_REMOVE(&pool->slots, slot, link);
    mce_admin_notify(pool->helper, MCE_TOPIC_STATUS);
}

void
mce_supply_move(mce_slot_t *slot, mce_slot_state_t state)
{
    detach(slot);
    attach(slot, state);
}

void
mce_supply_destroy(mce_slot_t *slot)
{
    detach(slot);
    mce_sandbox_destroy(slot->sandbox);
    free(slot);
}

static void
note_failed_start(mce_pool_t *pool, const mce_err_t *why)
{
    bool news =
        pool->failures == 0 || strcmp(why->message, pool->fault.message) != 0;

    mce_log(news ? MCE_LOG_ERROR : MCE_LOG_DEBUG, NULL,
            "a sandbox did not start: %s", why->message);

    pool->fault = *why;
    pool->fault.code = MCE_E_UNAVAILABLE;
    pool->failed_ms = mce_clock_steady_ms();
    pool->failed_starts++;
    pool->failures++;
}

static void
on_gone(void *data, const mce_err_t *why)
{
    mce_slot_t *slot = data;
    mce_pool_t *pool = slot->pool;
    mce_lease_t *lease = slot->lease;

    if (lease != NULL) {
        mce_pool_release(lease, false);
        lease->handler->lost(lease->data, why);
        return;
    }

    mce_slot_state_t state = slot->state;

    if (state == MCE_SLOT_STARTING) {
        note_failed_start(pool, why);

    } else if (state != MCE_SLOT_SPENT) {
        mce_log(state == MCE_SLOT_CLEANING ? MCE_LOG_INFO : MCE_LOG_WARNING,
                NULL, "a %s sandbox is replaced: %s",
                state == MCE_SLOT_CLEANING ? "used" : "waiting", why->message);
    }

    mce_supply_destroy(slot);

    if (state == MCE_SLOT_STARTING && mce_supply_is_down(pool)
        && pool->counts[MCE_SLOT_STARTING] == 0)
    {
        mce_pool_refuse_waiting(pool, &pool->fault);
    }

    if (state != MCE_SLOT_SPENT) {
        mce_pool_schedule(pool, 0);
    }
}

static int
check_ready(const mce_slot_t *slot, const mce_frame_t *frame, mce_err_t *err)
{
    int64_t version = mce_json_int(mce_json_get(frame->head, "version"), 0);

    if ((slot->state != MCE_SLOT_STARTING && slot->state != MCE_SLOT_CLEANING)
        || !mce_json_is(frame->type, "ready"))
    {
        return mce_fail(err, MCE_E_EXECUTION, "it sent a frame out of turn");
    }

    if (version != MCE_SANDBOX_PROTOCOL) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the sandbox speaks protocol %" PRId64
                        " and the helper %d; build its image again, with "
                        "\"make image\"",
                        version, MCE_SANDBOX_PROTOCOL);
    }

    return MCE_OK;
}

static void
on_frame(void *data, const mce_frame_t *frame)
{
    mce_slot_t *slot = data;
    mce_pool_t *pool = slot->pool;
    mce_err_t err;

    if (slot->state == MCE_SLOT_LENT) {
        slot->lease->handler->frame(slot->lease->data, frame);
        return;
    }

    if (slot->state == MCE_SLOT_SPENT) {
        return;
    }

    if (check_ready(slot, frame, &err) != MCE_OK) {
        on_gone(slot, &err);
        return;
    }

    if (slot->state == MCE_SLOT_CLEANING) {
        mce_supply_move(slot, MCE_SLOT_IDLE);

    } else {
        if (mce_supply_is_down(pool)) {
            mce_log(MCE_LOG_INFO, NULL, "sandboxes start again");
        }

        pool->failures = 0;
        pool->ready_ms = mce_clock_steady_ms();
        mce_supply_move(slot, MCE_SLOT_FRESH);
    }

    mce_pool_tend(pool);
}

static bool
start_one(mce_pool_t *pool)
{
    static const mce_sandbox_handler_t handler = {on_frame, on_gone};
    mce_slot_t *slot = calloc(1, sizeof(*slot));

    if (slot == NULL) {
        return false;
    }

    slot->pool = pool;
    slot->sandbox =
        mce_sandbox_start(pool->helper->backend, pool->kind, &handler, slot);

    if (slot->sandbox == NULL) {
        free(slot);
        return false;
    }

    pool->starts++;
    attach(slot, MCE_SLOT_STARTING);

    return true;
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

void
mce_supply_refill(mce_pool_t *pool)
{
    const size_t *counts = pool->counts;
    size_t waiting = pool->queue.waiting;
    size_t wanted = count_spares_wanted(pool) + waiting
                    - MCE_MIN(waiting, counts[MCE_SLOT_CLEANING]);
    int64_t backoff_ms = backoff_left_ms(pool);

    if (backoff_ms > 0) {
        mce_pool_schedule(pool, backoff_ms);
        return;
    }

    /* An engine that fails, or is behind with removals, gets one at a time. */
    bool gently =
        pool->failures > 0
        || mce_backend_removing(pool->helper->backend) > 2 * pool->max_starts;

    while (counts[MCE_SLOT_FRESH] + counts[MCE_SLOT_STARTING] < wanted
           && counts[MCE_SLOT_STARTING] < (gently ? 1 : pool->max_starts)
           && count_room(pool) > 0)
    {
        if (!start_one(pool)) {
            return;
        }
    }
}

static bool
is_unwanted(const mce_slot_t *slot, int64_t now_ms)
{
    const mce_pool_t *pool = slot->pool;
    const mce_helper_t *helper = pool->helper;
    int64_t idle_ms = 1000 * mce_helper_settings(helper)->pool_idle_seconds;
    int64_t age_ms = now_ms - slot->since_ms;
    bool calm = now_ms - pool->missed_ms > idle_ms;
    bool excess = count_live(pool) > mce_supply_limit(pool)
                  || (!is_in_use(pool) && pool->queue.waiting == 0);

    switch (slot->state) {
    case MCE_SLOT_FRESH:
        return excess
               || (calm
                   && pool->counts[MCE_SLOT_FRESH]
                          > count_spares_wanted(pool) + pool->queue.waiting);

    case MCE_SLOT_IDLE:
        return excess || age_ms > idle_ms
               || (calm && age_ms > UNUSED_MS
                   && mce_supply_count_owned(pool, slot->owner)
                          > WARM_KEPT_PER_CALLER);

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
            && (owned == 0 || now_ms - slot->since_ms > UNUSED_MS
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

static void
give_up_on_start(mce_slot_t *slot)
{
    mce_err_t err;

    mce_err_set(&err, MCE_E_UNAVAILABLE,
                "no sandbox became ready in %d s; \"mce doctor\" checks the "
                "engine and the image",
                START_DEADLINE_MS / 1000);
    note_failed_start(slot->pool, &err);
    mce_supply_destroy(slot);
}

void
mce_supply_prune(mce_pool_t *pool)
{
    int64_t now_ms = mce_clock_steady_ms();
    int64_t idle_seconds = mce_helper_settings(pool->helper)->pool_idle_seconds;
    mce_slot_t *next;

    if (now_ms - pool->missed_ms > 1000 * idle_seconds) {
        pool->growth = 0;
    }

    for (mce_slot_t *slot = TAILQ_FIRST(&pool->slots); slot; slot = next) {
        next = TAILQ_NEXT(slot, link);

        if (slot->state == MCE_SLOT_STARTING
            && now_ms - slot->since_ms > START_DEADLINE_MS)
        {
            give_up_on_start(slot);

        } else if (is_unwanted(slot, now_ms)) {
            mce_supply_destroy(slot);
        }
    }

    evict_idle(pool, now_ms);
}
