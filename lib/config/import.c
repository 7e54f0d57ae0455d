#include "config/import.h"

#include <string.h>

#include "base/text.h"
#include "config/loader.h"

#define MAX_NAME_BYTES 128

/* Editors allow comments, and a comma after the last item. */
static void
blank_extras(char *text)
{
    char *comma = NULL;

    for (char *at = text; *at != '\0'; at++) {
        const char *end = at[0] != '/'   ? NULL
                          : at[1] == '/' ? at + strcspn(at, "\n")
                          : at[1] == '*' ? strstr(at + 2, "*/")
                                         : NULL;

        if (end != NULL) {
            size_t len = (size_t) (end - at) + (at[1] == '*' ? 2 : 0);

            memset(at, ' ', len);

        } else if (comma != NULL && (*at == '}' || *at == ']')) {
            *comma = ' ';

        } else if (*at == '"') {
            while (at[1] != '\0' && *++at != '"') {
                at += at[0] == '\\' && at[1] != '\0';
            }
        }

        if (strchr(" \t\n", *at) == NULL) {
            comma = *at == ',' ? at : NULL;
        }
    }
}

int
mce_import_list(mce_buf_t *file, mce_json_t *servers, mce_err_t *err)
{
    static const char *const places[] = {"mcpServers", "servers",
                                         "mcp.servers"};
    mce_json_t root;

    if (mce_text_normalize(file, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (file->len > 0) {
        blank_extras(file->data);
    }

    if (mce_json_parse(mce_buf_str(file), &root, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < MCE_COUNT(places); i++) {
        *servers = mce_json_follow(root, mce_str(places[i]));

        if (mce_json_type(*servers) == MCE_JSON_OBJECT
            && mce_json_count(*servers) > 0) {
            return MCE_OK;
        }
    }

    return mce_fail(
        err, MCE_E_VALIDATION,
        "it lists no server in an object \"mcpServers\" or \"servers\" at its top");
}

static bool
holds_secret(mce_str_t name, mce_str_t value)
{
    size_t run = 0;
    size_t digits = 0;

    if (value.len == 0 || strstr(value.data, "${") != NULL) {
        return false;
    }

    for (size_t i = 0; i < value.len && (run < 20 || digits < 2); i++) {
        bool goes_on =
            mce_is_alnum(value.data[i]) || strchr("-_", value.data[i]);

        run = goes_on ? run + 1 : 0;
        digits = goes_on ? digits + mce_is_digit(value.data[i]) : 0;
    }

    const char *url = strstr(value.data, "://");

    return (run >= 20 && digits >= 2)
           || (url != NULL && strpbrk(url, "@=") != NULL)
           || (mce_header_is_sensitive(name.data)
               && !mce_wildcard_fits(name, "*author_*"))
           || mce_wildcard_fits(name, "*credential* *_pat *_pwd *_pass")
           || mce_wildcard_fits(value, "authorization:* *key:* *token:*");
}

/* The server's name and "word", as a variable that is not yet taken. */
static mce_str_t
name_variable(mce_import_t *import, mce_str_t word)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(3 * MAX_NAME_BYTES);
    mce_str_t stem = import->stem;

    if (!mce_is_lower(mce_to_lower(stem.data[0]))
        || mce_str_starts_nocase(stem, "mce"))
    {
        mce_buf_puts(&text, "X_");
    }

    mce_buf_printf(&text, "%.*s_%.*s",
                   MCE_STR_ARG(mce_str_slice(stem, 0, MAX_NAME_BYTES)),
                   MCE_STR_ARG(mce_str_slice(word, 0, MAX_NAME_BYTES)));

    for (size_t i = 0; i < text.len; i++) {
        text.data[i] = mce_to_upper(text.data[i]);

        if (!mce_is_alnum(text.data[i])) {
            text.data[i] = '_';
        }
    }

    mce_str_t name = mce_arena_copy(import->arena, mce_buf_str(&text));

    for (size_t n = 2; !import->arena->failed; n++) {
        mce_str_t quoted = mce_arena_printf(import->arena, "\"%s\"", name.data);

        if (mce_env_find(import->env, name.data) == NULL
            && mce_str_find(mce_buf_str(&import->secrets), quoted)
                   == MCE_NOT_FOUND)
        {
            break;
        }

        name = mce_arena_printf(import->arena, "%s_%zu",
                                mce_buf_str(&text).data, n);
    }

    return name;
}

/* A secret becomes a variable named after "word"; so do an editor's own. */
static mce_str_t
convert(mce_import_t *import, mce_str_t name, mce_str_t word, mce_str_t value)
{
    mce_auto_buf mce_buf_t out = MCE_BUF_SECRET(MCE_VALUE_MAX_BYTES);

    if (holds_secret(name, value)) {
        mce_str_t variable = name_variable(import, word);

        mce_json_put_str(&import->secrets, variable.data, value);

        return mce_arena_printf(import->arena, "${%s}", variable.data);
    }

    while (value.len > 0) {
        size_t len = 1;

        if (mce_str_starts(value, "${env:")) {
            mce_buf_puts(&out, "${");
            len = strlen("${env:");

        } else if (mce_str_starts(value, "${input:")) {
            len = mce_str_before(value, '}').len;
            mce_buf_printf(
                &out, "${%s",
                name_variable(import,
                              mce_str_slice(value, strlen("${input:"), len))
                    .data);

        } else {
            mce_buf_putc(&out, value.data[0]);
        }

        value = mce_str_slice(value, len, value.len);
    }

    import->arena->failed |= out.failed;

    return mce_arena_copy(import->arena, mce_buf_str(&out));
}

static mce_str_t
text_of(const mce_import_t *import, mce_json_t value)
{
    return mce_json_type(value) == MCE_JSON_STRING
               ? mce_json_str(value, import->arena)
               : mce_arena_copy(import->arena, value.raw);
}

static void
put_pairs(mce_import_t *import, mce_buf_t *out, mce_json_t pairs)
{
    mce_json_iter_t iter = mce_json_iter(pairs);

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        mce_str_t name = text_of(import, key);

        if (!mce_json_is_unset(value)) {
            mce_json_put_str(
                out, name.data,
                convert(import, name, name, text_of(import, value)));
        }
    }
}

/* The rest of "args".  An option's name may tell that its value is a secret. */
static void
put_arguments(mce_import_t *import, mce_json_iter_t *args)
{
    mce_str_t option = MCE_STR_EMPTY;

    for (mce_json_t item; mce_json_next(args, NULL, &item);) {
        mce_str_t word = text_of(import, item);
        bool is_option = mce_str_starts(word, "-");
        size_t head = is_option
                          ? MCE_MIN(mce_str_before(word, '=').len + 1, word.len)
                          : 0;

        if (is_option) {
            option =
                mce_arena_copy(import->arena, mce_str_slice(word, 0, head));
        }

        mce_str_t value = convert(import, option, MCE_STR("SECRET"),
                                  mce_str_slice(word, head, word.len));

        mce_json_put_str(&import->entry, NULL,
                         mce_arena_printf(import->arena, "%.*s%s", (int) head,
                                          word.data, value.data));
        option = is_option && value.len == 0 ? option : MCE_STR_EMPTY;
    }
}

/* From the value of -v, or of --mount: "type=bind,src=/a,dst=/b,ro". */
static int
put_mount(mce_import_t *import, mce_buf_t *mounts, mce_str_t value,
          bool has_fields, mce_err_t *err)
{
    mce_str_t source = value;
    mce_str_t target = MCE_STR_EMPTY;
    const char *mode = mce_wildcard_fits(value, "*:ro *:rw") ? "" : ":rw";
    const char *colon = strchr(value.data, ':');
    bool known =
        has_fields || (colon != NULL && (!mode[0] || !strchr(colon + 1, ':')));

    for (mce_str_t field; has_fields && mce_str_next(&value, ',', &field);) {
        mce_str_t key = mce_str_before(field, '=');
        mce_str_t path = mce_str_slice(field, key.len + 1, field.len);

        if (mce_words_have("src source", key)) {
            source = path;

        } else if (mce_words_have("dst destination target", key)) {
            target = path;

        } else if (mce_words_have("ro readonly ro=true readonly=true", field)) {
            mode = ":ro";

        } else {
            known &= mce_str_is(field, "type=bind");
        }
    }

    if (!known || !mce_wildcard_fits(source, "/* $*")) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE mounts only folders, by their whole paths, and "
                        "without options; write this entry by hand");
    }

    mce_json_put_str(
        mounts, NULL,
        mce_arena_printf(import->arena, "%.*s%s%.*s%s", MCE_STR_ARG(source),
                         has_fields ? ":" : "", MCE_STR_ARG(target), mode));

    return MCE_OK;
}

