#include "wire/ledger.h"

#include <stdlib.h>

/* With more writes than this, the list is a summary of at most that size. */
#define MAX_LISTED_WRITES 20
#define MAX_SUMMARY_BYTES 3900

typedef enum {
    READS,
    SENT,
    REPLAYED,
    KINDS,
    SINGLE
} kind_t;

struct mce_ledger_line_s {
    mce_ledger_line_t *next;
    size_t label_index;
    mce_ledger_entry_t entry;
};

static size_t
intern(mce_ledger_t *ledger, mce_str_t label)
{
    for (size_t i = 0; i < ledger->label_count; i++) {
        if (mce_str_eq(ledger->labels[i], label)) {
            return i;
        }
    }

    return mce_arena_push(&ledger->arena, ledger->labels, ledger->label_count,
                          mce_arena_copy(&ledger->arena, label))
               ? ledger->label_count - 1
               : MCE_NOT_FOUND;
}

mce_ledger_entry_t *
mce_ledger_add(mce_ledger_t *ledger, const mce_ledger_entry_t *entry)
{
    mce_arena_t *arena = &ledger->arena;
    size_t index = intern(ledger, entry->label);
    mce_ledger_line_t *line = mce_arena_alloc(arena, sizeof(*line));

    if (line == NULL || index == MCE_NOT_FOUND) {
        return NULL;
    }

    line->label_index = index;
    line->entry = (mce_ledger_entry_t){
        .number = entry->number,
        .label = ledger->labels[index],
        .method = mce_arena_copy(arena, entry->method),
        .path_args = mce_arena_copy(arena, entry->path_args),
        .url = mce_arena_copy(arena, entry->url),
        .status = entry->status,
        .journal_number = entry->journal_number,
        .replayed = entry->replayed,
    };

    if (arena->failed) {
        return NULL;
    }

    *(ledger->last ? &ledger->last->next : &ledger->first) = line;
    ledger->last = line;

    return &line->entry;
}

void
mce_ledger_put_status(mce_buf_t *out, int64_t status)
{
    if (status > 0) {
        mce_json_put_int(out, "status", status);

    } else {
        mce_json_put_text(out, "status",
                          status == MCE_STATUS_UNKNOWN ? "unknown"
                                                       : "not_sent");
    }
}

void
mce_ledger_put_write(mce_buf_t *out, const mce_ledger_entry_t *entry,
                     bool numbered)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "function", entry->label);
    mce_json_put_str(out, "method", entry->method);
    mce_json_put_raw(out, "path_args", entry->path_args);

    mce_json_put_filled(out, "url", entry->url);

    mce_ledger_put_status(out, entry->status);

    if (entry->replayed) {
        mce_json_put_bool(out, "replayed", true);
    }

    if (numbered) {
        mce_json_put_int(out, "write", entry->journal_number);
    }

    mce_json_end_object(out);
}

bool
mce_ledger_add_write(mce_ledger_t *ledger, mce_json_t write)
{
    mce_arena_t *arena = &ledger->arena;
    mce_json_t status = mce_json_get(write, "status");
    mce_ledger_entry_t entry = {
        .label = mce_json_get_str(write, "function", arena),
        .method = mce_json_get_str(write, "method", arena),
        .path_args = mce_json_get(write, "path_args").raw,
        .url = mce_json_get_str(write, "url", arena),
        .status = mce_json_is(status, "not_sent")
                      ? MCE_STATUS_NOT_SENT
                      : (int) mce_json_int(status, MCE_STATUS_UNKNOWN),
        .journal_number = mce_json_get_int(write, "write"),
        .replayed = mce_json_get_bool(write, "replayed"),
    };

    return mce_ledger_add(ledger, &entry) != NULL;
}

static kind_t
kind_of(const mce_ledger_entry_t *entry, bool summary)
{
    if (entry->method.len == 0) {
        return READS;
    }

    if (summary && entry->replayed) {
        return REPLAYED;
    }

    return summary && entry->status / 100 == 2 ? SENT : SINGLE;
}

static void
put_count(mce_buf_t *out, const mce_ledger_entry_t *entry, int64_t count)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "function", entry->label);

    mce_json_put_filled(out, "method", entry->method);

    mce_json_put_int(out, "count", count);

    if (entry->replayed) {
        mce_json_put_bool(out, "replayed", true);
    }

    mce_json_end_object(out);
}

/* In a summary, counts come first and then the writes that are in doubt. */
static int
rank_of(const mce_ledger_entry_t *entry, bool summary)
{
    if (!summary || kind_of(entry, summary) != SINGLE) {
        return 0;
    }

    return entry->status == MCE_STATUS_UNKNOWN || entry->status >= 500 ? 1 : 2;
}

/* What is counted stands where the first of its kind was made. */
void
mce_ledger_put(mce_buf_t *out, const char *key, const mce_ledger_t *ledger,
               size_t first)
{
    int64_t(*counts)[KINDS] = calloc(ledger->label_count + 1, sizeof(*counts));
    const mce_ledger_line_t *line;
    size_t start = out->len;
    size_t writes = 0;
    int64_t left_out = 0;

    if (counts == NULL) {
        out->failed = true;
        return;
    }

    for (line = ledger->first; line != NULL; line = line->next) {
        kind_t kind = kind_of(&line->entry, true);

        if (line->entry.number >= first) {
            writes += kind != READS;

            if (kind != SINGLE) {
                counts[line->label_index][kind]++;
            }
        }
    }

    bool summary = writes > MAX_LISTED_WRITES;

    mce_json_begin_array(out, key);

    for (int rank = 0; rank <= (summary ? 2 : 0); rank++) {
        for (line = ledger->first; line != NULL; line = line->next) {
            const mce_ledger_entry_t *entry = &line->entry;
            kind_t kind = kind_of(entry, summary);
            size_t before = out->len;
            int64_t count = 1;

            if (entry->number < first || rank_of(entry, summary) != rank) {
                continue;
            }

            if (kind == SINGLE) {
                mce_ledger_put_write(out, entry, summary);

            } else if ((count = counts[line->label_index][kind]) > 0) {
                put_count(out, entry, count);
                counts[line->label_index][kind] = 0;
            }

            if (summary && out->len - start > MAX_SUMMARY_BYTES) {
                mce_buf_truncate(out, before);
                left_out += count;
            }
        }
    }

    if (left_out > 0) {
        mce_json_begin_object(out, NULL);
        mce_json_put_text(out, "function", "others: see get_execution");
        mce_json_put_int(out, "count", left_out);
        mce_json_end_object(out);
    }

    mce_json_end_array(out);
    free(counts);
}

bool
mce_ledger_has_unknown_write(const mce_ledger_t *ledger)
{
    for (const mce_ledger_line_t *line = ledger->first; line != NULL;
         line = line->next)
    {
        if (line->entry.method.len > 0 && !line->entry.replayed
            && line->entry.status == MCE_STATUS_UNKNOWN)
        {
            return true;
        }
    }

    return false;
}
