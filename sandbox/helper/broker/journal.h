/*
 * The writes of the runs that an execution resumes, and what they mean for a
 * write that it is about to send.  Nothing here does any I/O.
 */

#ifndef MCE_BROKER_JOURNAL_H
#define MCE_BROKER_JOURNAL_H

#include "base/encode.h"
#include "helper/broker/route.h"

#define MCE_JOURNAL_MAX_ENTRIES 100000

/* In the order in which identical entries answer. */
typedef enum {
    MCE_WRITE_FINISHED,
    MCE_WRITE_UNKNOWN, /* no answer, or a 5xx */
    MCE_WRITE_UNDONE   /* not sent, refused, moved, or settled "again" */
} mce_write_state_t;

typedef struct {
    int64_t number;
    int status;
    mce_str_t digest;
    mce_str_t target;
    mce_str_t run;
    mce_write_state_t state;
    bool answers_copy; /* settled: a changed copy is this very write */
    bool has_no_copy;  /* settled: a similar request is another write */
    bool used;
} mce_journal_entry_t;

typedef struct {
    mce_journal_entry_t *entries;
    size_t count;
    size_t first_unused;
    size_t used_count;
    int64_t last_number; /* of these entries, or of the run's own */
} mce_journal_t;

/* The names of a request in the journal, and in approvals. */
typedef struct {
    char digest[MCE_HASH_TEXT_SIZE]; /* of all of it */
    char target[MCE_ID_TEXT_SIZE];   /* of where it goes, without the query */
} mce_request_name_t;

typedef enum {
    MCE_MATCH_NONE,     /* it is to be sent */
    MCE_MATCH_FINISHED, /* the entry answers it */
    MCE_MATCH_UNKNOWN,  /* it is the entry, whose outcome is unknown */
    MCE_MATCH_SIMILAR   /* it may be a changed copy of the entry */
} mce_match_t;

int mce_request_name(mce_request_name_t *name, const mce_route_t *route,
                     mce_err_t *err);

/* Each line is "number status digest target run settled".  It borrows them. */
int mce_journal_read(mce_journal_t *journal, mce_str_t lines,
                     mce_arena_t *arena, mce_err_t *err);

/* An entry that answers a request, or lets it go, is used up. */
mce_match_t mce_journal_match(mce_journal_t *journal,
                              const mce_request_name_t *name,
                              const mce_journal_entry_t **entry);

/* The number of the last entry that a script would be stopped at likewise. */
int64_t mce_journal_last_similar(const mce_journal_t *journal,
                                 const mce_journal_entry_t *entry);

#endif /* MCE_BROKER_JOURNAL_H */
