/*
 * The index of one server, in the byte order of the machine that made it:
 *
 *     header
 *     terms       a hash table of stems
 *     initials    for each slot, the first byte of a prominent stem, or NUL
 *     postings    each term's operations, together
 *     entries     one for each operation
 *     needs       to the end, by operation; version 3 has none
 *
 * Nothing in it is trusted, and nothing is assumed to be aligned.
 */

#ifndef MCE_SEARCH_INDEX_H
#define MCE_SEARCH_INDEX_H

#include "base/error.h"
#include "search/words.h"

#define MCE_INDEX_MAGIC   0x5345434d /* "MCES" */
#define MCE_INDEX_VERSION 4
#define MCE_INDEX_OLDEST  3 /* that can be read */

/* A term is this near to the slot of its hash, or is not there. */
#define MCE_INDEX_MAX_PROBES 64

#define MCE_INDEX_MAX_NEEDS 24 /* of one operation */

typedef struct __attribute__((packed)) {
    uint32_t magic;
    uint32_t version;
    uint32_t slot_count; /* a power of two */
    uint32_t posting_count;
    uint32_t op_count;
} mce_index_header_t;

typedef struct __attribute__((packed)) {
    mce_word_t stem; /* empty in a free slot */
    uint32_t first;
    uint32_t count;          /* of the operations that have it */
    uint32_t prominent : 31; /* of those, in name, path, summary or tag */
    uint32_t about : 1;      /* in the API's own name, title or description */
} mce_term_t;

/* The fractions are out of 255. */
typedef struct __attribute__((packed)) {
    uint32_t op_index;
    uint8_t weight;        /* BM25F's saturated frequency */
    uint8_t name_share;    /* of what the operation's name says */
    uint8_t summary_share; /* likewise */
    uint8_t subject_share; /* of the resource at the end of its path */
    uint8_t path_share;
} mce_posting_t;

typedef struct {
    uint8_t action; /* mce_action_kind_t */
    uint8_t prior;  /* how likely it is to be wanted at all */
    uint8_t write;
    uint8_t family; /* a hash of its action and subject */
} mce_index_op_t;

enum {
    MCE_NEED_OPTIONAL = 1 << 0,
    MCE_NEED_NAME = 1 << 1,  /* not an id, so the user may know it */
    MCE_NEED_OUTER = 1 << 2, /* the path has another argument after it */
    MCE_NEED_SECOND = 1 << 3 /* the need before it has a better supplier */
};

/* An argument that takes an id, and an operation that returns such ids. */
typedef struct __attribute__((packed)) {
    uint32_t op_index;
    uint32_t supplier;
    uint32_t noun; /* the hash of the stem for what it is the id of */
    uint16_t param;
    uint8_t key; /* of a body, plus one; or 0 */
    uint8_t flags;
} mce_need_t;

/* It borrows the image. */
typedef struct {
    mce_index_header_t header;
    const mce_term_t *terms;
    const char *initials;
    const mce_posting_t *postings;
    const mce_index_op_t *entries;
    const mce_need_t *needs;
    size_t need_count;
} mce_index_t;

/* Checks the version and the layout, in constant time. */
int mce_index_open(mce_index_t *index, mce_str_t image, mce_err_t *err);

/* NULL if it is not there.  Its postings are in bounds; their contents vary. */
const mce_term_t *mce_index_find(const mce_index_t *index,
                                 const mce_word_t *stem);

/* Points at an operation's needs, and returns how many there are. */
size_t mce_index_needs(const mce_index_t *index, size_t op_index,
                       const mce_need_t **needs);

#endif /* MCE_SEARCH_INDEX_H */
