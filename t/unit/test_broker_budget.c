#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "helper/broker/budget.h"

#define LIMIT 1200

static bool
take(mce_share_t *share, size_t bytes, size_t limit, bool urgent)
{
    bool fits = mce_share_fits(share, bytes, limit, urgent);

    mce_share_charge(share, fits ? bytes : 0);

    return fits;
}

static size_t
take_all(mce_share_t *share, bool urgent)
{
    size_t taken = 0;

    while (take(share, 10, LIMIT, urgent)) {
        taken += 10;
    }

    return taken;
}

static void
each_caller_leaves_memory_for_the_next(void **state)
{
    mce_budget_t budget = {0};
    mce_share_t *a = mce_budget_join(&budget, &(mce_caller_t){.id = "a"});
    mce_share_t *b = mce_budget_join(&budget, &(mce_caller_t){.id = "b"});

    (void) state;

    assert_ptr_equal(mce_budget_join(&budget, &(mce_caller_t){.id = "a"}), a);
    mce_share_leave(a);

    assert_int_equal(take_all(a, false), 600);
    assert_int_equal(take_all(a, true), 200);
    assert_int_equal(take_all(b, false), 200);

    /* What the greedy one gives back is not its to take again. */
    mce_share_give(a, 200);
    assert_int_equal(take_all(a, false), 0);
    assert_int_equal(take_all(b, false), 100);

    mce_share_give(a, 600);
    mce_share_give(b, 300);
    mce_share_leave(a);
    mce_share_leave(b);
    assert_int_equal(budget.held_bytes, 0);
    assert_true(LIST_EMPTY(&budget.shares));
}

static void
nothing_is_taken_past_the_limit(void **state)
{
    mce_budget_t budget = {0};
    mce_share_t *a = mce_budget_join(&budget, &(mce_caller_t){.id = "a"});

    (void) state;

    assert_false(take(a, SIZE_MAX, LIMIT, true));
    mce_share_charge(a, LIMIT + 1);
    assert_false(take(a, 1, LIMIT, true));
    assert_int_equal(budget.held_bytes, LIMIT + 1);
    mce_share_give(a, LIMIT + 1);
    mce_share_leave(a);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_caller_leaves_memory_for_the_next),
        cmocka_unit_test(nothing_is_taken_past_the_limit),
    };

    return cmocka_run_group_tests_name("broker budget", tests, NULL, NULL);
}
