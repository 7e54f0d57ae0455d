/* mce doctor: the identity provider, and a token from standard input. */

#include "cli/doctor.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/remote.h"

#define MAX_INPUT_BYTES (64 << 10)

static void
check_provider(mce_doctor_t *d, mce_json_t answer)
{
    static const char check[] = "provider";
    int64_t keys = mce_json_get_int(answer, "keys");
    bool introspects = mce_json_get_bool(answer, "introspects");

    if (mce_json_get_str(answer, "fault", d->arena).data[0] != '\0') {
        mce_doctor_note(
            d, check, MCE_BROKEN,
            "check MCE_OIDC_*; keys that were fetched earlier stay in use",
            "%s", mce_json_get_str(answer, "fault", d->arena).data);
        return;
    }

    mce_doctor_note(
        d, check, keys > 0 || introspects ? MCE_FINE : MCE_BROKEN,
        keys > 0 || introspects
            ? NULL
            : "it must sign with RSA of 2,048 bits or more, or with ECDSA",
        "%s: %" PRId64 " signing keys; opaque tokens are %s; clients %s",
        d->config->settings.oidc_issuer, keys,
        introspects ? "checked there" : "refused",
        mce_json_get_bool(answer, "registers") ? "may be able to register"
                                               : "need a preset id");

    if (mce_json_get_bool(answer, "all_blocked")) {
        mce_doctor_note(
            d, check, MCE_BROKEN,
            "restore it, or remove it to unblock everyone",
            "%s/blocked.json cannot be read, so every person is refused",
            d->paths->state);
    }
}

static void
check_token(mce_doctor_t *d, mce_json_t answer)
{
    const char *claims = mce_json_get_str(answer, "claims", d->arena).data;

    if (mce_json_get_str(answer, "refusal", d->arena).data[0] == '\0') {
        mce_doctor_note(d, "token", MCE_FINE, NULL,
                        "it is %s's, with the scope %s",
                        mce_json_get_str(answer, "name", d->arena).data,
                        mce_json_get_str(answer, "scope", d->arena).data);
        return;
    }

    mce_doctor_note(d, "token", MCE_BROKEN,
                    claims[0] != '\0'
                        ? mce_arena_printf(d->arena, "it says %s", claims).data
                        : NULL,
                    "%s", mce_json_get_str(answer, "refusal", d->arena).data);
}

void
mce_doctor_check_signin(mce_doctor_t *d, const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request = mce_request_begin("signin.check");
    mce_auto_buf mce_buf_t input = MCE_BUF_SECRET(MAX_INPUT_BYTES);
    bool has_token = mce_option(call, "token") != NULL;
    mce_json_t answer;
    mce_err_t err;

    if (!has_token && d->config->settings.oidc_issuer[0] == '\0') {
        return;
    }

    if (has_token && mce_fd_read_all(STDIN_FILENO, &input, &err) != MCE_OK) {
        mce_doctor_note(d, "token", MCE_BROKEN, NULL, "standard input: %s",
                        err.message);
        return;
    }

    mce_str_t token = mce_str_trim(mce_buf_str(&input));

    if (mce_str_starts_nocase(token, "bearer ")) {
        token =
            mce_str_trim(mce_str_slice(token, strlen("bearer "), token.len));
    }

    if (mce_remote_call(call, &request, token, &answer, &err) != MCE_OK) {
        mce_doctor_note(d, "provider", MCE_BROKEN, NULL,
                        "it could not be checked: %s", err.message);
        return;
    }

    check_provider(d, answer);

    if (has_token) {
        check_token(d, answer);
    }
}
