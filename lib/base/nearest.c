#include "base/nearest.h"

#define MAX_NAME_BYTES 128

static bool
same_letter(char a, char b)
{
    return mce_to_lower(a) == mce_to_lower(b);
}

size_t
mce_edit_distance(mce_str_t a, mce_str_t b, size_t limit)
{
    unsigned rows[3][MAX_NAME_BYTES + 1];

    a = mce_str_slice(a, 0, MAX_NAME_BYTES);
    b = mce_str_slice(b, 0, MAX_NAME_BYTES);

    if (MCE_MAX(a.len, b.len) - MCE_MIN(a.len, b.len) > limit) {
        return limit + 1;
    }

    for (size_t j = 0; j <= b.len; j++) {
        rows[0][j] = (unsigned) j;
    }

    for (size_t i = 1; i <= a.len; i++) {
        unsigned *row = rows[i % 3];
        const unsigned *above = rows[(i + 2) % 3];
        const unsigned *two_above = rows[(i + 1) % 3];
        unsigned best = row[0] = (unsigned) i;

        for (size_t j = 1; j <= b.len; j++) {
            unsigned cost =
                above[j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]);

            cost = MCE_MIN(cost, MCE_MIN(above[j], row[j - 1]) + 1);

            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2])
                && same_letter(a.data[i - 2], b.data[j - 1]))
            {
                cost = MCE_MIN(cost, two_above[j - 2] + 1);
            }

            row[j] = cost;
            best = MCE_MIN(best, cost);
        }

        if (best > limit) {
            return limit + 1;
        }
    }

    return MCE_MIN(rows[a.len % 3][b.len], limit + 1);
}

void
mce_nearest_offer(mce_nearest_t *nearest, mce_str_t candidate)
{
    mce_str_t wanted = nearest->wanted;
    size_t limit = MCE_MAX(wanted.len / 2, 2);

    if (nearest->count == MCE_NEAREST_MAX) {
        limit = MCE_MIN(limit, nearest->distances[MCE_NEAREST_MAX - 1]);
    }

    size_t distance = mce_edit_distance(wanted, candidate, limit);

    /* A name that lacks a prefix or a suffix is near, whatever their length. */
    if (distance > 2 && MCE_MIN(wanted.len, candidate.len) >= 4
        && (mce_str_find(candidate, wanted) != MCE_NOT_FOUND
            || mce_str_find(wanted, candidate) != MCE_NOT_FOUND))
    {
        size_t extra = MCE_MAX(wanted.len, candidate.len)
                       - MCE_MIN(wanted.len, candidate.len);

        distance = MCE_MIN(2 + extra / 8, limit);
    }

    if (distance > limit) {
        return;
    }

    size_t at = nearest->count;

    for (; at > 0 && nearest->distances[at - 1] > distance; at--) {
        if (at < MCE_NEAREST_MAX) {
            nearest->names[at] = nearest->names[at - 1];
            nearest->distances[at] = nearest->distances[at - 1];
        }
    }

    if (at < MCE_NEAREST_MAX) {
        nearest->names[at] = candidate;
        nearest->distances[at] = distance;
        nearest->count = MCE_MIN(nearest->count + 1, MCE_NEAREST_MAX);
    }
}

const char *
mce_nearest_hint(mce_nearest_t *nearest)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(sizeof(nearest->hint) - 1);

    for (size_t i = 0; i < nearest->count; i++) {
        bool last = i + 1 == nearest->count;

        mce_buf_printf(&text, "%s%.*s%s",
                       i == 0 ? "; did you mean "
                       : last ? " or "
                              : ", ",
                       MCE_STR_ARG(nearest->names[i]), last ? "?" : "");
    }

    mce_str_copy(nearest->hint, sizeof(nearest->hint), mce_buf_str(&text));

    return nearest->hint;
}
