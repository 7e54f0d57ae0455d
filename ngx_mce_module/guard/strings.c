/*
 * Strings that Python itself reads as attributes or as code: the fields of a
 * format, keys of a namespace, __match_args__, quoted annotations, and the
 * expressions of pandas.  Any other string is data, and may say what it likes.
 */

#include "guard/script.h"

typedef struct {
    mce_script_t *script;
    bool names_dict;  /* the script has "__dict__" somewhere */
    bool names_hints; /* likewise "get_type_hints" */
    bool names_format;
} survey_t;

static mce_str_t
word_at(mce_str_t text, size_t start)
{
    return mce_str_word(mce_str_slice(text, start, text.len), "_");
}

/* The attributes in each "{0.name[key].name" of a format. */
static int
check_format(const mce_script_t *script, const mce_ast_t *node, mce_str_t text)
{
    bool in_field = false;
    size_t braces = 0;

    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];

        braces = c == '{' ? braces + 1 : 0;

        if (c == '{') {
            in_field = braces % 2 == 1;

        } else if (in_field && c == '[') {
            while (i + 1 < text.len && text.data[i + 1] != ']') {
                i++;
            }

        } else if (c == '}' || c == ':' || c == '!') {
            in_field = false;

        } else if (in_field && c == '.'
                   && mce_attribute_check_named(script, node,
                                                word_at(text, i + 1))
                          != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static bool
is_refused_word(const mce_script_t *script, mce_str_t word)
{
    const mce_var_t *global =
        mce_blocks_find(script, script->root->block, word);

    return mce_builtin_bit(word) != 0 || mce_attribute_is_refused(word)
           || mce_module_advice(word) != NULL
           || (mce_str_starts(word, "_") && global == NULL);
}

/* pydantic, functools and typing evaluate these.  Prose and types pass. */
static int
check_annotation(const mce_script_t *script, const mce_ast_t *node,
                 mce_str_t text)
{
    for (size_t i = 0; i < text.len; i++) {
        mce_str_t word = word_at(text, i);
        bool attribute = i > 0 && text.data[i - 1] == '.';

        i += word.len;

        bool used = attribute || (i < text.len && text.data[i] == '(')
                    || mce_str_starts(word, "__");

        if (word.len > 0 && used && is_refused_word(script, word)) {
            return mce_refuse(script, node->text.data,
                              "%.*s is not allowed in a quoted annotation, "
                              "which may be run as code; name a type",
                              MCE_NAME_ARG(word));
        }
    }

    return MCE_OK;
}

/* An argument of frame.query() or frame.eval(). */
static bool
is_pandas_expression(const mce_script_t *script, const mce_ast_t *node)
{
    const mce_ast_t *callee = node->parent - 1;

    return script->has_pandas && node->parent->kind == PY_ARGUMENT_LIST
           && callee->after_dot && mce_words_have("eval query", callee->text);
}

static int
check_pandas_expression(const mce_script_t *script, const mce_ast_t *node,
                        mce_str_t text)
{
    const char *withheld = mce_package_find(MCE_STR("pandas"))->withheld;

    for (size_t i = 0; i < text.len; i++) {
        mce_str_t word = word_at(text, i);

        if (mce_str_starts(word, "__") || mce_attribute_is_refused(word)
            || (i > 0 && text.data[i - 1] == '.'
                && mce_words_have(withheld, word)))
        {
            return mce_refuse(script, node->text.data,
                              "%.*s is not allowed in an expression that "
                              "pandas runs as code; select with frame[mask]",
                              MCE_NAME_ARG(word));
        }

        i += word.len;
    }

    return MCE_OK;
}

static int
check_string(const survey_t *survey, const mce_ast_t *node)
{
    const mce_script_t *script = survey->script;
    mce_auto_buf mce_buf_t value = MCE_BUF(2 * node->text.len + 16);

    mce_literal_append(&value, node);

    if (value.failed) {
        return mce_fail_memory(script->err);
    }

    mce_str_t text = mce_buf_str(&value);

    if ((node->field == PY_FIELD_SUBSCRIPT || survey->names_dict)
        && mce_str_starts(text, "__")
        && (mce_attribute_is_refused(text)
            || mce_str_is(text, "__getattribute__")))
    {
        return mce_attribute_check_named(script, node, text);
    }

    if ((node->annotation || survey->names_hints)
        && check_annotation(script, node, text) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (is_pandas_expression(script, node)
        && check_pandas_expression(script, node, text) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return survey->names_format ? check_format(script, node, text) : MCE_OK;
}

/* "case C(x)" reads the attribute that C.__match_args__ names. */
static int
check_match_args(const mce_script_t *script, const mce_ast_t *target)
{
    const mce_ast_t *names = target->parent->kind == PY_ASSIGNMENT
                                 ? mce_ast_field(target->parent, PY_FIELD_RIGHT)
                                 : NULL;

    if (names == NULL
        || (names->kind != PY_TUPLE && names->kind != PY_EXPRESSION_LIST))
    {
        names = target->parent;
    }

    for (const mce_ast_t *name = names + 1; name < names->end; name = name->end)
    {
        if (mce_attribute_check_literal(script, target, name) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static bool
is_annotation(const mce_ast_t *node)
{
    const mce_ast_t *parent = node->parent;

    if (node->kind == PY_TYPE && !parent->annotation) {
        return parent->parent == NULL
               || parent->parent->kind != PY_GENERIC_TYPE;
    }

    bool literal_type =
        (node->kind == PY_GENERIC_TYPE || node->kind == PY_SUBSCRIPT)
        && mce_str_ends(node[1].text, "Literal");

    return parent->annotation && node->kind != PY_CALL && !literal_type;
}

static int
check_node(const survey_t *survey, mce_ast_t *node)
{
    node->annotation = is_annotation(node);

    if (node->kind == PY_IDENTIFIER) {
        bool sets = node->role != MCE_ROLE_LOAD
                    && (node->role != MCE_ROLE_ATTRIBUTE
                        || node->parent->role != MCE_ROLE_LOAD);

        return sets && mce_str_is(node->text, "__match_args__")
                   ? check_match_args(survey->script, node)
                   : MCE_OK;
    }

    /* The parts of a longer literal are checked as one. */
    if ((node->literal || node->kind == PY_STRING) && !node->parent->literal) {
        return check_string(survey, node);
    }

    return MCE_OK;
}

int
mce_strings_check(mce_script_t *script)
{
    mce_ast_t *root = script->root;
    survey_t survey = {.script = script};

    for (mce_ast_t *node = root; node < root->end; node++) {
        if (node->kind == PY_IDENTIFIER) {
            survey.names_dict |= mce_str_is(node->text, "__dict__");
            survey.names_hints |= mce_str_is(node->text, "get_type_hints");
            survey.names_format |= mce_words_have(
                "format format_map getattr methodcaller attrgetter",
                node->text);
        }
    }

    for (mce_ast_t *node = root + 1; node < root->end; node++) {
        if (check_node(&survey, node) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}
