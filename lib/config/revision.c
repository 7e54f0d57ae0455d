#include "config/revision.h"

#include <string.h>

#include "base/text.h"
#include "base/utf8.h"
#include "config/config.h"
#include "config/lock.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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
    const char *utf16 = mce_text_utf16_of(raw);
    mce_str_t crlf = utf16 != NULL ? MCE_STR("\r\0\n") : MCE_STR("\r\n");

    revision->utf16 = utf16;
    revision->has_mark = utf16 != NULL || mce_str_starts(raw, BYTE_ORDER_MARK);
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

int
mce_revision_save(const mce_revision_t *revision, unsigned mode, mce_err_t *err)
{
    mce_auto_buf mce_buf_t out = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    mce_str_t text = mce_buf_str(&revision->text);
    char digest[MCE_HASH_TEXT_SIZE];

    if (read_raw(revision->path, &out, digest, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (strcmp(digest, revision->digest) != 0) {
        return mce_fail(err, MCE_E_CONFLICT,
                        "%s has been changed meanwhile; look at it, and try "
                        "again",
                        revision->path);
    }

    if (mce_utf8_find_invalid(text) != MCE_NOT_FOUND) {
        return mce_fail(err, MCE_E_VALIDATION, "%s would not be UTF-8",
                        revision->path);
    }

    mce_buf_truncate(&out, 0);
    out.failed = revision->text.failed;
    mce_buf_puts(&out, revision->has_mark ? BYTE_ORDER_MARK : "");

    for (size_t i = 0; i < text.len; i++) {
        mce_buf_puts(&out,
                     text.data[i] == '\n' && revision->has_crlf ? "\r" : "");
        mce_buf_putc(&out, text.data[i]);
    }

    if (mce_buf_check(&out, revision->path, err) != MCE_OK
        || (revision->utf16 != NULL
            && mce_text_convert(&out, "UTF-8", revision->utf16, err) != MCE_OK))
    {
        return MCE_ERROR;
    }

    return mce_folder_rewrite(revision->path, mce_buf_str(&out), mode, err);
}

void
mce_revision_free(mce_revision_t *revision)
{
    mce_buf_free(&revision->text);
}
