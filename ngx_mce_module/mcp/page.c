#include "mcp/page.h"

#include "base/encode.h"
#include "base/text.h"

#define MAX_FIELDS 16

/* MCE_PAGE_POLICY has its SHA-256. */
static const char style[] =
    ":root{color-scheme:light dark}"
    "body{font:1rem/1.5 system-ui,sans-serif;max-width:44rem;margin:0 auto;"
    "padding:1rem}"
    "h1{font-size:1.5rem}"
    "h2{font-size:1rem;margin:1.2rem 0 .3rem}"
    "pre{margin:0;padding:.6rem;border-radius:.3rem;background:#8882;"
    "white-space:pre-wrap;overflow-wrap:anywhere}"
    "form{margin:1.2rem 0}"
    "input{display:block;box-sizing:border-box;width:100%;"
    "margin:.3rem 0 .8rem}"
    "button,input{font:inherit;padding:.6rem 1.2rem}"
    "button{margin:0 .6rem .6rem 0}"
    "p{overflow-wrap:anywhere}"
    "footer{margin-top:2rem;opacity:.7;overflow-wrap:anywhere}";

static void
decode(mce_buf_t *out, mce_str_t text)
{
    mce_buf_truncate(out, 0);

    for (mce_str_t word; mce_str_next(&text, '+', &word);) {
        mce_percent_decode(out, word);
        mce_buf_puts(out, text.len > 0 ? " " : "");
    }
}

void
mce_page_put_fields(mce_buf_t *out, const char *key, mce_str_t encoded)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(encoded.len);
    mce_str_t field;
    mce_str_t name;

    mce_json_begin_object(out, key);

    for (size_t i = 0; i < MAX_FIELDS && mce_str_next(&encoded, '&', &field);
         i++) {
        if (mce_str_next(&field, '=', &name)) {
            decode(&text, name);
            mce_json_put_key(out, mce_buf_str(&text));
            decode(&text, field);
            mce_json_put_str(out, NULL, mce_buf_str(&text));
            out->failed |= text.failed;
        }
    }

    mce_json_end_object(out);
}

mce_str_t
mce_page_cookie(mce_str_t header, mce_str_t wanted)
{
    mce_str_t value = MCE_STR_EMPTY;
    size_t count = 0;

    for (mce_str_t pair, name; mce_str_next(&header, ';', &pair);) {
        pair = mce_str_trim(pair);

        if (mce_str_next(&pair, '=', &name) && mce_str_eq(name, wanted)) {
            value = pair;
            count++;
        }
    }

    return count == 1 ? value : MCE_STR_EMPTY;
}

/* Controls and changes of direction become visible, as in the console. */
static void
put_text(mce_buf_t *out, const char *before, mce_json_t value,
         const char *after)
{
    mce_auto_buf mce_buf_t raw = MCE_BUF(2 * value.raw.len);
    mce_auto_buf mce_buf_t text = MCE_BUF(out->max_bytes);

    mce_json_unescape(&raw, value);
    mce_text_append_inert(&text, mce_buf_str(&raw), true);
    mce_buf_puts(out, before);

    for (size_t i = 0; i < text.len; i++) {
        if (strchr("&<>\"'", text.data[i]) != NULL) {
            mce_buf_printf(out, "&#%d;", text.data[i]);

        } else {
            mce_buf_putc(out, text.data[i]);
        }
    }

    mce_buf_puts(out, after);
    out->failed |= raw.failed || text.failed;
}

static void
put_form(mce_buf_t *out, mce_json_t block)
{
    mce_json_iter_t buttons = mce_json_iter(mce_json_get(block, "buttons"));
    mce_json_t secret = mce_json_get(block, "text");

    put_text(
        out,
        "<form method=\"post\"><input type=\"hidden\" name=\"token\" value=\"",
        mce_json_get(block, "token"), "\">");

    if (!mce_json_is(secret, "")) {
        put_text(
            out, "<label>", secret,
            "<input type=\"password\" name=\"secret\" autocomplete=\"off\" required></label>");
    }

    for (mce_json_t value, label; mce_json_next(&buttons, &value, &label);) {
        put_text(out, "<button name=\"do\" value=\"", value, "\">");
        put_text(out, "", label, "</button>");
    }

    mce_buf_puts(out, "</form>\n");
}

static void
put_block(mce_buf_t *out, mce_json_t block)
{
    mce_json_t kind = mce_json_get(block, "kind");
    mce_json_t text = mce_json_get(block, "text");

    if (mce_json_is(kind, "heading")) {
        put_text(out, "<h2>", text, "</h2>\n");

    } else if (mce_json_is(kind, "code")) {
        put_text(out, "<pre>\n", text, "</pre>\n");

    } else if (mce_json_is(kind, "link")) {
        put_text(out, "<p><a href=\"?", mce_json_get(block, "query"), "\">");
        put_text(out, "", text, "</a></p>\n");

    } else if (mce_json_is(kind, "form")) {
        put_form(out, block);

    } else {
        put_text(out, "<p>", text, "</p>\n");
    }
}

void
mce_page_put_html(mce_buf_t *out, mce_json_t head, mce_json_t blocks)
{
    mce_json_iter_t iter = mce_json_iter(blocks);
    mce_json_t title = mce_json_get(head, "title");
    mce_json_t person = mce_json_get(head, "person");

    mce_buf_printf(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<style>%s</style>\n",
        style);
    put_text(out, "<title>", title, " - MCE</title>\n");
    put_text(out, "<h1>", title, "</h1>\n");

    for (mce_json_t block; mce_json_next(&iter, NULL, &block);) {
        put_block(out, block);
    }

    if (!mce_json_is(person, "")) {
        put_text(out, "<footer>Signed in to MCE as ", person, "</footer>\n");
    }
}