/* Reads "docker run", up to and with the image. */
static int
put_container(mce_import_t *import, mce_json_iter_t *args, mce_json_t given,
              mce_buf_t *env, mce_err_t *err)
{
    mce_auto_buf mce_buf_t mounts = MCE_BUF(MCE_CONFIG_MAX_BYTES);
    mce_json_t item;

    if (!mce_json_next(args, NULL, &item) || !mce_json_is(item, "run")) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "of docker's commands, only \"run\" can be taken over");
    }

    while (mce_json_next(args, NULL, &item)) {
        mce_str_t word = text_of(import, item);
        mce_str_t option = mce_str_before(word, '=');

        if (mce_words_have("-i --interactive --rm --init", word)) {
            continue;
        }

        if (!mce_str_starts(word, "-")) {
            mce_json_put_str(&import->entry, "mcp_image", word);
            mce_json_begin_array(&import->entry, "mounts");
            mce_buf_append(&import->entry, mce_buf_str(&mounts));
            mce_json_end_array(&import->entry);

            return mce_buf_check(&mounts, "the mounts", err);
        }

        if (!mce_words_have("-e --env -v --volume --mount", option)
            || (option.len == word.len && !mce_json_next(args, NULL, &item)))
        {
            return mce_fail(
                err, MCE_E_VALIDATION,
                "docker's option %.*s is not understood; write this entry by hand",
                MCE_STR_ARG(option));
        }

        mce_str_t value = option.len < word.len
                              ? mce_str_slice(word, option.len + 1, word.len)
                              : text_of(import, item);
        mce_str_t name =
            mce_arena_copy(import->arena, mce_str_before(value, '='));

        if (!mce_words_have("-e --env", option)) {
            if (put_mount(import, &mounts, value, mce_str_is(option, "--mount"),
                          err)
                != MCE_OK)
            {
                return MCE_ERROR;
            }

        } else if (name.len < value.len) {
            mce_json_put_str(
                env, name.data,
                convert(import, name, name,
                        mce_str_slice(value, name.len + 1, value.len)));

        } else if (!mce_json_has(given, name.data)) {
            mce_json_put_str(
                env, name.data,
                mce_arena_printf(import->arena, "${%s}", name.data));
        }
    }

    return mce_fail(err, MCE_E_VALIDATION, "its docker command names no image");
}

