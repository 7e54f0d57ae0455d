#include "search/token.h"

typedef struct {
    mce_token_t *tokens;
    size_t count;
    char quote;  /* that is open */
    bool naming; /* after "called" */
} reader_t;

static const char *const file_endings[] = {
    ".csv", ".doc", ".docx", ".gif", ".jpeg", ".jpg", ".json", ".jsonl", ".md",
    ".mp3", ".mp4", ".pdf",  ".png", ".txt",  ".wav", ".xlsx", ".yaml",  ".zip",
};

static const char *const domain_endings[] = {".com", ".dev", ".io", ".net",
                                             ".org"};

static const char *const naming_words[] = {"called", "named", "saying",
                                           "titled"};

static bool
is_among(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static bool
matches_any(bool (*matches)(mce_str_t, const char *), mce_str_t text,
            const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (matches(text, words[i])) {
            return true;
        }
    }

    return false;
}

/* The word for such a value, or NULL. */
static const char *
kind_of(mce_str_t text)
{
    size_t at = mce_str_find_char(text, '@');

    if (text.len < 2) {
        return NULL;
    }

    if (at != MCE_NOT_FOUND) {
        return at == 0 ? "user" : "email";
    }

    if (text.data[0] == '#' && mce_is_lower(text.data[1])) {
        return "channel";
    }

    if (text.data[0] == '+' && mce_is_digit(text.data[1])) {
        return "phone";
    }

    if (matches_any(mce_str_ends, text, file_endings, MCE_COUNT(file_endings)))
    {
        return "file";
    }

    if (matches_any(mce_str_ends, text, domain_endings,
                    MCE_COUNT(domain_endings))) {
        return "domain";
    }

    return NULL;
}

/* "web-01" and "10Gi", but not "k8s", "2fa" or "oauth2". */
static bool
has_number(mce_str_t text)
{
    size_t digits = 0;

    for (size_t i = 0; i < text.len; i++) {
        digits += mce_is_digit(text.data[i]);
    }

    return digits > 1 || (digits == 1 && text.len == 1);
}

/* "Alice", but not "SMS" or "ConfigMap". */
static bool
is_capitalized(mce_str_t text)
{
    for (size_t i = 1; i < text.len; i++) {
        if (mce_is_upper(text.data[i])) {
            return false;
        }
    }

    return text.len > 1 && mce_is_upper(text.data[0]);
}

/* Two words that the vocabulary has as one verb become one: "turn off". */
static bool
merge_phrase(mce_token_t *verb, const mce_word_t *word)
{
    mce_word_t stem = mce_word_join(&verb->text, word);

    /* "logged in", but not "logs in a pod" */
    if (mce_vocabulary_find(&stem)->action == MCE_ACTION_UNKNOWN) {
        stem = mce_word_join(&verb->stem, word);
    }

    const mce_lexeme_t *lexeme = mce_vocabulary_find(&stem);

    if (lexeme->action == MCE_ACTION_UNKNOWN || word->text[1] == '\0'
        || mce_word_is_plural(&verb->text) || mce_word_eq(&stem, &verb->stem))
    {
        return false;
    }

    *verb = (mce_token_t){.text = stem, .stem = stem, .lexeme = lexeme};

    return true;
}

/* With the word before it or, as in "sign a user out", with the first. */
static bool
merge_word(reader_t *reader, const mce_word_t *word)
{
    if (reader->count == 0) {
        return false;
    }

    mce_word_t stem = mce_word_stem(*word);

    return merge_phrase(&reader->tokens[reader->count - 1], word)
           || (mce_vocabulary_find(&stem)->class == MCE_WORD_WEAK
               && merge_phrase(&reader->tokens[0], word));
}

static void
add_tokens(reader_t *reader, mce_str_t text, mce_token_t model)
{
    mce_word_t word;

    while (reader->count < MCE_QUERY_MAX_WORDS && mce_words_next(&text, &word))
    {
        mce_token_t *token = &reader->tokens[reader->count];

        if (mce_word_is_number(&word)
            || (!model.literal && merge_word(reader, &word))) {
            continue;
        }

        *token = model;
        token->text = word;
        token->stem = mce_word_stem(word);
        token->lexeme = mce_vocabulary_find(&token->stem);
        reader->count++;
    }
}

/* Reads what stands between two blanks. */
static void
add_chunk(reader_t *reader, mce_str_t text)
{
    while (text.len > 1 && is_among(text.data[text.len - 1], ".,:;?!")) {
        text.len--;
    }

    if (reader->quote == '\0' && is_among(text.data[0], "\"'`")) {
        reader->quote = text.data[0];
    }

    const char *kind = kind_of(text);
    bool naming =
        reader->count > 0
        && matches_any(mce_str_is, text, naming_words, MCE_COUNT(naming_words));
    mce_token_t model = {
        .literal = reader->quote != '\0' || naming || reader->naming
                   || kind != NULL || has_number(text)
                   || mce_str_find_char(text, ':') != MCE_NOT_FOUND,
        .capitalized = reader->count > 0 && is_capitalized(text),
    };

    add_tokens(reader, text, model);

    if (kind != NULL) {
        add_tokens(reader, mce_str(kind), (mce_token_t){.implied = true});
    }

    if (text.data[text.len - 1] == reader->quote) {
        reader->quote = '\0';
    }

    reader->naming = naming;
}

size_t
mce_tokens_read(mce_token_t tokens[MCE_QUERY_MAX_WORDS], mce_str_t text)
{
    reader_t reader = {.tokens = tokens};
    mce_str_t chunk;
    bool plain = false;

    while (mce_str_next(&text, ' ', &chunk)) {
        if (chunk.len > 0) {
            add_chunk(&reader, chunk);
        }
    }

    for (size_t i = 0; i < reader.count; i++) {
        plain |= !tokens[i].literal;
    }

    /* A query that is all in quotes names a task none the less. */
    for (size_t i = 0; !plain && i < reader.count; i++) {
        tokens[i].literal = false;
    }

    return reader.count;
}
