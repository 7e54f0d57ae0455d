#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/encode.h"
#include "base/json.h"
#include "helper/vault/secrets.h"

#define MAX_BYTES (1 << 20)
#define MASK      MCE_SCRUB_MASK

static void
expect(const mce_scrubber_t *scrubber, mce_str_t text, const char *wanted)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_BYTES);

    mce_scrub_append(&out, scrubber, text);
    assert_false(out.failed);
    assert_string_equal(mce_buf_str(&out).data, wanted);

    /* No cut between two steps may hide a secret. */
    for (size_t step = 1; step <= text.len; step++) {
        mce_scrubbing_t scrubbing = {
            .masker = {.text = text, .copy = MCE_BUF(MAX_BYTES)}};
        mce_str_t clean;

        while (!mce_scrub_step(scrubber, &scrubbing, step)) {
            assert_true(scrubbing.at <= text.len);
        }

        assert_true(mce_scrub_end(scrubber, &scrubbing, &clean));
        assert_true(mce_str_is(clean, wanted));
        mce_buf_free(&scrubbing.masker.copy);
    }
}

static void
a_secret_is_masked_however_it_is_spelled(void **state)
{
    static const char *const rows[][3] = {
        {"s3cr/t+x", "<s3cr/t+x>", "<" MASK ">"},
        {"s3cr/t+x", "s3cr%2ft%2Bx", MASK},
        {"s3cr/t+x", "%73%33%63%72%2F%74%2B%78&", MASK "&"},
        {"s3cr/t+x", "s3cr%25252Ft%252Bx", MASK},
        {"s3cr/t+x", "\"s3cr\\/t\\u002Bx\"", "\"" MASK "\""},
        {"s3cr/t+x", "\\u0073\\u0033cr\\\\\\/t+x", MASK},
        {"s3cr/t+x", "s3cr%5C%2Ft+x", MASK},
        {"s3cr/t+x", "s3cr&#x2F;t&#43;x", MASK},
        {"s3cr/t+x", "s3cr/t+xs3cr/t+x", MASK MASK},
        {"s3cr/t+x", "s3cr/t+y s3cr/t+", "s3cr/t+y s3cr/t+"},
        {"41abcdef", "100%41abcdef", "100%" MASK},
        {"nabcdef", "\\nabcdef", "\\" MASK},
        {"pass word", "p=pass+word", "p=" MASK},
        {"a%41\"b\\\\c", "a%41\\\"b\\\\\\\\c", MASK},
        {"a%41\"b\\\\c", "a%2541%22b%5C%5Cc", MASK},
        {"&amp;<key>", "&amp;amp;&lt;key&gt;", MASK},
        {"g\xc3\xbcltig\xf0\x9f\x94\x91", "g\\u00fcltig\\ud83d\\udd11", MASK},
        {"g\xc3\xbcltig", "g%C3%BCltig", MASK},
        {"g\xc3\xbcltig", "g\\u00c3\\u00bcltig", MASK},
        {"S\xc3\x83O-PAULO", "<S\xc3\x83O-PAULO>", "<" MASK ">"},
        {"S\xc3\x83O-PAULO", "S%C3%83O-PAULO", MASK},
        {"S\xc3\x83O-PAULO", "S\\u00c3O-PAULO", MASK},
        {"S\xc3\x83\xc2\x83O-key", "S\\u00c3\\u0083O-key", MASK},
        {"\xc3\xbc-token", "\\u00fc-token", MASK},
        {"abc??\?>>>", "YWJjPz8/Pj4+", MASK},
        {"abc??\?>>>", "YWJjPz8_Pj4-", MASK},
        {"abc??\?>>>", "YWJjPz8\\/Pj4%2B", MASK},
        {"abc??\?>>>", "YWJjPz\r\n8/Pj4+", MASK},
        {"abc??\?>>>", "eGFiYz8/Pz4+Pg==", "eG" MASK "g=="},
        {"abc??\?>>>", "eHlhYmM/Pz8+Pj4=", "eHl" MASK "4="},
        {"test-token", "test token, TEST-TOKEN", "test token, TEST-TOKEN"},
        {"admin", "admin", "admin"},
        {"123456", "{\"a\":123456}", "{\"a\":\"" MASK "\"}"},
        {"123456", "[-9123456.5e3, 7]", "[\"" MASK "\", 7]"},
        {"123456", "[\"\\\"\", \"x123456\"]", "[\"\\\"\", \"x" MASK "\"]"},
        {"123456", "123456,7", MASK ",7"},
        {"nabcdef", "[\"\\nabcdef\"]", "[\"" MASK "\"]"},
        {"ab\",\"cd", "[\"ab\",\"cd\"]", "[\"" MASK "\",\"" MASK "\"]"},
        {",,,:::", ",,,:::", MASK},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_scrubber_t *scrubber = mce_scrubber_open();

        mce_scrubber_learn(scrubber, mce_str(rows[i][0]));
        expect(scrubber, mce_str(rows[i][1]), rows[i][2]);
        mce_scrubber_close(scrubber);
    }
}