static bool
is_unset_or(mce_json_t server, const char *key, mce_json_type_t type)
{
    mce_json_t value = mce_json_get(server, key);

    return mce_json_is_unset(value) || mce_json_type(value) == type;
}

static int
put_program(mce_import_t *import, mce_json_t server, mce_err_t *err)
{
    mce_auto_buf mce_buf_t env = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    mce_str_t command = mce_json_get_str(server, "command", import->arena);
    mce_json_iter_t args = mce_json_iter(mce_json_get(server, "args"));
    mce_json_t given = mce_json_get(server, "env");
    mce_buf_t *out = &import->entry;

    if (mce_json_has(server, "envFile") || mce_json_has(server, "cwd")) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE has no envFile or cwd; write this entry by hand");
    }

    mce_json_begin_object(&env, NULL);
    put_pairs(import, &env, given);

    if (mce_wildcard_fits(command, "docker */docker podman */podman")) {
        if (put_container(import, &args, given, &env, err) != MCE_OK) {
            return MCE_ERROR;
        }

        command = MCE_STR("--");
    }

    mce_json_end_object(&env);
    mce_json_begin_array(out, "mcp_command");
    mce_json_put_str(out, NULL, command);
    put_arguments(import, &args);
    mce_json_end_array(out);

    if (env.len > strlen("{}")) {
        mce_json_put_raw(out, "env", mce_buf_str(&env));
    }

    mce_json_put_bool(out, "network", import->network);

    return mce_buf_check(&env, "env", err);
}

int
mce_import_server(mce_import_t *import, mce_str_t name, mce_json_t server,
                  mce_err_t *err)
{
    mce_str_t url = mce_json_get_str(server, "url", import->arena);
    mce_json_t headers = mce_json_get(server, "headers");
    mce_buf_t *out = &import->entry;

    *out = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    import->secrets = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    import->stem = name;

    if (mce_json_get_bool(server, "disabled")) {
        return mce_fail(err, MCE_E_VALIDATION, "it is disabled");
    }

    if (mce_json_is(mce_json_get(server, "type"), "sse")) {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "MCE does not speak the SSE transport of 2024; add the server's Streamable HTTP URL");
    }

    if (!is_unset_or(server, "command", MCE_JSON_STRING)
        || !is_unset_or(server, "args", MCE_JSON_ARRAY)
        || !is_unset_or(server, "env", MCE_JSON_OBJECT)
        || !is_unset_or(server, "headers", MCE_JSON_OBJECT))
    {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "command must be a string, args a list, and env and headers objects");
    }

    mce_json_begin_object(&import->secrets, NULL);
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "name", name);

    if (url.len > 0) {
        mce_json_put_str(out, "mcp_url",
                         convert(import, MCE_STR_EMPTY, MCE_STR("URL"), url));

        if (mce_json_count(headers) > 0) {
            mce_json_begin_object(out, "extra_headers");
            put_pairs(import, out, headers);
            mce_json_end_object(out);
        }

    } else if (!mce_json_has(server, "command")) {
        return mce_fail(err, MCE_E_VALIDATION, "it has no command or url");

    } else if (put_program(import, server, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_json_end_object(out);
    mce_json_end_object(&import->secrets);
    import->arena->failed |= out->failed || import->secrets.failed;

    return mce_arena_check(import->arena, "the entry", err);
}

void
mce_import_free(mce_import_t *import)
{
    mce_buf_free(&import->entry);
    mce_buf_free(&import->secrets);
}
