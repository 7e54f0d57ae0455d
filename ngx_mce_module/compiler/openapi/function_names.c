#include "compiler/openapi/function_names.h"

#include "base/encode.h"
#include "base/utf8.h"
#include "base/wildcard.h"
#include "catalog/naming.h"
#include "catalog/syntax.h"

#define PATH_MAX_BYTES 4096

/* An operation of this compile, or of an earlier one. */
typedef struct {
    mce_str_t name;    /* for this compile's: what the ASCII rule makes of it */
    mce_str_t natural; /* the name that it would get afresh */
    mce_str_t method;
    mce_str_t path;
    mce_str_t id;
    bool unique; /* no other operation has that id */
    bool matched;

    /* From a catalog or a manifest: they have no id, and the path as sent. */
    bool imported;

    mce_json_t stored;
    size_t next; /* with the same key, or MCE_NOT_FOUND */
} entry_t;

typedef struct {
    mce_unit_t *unit;
    entry_t *now; /* as unit->operations */
    entry_t *earlier;
    size_t earlier_count;
    bool has_imported;
    mce_table_t taken;
} namer_t;

/* The ways to recognize an operation, the surest first. */
typedef enum {
    BY_ID_AND_PATH,
    BY_UNIQUE_ID,
    BY_NAME_AND_PATH,
    BY_STEM_AND_PATH,
    BY_PATH,
    BY_BARE_PATH,
    BY_UNIQUE_NAME,
    BY_COUNT
} match_t;

/* "/pets/{id}", "pets/{petId}" and "/pets/:id" are all "pets/{}". */
static void
put_bare_path(mce_buf_t *out, mce_str_t path)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(PATH_MAX_BYTES);
    size_t depth = 0;

    mce_percent_decode(&text, mce_str_trim(path));
    path = mce_buf_str(&text);

    while (mce_str_starts(path, "/")) {
        path = mce_str_slice(path, 1, path.len);
    }

    for (size_t at = 0; at < path.len; at++) {
        char c = path.data[at];

        if (c == '{' || (c == '}' && depth > 0)) {
            depth = c == '{' ? depth + 1 : depth - 1;
            mce_buf_puts(out, depth == 0 ? "{}" : "");

        } else if (depth == 0 && at > 0 && path.data[at - 1] == '/'
                   && (c == ':' || c == '<'))
        {
            at += strcspn(path.data + at + 1, "/.?#");
            mce_buf_puts(out, "{}");

        } else if (depth == 0) {
            mce_buf_putc(out, c);
        }
    }
}

/* Without the "_2" that tells it from another. */
static mce_str_t
stem_of(mce_str_t name)
{
    mce_str_t stem = name;

    while (stem.len > 0 && mce_is_digit(stem.data[stem.len - 1])) {
        stem.len--;
    }

    return mce_str_ends(stem, "_") ? mce_str_slice(stem, 0, stem.len - 1)
                                   : name;
}

static mce_str_t
key_of(mce_unit_t *unit, const entry_t *entry, match_t by)
{
    mce_buf_t *key = &unit->scratch;
    mce_str_t path = entry->path;

    if (by == BY_UNIQUE_ID || by == BY_UNIQUE_NAME) {
        return by == BY_UNIQUE_ID ? entry->id : entry->name;
    }

    mce_buf_append(key, entry->method);
    mce_buf_putc(key, ' ');

    if (by == BY_NAME_AND_PATH || by == BY_STEM_AND_PATH) {
        path = mce_str_slice(path, 0, strcspn(path.data, "?#"));
        mce_buf_append(key, by == BY_NAME_AND_PATH ? entry->name
                                                   : stem_of(entry->name));
        mce_buf_putc(key, ' ');
    }

    if (by == BY_ID_AND_PATH || by == BY_PATH) {
        mce_buf_append(key, path);

    } else {
        put_bare_path(key, path);
    }

    if (by == BY_ID_AND_PATH) {
        mce_buf_putc(key, '\n');
        mce_buf_append(key, entry->id);
    }

    return mce_unit_take(unit);
}