static void
overlapping_and_wide_secrets_leave_nothing(void **state)
{
    mce_scrubber_t *scrubber = mce_scrubber_open();

    (void) state;

    mce_scrubber_learn(scrubber, MCE_STR("abcdef"));
    mce_scrubber_learn(scrubber, MCE_STR("abcdefgh"));
    mce_scrubber_learn(scrubber, MCE_STR("ghijklmn"));

    expect(scrubber, MCE_STR("<abcdefgh>"), "<" MASK ">");
    expect(scrubber, MCE_STR("<abcdefghijklmn>"), "<" MASK ">");

    /* UTF-16 stays UTF-16. */
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_BYTES);

    mce_scrub_append(&out, scrubber, MCE_STR("<\0a\0b\0c\0d\0e\0f\0>\0"));
    assert_int_equal(out.len, 2 * strlen("<" MASK ">"));

    for (size_t i = 0; i < out.len; i++) {
        assert_int_equal(out.data[i], i % 2 ? '\0' : ("<" MASK ">")[i / 2]);
    }

    mce_scrubber_close(scrubber);
}

static uint32_t
next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;

    return (uint32_t) (*seed >> 33);
}

static void
put_random(mce_buf_t *out, size_t len, uint64_t *seed)
{
    while (len-- > 0) {
        mce_buf_putc(out, (char) (' ' + next_random(seed) % 95));
    }
}

static void
encode(mce_buf_t *text, uint32_t how)
{
    mce_auto_buf mce_buf_t plain = *text;

    *text = MCE_BUF(MAX_BYTES);

    if (how == 0) {
        mce_percent_encode(text, mce_buf_str(&plain), "");

    } else if (how == 1) {
        mce_json_escape(text, mce_buf_str(&plain));

    } else {
        mce_base64_encode(text, mce_buf_str(&plain));
    }
}

static void
any_secret_is_found_under_two_encodings(void **state)
{
    uint64_t seed = 1;

    (void) state;

    for (int round = 0; round < 4000; round++) {
        mce_auto_buf mce_buf_t secret = MCE_BUF(MAX_BYTES);
        mce_auto_buf mce_buf_t text = MCE_BUF(MAX_BYTES);
        mce_auto_buf mce_buf_t out = MCE_BUF(MAX_BYTES);
        mce_scrubber_t *scrubber = mce_scrubber_open();
        uint32_t first = next_random(&seed) % 3;

        put_random(&secret, MCE_SCRUB_MIN_BYTES + next_random(&seed) % 30,
                   &seed);
        put_random(&text, next_random(&seed) % 5, &seed);
        mce_buf_append(&text, mce_buf_str(&secret));
        put_random(&text, next_random(&seed) % 5, &seed);
        encode(&text, first);
        encode(&text, next_random(&seed) % (first == 2 ? 2 : 3));

        mce_scrubber_learn(scrubber, mce_buf_str(&secret));
        mce_scrub_append(&out, scrubber, mce_buf_str(&text));
        mce_scrubber_close(scrubber);

        if (strstr(mce_buf_str(&out).data, MASK) == NULL) {
            fail_msg("%s is in %s", secret.data, text.data);
        }
    }
}

static void
a_retired_secret_is_masked_for_a_day(void **state)
{
    mce_scrubber_t *scrubber = mce_scrubber_open();

    (void) state;

    mce_scrubber_learn(scrubber, MCE_STR("old-secret"));

    for (int64_t now_ms = 0; now_ms <= MCE_SCRUB_RETIRED_MS + 1;
         now_ms += now_ms ? 1 : MCE_SCRUB_RETIRED_MS)
    {
        mce_scrubber_retire(scrubber, now_ms);
        mce_scrubber_learn(scrubber, MCE_STR("new-secret"));
        expect(scrubber, MCE_STR("old-secret new-secret"),
               now_ms > MCE_SCRUB_RETIRED_MS ? "old-secret " MASK
                                             : MASK " " MASK);
    }

    mce_scrubber_close(scrubber);
}

