/*
 * The functions that a script will import.  They can then travel with it, and
 * spare it a trip to the helper.  Whatever is not listed is asked for as usual.
 */

#include "guard/script.h"

#include "base/json.h"
#include "base/version.h"

/* "from <server>.functions import a, b as c", but no star. */
static bool
names_functions(const mce_ast_t *statement)
{
    if (statement->kind != PY_IMPORT_FROM_STATEMENT) {
        return false;
    }

    const mce_ast_t *path = statement + 1;

    return path->end[-1].meaning.functions && path->end < statement->end
           && path->end->kind != PY_WILDCARD_IMPORT;
}

static void
put_import(mce_buf_t *out, const mce_ast_t *statement)
{
    const mce_ast_t *path = statement + 1;

    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "server", path[1].text);
    mce_json_begin_array(out, "names");

    for (const mce_ast_t *item = path->end; item < statement->end;
         item = item->end) {
        mce_json_put_str(out, NULL,
                         item[item->kind == PY_ALIASED_IMPORT ? 2 : 1].text);
    }

    mce_json_end_array(out);
    mce_json_end_object(out);
}

void
mce_imports_foresee(const mce_script_t *script, mce_buf_t *out)
{
    const mce_ast_t *root = script->root;
    size_t count = 0;

    mce_json_begin_array(out, NULL);

    for (const mce_ast_t *statement = root + 1;
         statement < root->end && count < MCE_MAX_FORESEEN_IMPORTS;
         statement = statement->end)
    {
        if (names_functions(statement)) {
            put_import(out, statement);
            count++;
        }
    }

    mce_json_end_array(out);

    if (count == 0 || out->failed) {
        mce_buf_truncate(out, 0);
    }
}
