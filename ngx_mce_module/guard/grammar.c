#include "guard/grammar.h"

#include <pthread.h>

#include "base/str.h"

#define KIND_NAME(name)  [PY_##name] = #name,
#define FIELD_NAME(name) [PY_FIELD_##name] = #name,

const TSLanguage *tree_sitter_python(void);

static const char *const kind_names[] = {MCE_KINDS(KIND_NAME)};
static const char *const field_names[] = {MCE_FIELDS(FIELD_NAME)};

/* Filled once: the grammar does not export its numbers. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static uint8_t kinds[512];
static uint8_t fields[64];

static uint8_t
position(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i] != NULL && mce_str_is_nocase(mce_str(name), names[i])) {
            return (uint8_t) i;
        }
    }

    return 0;
}

static void
fill_tables(void)
{
    const TSLanguage *language = tree_sitter_python();
    size_t count = MCE_MIN(ts_language_symbol_count(language), sizeof(kinds));

    for (size_t i = 0; i < count; i++) {
        if (ts_language_symbol_type(language, i) == TSSymbolTypeRegular) {
            kinds[i] = position(kind_names, MCE_COUNT(kind_names),
                                ts_language_symbol_name(language, i));
        }
    }

    kinds[ts_language_symbol_for_name(language, ".", 1, false)] = PY_DOT;
    kinds[ts_language_symbol_for_name(language, "(", 1, false)] = PY_OPEN;

    for (size_t i = 1; i < sizeof(fields); i++) {
        fields[i] = position(field_names, MCE_COUNT(field_names),
                             ts_language_field_name_for_id(language, i));
    }
}

const TSLanguage *
mce_grammar_language(void)
{
    pthread_once(&once, fill_tables);

    return tree_sitter_python();
}

mce_ast_kind_t
mce_grammar_kind(TSSymbol symbol)
{
    return symbol < sizeof(kinds) ? kinds[symbol] : PY_OTHER;
}

mce_ast_field_t
mce_grammar_field(TSFieldId id)
{
    return id < sizeof(fields) ? fields[id] : PY_FIELD_OTHER;
}
