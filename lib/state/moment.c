#include "state/moment.h"

#include <time.h>

#define MAX_SPAN_SECONDS (INT64_C(100) * 365 * 86400)

static bool
parse_span(int64_t *seconds, mce_str_t text)
{
    static const int64_t units[] = {1, 60, 3600, 86400, 7 * 86400};
    int64_t count = 0;

    if (text.len < 2
        || !mce_str_to_int(mce_str_slice(text, 0, text.len - 1), &count))
    {
        return false;
    }

    size_t unit = mce_str_find_char(MCE_STR("smhdw"), text.data[text.len - 1]);

    if (unit == MCE_NOT_FOUND || count < 1
        || count > MAX_SPAN_SECONDS / units[unit])
    {
        return false;
    }

    *seconds = count * units[unit];

    return true;
}

static bool
parse_date(int64_t *seconds, mce_str_t text)
{
    char date[sizeof("2027-01-31")];
    struct tm tm = {0};

    if (!mce_str_copy(date, sizeof(date), text) || text.len != sizeof(date) - 1
        || strptime(date, "%Y-%m-%d", &tm) != date + text.len)
    {
        return false;
    }

    int day = tm.tm_mday;

    /* timegm() would make the 30th of February a day in March. */
    *seconds = timegm(&tm);

    return tm.tm_mday == day;
}

int
mce_moment_parse(int64_t *moment_ms, mce_str_t text, int64_t now_ms, int sign,
                 mce_err_t *err)
{
    int64_t seconds = 0;

    if (parse_span(&seconds, text)) {
        *moment_ms = now_ms + sign * seconds * 1000;
        return MCE_OK;
    }

    if (parse_date(&seconds, text)) {
        *moment_ms = seconds * 1000;
        return MCE_OK;
    }

    return mce_fail(err, MCE_E_VALIDATION,
                    "\"%.*s\" is neither a span such as 15m, 12h or 30d nor a "
                    "date such as 2027-01-31",
                    MCE_STR_ARG(text));
}
