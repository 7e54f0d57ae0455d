/* The life of each of a pool's sandboxes, and the state of their engine. */

#include "helper/pool/pool_private.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/version.h"
#include "helper/base/log.h"

/* One failure may be one container's bad luck. */
#define FAILURES_WHEN_DOWN 2

#define STALL_MS 3000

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

/*
 * A caller's warm sandboxes that are in steady use are taken in turn, which
 * spreads the work over their CPU quotas.  If none is, the one used last is
 * taken, so that the others expire.
 */
mce_slot_t *
mce_supply_find(const mce_pool_t *pool, const char *caller_id)
{
    int64_t recent_ms = mce_clock_steady_ms() - MCE_POOL_UNUSED_MS;
    mce_slot_t *fresh = NULL;
    mce_slot_t *own = NULL;
    mce_slot_t *slot;

    TAILQ_FOREACH (slot, &pool->slots, link) {
        if (slot->state == MCE_SLOT_IDLE && strcmp(slot->owner, caller_id) == 0
            && (own == NULL || own->since_ms < recent_ms))
        {
            own = slot;
        }

        if (slot->state == MCE_SLOT_FRESH && fresh == NULL) {
            fresh = slot;
        }
    }

    if (own != NULL || fresh == NULL) {
        return own;
    }

    /* In all but a tiny pool, no caller can take the last sandbox as well. */
    size_t limit = mce_pool_limit(pool);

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
    mce_announce(pool->context, MCE_TOPIC_STATUS);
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
        mce_log(state == MCE_SLOT_FINISHING ? MCE_LOG_INFO : MCE_LOG_WARNING,
                NULL, "a %s sandbox is replaced: %s",
                state == MCE_SLOT_FINISHING ? "used" : "waiting", why->message);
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

    if ((slot->state != MCE_SLOT_STARTING && slot->state != MCE_SLOT_FINISHING)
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

/* From a sandbox's first frame, which comes before it has seen any script. */
static int
note_packages(mce_slot_t *slot, mce_json_t ready, mce_err_t *err)
{
    mce_pool_t *pool = slot->pool;
    mce_context_t *context = pool->context;
    mce_auto_buf mce_buf_t names = MCE_BUF(sizeof(context->packages_text) - 1);
    int64_t mb = mce_json_int(mce_json_get(ready, "preloaded_mb"), 0);

    if (pool->kind == MCE_SANDBOX_LINT) {
        return MCE_OK;
    }

    mce_json_unescape(&names, mce_json_get(ready, "packages"));

    mce_str_t text = mce_buf_str(&names);

    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];

        names.failed |= !mce_is_alnum(c) && c != '_' && c != ' ';
    }

    if (names.failed) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the sandbox's list of packages is damaged or too "
                        "long; build its image again, with \"make image\"");
    }

    mce_str_copy(context->packages_text, sizeof(context->packages_text), text);
    context->packages = context->packages_text;
    pool->packages_hash = slot->packages_hash = mce_str_hash(text);
    pool->preloaded_mb = MCE_MAX(0, MCE_MIN(mb, pool->sandbox_memory_mb / 2));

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

    if (check_ready(slot, frame, &err) != MCE_OK
        || (slot->state == MCE_SLOT_STARTING
            && note_packages(slot, frame->head, &err) != MCE_OK))
    {
        on_gone(slot, &err);
        return;
    }

    if (slot->state == MCE_SLOT_FINISHING) {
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

bool
mce_supply_start(mce_pool_t *pool)
{
    static const mce_sandbox_handler_t handler = {on_frame, on_gone, NULL};
    mce_slot_t *slot = calloc(1, sizeof(*slot));

    if (slot == NULL) {
        return false;
    }

    slot->pool = pool;
    slot->sandbox =
        mce_sandbox_start(pool->backend, pool->kind, &handler, slot);

    if (slot->sandbox == NULL) {
        free(slot);
        return false;
    }

    pool->starts++;
    attach(slot, MCE_SLOT_STARTING);

    return true;
}
