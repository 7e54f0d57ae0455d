#include "published.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/frame.h"
#include "compiler/compiler.h"
#include "search/search.h"
#include "view/view_format.h"

#define MAX_BYTES (16 << 20)

static const char shop[] =
    "openapi: 3.0.3\n"
    "info: {title: Shop}\n"
    "paths:\n"
    "  /items:\n"
    "    get: {operationId: listItems, summary: List items, tags: [items]}\n"
    "    post: {operationId: createItem, summary: Add one, tags: [admin]}\n"
    "  /api/v2/{shop}/carts/{id}:\n"
    "    delete: {operationId: dropCart}\n";

typedef struct {
    mce_arena_t arena;
    mce_paths_t paths;
    mce_buf_t head;
    size_t object_count;
} folder_t;

static void
require(int status)
{
    if (status != MCE_OK) {
        abort();
    }
}

static const char *
object_path(folder_t *folder, size_t number)
{
    return mce_arena_printf(&folder->arena, "%s/" MCE_VIEW_OBJECTS "/%zu",
                            folder->paths.view, number)
        .data;
}

static void
put_object(folder_t *folder, const char *key, mce_str_t bytes)
{
    size_t number = folder->object_count++;
    mce_err_t err;

    require(mce_file_replace(object_path(folder, number), bytes, 0600, false,
                             &err));
    mce_json_put_str(&folder->head, key,
                     mce_arena_printf(&folder->arena, "%zu", number));
}

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    (void) location;

    mce_buf_puts(out, data);

    return mce_buf_check(out, "the description", err);
}

/* Leaves the server's object open. */
static void
begin_server(folder_t *folder, mce_str_t module, const char *description)
{
    mce_auto_buf mce_buf_t index = MCE_BUF(MAX_BYTES);
    mce_compile_output_t output = {index, index};
    mce_compile_input_t input = {module, MCE_STR("/api"), .load = load,
                                 .load_data = (void *) description};
    mce_catalog_t catalog;
    mce_err_t err;

    require(mce_compile(&input, &output, &err));
    require(mce_catalog_open(&catalog, mce_buf_str(&output.catalog), &err));
    require(mce_search_build(&index, &catalog, &err));

    mce_json_begin_object(&folder->head, NULL);
    mce_json_put_str(&folder->head, "name", module);
    mce_json_put_str(&folder->head, "module", module);
    put_object(folder, "catalog", catalog.image);
    put_object(folder, "index", mce_buf_str(&index));

    mce_buf_free(&output.catalog);
    mce_buf_free(&output.report);
}

static void
describe_big(mce_buf_t *text)
{
    mce_buf_puts(text, "openapi: 3.0.3\npaths:\n");

    for (int i = 0; i < PUBLISHED_BIG_FUNCTIONS; i++) {
        mce_buf_printf(text,
                       "  /things/%d:\n"
                       "    %s:\n"
                       "      operationId: thing_%d\n"
                       "      tags: [\"group \\e[1m%d\"]\n"
                       "      summary: &text%d 'Thing ",
                       i, i % 2 ? "delete" : "get", i, i % 300, i);

        for (int j = 0; j < (i < 5 ? 3000 : 60); j++) {
            mce_buf_puts(text, "\"\\ ");
        }

        mce_buf_printf(text, "'\n      description: *text%d\n", i);
    }
}

static void
put_servers(folder_t *folder, size_t copies)
{
    mce_auto_buf mce_buf_t big = MCE_BUF(MAX_BYTES);
    mce_buf_t *head = &folder->head;

    mce_json_begin_array(head, "servers");

    begin_server(folder, MCE_STR("shop"), shop);
    put_object(folder, "skills", MCE_STR("# Shop\nPrices are in cents.\n"));
    mce_json_put_raw(head, "tools",
                     MCE_STR("[{\"name\":\"list_items\",\"op_index\":0},"
                             "{\"name\":\"create_item\",\"op_index\":1}]"));
    mce_json_end_object(head);

    describe_big(&big);
    begin_server(folder, MCE_STR("big"), big.data);
    mce_json_end_object(head);

    for (size_t i = 0; i < copies; i++) {
        begin_server(folder, mce_arena_printf(&folder->arena, "shop_%zu", i),
                     shop);
        mce_json_end_object(head);
    }

    mce_json_end_array(head);
}

static void
put_generation(folder_t *folder, size_t copies)
{
    mce_buf_t *head = &folder->head;
    size_t start = mce_frame_begin(head, "view");

    mce_json_put_int(head, "version", MCE_VIEW_VERSION);
    mce_json_begin_object(head, "content");

    mce_json_begin_object(head, "limits");
    mce_json_put_int(head, "max_code_bytes", PUBLISHED_MAX_CODE_BYTES);
    mce_json_put_int(head, "timeout_seconds", 17);
    mce_json_put_bool(head, "cache_enabled", true);
    mce_json_end_object(head);

    put_servers(folder, copies);
    mce_json_end_object(head);
    mce_frame_end(head, start, MCE_STR_EMPTY);
}

mce_toolset_t *
published_toolset(size_t copies)
{
    folder_t folder = {MCE_ARENA(MAX_BYTES), .head = MCE_BUF(MAX_BYTES)};
    char dir[] = "/tmp/mce-view-XXXXXX";
    mce_err_t err;

    require(mkdtemp(dir) ? MCE_OK : MCE_ERROR);
    folder.paths.view = dir;

    const char *objects =
        mce_arena_printf(&folder.arena, "%s/" MCE_VIEW_OBJECTS, dir).data;
    const char *current =
        mce_arena_printf(&folder.arena, "%s/" MCE_VIEW_CURRENT, dir).data;

    require(mce_dir_make(objects, 0700, &err));
    put_generation(&folder, copies);
    require(mce_file_replace(current, mce_buf_str(&folder.head), 0600, false,
                             &err));

    mce_view_t *view = mce_view_open(&folder.paths, &err);
    mce_toolset_t *toolset = view ? mce_toolset_new(view, &err) : NULL;

    require(toolset ? MCE_OK : MCE_ERROR);

    /* It stays mapped. */
    for (size_t i = 0; i < folder.object_count; i++) {
        require(unlink(object_path(&folder, i)));
    }

    require(unlink(current) || rmdir(objects) || rmdir(dir));
    mce_buf_free(&folder.head);
    mce_arena_free(&folder.arena);

    return toolset;
}