static void
the_parts_of_a_credential_are_secret_too(void **state)
{
    static const char *const rows[][3] = {
        {"Bearer tok-12345", "Bearer tok-12345", "Bearer " MASK},
        {"Bearer abc", "abc, Bearer abc", "abc, Bearer " MASK},
        {"Basic YWxleGFuZGVyOmh1bnRlcjI=", "alexander hunter2",
         "alexander " MASK},
        {"Basic c2tfbGl2ZV8xMjM6", "sk_live_123", MASK},
        {"Token token=\"abc12345\", v=\"compact\"", "abc12345 compact",
         MASK " compact"},
        {"sid=a%3Ab1234567; theme=darkmode", "a:b1234567 darkmode",
         MASK " darkmode"},
        {"eyJhbGciOiJub25lIn0.e30.s1gnature", "eyJhbGciOiJub25lIn0 s1gnature",
         "eyJhbGciOiJub25lIn0 " MASK},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_scrubber_t *scrubber = mce_scrubber_open();

        mce_secrets_learn_value(scrubber, "Authorization", mce_str(rows[i][0]));
        expect(scrubber, mce_str(rows[i][1]), rows[i][2]);
        mce_scrubber_close(scrubber);
    }
}

static void
a_short_or_plain_credential_is_masked_where_it_was_sent(void **state)
{
    static const char *const rows[][4] = {
        {"X-Key", "ab12c", "ab12c, x-key: ab12c", "ab12c, x-key: " MASK},
        {"X-Key", "ab12c", "X-Key: ab12cd", "X-Key: ab12cd"},
        {"X-Key", "ab12c", "HTTP_X_KEY=ab12c", "HTTP_X_KEY=" MASK},
        {"X-Key", "ab12c", "{\"X-Key\": [\"ab12c\"]}",
         "{\"X-Key\": [\"" MASK "\"]}"},
        {"X-Key", "ab12c", "{\"name\":\"X-Key\",\"value\":\"ab12c\"}",
         "{\"name\":\"X-Key\",\"value\":\"" MASK "\"}"},
        {"k", "7", "{\"k\":7,\"n\":7}", "{\"k\":\"" MASK "\",\"n\":7}"},
        {"key", "postgres", "postgres%3Fkey%3Dpostgres",
         "postgres%3Fkey%3D" MASK},
        {"key", "xkqzjvwp", "xkqzjvwp", MASK},
        {"key", "postgres1", "postgres1", MASK},
        {"key", "correcthorsebattery", "correcthorsebattery", MASK},
        {"Cookie", "a=b; sid=xy", "xy {\"sid\": \"xy\"}",
         "xy {\"sid\": \"" MASK "\"}"},
        {"Authorization", "Basic dTpwb3N0Z3Jlcw==",
         "postgres u:postgres dTpwb3N0Z3Jlcw==", "postgres " MASK " " MASK},
        {"Authorization", "Basic dTpwdw==", "pw dTpwdw==", "pw " MASK},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_scrubber_t *scrubber = mce_scrubber_open();

        mce_secrets_learn_value(scrubber, rows[i][0], mce_str(rows[i][1]));
        expect(scrubber, mce_str(rows[i][2]), rows[i][3]);
        mce_scrubber_close(scrubber);
    }
}

static void
json_stays_json_whichever_part_is_secret(void **state)
{
    mce_str_t text =
        MCE_STR("{\"a\\\\\":[1234567,-1.5e10,true,null],\"b\\u00e9"
                "\\n\\\"\":{\"c\":\"\\ud83d\\udd11\\t%41\"},\"d\":0}");

    (void) state;

    for (size_t from = 0; from < text.len; from++) {
        for (size_t to = from + MCE_SCRUB_MIN_BYTES; to <= text.len; to++) {
            mce_auto_buf mce_buf_t out = MCE_BUF(MAX_BYTES);
            mce_scrubber_t *scrubber = mce_scrubber_open();
            mce_str_t secret = mce_str_slice(text, from, to);
            mce_json_t json;
            mce_err_t err;

            mce_scrubber_learn(scrubber, secret);
            mce_scrub_append(&out, scrubber, text);
            mce_scrubber_close(scrubber);

            if (mce_json_parse(mce_buf_str(&out), &json, &err) != MCE_OK
                || mce_str_find(mce_buf_str(&out), secret) != MCE_NOT_FOUND)
            {
                fail_msg("%.*s leaves %s", MCE_STR_ARG(secret), out.data);
            }
        }
    }
}

