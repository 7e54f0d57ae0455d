/* What the helper and "mce" must agree on about Docker and bubblewrap. */

#ifndef MCE_FOLDER_ENGINE_H
#define MCE_FOLDER_ENGINE_H

#include "base/json.h"
#include "net/curl.h"

/* How to reach the engine, by MCE_DOCKER_HOST and MCE_DOCKER_CERT_PATH. */
int mce_engine_locate(mce_curl_options_t *to, const char *docker_host,
                      const char *cert_path, mce_arena_t *arena,
                      mce_err_t *err);

/* The endpoint of the docker command's current context, or "" for none. */
const char *mce_engine_context_host(mce_arena_t *arena);

/*
 * Fails if, by its answer to GET /info, the engine would run a sandbox without
 * one of its limits.  Not every engine warns of that when it creates one.
 */
int mce_engine_check_limits(mce_json_t info, mce_err_t *err);

/* What to do, if AppArmor explains why bwrap said this; otherwise NULL. */
const char *mce_bubblewrap_apparmor_hint(mce_str_t message);

#endif /* MCE_FOLDER_ENGINE_H */
