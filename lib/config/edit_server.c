/*
 * Each change replaces just the span of the node concerned, so all else in
 * swaggers.yaml stays byte for byte.
 */

#include <string.h>

#include "base/nearest.h"
#include "config/config.h"
#include "config/edit.h"
#include "config/emit.h"
#include "config/lock.h"
#include "config/module.h"
#include "config/revision.h"

#define ARENA_MAX_BYTES (64 << 20)

#define auto_editor __attribute__((cleanup(editor_close)))

typedef struct {
    const mce_paths_t *paths;
    int lock;
    mce_revision_t revision;
    mce_arena_t arena;
    mce_tree_t root;
    const mce_tree_t *servers; /* or NULL */
} editor_t;

static int
parse(editor_t *e, mce_err_t *err)
{
    mce_arena_free(&e->arena);

    if (mce_buf_check(&e->revision.text, e->revision.path, err) != MCE_OK
        || mce_tree_parse(&e->root, e->revision.path,
                          mce_buf_str(&e->revision.text), &e->arena, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    e->servers = mce_tree_get(&e->root, "servers");

    return MCE_OK;
}

/* To look needs no lock, since the file is only ever replaced whole. */
static int
editor_view(editor_t *e, const mce_paths_t *paths, int lock, mce_err_t *err)
{
    *e = (editor_t){.paths = paths,
                    .lock = lock,
                    .arena = MCE_ARENA_SECRET(ARENA_MAX_BYTES)};

    return mce_revision_open(&e->revision, paths->swaggers, err) == MCE_OK
               ? parse(e, err)
               : MCE_ERROR;
}

static int
editor_open(editor_t *e, const mce_paths_t *paths, const char *digest,
            mce_err_t *err)
{
    *e = (editor_t){.lock = mce_folder_lock(paths, err)};

    if (e->lock == -1 || editor_view(e, paths, e->lock, err) != MCE_OK) {
        return MCE_ERROR;
    }

    /* Saving compares this with the file as it is by then. */
    if (digest != NULL && digest[0] != '\0') {
        mce_str_copy(e->revision.digest, sizeof(e->revision.digest),
                     mce_str(digest));
    }

    return MCE_OK;
}

static int
editor_save(editor_t *e, mce_err_t *err)
{
    mce_auto_buf mce_buf_t env = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    mce_config_t config;

    if (mce_buf_check(&e->revision.text, e->revision.path, err) != MCE_OK
        || mce_config_read_text(e->paths->env, &env, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    int rc = mce_config_parse(&config, e->paths, mce_buf_str(&e->revision.text),
                              mce_buf_str(&env), err);

    mce_config_free(&config);

    if (rc == MCE_OK) {
        return mce_revision_save(&e->revision, 0640, err);
    }

    /*
     * If the change itself is wrong, the error's line number is not one of the
     * file.
     */
    mce_err_t why = *err;
    size_t len = strlen(e->paths->swaggers);

    if (mce_config_load(&config, e->paths, err) == MCE_OK
        && strncmp(why.message, e->paths->swaggers, len) == 0)
    {
        len += strspn(why.message + len, ":0123456789 ");

    } else {
        len = 0;
    }

    mce_config_free(&config);

    return mce_fail(err, why.code, "%s", why.message + len);
}

static void
editor_close(editor_t *e)
{
    mce_arena_free(&e->arena);
    mce_revision_free(&e->revision);
    mce_fd_close(&e->lock);
}

static size_t
line_start(const editor_t *e, size_t at)
{
    while (at > 0 && e->revision.text.data[at - 1] != '\n') {
        at--;
    }

    return at;
}

/* Just past the newline. */
static size_t
line_end(const editor_t *e, size_t at)
{
    return at + strcspn(e->revision.text.data + at, "\n") + 1;
}

static size_t
first_mark(const editor_t *e, size_t line)
{
    return line + strspn(e->revision.text.data + line, " ");
}

static int
column(const editor_t *e, size_t at)
{
    return (int) (at - line_start(e, at));
}

/* The "-" of a block list's item, which may stand on an earlier line. */
static size_t
dash(const editor_t *e, const mce_tree_t *item)
{
    size_t line = line_start(e, item->start);

    while (line > 0 && e->revision.text.data[first_mark(e, line)] != '-') {
        line = line_start(e, line - 1);
    }

    return first_mark(e, line);
}

static int
shared(const editor_t *e, const mce_tree_t *node, mce_err_t *err)
{
    return mce_fail(
        err, MCE_E_VALIDATION,
        "%s:%zu: this is shared through a YAML anchor; change it in "
        "an editor",
        e->revision.path, node->line);
}

/* The first node written here that another part of the file may use. */
static const mce_tree_t *
find_anchor(const mce_tree_t *node)
{
    if (node->borrowed || node->merged) {
        return NULL;
    }

    const mce_tree_t *found = node->anchored ? node : NULL;

    for (size_t i = 0; found == NULL && i < node->count; i++) {
        found = find_anchor(&node->items[i]);
    }

    return found;
}

/* Its place in the list: by name, or else by module. */
static int
find_server(editor_t *e, mce_str_t name, size_t *index, mce_err_t *err)
{
    mce_nearest_t nearest = {.wanted = name};

    *index = MCE_NOT_FOUND;

    for (size_t i = 0; e->servers != NULL && i < e->servers->count; i++) {
        const mce_tree_t *node = mce_tree_get(&e->servers->items[i], "name");
        mce_str_t own = mce_str_trim(mce_str(node != NULL ? node->text : ""));

        if (own.len > 0 && mce_str_eq(own, name)) {
            *index = i;
            return MCE_OK;
        }

        if (own.len > 0
            && mce_str_is(name, mce_module_of(e->paths, own, &e->arena))) {
            *index = i;
        }

        mce_nearest_offer(&nearest, own);
    }

    if (*index != MCE_NOT_FOUND) {
        return MCE_OK;
    }

    return mce_fail(err, MCE_E_NOT_FOUND, "no server is named \"%.*s\"%s",
                    MCE_STR_ARG(name), mce_nearest_hint(&nearest));
}

/* Adds a member to a map, or with no "key" an item to a list, at the end. */
static void
append(editor_t *e, const mce_tree_t *parent, mce_json_t key, mce_json_t value)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    bool list = parent->kind == MCE_TREE_LIST;
    int indent = MCE_EMIT_FLOW;
    size_t at;

    if (parent->flow) {
        at = parent->start + 1;

        for (size_t i = 0; i < parent->count && !parent->items[i].merged; i++) {
            at = parent->items[i].end;
        }

        mce_buf_puts(&text, parent->count > 0 ? ", " : "");

    } else {
        indent = column(e, list ? dash(e, &parent->items[0]) : parent->start);
        at = line_end(e, parent->end);

        /* Comments that are indented further belong to what they follow. */
        while (at < e->revision.text.len
               && column(e, first_mark(e, at)) > indent
               && e->revision.text.data[first_mark(e, at)] == '#')
        {
            at = line_end(e, at);
        }

        mce_buf_printf(&text, "%*s", indent, "");
    }

    if (list) {
        mce_emit_item(&text, value, indent);

    } else {
        mce_emit_member(&text, key, value, indent);
    }

    mce_buf_puts(&text, parent->flow ? "" : "\n");
    mce_revision_splice(&e->revision, at, at, &text);
}

static void
replace(editor_t *e, const mce_tree_t *map, const mce_tree_t *member,
        mce_json_t key, mce_json_t value)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);

    mce_emit_member(&text, key, value,
                    map->flow ? MCE_EMIT_FLOW : column(e, member->key_start));
    mce_revision_splice(&e->revision, member->key_start, member->end, &text);
}

static void
remove_node(editor_t *e, const mce_tree_t *parent, const mce_tree_t *node)
{
    const char *text = e->revision.text.data;
    bool list = parent->kind == MCE_TREE_LIST;
    size_t start = list ? node->start : node->key_start;
    size_t end = node->end;

    if (parent->flow) {
        size_t next = end + strspn(text + end, " \n");

        /* A comma may follow the last item, so none before it need go. */
        end = text[next] == ',' ? next + 1 + strspn(text + next + 1, " ") : end;

    } else {
        start = list ? dash(e, node) : start;
        end = line_end(e, end);

        /* A first member shares its line with the "-", which must stay. */
        if (first_mark(e, line_start(e, start)) == start) {
            start = line_start(e, start);

        } else {
            start--;
            end--;
        }
    }

    mce_revision_splice(&e->revision, start, end, NULL);
}

static int
check_fields(mce_json_t fields, mce_err_t *err)
{
    if (mce_json_type(fields) != MCE_JSON_OBJECT) {
        return mce_fail(err, MCE_E_VALIDATION, "a server is a JSON object");
    }

    if (mce_str_find(fields.raw, MCE_STR("\"" MCE_HIDDEN "\""))
        != MCE_NOT_FOUND) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"" MCE_HIDDEN
                        "\" stands for a secret that is written "
                        "in the file; put ${NAME} in its place");
    }

    return MCE_OK;
}

