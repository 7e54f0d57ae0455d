#include "helper/broker/ledger.h"

#include <stdlib.h>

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

    mce_str_t *labels = mce_arena_grow(&ledger->arena, ledger->labels,
                                       ledger->label_count, sizeof(*labels));

    if (labels == NULL) {
        return MCE_NOT_FOUND;
    }

    ledger->labels = labels;
    labels[ledger->label_count] = mce_arena_copy(&ledger->arena, label);

    return ledger->label_count++;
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
    };

    if (arena->failed) {
        return NULL;
    }

    *(ledger->last ? &ledger->last->next : &ledger->first) = line;
    ledger->last = line;

    return &line->entry;
}

void
mce_ledger_put_write(mce_buf_t *out, const mce_ledger_entry_t *entry)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "function", entry->label);
    mce_json_put_str(out, "method", entry->method);
    mce_json_put_raw(out, "path_args", entry->path_args);

    if (entry->url.len > 0) {
        mce_json_put_str(out, "url", entry->url);
    }

    if (entry->status > 0) {
        mce_json_put_int(out, "status", entry->status);

    } else {
        mce_json_put_text(out, "status",
                          entry->status == MCE_STATUS_UNKNOWN ? "unknown"
                                                              : "not_sent");
    }

    mce_json_end_object(out);
}

/* A function's reads stand where the first of them was made. */
void
mce_ledger_put(mce_buf_t *out, const char *key, const mce_ledger_t *ledger,
               size_t first)
{
    int64_t *reads = calloc(ledger->label_count + 1, sizeof(*reads));
    const mce_ledger_line_t *line;

    if (reads == NULL) {
        out->failed = true;
        return;
    }

    for (line = ledger->first; line != NULL; line = line->next) {
        reads[line->label_index] +=
            line->entry.number >= first && line->entry.method.len == 0;
    }

    mce_json_begin_array(out, key);

    for (line = ledger->first; line != NULL; line = line->next) {
        if (line->entry.number < first) {
            continue;
        }

        if (line->entry.method.len > 0) {
            mce_ledger_put_write(out, &line->entry);

        } else if (reads[line->label_index] > 0) {
            mce_json_begin_object(out, NULL);
            mce_json_put_str(out, "function", line->entry.label);
            mce_json_put_int(out, "count", reads[line->label_index]);
            mce_json_end_object(out);
            reads[line->label_index] = 0;
        }
    }

    mce_json_end_array(out);
    free(reads);
}

bool
mce_ledger_has_unknown_write(const mce_ledger_t *ledger)
{
    for (const mce_ledger_line_t *line = ledger->first; line != NULL;
         line = line->next)
    {
        if (line->entry.method.len > 0
            && line->entry.status == MCE_STATUS_UNKNOWN) {
            return true;
        }
    }

    return false;
}
