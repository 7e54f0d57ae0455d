/*
 * The floor for a compile: "bare_load FILE..." only loads each file, with
 * cJSON if its name ends in ".json", and otherwise with libyaml.
 */

#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <yaml.h>

#include "base/file.h"

#define FILE_MAX_BYTES (1 << 30)

static bool
load_json(mce_str_t text)
{
    cJSON *json = cJSON_ParseWithLength(text.data, text.len);
    bool loaded = json != NULL;

    cJSON_Delete(json);

    return loaded;
}

static bool
load_yaml(mce_str_t text)
{
    yaml_parser_t parser;
    yaml_document_t document;

    if (!yaml_parser_initialize(&parser)) {
        return false;
    }

    yaml_parser_set_input_string(&parser, (const unsigned char *) text.data,
                                 text.len);

    bool loaded = yaml_parser_load(&parser, &document);

    if (loaded) {
        yaml_document_delete(&document);
    }

    yaml_parser_delete(&parser);

    return loaded;
}

int
main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        mce_auto_buf mce_buf_t text = MCE_BUF(FILE_MAX_BYTES);
        bool is_json = mce_str_ends(mce_str(argv[i]), ".json");
        mce_err_t err;

        if (mce_file_read(argv[i], &text, &err) != MCE_OK
            || !(is_json ? load_json : load_yaml)(mce_buf_str(&text)))
        {
            (void) fprintf(stderr, "cannot load %s\n", argv[i]);
            return EXIT_FAILURE;
        }
    }

    return EXIT_SUCCESS;
}