/* Of two with the same key. */
static bool
are_same(const namer_t *namer, const entry_t *earlier, const entry_t *now,
         match_t by)
{
    switch (by) {
    case BY_ID_AND_PATH:
        return !earlier->imported;

    case BY_UNIQUE_ID:
        return earlier->unique && now->unique;

    case BY_NAME_AND_PATH:
    case BY_STEM_AND_PATH:
        return earlier->imported;

    /* The name stands for an id, which was unique if none was numbered. */
    case BY_UNIQUE_NAME:
        return earlier->imported && now->unique
               && !mce_str_is(now->name, "endpoint")
               && mce_table_get(&namer->taken,
                                mce_arena_printf(namer->unit->arena, "%.*s_2",
                                                 MCE_STR_ARG(now->name)))
                      == MCE_NOT_FOUND;

    default:
        return !earlier->unique || !now->unique;
    }
}

static void
match(namer_t *namer, match_t by)
{
    mce_unit_t *unit = namer->unit;
    size_t *first =
        mce_arena_array(unit->arena, namer->earlier_count, sizeof(*first));
    mce_table_t keys = {0};

    /* Backwards, so that each key's list starts with the most recent. */
    for (size_t i = namer->earlier_count; first != NULL && i-- > 0;) {
        entry_t *earlier = &namer->earlier[i];

        if (!earlier->matched) {
            size_t list =
                mce_table_add(&keys, unit->arena, key_of(unit, earlier, by), i);

            earlier->next = list == i ? MCE_NOT_FOUND : first[list];
            first[list] = i;
        }
    }

    for (size_t i = 0; keys.count > 0 && i < unit->operation_count; i++) {
        entry_t *now = &namer->now[i];

        if (now->matched || now->method.len == 0
            || (by == BY_UNIQUE_ID && !now->unique))
        {
            continue;
        }

        size_t list = mce_table_get(&keys, key_of(unit, now, by));
        size_t *link = list == MCE_NOT_FOUND ? &list : &first[list];

        while (*link != MCE_NOT_FOUND
               && !are_same(namer, &namer->earlier[*link], now, by))
        {
            link = &namer->earlier[*link].next;
        }

        if (*link != MCE_NOT_FOUND) {
            entry_t *earlier = &namer->earlier[*link];

            unit->operations[i].op.name = earlier->name;
            earlier->matched = now->matched = true;
            *link = earlier->next;
        }
    }
}

static mce_str_t
name_from(mce_unit_t *unit, const entry_t *entry, mce_str_t id,
          void (*rule)(mce_buf_t *out, mce_str_t id))
{
    if (id.len == 0) {
        mce_name_module(&unit->scratch, entry->method);
        mce_buf_putc(&unit->scratch, '_');
        mce_buf_append(&unit->scratch, entry->path);
        id = mce_unit_take(unit);
    }

    rule(&unit->scratch, mce_utf8_head(id, MCE_NAME_MAX_BYTES));

    return mce_unit_take(unit);
}

static mce_str_t
natural_name(mce_unit_t *unit, const entry_t *entry)
{
    mce_str_t name = name_from(unit, entry, entry->id, mce_name_function);

    /* An id with no ASCII spelling comes to this: the path tells more. */
    if (mce_str_is(name, "endpoint")
        && !mce_str_is_nocase(entry->id, "endpoint")) {
        return name_from(unit, entry, MCE_STR_EMPTY, mce_name_function);
    }

    return name;
}

static void
read_operations(namer_t *namer)
{
    mce_unit_t *unit = namer->unit;
    mce_table_t ids = {0};

    for (size_t i = 0; i < unit->operation_count; i++) {
        const mce_operation_t *operation = &unit->operations[i];
        entry_t *now = &namer->now[i];
        mce_str_t id =
            mce_node_text(mce_node_get(operation->node, "operationId"));

        now->method = operation->op.method;
        now->path = mce_arena_copy(
            unit->arena, mce_utf8_head(operation->route, PATH_MAX_BYTES));

        mce_name_compose(&unit->scratch, mce_utf8_head(id, MCE_NAME_MAX_BYTES));
        now->id = mce_unit_take(unit);
        now->natural = natural_name(unit, now);

        if (namer->has_imported) {
            now->name = name_from(unit, now, id, mce_name_ascii_function);
        }

        if (id.len > 0) {
            size_t owner = mce_table_add(&ids, unit->arena, now->id, i);

            now->unique = namer->now[owner].unique = owner == i;
        }
    }
}

