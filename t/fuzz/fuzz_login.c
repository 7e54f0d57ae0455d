/*
 * The input is a login's reply: a status, Set-Cookie values, one to a line, an
 * empty line, and the body.  A token that is accepted must fit in a header.
 */

#include "helper/vault/login.h"
#include "require.h"

#define MAX_BYTES (8 * MCE_LOGIN_MAX_BYTES)
#define SECRET    "hunter2"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
check(const mce_http_response_t *response, const char *grant_type,
      const char *token_field, const char *cookie_name)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
    mce_auto_buf mce_buf_t description = MCE_BUF(MAX_BYTES);
    mce_auth_t auth = {.grant_type = grant_type,
                       .token_field = token_field,
                       .cookie_name = cookie_name,
                       .client_secret = SECRET,
                       .password = SECRET,
                       .expires_seconds = 60};
    mce_login_token_t token;
    mce_err_t err;

    if (mce_login_read(&token, &auth, response, &arena, &err) == MCE_OK) {
        require(response->status < 400 && token.lifetime_ms >= 0);
        require(token.value.len > 0 && mce_header_is_value(token.value));

    } else {
        require(strstr(err.message, SECRET) == NULL);
    }

    mce_login_put_description(&description, &auth, response);
    require(mce_str_find(mce_buf_str(&description), MCE_STR(SECRET))
            == MCE_NOT_FOUND);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
    mce_http_response_t response = {.body = MCE_BUF(MCE_LOGIN_MAX_BYTES)};
    mce_str_t rest = {(const char *) data, size};
    mce_str_t line;
    int64_t status;

    if (!mce_str_next(&rest, '\n', &line) || !mce_str_to_int(line, &status)) {
        return 0;
    }

    while (mce_str_next(&rest, '\n', &line) && line.len > 0) {
        mce_headers_add(&response.headers, MCE_STR("set-cookie"), line, &arena);
    }

    response.status = (int) (status % 1000);
    mce_buf_append(&response.body, rest);

    check(&response, "client_credentials", "access_token", "");
    check(&response, NULL, "data.token", "");
    check(&response, NULL, "", "sid");
    check(&response, NULL, "", "");
    mce_buf_free(&response.body);

    return 0;
}
