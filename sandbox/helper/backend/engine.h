/* The Docker Engine API: where it is, which version, and one call of it. */

#ifndef MCE_ENGINE_H
#define MCE_ENGINE_H

#include "base/json.h"
#include "config/engine.h"
#include "helper/http/http.h"

/* The minor numbers of the API versions 1.x that the helper was written for. */
#define MCE_ENGINE_OLDEST_API 40
#define MCE_ENGINE_NEWEST_API 47

typedef struct {
    mce_http_t *http;
    const char *host; /* as configured, for messages */
    mce_curl_options_t address;
    int64_t api; /* the minor version in use */
} mce_engine_t;

typedef struct mce_engine_call_s mce_engine_call_t;

/* "call" may be used again, or freed, but its reply ends with this. */
typedef void (*mce_engine_done_pt)(void *data, long status, mce_str_t reply,
                                   const mce_err_t *failure);

typedef struct {
    const char *method;
    const char *path; /* with its query, and without the version */
    mce_str_t json;
    long timeout_ms;
    bool unversioned;
    const char *until; /* for an endless reply: the text at which to stop */
} mce_engine_request_t;

/* The caller owns it, and starts with a zeroed one. */
struct mce_engine_call_s {
    mce_transfer_t transfer;
    const mce_engine_t *engine;
    struct curl_slist *headers;
    mce_buf_t reply;
    const char *until;
    mce_engine_done_pt done;
    void *data;
};

/* Chooses engine->api from the reply to GET /version. */
int mce_engine_negotiate(mce_engine_t *engine, mce_json_t version,
                         mce_err_t *err);

/* A handle aimed at the engine, or NULL for want of memory. */
CURL *mce_engine_handle(const mce_engine_t *engine, const char *path);

/* Why the engine could not be reached, and a hint. */
void mce_engine_explain(const mce_engine_t *engine, CURL *easy, CURLcode code,
                        mce_err_t *err);

/* The message in the body of an error, after "what" and the status. */
void mce_engine_refusal(const char *what, long status, mce_str_t reply,
                        mce_err_t *err);

/*
 * "done" is called once, with "failure" if there was no answer.  For want of
 * memory that happens before this returns, so it must be the caller's last act.
 */
void mce_engine_call(mce_engine_call_t *call, const mce_engine_t *engine,
                     const mce_engine_request_t *request,
                     mce_engine_done_pt done, void *data);

bool mce_engine_call_is_active(const mce_engine_call_t *call);

/* "done" will not be called.  It does nothing to an idle call. */
void mce_engine_call_cancel(mce_engine_call_t *call);

#endif /* MCE_ENGINE_H */
