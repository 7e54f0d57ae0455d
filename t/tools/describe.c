/*
 * Runs the compiler alone on a local description, for tests and profiles:
 *
 *     describe FILE report|manifest|python
 *     describe FILE docs MAX_BYTES [NAME]
 *     describe FILE schemas
 *     describe FILE module NAME...
 *
 * Without a NAME, "docs" prints those of every function, each followed by a
 * form feed.  "schemas" prints each function's input schema on a line.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "catalog/python.h"
#include "catalog/render.h"
#include "compiler/compiler.h"

#define OUTPUT_MAX_BYTES (1 << 30)
#define MAX_NAMES        64

static int
load_file(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    (void) data;

    return mce_file_read(location.data, out, err);
}

static int
render(mce_buf_t *out, const mce_catalog_t *catalog, int argc, char **argv,
       mce_err_t *err)
{
    size_t max_bytes = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    mce_str_t names[MAX_NAMES];
    mce_op_t op;

    if (strcmp(argv[0], "module") == 0) {
        size_t count = MCE_MIN((size_t) argc - 1, MAX_NAMES);

        for (size_t i = 0; i < count; i++) {
            names[i] = mce_str(argv[i + 1]);
        }

        mce_render_module(out, catalog, names, count, true);
        return MCE_OK;
    }

    if (argc > 2) {
        return mce_render_docs(out, catalog, mce_str(argv[2]), true, max_bytes,
                               err);
    }

    for (size_t i = 0; mce_catalog_op(catalog, i, &op); i++) {
        if (strcmp(argv[0], "schemas") == 0) {
            mce_render_input_schema(out, NULL, catalog, &op);
            mce_buf_putc(out, '\n');

        } else if (mce_render_docs(out, catalog, op.name, true, max_bytes, err)
                   == MCE_OK)
        {
            mce_buf_putc(out, '\f');
        }
    }

    return MCE_OK;
}

static int
run(int argc, char **argv, mce_compile_output_t *output, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(OUTPUT_MAX_BYTES);
    const mce_buf_t *result = &text;
    char path[PATH_MAX];
    mce_catalog_t catalog;

    if (argc < 3 || realpath(argv[1], path) == NULL) {
        return mce_fail(err, MCE_E_VALIDATION, "usage: describe FILE WHAT...");
    }

    mce_compile_input_t input = {MCE_STR("api"), mce_str(path),
                                 .load = load_file};

    if (mce_compile(&input, output, err) != MCE_OK
        || mce_catalog_open(&catalog, mce_buf_str(&output->catalog), err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (strcmp(argv[2], "report") == 0) {
        result = &output->report;

    } else if (strcmp(argv[2], "manifest") == 0) {
        mce_manifest_write(&text, &catalog, mce_buf_str(&output->report));

    } else if (strcmp(argv[2], "python") == 0) {
        mce_python_file(&text, &catalog);

    } else if (render(&text, &catalog, argc - 2, argv + 2, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_fd_write_all(STDOUT_FILENO, mce_buf_str(result), err);
}

int
main(int argc, char **argv)
{
    mce_buf_t empty = MCE_BUF(OUTPUT_MAX_BYTES);
    mce_compile_output_t output = {empty, empty};
    mce_err_t err;

    int status = run(argc, argv, &output, &err);

    if (status != MCE_OK) {
        (void) fprintf(stderr, "%s\n", err.message);
    }

    mce_buf_free(&output.catalog);
    mce_buf_free(&output.report);

    return status == MCE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
