/* Parses against a deadline, and copies the named nodes into one array. */

#include <inttypes.h>
#include <time.h>

#include "guard/heap.h"
#include "guard/script.h"

/* Reading a thread's clock is a system call, which short scripts are spared. */
#define REPORTS_PER_CLOCK_READ 4

/* Enough for the densest scripts: see t/e2e/test_guard_memory.py. */
#define PARSER_BYTES(code_bytes) ((2 << 20) + 1024 * (code_bytes))

typedef struct {
    mce_script_t *script;
    int64_t budget_ms;
} job_t;

typedef struct {
    int64_t budget_ms;
    int64_t start_ms;
    unsigned reports;
    uint32_t offset;
} deadline_t;

typedef struct {
    mce_script_t *script;
    mce_ast_t *next;       /* the first free node */
    const char *token_end; /* of the last token or comment */
    mce_ast_t *identifier; /* the last token, if it was one */
    mce_ast_t *owner;      /* the token before that, if the last was a dot */
    bool dot;
} copy_t;

static const char *
read_code(void *payload, uint32_t offset, TSPoint point, uint32_t *len)
{
    const mce_str_t *code = payload;
    mce_str_t rest = mce_str_slice(*code, offset, code->len);

    (void) point;
    *len = (uint32_t) rest.len;

    return rest.data;
}

static bool
is_overdue(TSParseState *state)
{
    deadline_t *deadline = state->payload;
    struct timespec now;

    if (++deadline->reports % REPORTS_PER_CLOCK_READ != 0) {
        return false;
    }

    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == -1) {
        return true;
    }

    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;

    if (deadline->reports == REPORTS_PER_CLOCK_READ) {
        deadline->start_ms = now_ms;
    }

    deadline->offset = state->current_byte_offset;

    return now_ms - deadline->start_ms >= deadline->budget_ms;
}

/* The innermost node around the first error. */
static TSNode
find_error(TSNode root)
{
    TSTreeCursor cursor = ts_tree_cursor_new(root);
    TSNode found = root;
    bool more = ts_tree_cursor_goto_first_child(&cursor);

    while (more) {
        TSNode node = ts_tree_cursor_current_node(&cursor);

        if (ts_node_has_error(node)) {
            found = node;
            more = ts_tree_cursor_goto_first_child(&cursor);

        } else {
            more = ts_tree_cursor_goto_next_sibling(&cursor);
        }
    }

    ts_tree_cursor_delete(&cursor);

    return found;
}

static void
note_token(copy_t *copy, mce_ast_kind_t kind, mce_ast_t *node)
{
    if (copy->identifier != NULL) {
        copy->identifier->before_dot = kind == PY_DOT;
        copy->identifier->before_call = kind == PY_OPEN;
    }

    if (node != NULL && kind == PY_IDENTIFIER) {
        node->after_dot = copy->dot;
        node->owner = copy->owner;
    }

    copy->dot = kind == PY_DOT;
    copy->owner = copy->dot ? copy->identifier : NULL;
    copy->identifier = kind == PY_IDENTIFIER ? node : NULL;
}

/*
 * Sets a statement's column from the blanks before it.  CPython and the
 * grammar count differently once those hold a backslash, or a space and then
 * a tab.
 */
static int
measure_indent(const copy_t *copy, mce_ast_t *node)
{
    int column = copy->token_end == copy->script->code.data ? 0 : -1;
    bool spaces = false;
    bool unclear = false;

    for (const char *at = copy->token_end; at < node->text.data; at++) {
        if (*at == '\\') {
            unclear = true;
            break;
        }

        if (*at == '\n' || (*at == '\f' && column >= 0)) {
            column = 0;
            spaces = unclear = false;

        } else if (column >= 0) {
            column += *at == '\t' ? 8 : 1;
            unclear |= spaces && *at == '\t';
            spaces |= *at == ' ';
        }
    }

    if (unclear) {
        return mce_refuse(copy->script, node->text.data,
                          "a backslash, or a tab after a space, is not allowed "
                          "in front of a statement; indent with spaces");
    }

    node->column = (int16_t) MCE_MIN(column, INT16_MAX);

    return MCE_OK;
}

static bool
starts_line(const mce_ast_t *node)
{
    switch (node->kind) {
    case PY_ELIF_CLAUSE:
    case PY_ELSE_CLAUSE:
    case PY_EXCEPT_CLAUSE:
    case PY_EXCEPT_GROUP_CLAUSE:
    case PY_FINALLY_CLAUSE:
        return true;

    default:
        return node->parent != NULL
               && (node->parent->kind == PY_MODULE
                   || node->parent->kind == PY_BLOCK
                   || node->parent->kind == PY_DECORATED_DEFINITION);
    }
}

