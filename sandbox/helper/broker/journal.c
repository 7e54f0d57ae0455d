#include "helper/broker/journal.h"

#define MAX_HEAD_BYTES (4 * MCE_URL_MAX_BYTES)

/* As in a date, a time or a random id. */
#define GENERATED_DIGITS 8

/* A POST or PUT may create a thing under a name that is new with each run. */
static void
put_target(mce_buf_t *out, const mce_http_request_t *request)
{
    bool creates = mce_str_is(request->method, "POST")
                   || mce_str_is(request->method, "PUT");
    mce_str_t path = request->url.path;

    mce_url_put_authority(out, &request->url);

    for (mce_str_t segment; mce_str_next(&path, '/', &segment);) {
        size_t digits = 0;

        for (size_t i = 0; creates && i < segment.len; i++) {
            digits += mce_is_digit(segment.data[i]);
        }

        mce_buf_append(out, digits < GENERATED_DIGITS ? segment : MCE_STR("*"));
        mce_buf_putc(out, '/');
    }
}

/* A request without credentials is not the same as one with them. */
int
mce_request_name(mce_request_name_t *name, const mce_route_t *route,
                 mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_HEAD_BYTES);
    const mce_http_request_t *request = &route->request;
    char hash[MCE_HASH_TEXT_SIZE];

    mce_buf_append(&text, request->method);
    put_target(&text, request);
    mce_sha256_text(hash, mce_buf_str(&text));
    mce_str_copy(name->target, sizeof(name->target),
                 (mce_str_t){hash, sizeof(name->target) - 1});

    mce_buf_truncate(&text, 0);
    mce_sha256_text(hash, mce_buf_str(&request->body));
    mce_buf_printf(&text, "%s\n%s\n%s\n", hash,
                   route->plain ? "" : route->server->module,
                   request->method.data);
    mce_url_put(&text, &request->url);
    mce_buf_putc(&text, '\n');
    mce_headers_put(&text, &request->headers);
    mce_sha256_text(name->digest, mce_buf_str(&text));

    return mce_buf_check(&text, "the request", err);
}

static mce_write_state_t
state_of(int64_t status, mce_str_t settled)
{
    if (status < 0 || status / 100 == 4 || status == 307 || status == 308
        || mce_str_is(settled, "again"))
    {
        return MCE_WRITE_UNDONE;
    }

    return (status > 0 && status < 500) || mce_str_is(settled, "sent")
                   || mce_str_is(settled, "changed")
               ? MCE_WRITE_FINISHED
               : MCE_WRITE_UNKNOWN;
}

static bool
read_entry(mce_journal_entry_t *entry, mce_str_t line)
{
    mce_str_t field;
    int64_t status;

    if (!mce_str_next(&line, ' ', &field)
        || !mce_str_to_int(field, &entry->number)
        || !mce_str_next(&line, ' ', &field) || !mce_str_to_int(field, &status)
        || !mce_str_next(&line, ' ', &entry->digest)
        || !mce_str_next(&line, ' ', &entry->target)
        || !mce_str_next(&line, ' ', &entry->run))
    {
        return false;
    }

    entry->status = (int) status;
    entry->state = state_of(status, line);
    entry->answers_copy = mce_str_is(line, "changed");
    entry->has_no_copy = mce_str_is(line, "other");

    return true;
}

int
mce_journal_read(mce_journal_t *journal, mce_str_t lines, mce_arena_t *arena,
                 mce_err_t *err)
{
    for (mce_str_t line; mce_str_next(&lines, '\n', &line);) {
        if (journal->count == MCE_JOURNAL_MAX_ENTRIES) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "a journal of over %d writes cannot be resumed; "
                            "start a new script for what is left to do",
                            MCE_JOURNAL_MAX_ENTRIES);
        }

        mce_journal_entry_t *entries = mce_arena_grow(
            arena, journal->entries, journal->count, sizeof(*entries));

        if (entries == NULL) {
            return mce_fail_memory(err);
        }

        if (!read_entry(&entries[journal->count], line)) {
            return mce_fail(err, MCE_E_INTERNAL, "the journal is damaged");
        }

        journal->entries = entries;
        journal->last_number = entries[journal->count++].number;
    }

    return MCE_OK;
}

static void
use(mce_journal_t *journal, mce_journal_entry_t *entry)
{
    entry->used = true;
    journal->used_count++;

    while (journal->first_unused < journal->count
           && journal->entries[journal->first_unused].used)
    {
        journal->first_unused++;
    }
}

static bool
may_be_copied(const mce_journal_entry_t *entry)
{
    return !entry->used && entry->state != MCE_WRITE_UNDONE
           && !entry->has_no_copy;
}

mce_match_t
mce_journal_match(mce_journal_t *journal, const mce_request_name_t *name,
                  const mce_journal_entry_t **found)
{
    mce_journal_entry_t *same = NULL;
    mce_journal_entry_t *similar = NULL;
    mce_journal_entry_t *corrected = NULL; /* similar, and of a later run */
    mce_str_t run = {0};

    for (size_t i = journal->first_unused;
         i < journal->count && !(same && same->state == MCE_WRITE_FINISHED);
         i++)
    {
        mce_journal_entry_t *entry = &journal->entries[i];

        if (entry->used || !mce_str_is(entry->target, name->target)) {
            continue;
        }

        if (mce_str_is(entry->digest, name->digest)) {
            same = same && same->state <= entry->state ? same : entry;
            run = entry->run;
            corrected = NULL;

        } else if (may_be_copied(entry)) {
            similar = similar != NULL ? similar : entry;

            if (corrected == NULL && !mce_str_eq(entry->run, run)) {
                corrected = entry;
            }
        }
    }

    /* What was refused may have been put right and sent since. */
    if (same != NULL && same->state == MCE_WRITE_UNDONE && corrected != NULL) {
        same = NULL;
        similar = corrected;
    }

    mce_journal_entry_t *entry = same != NULL ? same : similar;

    *found = entry;

    if (entry == NULL) {
        return MCE_MATCH_NONE;
    }

    if (same == NULL && !entry->answers_copy) {
        return MCE_MATCH_SIMILAR;
    }

    if (entry->state == MCE_WRITE_UNKNOWN) {
        return MCE_MATCH_UNKNOWN;
    }

    use(journal, entry);

    return entry->state == MCE_WRITE_FINISHED ? MCE_MATCH_FINISHED
                                              : MCE_MATCH_NONE;
}

int64_t
mce_journal_last_similar(const mce_journal_t *journal,
                         const mce_journal_entry_t *entry)
{
    const mce_journal_entry_t *end = journal->entries + journal->count;
    int64_t last = entry->number;

    /* One whose outcome is unknown must be checked by itself. */
    for (const mce_journal_entry_t *next = entry;
         next < end && next->state != MCE_WRITE_UNKNOWN; next++)
    {
        if (may_be_copied(next) && mce_str_eq(next->target, entry->target)) {
            last = next->number;
        }
    }

    return last;
}
