#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "helper/pool/queue.h"

#define MAX_TICKETS 64

typedef struct {
    mce_queue_t queue;
    mce_ticket_t tickets[MAX_TICKETS];
    size_t count;
} line_t;

static bool
anyone(void *data, const mce_flow_t *flow)
{
    (void) data;
    (void) flow;

    return true;
}

static bool
all_but(void *data, const mce_flow_t *flow)
{
    return strcmp(flow->caller_id, data) != 0;
}

/* Each letter is one ticket of the caller of that name. */
static mce_ticket_t *
join(line_t *line, const char *callers)
{
    for (; *callers != '\0'; callers++) {
        char id[] = {*callers, '\0'};

        assert_true(
            mce_queue_join(&line->queue, &line->tickets[line->count++], id));
    }

    return &line->tickets[line->count - 1];
}

static void
open_line(line_t *line, const char *callers)
{
    *line = (line_t){0};
    mce_queue_init(&line->queue);
    join(line, callers);
}

static void
close_line(line_t *line)
{
    for (size_t i = 0; i < line->count; i++) {
        mce_queue_leave(&line->queue, &line->tickets[i]);
    }

    assert_int_equal(line->queue.waiting, 0);
    assert_true(TAILQ_EMPTY(&line->queue.flows));
}

static void
callers_take_turns(void **state)
{
    static const struct {
        const char *arrivals;
        size_t holding; /* the first few are served, and stay */
        const char *order;
    } rows[] = {
        {"aaa", 0, "aaa"},         {"abc", 0, "abc"},
        {"aaaabb", 0, "ababaa"},   {"aaabbbccc", 0, "abcabcabc"},
        {"aaaaaab", 0, "abaaaaa"}, {"aaaabbb", 1, "bbbaaa"},
        {"aaabbbcc", 2, "ccabab"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        char order[MAX_TICKETS] = "";
        mce_ticket_t *ticket;
        line_t line;
        size_t served = 0;

        open_line(&line, rows[i].arrivals);

        while ((ticket = mce_queue_next(&line.queue, anyone, NULL)) != NULL) {
            mce_queue_serve(&line.queue, ticket);

            if (served++ >= rows[i].holding) {
                order[strlen(order)] = ticket->flow->caller_id[0];
                mce_queue_leave(&line.queue, ticket);
            }
        }

        assert_string_equal(order, rows[i].order);
        close_line(&line);
    }
}

static void
a_flow_keeps_its_order_when_one_leaves(void **state)
{
    line_t line;

    (void) state;

    open_line(&line, "aaa");
    mce_queue_leave(&line.queue, &line.tickets[0]);
    mce_queue_leave(&line.queue, &line.tickets[0]);

    assert_int_equal(line.queue.waiting, 2);
    assert_ptr_equal(mce_queue_next(&line.queue, anyone, NULL),
                     &line.tickets[1]);
    close_line(&line);
}

static void
a_flow_that_cannot_be_served_blocks_nobody(void **state)
{
    line_t line;

    (void) state;

    open_line(&line, "aa");
    assert_null(mce_queue_next(&line.queue, all_but, "a"));

    mce_ticket_t *other = join(&line, "b");

    assert_ptr_equal(mce_queue_next(&line.queue, all_but, "a"), other);
    close_line(&line);
}

static void
the_longest_flow_gives_way(void **state)
{
    static const struct {
        const char *arrivals; /* the last is the newcomer */
        size_t excess;
    } rows[] = {
        {"aaaa", 3},  {"aaab", 2}, {"aabb", 3}, {"aaabb", 2},
        {"baaac", 3}, {"abc", 2},  {"abba", 3},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        line_t line;

        open_line(&line, rows[i].arrivals);
        assert_ptr_equal(
            mce_queue_excess(&line.queue, &line.tickets[line.count - 1]),
            &line.tickets[rows[i].excess]);
        close_line(&line);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_take_turns),
        cmocka_unit_test(a_flow_keeps_its_order_when_one_leaves),
        cmocka_unit_test(a_flow_that_cannot_be_served_blocks_nobody),
        cmocka_unit_test(the_longest_flow_gives_way),
    };

    return cmocka_run_group_tests_name("queue", tests, NULL, NULL);
}
