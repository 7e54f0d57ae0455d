/*
 * The input is a form, a Cookie header, and the text of each kind of block.  No
 * input adds a tag or an attribute to the page.
 */

#include "mcp/page.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t
count_markup(mce_str_t text)
{
    static const char *const kinds[] = {"heading", "code", "link", "form",
                                        "text"};
    mce_auto_buf mce_buf_t blocks = MCE_BUF(64 << 20);
    mce_auto_buf mce_buf_t html = MCE_BUF(256 << 20);
    size_t count = 0;

    mce_json_begin_array(&blocks, NULL);

    for (size_t i = 0; i < MCE_COUNT(kinds); i++) {
        mce_json_begin_object(&blocks, NULL);
        mce_json_put_text(&blocks, "kind", kinds[i]);
        mce_json_put_str(&blocks, "text", text);
        mce_json_put_str(&blocks, "query", text);
        mce_json_put_str(&blocks, "token", text);
        mce_json_end_object(&blocks);
    }

    mce_json_end_array(&blocks);
    mce_page_put_html(&html, (mce_json_t){0},
                      (mce_json_t){mce_buf_str(&blocks)});

    for (size_t i = 0; i < html.len; i++) {
        count += strchr("<>\"", html.data[i]) != NULL;
    }

    return count;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_auto_buf mce_buf_t fields = MCE_BUF(64 << 20);
    mce_str_t text = {(const char *) data, size};
    mce_json_t json;
    mce_err_t err;

    mce_page_put_fields(&fields, NULL, text);
    require(!fields.failed
            && mce_json_parse(mce_buf_str(&fields), &json, &err) == MCE_OK);
    require(mce_str_find_char(mce_page_cookie(text, MCE_STR("a")), ';')
            == MCE_NOT_FOUND);
    require(size == 0 || count_markup(text) == count_markup(MCE_STR("x")));

    return 0;
}
