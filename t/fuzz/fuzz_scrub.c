/*
 * The input is a secret, an LF, and a text.  The secret is put at the end of
 * the text, in several spellings, and must be masked there.
 */

#include <stdlib.h>

#include "base/encode.h"
#include "base/json.h"
#include "base/utf8.h"
#include "helper/vault/secrets.h"

#define MAX_BYTES        (1 << 20)
#define MAX_SECRET_BYTES 256

typedef enum {
    PLAIN,
    PERCENT,
    JSON,
    BASE64
} spelling_t;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Where the text looks like UTF-16 or UTF-32, the mask has NULs in it. */
static bool
has_mask(mce_str_t text)
{
    mce_auto_buf mce_buf_t narrow = MCE_BUF(MAX_BYTES);

    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] != '\0') {
            mce_buf_putc(&narrow, text.data[i]);
        }
    }

    return mce_str_find(mce_buf_str(&narrow), MCE_STR(MCE_SCRUB_MASK))
           != MCE_NOT_FOUND;
}

static void
check(const mce_scrubber_t *scrubber, mce_str_t text, mce_str_t secret,
      spelling_t spelling)
{
    mce_auto_buf mce_buf_t plain = MCE_BUF(MAX_BYTES);
    mce_auto_buf mce_buf_t spelled = MCE_BUF(MAX_BYTES);
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_BYTES);

    mce_buf_append(&plain, text);
    mce_buf_append(&plain, secret);

    if (spelling == BASE64) {
        mce_base64_encode(&spelled, mce_buf_str(&plain));

    } else if (spelling == PLAIN) {
        mce_buf_append(&spelled, mce_buf_str(&plain));

    } else if (spelling == PERCENT) {
        mce_buf_append(&spelled, text);
        mce_percent_encode(&spelled, secret, "");

    } else {
        mce_buf_append(&spelled, text);
        mce_json_escape(&spelled, secret);
    }

    mce_scrub_append(&out, scrubber, mce_buf_str(&spelled));

    if (!spelled.failed && !out.failed && !has_mask(mce_buf_str(&out))) {
        abort();
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_str_t text = {(const char *) data, size};
    mce_str_t secret = MCE_STR_EMPTY;

    (void) mce_str_next(&text, '\n', &secret);

    if (secret.len < MCE_SCRUB_MIN_BYTES || secret.len > MAX_SECRET_BYTES
        || mce_utf8_find_invalid(secret) != MCE_NOT_FOUND)
    {
        return 0;
    }

    mce_scrubber_t *scrubber = mce_scrubber_open();

    mce_scrubber_learn(scrubber, secret);

    for (spelling_t spelling = PLAIN; spelling <= BASE64; spelling++) {
        check(scrubber, text, secret, spelling);
    }

    mce_secrets_learn_value(scrubber, "Authorization", secret);
    (void) mce_jwt_expires_ms(secret);
    mce_scrubber_close(scrubber);

    return 0;
}
