#include "base/encode.h"

#include <sodium.h>
#include <string.h>

void
mce_percent_encode(mce_buf_t *out, mce_str_t text, const char *keep)
{
    static const char digits[] = "0123456789ABCDEF";

    for (size_t i = 0; i < text.len && !out->failed; i++) {
        char c = text.data[i];

        if (mce_is_alnum(c)
            || (c != '\0' && (strchr("-._~", c) || strchr(keep, c)))) {
            mce_buf_putc(out, c);

        } else {
            char escape[] = {'%', digits[(unsigned char) c >> 4],
                             digits[c & 0x0f]};

            mce_buf_append(out, (mce_str_t){escape, sizeof(escape)});
        }
    }
}

int
mce_percent_at(mce_str_t text, size_t at)
{
    return text.data[at] == '%' ? mce_str_hex_at(text, at + 1, 2) : -1;
}

void
mce_percent_decode(mce_buf_t *out, mce_str_t text)
{
    for (size_t i = 0; i < text.len; i++) {
        int byte = mce_percent_at(text, i);

        mce_buf_putc(out, (char) (byte >= 0 ? byte : text.data[i]));
        i += byte >= 0 ? 2 : 0;
    }
}

static void
encode(mce_buf_t *out, mce_str_t bytes, int variant)
{
    size_t len = sodium_base64_encoded_len(bytes.len, variant) - 1;
    char *to = len ? mce_buf_reserve(out, len) : NULL;

    if (to != NULL) {
        sodium_bin2base64(to, len + 1, (const unsigned char *) bytes.data,
                          bytes.len, variant);
        mce_buf_commit(out, len);
    }
}

static bool
decode(mce_buf_t *out, mce_str_t text, int variant)
{
    size_t len = text.len * 3 / 4;

    if (text.len == 0) {
        return true;
    }

    char *to = mce_buf_reserve(out, len);

    if (to == NULL) {
        return false;
    }

    bool valid = sodium_base642bin((unsigned char *) to, len, text.data,
                                   text.len, NULL, &len, NULL, variant)
                 == 0;

    mce_buf_commit(out, valid ? len : 0);

    return valid;
}

void
mce_base64_encode(mce_buf_t *out, mce_str_t bytes)
{
    encode(out, bytes, sodium_base64_VARIANT_ORIGINAL);
}

bool
mce_base64_decode(mce_buf_t *out, mce_str_t text)
{
    return decode(out, text, sodium_base64_VARIANT_ORIGINAL);
}

void
mce_base64url_encode(mce_buf_t *out, mce_str_t bytes)
{
    encode(out, bytes, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

bool
mce_base64url_decode(mce_buf_t *out, mce_str_t text)
{
    return decode(out, text, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

mce_str_t
mce_basic_encode(mce_str_t user, mce_str_t password, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t value = MCE_BUF_SECRET(arena->max_bytes);

    mce_buf_puts(&value, "Basic ");
    mce_base64_encode(&value,
                      mce_arena_printf(arena, "%.*s:%.*s", MCE_STR_ARG(user),
                                       MCE_STR_ARG(password)));
    arena->failed |= value.failed;

    return mce_arena_copy(arena, mce_buf_str(&value));
}

mce_str_t
mce_basic_from_userinfo(mce_str_t userinfo, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t decoded = MCE_BUF_SECRET(arena->max_bytes);
    mce_str_t user = MCE_STR_EMPTY;

    mce_percent_decode(&decoded, userinfo);

    mce_str_t password = mce_buf_str(&decoded);

    (void) mce_str_next(&password, ':', &user);
    arena->failed |= decoded.failed;

    return mce_basic_encode(user, password, arena);
}

void
mce_sha256_text(char text[MCE_HASH_TEXT_SIZE], mce_str_t bytes)
{
    unsigned char hash[crypto_hash_sha256_BYTES];

    crypto_hash_sha256(hash, (const unsigned char *) bytes.data, bytes.len);
    sodium_bin2hex(text, MCE_HASH_TEXT_SIZE, hash, sizeof(hash));
}

void
mce_random_text(char *text, size_t size)
{
    randombytes_buf(text, size - 1);

    for (size_t i = 0; i < size - 1; i++) {
        text[i] = "0123456789abcdef"[text[i] & 0x0f];
    }

    text[size - 1] = '\0';
}

mce_str_t
mce_basic_encode_client(mce_str_t id, mce_str_t secret, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t user = MCE_BUF(3 * id.len);
    mce_auto_buf mce_buf_t password = MCE_BUF_SECRET(3 * secret.len);

    mce_percent_encode(&user, id, "");
    mce_percent_encode(&password, secret, "");

    return mce_basic_encode(mce_buf_str(&user), mce_buf_str(&password), arena);
}