int
mce_edit_digest(char digest[MCE_HASH_TEXT_SIZE], const mce_paths_t *paths,
                mce_err_t *err)
{
    mce_auto_revision mce_revision_t revision;
    int rc = mce_revision_open(&revision, paths->swaggers, err);

    memcpy(digest, revision.digest, sizeof(revision.digest));

    return rc;
}

int
mce_edit_show_server(mce_buf_t *out, const mce_paths_t *paths, const char *name,
                     mce_err_t *err)
{
    auto_editor editor_t e;
    size_t index;

    if (editor_view(&e, paths, -1, err) != MCE_OK
        || find_server(&e, mce_str(name), &index, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_emit_json(out, &e.servers->items[index]);

    return mce_buf_check(out, "the server's entry", err);
}

int
mce_edit_show_servers(mce_buf_t *out, const mce_paths_t *paths, mce_err_t *err)
{
    auto_editor editor_t e;

    if (editor_view(&e, paths, -1, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_json_begin_array(out, NULL);

    for (size_t i = 0; e.servers != NULL && i < e.servers->count; i++) {
        mce_emit_json(out, &e.servers->items[i]);
    }

    mce_json_end_array(out);

    return mce_buf_check(out, "the servers' entries", err);
}

static int
add_first(editor_t *e, mce_json_t fields, mce_err_t *err)
{
    mce_auto_buf mce_buf_t list = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    mce_json_t key = {MCE_STR("\"servers\"")};

    mce_buf_printf(&list, "[%.*s]", MCE_STR_ARG(fields.raw));

    if (mce_buf_check(&list, "the server's entry", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_json_t value = {mce_buf_str(&list)};

    if (e->servers != NULL) {
        replace(e, &e->root, e->servers, key, value);

    } else if (e->root.kind == MCE_TREE_MAP) {
        append(e, &e->root, key, value);

    } else {
        mce_emit_member(&e->revision.text, key, value, 0);
        mce_buf_putc(&e->revision.text, '\n');
    }

    return MCE_OK;
}

int
mce_edit_add_server(const mce_paths_t *paths, const char *digest,
                    mce_json_t fields, mce_err_t *err)
{
    auto_editor editor_t e;

    if (editor_open(&e, paths, digest, err) != MCE_OK
        || check_fields(fields, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_str_t name = mce_json_get_str(fields, "name", &e.arena);
    const char *module = mce_module_of(paths, name, &e.arena);
    const mce_tree_t *servers = e.servers;
    size_t index;

    if (name.len > 0 && find_server(&e, mce_str(module), &index, err) == MCE_OK)
    {
        return mce_fail(err, MCE_E_CONFLICT,
                        "there is already a server whose module is %s", module);
    }

    if (servers != NULL && (servers->borrowed || servers->merged)) {
        return shared(&e, servers, err);
    }

    if (servers == NULL || servers->kind == MCE_TREE_NULL
        || (servers->kind == MCE_TREE_LIST && servers->count == 0))
    {
        if (add_first(&e, fields, err) != MCE_OK) {
            return MCE_ERROR;
        }

    } else if (servers->kind == MCE_TREE_LIST) {
        append(&e, servers, (mce_json_t){0}, fields);
    }

    return editor_save(&e, err);
}

/* A change moves the tree, so the entry is known by its place in the list. */
static const mce_tree_t *
entry_at(const editor_t *e, size_t index, mce_err_t *err)
{
    if (e->servers == NULL || index >= e->servers->count
        || e->servers->items[index].kind != MCE_TREE_MAP)
    {
        mce_err_set(err, MCE_E_VALIDATION, "that leaves no server");
        return NULL;
    }

    return &e->servers->items[index];
}

static const mce_tree_t *
find_field(editor_t *e, const mce_tree_t *entry, mce_json_t key)
{
    return mce_tree_get(entry, mce_json_str(key, &e->arena).data);
}

static int
change_field(editor_t *e, size_t index, mce_json_t key, mce_json_t value,
             mce_err_t *err)
{
    const mce_tree_t *entry = entry_at(e, index, err);
    bool removing = mce_json_is_unset(value);

    if (entry == NULL) {
        return MCE_ERROR;
    }

    if (entry->anchored || entry->borrowed) {
        return shared(e, entry, err);
    }

    const mce_tree_t *old = find_field(e, entry, key);
    bool own = old != NULL && !old->merged;

    if (own && find_anchor(old) != NULL) {
        return shared(e, old, err);
    }

    if (own && removing) {
        remove_node(e, entry, old);

    } else if (own) {
        replace(e, entry, old, key, value);

    } else if (!removing) {
        append(e, entry, key, value);
    }

    if (parse(e, err) != MCE_OK || (entry = entry_at(e, index, err)) == NULL) {
        return MCE_ERROR;
    }

    /* What "<<" brings in would stand in the place of what is removed. */
    old = removing ? find_field(e, entry, key) : NULL;

    return old != NULL ? shared(e, old, err) : MCE_OK;
}

int
mce_edit_change_server(const mce_paths_t *paths, const char *digest,
                       const char *name, mce_json_t fields, mce_err_t *err)
{
    auto_editor editor_t e;
    size_t index;

    if (editor_open(&e, paths, digest, err) != MCE_OK
        || check_fields(fields, err) != MCE_OK
        || find_server(&e, mce_str(name), &index, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_json_iter_t iter = mce_json_iter(fields);

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        if (change_field(&e, index, key, value, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return editor_save(&e, err);
}

int
mce_edit_remove_server(const mce_paths_t *paths, const char *digest,
                       const char *name, mce_err_t *err)
{
    auto_editor editor_t e;
    size_t index;

    if (editor_open(&e, paths, digest, err) != MCE_OK
        || find_server(&e, mce_str(name), &index, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (e.servers->borrowed || e.servers->merged) {
        return shared(&e, e.servers, err);
    }

    const mce_tree_t *entry = &e.servers->items[index];
    const mce_tree_t *anchor = find_anchor(entry);

    if (anchor != NULL) {
        return shared(&e, anchor, err);
    }

    remove_node(&e, e.servers, entry);

    return editor_save(&e, err);
}
