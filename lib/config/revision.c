#include "config/revision.h"

#include <string.h>

#include "base/utf8.h"
#include "config/config.h"
#include "config/lock.h"

#define BYTE_ORDER_MARK 0xfeff

static int
read_raw(const char *path, mce_buf_t *raw, char digest[MCE_HASH_TEXT_SIZE],
         mce_err_t *err)
{
    if (mce_file_read(path, raw, err) != MCE_OK && err->code != MCE_E_NOT_FOUND)
    {
        return MCE_ERROR;
    }

    mce_sha256_text(digest, mce_buf_str(raw));

    return MCE_OK;
}

int
mce_revision_open(mce_revision_t *revision, const char *path, mce_err_t *err)
{
    mce_auto_buf mce_buf_t file = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);

    *revision = (mce_revision_t){.path = path, .text = file};

    if (read_raw(path, &file, revision->digest, err) != MCE_OK
        || mce_config_read_text(path, &revision->text, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_str_t raw = mce_buf_str(&file);
    bool little = mce_str_starts(raw, "\xff\xfe");
    bool big = mce_str_starts(raw, "\xfe\xff");
    mce_str_t crlf = MCE_STR("\r\n");

    revision->has_mark = little || big || mce_str_starts(raw, "\xef\xbb\xbf");

    if (raw.len >= 2 && (little || big || !raw.data[0] || !raw.data[1])) {
        big = big || raw.data[0] == '\0';
        revision->encoding = big ? MCE_UTF16_BIG : MCE_UTF16_LITTLE;
        crlf = MCE_STR("\r\0\n");
    }

    revision->has_crlf = mce_str_find(raw, crlf) != MCE_NOT_FOUND;

    if (revision->text.len > 0
        && !mce_str_ends(mce_buf_str(&revision->text), "\n")) {
        mce_buf_putc(&revision->text, '\n');
    }

    return mce_buf_check(&revision->text, path, err);
}

void
mce_revision_splice(mce_revision_t *revision, size_t start, size_t end,
                    const mce_buf_t *with)
{
    mce_buf_t text = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    mce_str_t old = mce_buf_str(&revision->text);

    mce_buf_append(&text, mce_str_slice(old, 0, start));
    mce_buf_append(&text, with != NULL ? mce_buf_str(with) : MCE_STR_EMPTY);
    mce_buf_append(&text, mce_str_slice(old, end, old.len));
    text.failed |= revision->text.failed || (with != NULL && with->failed);

    mce_buf_free(&revision->text);
    revision->text = text;
}

static void
append_unit(mce_buf_t *out, uint32_t unit, bool big)
{
    mce_buf_putc(out, (char) (big ? unit >> 8 : unit));
    mce_buf_putc(out, (char) (big ? unit : unit >> 8));
}

static void
append_character(mce_buf_t *out, const mce_revision_t *revision, uint32_t c)
{
    bool big = revision->encoding == MCE_UTF16_BIG;

    if (revision->encoding == MCE_UTF8) {
        mce_utf8_append(out, c);

    } else if (c < 0x10000) {
        append_unit(out, c, big);

    } else {
        append_unit(out, 0xd800 + ((c - 0x10000) >> 10), big);
        append_unit(out, 0xdc00 + (c & 0x3ff), big);
    }
}

int
mce_revision_save(const mce_revision_t *revision, unsigned mode, mce_err_t *err)
{
    mce_auto_buf mce_buf_t out = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    mce_str_t rest = mce_buf_str(&revision->text);
    char digest[MCE_HASH_TEXT_SIZE];
    uint32_t c;

    if (read_raw(revision->path, &out, digest, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (strcmp(digest, revision->digest) != 0) {
        return mce_fail(err, MCE_E_CONFLICT,
                        "%s has been changed meanwhile; look at it, and try "
                        "again",
                        revision->path);
    }

    mce_buf_truncate(&out, 0);
    out.failed = revision->text.failed;

    if (revision->has_mark) {
        append_character(&out, revision, BYTE_ORDER_MARK);
    }

    for (size_t len; (len = mce_utf8_decode(rest, &c)) > 0;) {
        if (c == '\n' && revision->has_crlf) {
            append_character(&out, revision, '\r');
        }

        append_character(&out, revision, c);
        rest = mce_str_slice(rest, len, rest.len);
    }

    if (rest.len > 0) {
        return mce_fail(err, MCE_E_VALIDATION, "%s would not be UTF-8",
                        revision->path);
    }

    if (mce_buf_check(&out, revision->path, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_folder_rewrite(revision->path, mce_buf_str(&out), mode, err);
}

void
mce_revision_free(mce_revision_t *revision)
{
    mce_buf_free(&revision->text);
}