/* Copies the node under the cursor; "*added" is NULL for one not kept. */
static int
copy_node(copy_t *copy, const TSTreeCursor *cursor, mce_ast_t *parent,
          mce_ast_t **added)
{
    TSNode source = ts_tree_cursor_current_node(cursor);
    mce_ast_kind_t kind = mce_grammar_kind(ts_node_symbol(source));
    mce_str_t text =
        mce_str_slice(copy->script->code, ts_node_start_byte(source),
                      ts_node_end_byte(source));

    *added = NULL;

    if (kind == PY_COMMENT) {
        copy->token_end = text.data + text.len;
    }

    if (kind == PY_COMMENT || kind == PY_LINE_CONTINUATION) {
        return MCE_OK;
    }

    if (ts_node_is_named(source)) {
        mce_ast_t *node = *added = copy->next++;

        node->text = text;
        node->parent = parent;
        node->end = copy->next;
        node->kind = kind;
        node->field =
            mce_grammar_field(ts_tree_cursor_current_field_id(cursor));
        node->column = -1;

        if (starts_line(node) && measure_indent(copy, node) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    bool token = *added == NULL || ts_node_child_count(source) == 0;

    if (token && text.len > 0 && kind != PY_BLOCK && kind != PY_MODULE) {
        note_token(copy, kind, *added);
        copy->token_end = text.data + text.len;
    }

    return MCE_OK;
}

static int
copy_nodes(copy_t *copy, TSTreeCursor *cursor)
{
    mce_ast_t *parent = NULL;

    for (;;) {
        mce_ast_t *node;

        if (copy_node(copy, cursor, parent, &node) != MCE_OK) {
            return MCE_ERROR;
        }

        if (node != NULL && ts_tree_cursor_goto_first_child(cursor)) {
            parent = node;
            continue;
        }

        while (parent != NULL && !ts_tree_cursor_goto_next_sibling(cursor)) {
            ts_tree_cursor_goto_parent(cursor);
            parent->end = copy->next;
            parent = parent->parent;
        }

        if (parent == NULL) {
            return MCE_OK;
        }
    }
}

static int
copy_tree(mce_script_t *script, TSNode root)
{
    if (ts_node_has_error(root)) {
        mce_diagnose(script, ts_node_start_byte(find_error(root)));
        return MCE_ERROR;
    }

    /* One more, so that the last node's "end" can be read. */
    size_t count = (size_t) ts_node_descendant_count(root) + 1;

    script->root = mce_arena_array(script->arena, count, sizeof(mce_ast_t));

    if (script->root == NULL) {
        return mce_fail_memory(script->err);
    }

    copy_t copy = {
        .script = script,
        .next = script->root,
        .token_end = script->code.data,
    };
    TSTreeCursor cursor = ts_tree_cursor_new(root);
    int rc = copy_nodes(&copy, &cursor);

    ts_tree_cursor_delete(&cursor);

    return rc;
}

static int
parse(void *data)
{
    mce_script_t *script = ((job_t *) data)->script;
    int64_t budget_ms = ((job_t *) data)->budget_ms;
    TSParser *parser = ts_parser_new();

    if (!ts_parser_set_language(parser, mce_grammar_language())) {
        ts_parser_delete(parser);

        return mce_fail(script->err, MCE_E_INTERNAL,
                        "the Python grammar does not fit tree-sitter; run "
                        "\"make deps\" afresh");
    }

    deadline_t deadline = {.budget_ms = budget_ms};
    TSInput input = {.payload = &script->code, .read = read_code};
    TSParseOptions options = {&deadline, is_overdue};
    TSTree *tree = ts_parser_parse_with_options(parser, NULL, input, options);

    ts_parser_delete(parser);

    if (tree == NULL) {
        return mce_refuse(
            script,
            script->code.data + MCE_MIN(deadline.offset, script->code.len),
            "the guard gave up here, after %" PRId64 " ms; check for a syntax "
            "error above, or send a shorter script",
            budget_ms);
    }

    return copy_tree(script, ts_tree_root_node(tree));
}

int
mce_ast_parse(mce_script_t *script, int64_t budget_ms)
{
    return mce_parser_run(parse, &(job_t){script, budget_ms},
                          PARSER_BYTES(script->code.len), script->err);
}