static void
ordinary_header_values_are_no_secrets(void **state)
{
    static const struct {
        const char *name;
        const char *value;
        bool from_variable;
        bool secret;
    } rows[] = {
        {"Accept", "application/json", true, false},
        {"X-Api-Version", "2022-11-28-preview", true, false},
        {"X-Tenant", "production", true, false},
        {"X-Tenant", "AcmeCorp2024", true, false},
        {"X-Tenant", "a-literal-in-the-file", false, false},
        {"X-Region", "ap-southeast-2", true, false},
        {"X-Region", "germanywestcentral", true, false},
        {"X-Contact", "operations@example.com", true, false},
        {"X-Tenant", "c0ffee42", true, true},
        {"X-Tenant", "123e4567-e89b-12d3-a456-426614174000", true, true},
        {"X-Api-Key", "literal", false, true},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_header_t header = {.name = rows[i].name,
                               .value = rows[i].value,
                               .secret = rows[i].from_variable};

        assert_int_equal(mce_secrets_in_header(&header), rows[i].secret);
    }
}

static void
a_pasted_token_confirms_no_guess_at_part_of_a_shared_secret(void **state)
{
    static const char *const rows[][3] = {
        {"<before>s", "<before>s3cr3t-42<after>", "<before>" MASK "<after>"},
        {"2<after>", "<before>s3cr3t-42<after>", "<before>" MASK "<after>"},
        {"<before>pin=7", "<before>pin=71<after>",
         "<before>pin=" MASK "<after>"},
        {"1<after>", "<before>pin=71<after>", "<before>pin=" MASK "<after>"},
        {"<before>", "<before>s3cr3t-42<after>", MASK MASK "<after>"},
        {"s3cr3t-42-mine", "<s3cr3t-42-mine>", "<" MASK ">"},
        {"my-s3cr3t-42-too", "<my-s3cr3t-42-too>", "<" MASK ">"},
    };
    mce_scrubber_t *shared = mce_scrubber_open();

    (void) state;

    mce_scrubber_learn(shared, MCE_STR("s3cr3t-42"));
    mce_scrubber_learn_named(shared, MCE_STR("pin"), MCE_STR("71"));

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_scrubber_t *own = mce_scrubber_open();

        mce_scrubber_extend(own, shared);
        mce_scrubber_learn(own, mce_str(rows[i][0]));
        expect(own, mce_str(rows[i][1]), rows[i][2]);
        mce_scrubber_close(own);
    }

    mce_scrubber_close(shared);
}

static void
a_jwt_tells_its_expiry(void **state)
{
    (void) state;

    assert_int_equal(
        mce_jwt_expires_ms(MCE_STR("eyJhbGciOiJub25lIn0.eyJleHAiOjE3MDB9.x")),
        1700000);
    assert_int_equal(mce_jwt_expires_ms(MCE_STR("eyJhbGciOiJub25lIn0.!.x")), 0);
    assert_int_equal(mce_jwt_expires_ms(MCE_STR("opaque")), 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_masked_however_it_is_spelled),
        cmocka_unit_test(overlapping_and_wide_secrets_leave_nothing),
        cmocka_unit_test(any_secret_is_found_under_two_encodings),
        cmocka_unit_test(a_retired_secret_is_masked_for_a_day),
        cmocka_unit_test(the_parts_of_a_credential_are_secret_too),
        cmocka_unit_test(
            a_short_or_plain_credential_is_masked_where_it_was_sent),
        cmocka_unit_test(json_stays_json_whichever_part_is_secret),
        cmocka_unit_test(ordinary_header_values_are_no_secrets),
        cmocka_unit_test(
            a_pasted_token_confirms_no_guess_at_part_of_a_shared_secret),
        cmocka_unit_test(a_jwt_tells_its_expiry),
    };

    return cmocka_run_group_tests_name("broker scrubbing", tests, NULL, NULL);
}
