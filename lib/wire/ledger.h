/* What one execution has sent, for the "calls" of its result. */

#ifndef MCE_WIRE_LEDGER_H
#define MCE_WIRE_LEDGER_H

#include "base/json.h"

#define MCE_STATUS_UNKNOWN  0
#define MCE_STATUS_NOT_SENT (-1)

typedef struct {
    size_t number; /* of the call */
    mce_str_t label;

    /* Of a write only. */
    mce_str_t method;
    mce_str_t path_args;
    mce_str_t url; /* may be empty */
    int status;
    int64_t journal_number;
    bool replayed; /* an earlier run sent it */
} mce_ledger_entry_t;

typedef struct mce_ledger_line_s mce_ledger_line_t;

/* Zero it, but for the arena's ceiling; free the arena when done. */
typedef struct {
    mce_arena_t arena;
    mce_ledger_line_t *first;
    mce_ledger_line_t *last;
    mce_str_t *labels; /* each one once */
    size_t label_count;
} mce_ledger_t;

/* Gives the ledger's own copy, whose status may be set later; or NULL. */
mce_ledger_entry_t *mce_ledger_add(mce_ledger_t *ledger,
                                   const mce_ledger_entry_t *entry);

/* The member "status": a number, "unknown" or "not_sent". */
void mce_ledger_put_status(mce_buf_t *out, int64_t status);

/* With "numbered" it has its number in the journal. */
void mce_ledger_put_write(mce_buf_t *out, const mce_ledger_entry_t *entry,
                          bool numbered);

/* Adds what mce_ledger_put_write() wrote.  False for want of memory. */
bool mce_ledger_add_write(mce_ledger_t *ledger, mce_json_t write);

/* The calls from number "first" on; past 20 writes, a summary of under 4 KB. */
void mce_ledger_put(mce_buf_t *out, const char *key, const mce_ledger_t *ledger,
                    size_t first);

bool mce_ledger_has_unknown_write(const mce_ledger_t *ledger);

#endif /* MCE_WIRE_LEDGER_H */
