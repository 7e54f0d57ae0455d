#include "helper/base/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SECONDS_SHOWN 240

/* The error types keep their codes' numbers. */
enum {
    VERDICT_SUCCESS = MCE_E_UNAVAILABLE + 1,
    VERDICT_COUNT
};

static const int64_t bucket_limits_ms[] = {
    1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000,
};

typedef enum {
    EXECUTIONS,
    ERRORS,
    LATENCY,
    SERIES_COUNT
} series_t;

typedef struct {
    int64_t number; /* of the steady clock's second that it counts */
    int64_t sums[SERIES_COUNT];
} second_t;

struct mce_metrics_s {
    int64_t totals[VERDICT_COUNT];
    int64_t buckets[MCE_COUNT(bucket_limits_ms) + 1];
    int64_t duration_ms;
    int64_t calls;
    second_t seconds[SECONDS_SHOWN + 1]; /* a ring, with the present one */
};

mce_metrics_t *
mce_metrics_open(void)
{
    return calloc(1, sizeof(mce_metrics_t));
}

void
mce_metrics_close(mce_metrics_t *metrics)
{
    free(metrics);
}

static const char *
verdict_name(size_t verdict)
{
    return verdict == VERDICT_SUCCESS ? "success"
                                      : mce_code_name((mce_code_t) verdict);
}

static size_t
verdict_number(const char *name)
{
    size_t verdict = VERDICT_COUNT - 1;

    while (verdict != MCE_E_INTERNAL
           && strcmp(name, verdict_name(verdict)) != 0) {
        verdict--;
    }

    return verdict;
}

void
mce_metrics_count(mce_metrics_t *metrics, const char *verdict,
                  int64_t duration_ms, size_t call_count, int64_t now_ms)
{
    size_t number = verdict_number(verdict);
    size_t bucket = 0;

    while (bucket < MCE_COUNT(bucket_limits_ms)
           && duration_ms > bucket_limits_ms[bucket])
    {
        bucket++;
    }

    metrics->totals[number]++;
    metrics->buckets[bucket]++;
    metrics->duration_ms += duration_ms;
    metrics->calls += (int64_t) call_count;

    int64_t now = now_ms / 1000;
    second_t *second = &metrics->seconds[now % (SECONDS_SHOWN + 1)];

    if (second->number != now) {
        *second = (second_t){.number = now};
    }

    second->sums[EXECUTIONS]++;
    second->sums[ERRORS] += number < VERDICT_SUCCESS;
    second->sums[LATENCY] += duration_ms;
}

static void
put_series(mce_buf_t *out, const char *key, const mce_metrics_t *metrics,
           series_t series, int64_t now)
{
    mce_json_begin_array(out, key);

    for (int64_t number = now - SECONDS_SHOWN; number < now; number++) {
        const second_t *second =
            &metrics->seconds[MCE_MAX(number, 0) % (SECONDS_SHOWN + 1)];
        int64_t sum = second->number == number ? second->sums[series] : 0;

        mce_json_put_int(out, NULL,
                         series == LATENCY && sum > 0
                             ? sum / second->sums[EXECUTIONS]
                             : sum);
    }

    mce_json_end_array(out);
}

void
mce_metrics_put(mce_buf_t *out, const mce_metrics_t *metrics, int64_t now_ms)
{
    mce_json_begin_object(out, "totals");

    for (size_t verdict = VERDICT_COUNT; verdict-- > 0;) {
        if (metrics->totals[verdict] > 0) {
            mce_json_put_int(out, verdict_name(verdict),
                             metrics->totals[verdict]);
        }
    }

    mce_json_end_object(out);

    mce_json_begin_object(out, "seconds");
    put_series(out, "executions", metrics, EXECUTIONS, now_ms / 1000);
    put_series(out, "errors", metrics, ERRORS, now_ms / 1000);
    put_series(out, "latency_ms", metrics, LATENCY, now_ms / 1000);
    mce_json_end_object(out);
}

void
mce_metrics_describe(mce_buf_t *out, const char *name, const char *type,
                     const char *help)
{
    mce_buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void
write_durations(mce_buf_t *out, const mce_metrics_t *metrics)
{
    const char *name = "mce_execution_duration_seconds";
    int64_t count = 0;

    mce_metrics_describe(out, name, "histogram",
                         "From a request's arrival to its result.");

    for (size_t i = 0; i < MCE_COUNT(bucket_limits_ms); i++) {
        count += metrics->buckets[i];
        mce_buf_printf(out, "%s_bucket{le=\"%g\"} %" PRId64 "\n", name,
                       (double) bucket_limits_ms[i] / 1000, count);
    }

    count += metrics->buckets[MCE_COUNT(bucket_limits_ms)];

    mce_buf_printf(out, "%s_bucket{le=\"+Inf\"} %" PRId64 "\n", name, count);
    mce_buf_printf(out, "%s_sum %.3f\n", name,
                   (double) metrics->duration_ms / 1000);
    mce_buf_printf(out, "%s_count %" PRId64 "\n", name, count);
}

void
mce_metrics_write(mce_buf_t *out, const mce_metrics_t *metrics)
{
    mce_metrics_describe(out, "mce_executions_total", "counter",
                         "Executions that have ended, refusals included.");

    for (size_t verdict = VERDICT_COUNT; verdict-- > 0;) {
        mce_buf_printf(out,
                       "mce_executions_total{verdict=\"%s\"} %" PRId64 "\n",
                       verdict_name(verdict), metrics->totals[verdict]);
    }

    write_durations(out, metrics);

    mce_metrics_describe(out, "mce_api_calls_total", "counter",
                         "API calls that those executions asked for.");
    mce_buf_printf(out, "mce_api_calls_total %" PRId64 "\n", metrics->calls);
}
