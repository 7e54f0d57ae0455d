/* What search knows of English, and of the words that APIs have in common. */

#ifndef MCE_SEARCH_VOCABULARY_H
#define MCE_SEARCH_VOCABULARY_H

#include "search/words.h"

#define MCE_MAX_SYNONYMS 24

/* What an operation does, or a query asks for.  Part of the index's format. */
typedef enum {
    MCE_ACTION_UNKNOWN,
    MCE_ACTION_LIST,
    MCE_ACTION_READ,
    MCE_ACTION_CREATE,
    MCE_ACTION_UPDATE,
    MCE_ACTION_DELETE,
    MCE_ACTION_OTHER, /* any other write */
    MCE_ACTION_COUNT
} mce_action_kind_t;

typedef enum {
    MCE_WORD_CONTENT,
    MCE_WORD_WEAK,        /* says little: "my", "recent" */
    MCE_WORD_PLAIN_VERB,  /* says only its action: "fetch", "remove" */
    MCE_WORD_FILLER,      /* this and the rest are never indexed */
    MCE_WORD_ARTICLE,     /* follows an imperative */
    MCE_WORD_PREPOSITION, /* ends the object of the verb */
    MCE_WORD_QUESTION
} mce_word_class_t;

typedef struct mce_lexeme_s mce_lexeme_t;

struct mce_lexeme_s {
    mce_word_t stem;
    uint8_t class;  /* mce_word_class_t */
    uint8_t action; /* mce_action_kind_t, if it is a verb */
    bool light;     /* as a verb, it says little of its sense as a noun */
    uint8_t synonym_count;

    struct {
        uint16_t index;
        bool same; /* and not just related */
    } synonyms[MCE_MAX_SYNONYMS];
};

/* Never NULL: an unknown word is content, without synonyms. */
const mce_lexeme_t *mce_vocabulary_find(const mce_word_t *stem);

/* Every entry, and so each synonym; NULL past the last. */
const mce_lexeme_t *mce_vocabulary_at(size_t index);

#endif /* MCE_SEARCH_VOCABULARY_H */
