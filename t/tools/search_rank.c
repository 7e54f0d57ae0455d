/*
 * search_rank MODULE=DESCRIPTION...
 *
 * Compiles and indexes local descriptions, then answers each line of its
 * input, "SERVER<tab>QUERY", where SERVER may be empty.  Prints lines of JSON:
 * what each index cost, then each query's cost, and its hits followed by their
 * suppliers.
 */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "compiler/compiler.h"
#include "search/suppliers.h"
#include "view/view.h"

#define MAX_SERVERS 64
#define MAX_BYTES   (1 << 30)
#define REPEATS     5

static mce_compiled_server_t servers[MAX_SERVERS];
static mce_buf_t catalogs[MAX_SERVERS];
static mce_buf_t indexes[MAX_SERVERS];

static int64_t
cpu_microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);

    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int
load_file(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    (void) data;

    return mce_file_read(location.data, out, err);
}

static int
add_server(size_t i, mce_str_t argument, mce_err_t *err)
{
    mce_compiled_server_t *server = &servers[i];
    mce_buf_t empty = MCE_BUF(MAX_BYTES);
    mce_compile_output_t output = {empty, empty};

    mce_str_next(&argument, '=', &server->module);
    server->name = server->module;

    mce_compile_input_t input = {server->module, argument, .load = load_file};
    int rc = mce_compile(&input, &output, err);

    mce_buf_free(&output.report);
    catalogs[i] = output.catalog;
    indexes[i] = empty;

    int64_t start = cpu_microseconds();

    if (rc != MCE_OK
        || mce_catalog_open(&server->catalog, mce_buf_str(&catalogs[i]), err)
               != MCE_OK
        || mce_search_build(&indexes[i], &server->catalog, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    server->index = mce_buf_str(&indexes[i]);
    printf("{\"functions\":%zu,\"bytes\":%zu,\"microseconds\":%lld}\n",
           mce_catalog_info(&server->catalog).op_count, server->index.len,
           (long long) (cpu_microseconds() - start));

    return MCE_OK;
}

static int
answer(const mce_view_t *view, mce_str_t line, mce_err_t *err)
{
    mce_search_hit_t hits[MCE_SEARCH_MAX_HITS + MCE_SEARCH_MAX_SUPPLIERS];
    mce_str_t server = MCE_STR_EMPTY;
    size_t count = 0;

    mce_str_next(&line, '\t', &server);

    mce_search_query_t query = {line, MCE_STR("*:write"),
                                mce_view_find(view, server), 10};
    int64_t start = cpu_microseconds();

    for (size_t i = 0; i < REPEATS; i++) {
        if (mce_search(view->servers, view->server_count, &query, hits, &count,
                       err)
            != MCE_OK)
        {
            return MCE_ERROR;
        }

        count += mce_suppliers_find(&query, hits, count, hits + count);
    }

    printf("{\"microseconds\":%lld,\"hits\":[",
           (long long) (cpu_microseconds() - start) / REPEATS);

    for (size_t i = 0; i < count; i++) {
        mce_op_t op;

        mce_catalog_op(&hits[i].server->catalog, hits[i].op_index, &op);
        printf("%s\"%.*s.%.*s\"", i > 0 ? "," : "",
               MCE_STR_ARG(hits[i].server->module), MCE_STR_ARG(op.name));
    }

    puts("]}");

    return MCE_OK;
}

int
main(int argc, char **argv)
{
    mce_view_t view = {
        .servers = servers,
        .server_count = MCE_MIN((size_t) argc - 1, MAX_SERVERS),
    };
    char line[2 * MCE_SEARCH_MAX_QUERY_BYTES];
    mce_err_t err;
    int rc = MCE_OK;

    for (size_t i = 0; rc == MCE_OK && i < view.server_count; i++) {
        rc = add_server(i, mce_str(argv[i + 1]), &err);
    }

    while (rc == MCE_OK && fgets(line, sizeof(line), stdin) != NULL) {
        rc = answer(&view, mce_str(line), &err);
    }

    if (rc != MCE_OK) {
        (void) fprintf(stderr, "search_rank: %s\n", err.message);
    }

    return rc == MCE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