static void
read_earlier(namer_t *namer)
{
    mce_arena_t *arena = namer->unit->arena;

    mce_json_each (stored, namer->unit->input->names) {
        mce_json_t id = mce_json_get(stored, "id");
        entry_t entry = {
            .name = mce_json_get_str(stored, "name", arena),
            .method = mce_json_get_str(stored, "method", arena),
            .path = mce_json_get_str(stored, "path", arena),
            .id = mce_json_str(id, arena),
            .unique = mce_json_get_bool(stored, "unique"),
            .imported = mce_json_is_unset(id),
            .stored = stored,
        };
        size_t count = namer->earlier_count;

        if (mce_syntax_is_name(entry.name)
            && mce_table_add(&namer->taken, arena, entry.name, count) == count)
        {
            namer->earlier[namer->earlier_count++] = entry;
            namer->has_imported |= entry.imported;
        }
    }
}

/* The methods that the Python MCE compiled have first claim to names. */
static bool
has_first_claim(mce_str_t method)
{
    return mce_words_have("GET POST PUT PATCH DELETE HEAD OPTIONS", method);
}

static void
claim_natural_names(namer_t *namer, bool first_claims)
{
    mce_unit_t *unit = namer->unit;

    for (size_t i = 0; i < unit->operation_count; i++) {
        const entry_t *now = &namer->now[i];
        mce_op_t *op = &unit->operations[i].op;

        if (op->name.len == 0 && now->method.len > 0
            && has_first_claim(now->method) == first_claims
            && mce_table_get(&namer->taken, now->natural) == MCE_NOT_FOUND)
        {
            op->name = now->natural;
            mce_table_add(&namer->taken, unit->arena, op->name, i);
        }
    }
}

/* A function that has no name yet gets a numbered one. */
static void
finish(namer_t *namer, size_t index)
{
    mce_unit_t *unit = namer->unit;
    mce_op_t *op = &unit->operations[index].op;
    mce_str_t natural = namer->now[index].natural;

    unit->current = &unit->operations[index];

    if (op->name.len == 0) {
        op->name = mce_unit_claim(unit, &namer->taken, natural, "_", index);
    }

    if (!mce_str_eq(op->name, natural)
        && mce_str_eq(stem_of(op->name), natural)) {
        mce_unit_repair(unit, "the name %.*s is taken, so this is %.*s",
                        MCE_STR_ARG(natural), MCE_STR_ARG(op->name));
    }

    mce_table_add(&unit->names, unit->arena, op->name, index);
    mce_name_pascal(&unit->scratch, op->name);
    unit->current->class_name = mce_unit_take(unit);
}

/* The retired names come last, the most recent first. */
static void
write_names(const namer_t *namer, mce_buf_t *out)
{
    mce_json_begin_array(out, NULL);

    for (size_t i = 0; i < namer->unit->operation_count; i++) {
        const entry_t *now = &namer->now[i];

        if (now->method.len > 0) {
            mce_json_begin_object(out, NULL);
            mce_json_put_str(out, "name", namer->unit->operations[i].op.name);
            mce_json_put_str(out, "method", now->method);
            mce_json_put_str(out, "path", now->path);
            mce_json_put_str(out, "id", now->id);
            mce_json_put_bool(out, "unique", now->unique);
            mce_json_end_object(out);
        }
    }

    for (size_t i = 0; i < namer->earlier_count; i++) {
        if (!namer->earlier[i].matched) {
            mce_json_put_compact(out, NULL, namer->earlier[i].stored);
        }
    }

    mce_json_end_array(out);
}

/* Skipped and withheld operations have names too, so the rest never move. */
void
mce_functions_name(mce_unit_t *unit)
{
    size_t earlier_count = mce_json_count(unit->input->names);
    namer_t namer = {
        .unit = unit,
        .now = mce_arena_array(unit->arena, unit->operation_count + 1,
                               sizeof(entry_t)),
        .earlier =
            mce_arena_array(unit->arena, earlier_count + 1, sizeof(entry_t)),
    };

    if (namer.now == NULL || namer.earlier == NULL) {
        return;
    }

    read_earlier(&namer);
    read_operations(&namer);

    for (match_t by = 0; by < BY_COUNT && namer.earlier_count > 0; by++) {
        match(&namer, by);
    }

    claim_natural_names(&namer, true);
    claim_natural_names(&namer, false);

    for (size_t i = 0; i < unit->operation_count; i++) {
        if (namer.now[i].method.len > 0) {
            finish(&namer, i);
        }
    }

    if (unit->input->new_names != NULL) {
        write_names(&namer, unit->input->new_names);
    }
}
