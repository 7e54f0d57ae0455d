/*
 * Any bytes as a script, a body or an answer: what the console makes of them
 * holds no control character and fits its width.  As a form, they give JSON.
 */

#include <locale.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/utf8.h"
#include "client/report.h"
#include "helper/admin/entry.h"
#include "state/moment.h"
#include "tui/pager.h"

#define WIDTH     20
#define MAX_BYTES (16 << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
check_line(mce_str_t line, int width)
{
    if (mce_display_width(line) > width) {
        abort();
    }

    while (line.len > 0) {
        uint32_t c = 0;
        size_t len = mce_utf8_decode(line, &c);

        if (len == 0 || mce_text_is_control(c)) {
            abort();
        }

        line = mce_str_slice(line, len, line.len);
    }
}

static void
check_form(mce_json_t value)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_BYTES);
    mce_json_t changes;
    mce_err_t err;

    if (mce_entry_changes(&out, value, mce_json_get(value, "entry"), &arena,
                          &err)
            == MCE_OK
        && mce_json_parse(mce_buf_str(&out), &changes, &err) != MCE_OK)
    {
        abort();
    }

    mce_entry_propose(&out, value, value.raw, &arena);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_str_t input = {(const char *) data, size};
    mce_pager_t pager;
    mce_json_t value;
    int64_t moment_ms;
    mce_err_t err;

    (void) setlocale(LC_CTYPE, size % 4 != 0 ? "C.UTF-8" : "C");
    (void) mce_moment_parse(&moment_ms, input, 0, 1, &err);

    mce_pager_init(&pager);
    mce_document_python(&pager.document, input, true);
    mce_document_json(&pager.document, input);

    if (mce_json_parse(input, &value, &err) == MCE_OK) {
        mce_report_status(&pager.document, value);
        mce_report_server(&pager.document, value);
        mce_report_execution(&pager.document, value);
        mce_report_request(&pager.document, value);
        check_form(value);
    }

    for (int i = 0; i < mce_pager_wrap(&pager, WIDTH); i++) {
        const mce_line_t *line = &pager.lines[i];

        check_line(
            (mce_str_t){pager.document.text.data + line->start, line->len},
            WIDTH - line->indent);
    }

    mce_pager_clear(&pager);

    return 0;
}
