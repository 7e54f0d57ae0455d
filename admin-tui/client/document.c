#include "client/document.h"

#include <string.h>

#include "client/highlight.h"
#include "client/listing.h"

#define LABEL_WIDTH    13
#define TEXT_MAX_BYTES (256 << 20)

void
mce_document_free(mce_document_t *document)
{
    mce_buf_free(&document->text);
    mce_buf_free(&document->tones);
    document->hang = false;
}

static void
append(mce_document_t *document, mce_tone_t tone, mce_str_t text,
       bool multiline)
{
    size_t start = document->text.len;

    mce_display_append(&document->text, text, multiline);

    size_t len = document->text.len - start;
    char *tones = len > 0 ? mce_buf_reserve(&document->tones, len) : NULL;

    if (tones != NULL) {
        memset(tones, (int) tone, len);
        tones[0] |= document->hang ? MCE_DOCUMENT_HANG : 0;
        mce_buf_commit(&document->tones, len);
        document->hang = false;

    } else if (len > 0) {
        mce_buf_truncate(&document->text, start);
        document->text.failed = true;
    }
}

void
mce_document_add(mce_document_t *document, mce_tone_t tone, mce_str_t text)
{
    append(document, tone, text, true);
}

void
mce_document_printf(mce_document_t *document, mce_tone_t tone, const char *fmt,
                    ...)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(TEXT_MAX_BYTES);
    va_list args;

    va_start(args, fmt);
    mce_buf_vprintf(&text, fmt, args);
    va_end(args);

    append(document, tone, mce_buf_str(&text), true);
}

void
mce_document_value(mce_document_t *document, mce_tone_t tone, mce_json_t value)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(TEXT_MAX_BYTES);

    mce_value_append(&text, value);
    append(document, tone, mce_buf_str(&text), false);
}

void
mce_document_break(mce_document_t *document)
{
    mce_str_t text = mce_buf_str(&document->text);

    if (text.len > 0 && !mce_str_ends(text, "\n")) {
        append(document, MCE_TONE_PLAIN, MCE_STR("\n"), true);
    }
}

void
mce_document_heading(mce_document_t *document, const char *title)
{
    mce_document_break(document);
    mce_document_printf(document, MCE_TONE_HEADING, "%s%s\n",
                        document->text.len > 0 ? "\n" : "", title);
}

void
mce_document_label(mce_document_t *document, const char *label)
{
    mce_document_break(document);
    mce_document_printf(document, MCE_TONE_DIM, "%-*s ", LABEL_WIDTH - 1,
                        label);
    document->hang = true;
}

void
mce_document_field(mce_document_t *document, const char *label, mce_tone_t tone,
                   mce_json_t value)
{
    if (!mce_json_is_unset(value) && !mce_json_is(value, "")) {
        mce_document_label(document, label);
        mce_document_value(document, tone, value);
    }
}

/* Text that is added in pieces, each line of it behind a margin. */
typedef struct {
    mce_document_t *document;
    int digits; /* of line numbers; 0 for none */
    size_t line;
    bool started;
} margin_t;

static void
add_lines(margin_t *margin, mce_tone_t tone, mce_str_t text)
{
    mce_document_t *document = margin->document;

    while (text.len > 0 && !document->text.failed) {
        size_t end = mce_str_find_char(text, '\n');
        mce_str_t piece =
            mce_str_slice(text, 0, end == MCE_NOT_FOUND ? end : end + 1);

        if (!margin->started && margin->digits > 0) {
            mce_document_printf(document, MCE_TONE_DIM, "%*zu  ",
                                margin->digits, ++margin->line);

        } else if (!margin->started) {
            mce_document_add(document, MCE_TONE_PLAIN, MCE_STR("  "));
        }

        document->hang |= !margin->started;
        mce_document_add(document, tone, piece);
        margin->started = end == MCE_NOT_FOUND;
        text = mce_str_slice(text, piece.len, text.len);
    }
}

void
mce_document_block(mce_document_t *document, mce_tone_t tone, mce_str_t text)
{
    margin_t margin = {.document = document};

    mce_document_break(document);
    add_lines(&margin, tone, text);
}

static void
add_tokens(margin_t *margin, mce_str_t text, mce_highlight_pt highlight)
{
    mce_document_break(margin->document);

    while (text.len > 0 && !margin->document->text.failed) {
        mce_tone_t tone = MCE_TONE_PLAIN;
        size_t len = highlight(text, &tone);

        add_lines(margin, tone, mce_str_slice(text, 0, len));
        text = mce_str_slice(text, len, text.len);
    }
}

void
mce_document_python(mce_document_t *document, mce_str_t code, bool numbered)
{
    margin_t margin = {.document = document, .digits = numbered ? 3 : 0};

    add_tokens(&margin, code, mce_highlight_python);
}

void
mce_document_json(mce_document_t *document, mce_str_t text)
{
    mce_auto_buf mce_buf_t pretty = MCE_BUF(document->text.max_bytes);
    margin_t margin = {.document = document};
    mce_json_t value;
    mce_err_t err;

    if (mce_json_parse(text, &value, &err) == MCE_OK) {
        mce_json_pretty(&pretty, value);
    }

    if (pretty.len == 0 || pretty.failed) {
        mce_document_block(document, MCE_TONE_PLAIN, text);
        return;
    }

    add_tokens(&margin, mce_buf_str(&pretty), mce_highlight_json);
}
