#include "client/functions.h"

#include "catalog/render.h"
#include "search/search.h"
#include "state/keys.h"

#define DOCS_MAX_BYTES (16 * 1024)

const mce_compiled_server_t *
mce_functions_server(const mce_view_t *view, mce_str_t name, mce_err_t *err)
{
    const mce_compiled_server_t *server = mce_view_find(view, name);

    if (server == NULL) {
        mce_err_set(err, MCE_E_NOT_FOUND, "no server \"%.*s\" has compiled",
                    MCE_STR_ARG(name));
    }

    return server;
}

static void
put_function(mce_buf_t *out, const mce_compiled_server_t *server, size_t index)
{
    mce_op_t op;

    if (!mce_catalog_op(&server->catalog, index, &op)) {
        return;
    }

    mce_json_begin_object(out, NULL);
    mce_json_put_raw(out, "id", MCE_STR("\""));
    mce_json_escape(out, server->module);
    mce_buf_putc(out, '.');
    mce_json_escape(out, op.name);
    mce_buf_putc(out, '"');
    mce_json_put_str(out, "server", server->module);
    mce_json_put_str(out, "name", op.name);
    mce_json_put_str(out, "method", op.method);
    mce_json_put_str(out, "path", op.path);
    mce_json_put_str(out, "summary", op.summary);
    mce_json_end_object(out);
}

static int
put_hits(mce_buf_t *out, const mce_view_t *view,
         const mce_compiled_server_t *server, mce_str_t text, mce_err_t *err)
{
    mce_search_hit_t hits[MCE_SEARCH_MAX_HITS];
    size_t count = 0;

    mce_search_query_t query = {
        .text = text,
        .scope = MCE_STR(MCE_FULL_SCOPE),
        .server = server,
        .limit = MCE_SEARCH_MAX_HITS,
    };

    if (mce_search(view->servers, view->server_count, &query, hits, &count, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < count; i++) {
        put_function(out, hits[i].server, hits[i].op_index);
    }

    return MCE_OK;
}

static void
put_all(mce_buf_t *out, const mce_compiled_server_t *server)
{
    size_t count = mce_catalog_info(&server->catalog).op_count;

    for (size_t i = 0; i < count; i++) {
        put_function(out, server, i);
    }
}

int
mce_functions_put(mce_buf_t *out, const mce_view_t *view,
                  const mce_compiled_server_t *server, mce_str_t query,
                  mce_err_t *err)
{
    query = mce_str_trim(query);
    mce_json_begin_array(out, NULL);

    if (query.len > 0 && put_hits(out, view, server, query, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (size_t i = 0; query.len == 0 && i < view->server_count; i++) {
        if (server == NULL || server == &view->servers[i]) {
            put_all(out, &view->servers[i]);
        }
    }

    mce_json_end_array(out);

    return mce_buf_check(out, "the list of functions", err);
}

int
mce_functions_describe(mce_document_t *document,
                       const mce_compiled_server_t *server, mce_str_t name,
                       mce_err_t *err)
{
    mce_auto_buf mce_buf_t docs = MCE_BUF(2 * DOCS_MAX_BYTES);

    mce_render_forecast(&docs, server, name);

    if (mce_render_docs(&docs, &server->catalog, name, true, DOCS_MAX_BYTES,
                        err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_document_python(document, mce_buf_str(&docs), false);

    return MCE_OK;
}
