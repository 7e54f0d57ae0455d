/*
 * The identity provider.  Its metadata and keys are fetched, and published in
 * the view; and it is asked about tokens that the view cannot vouch for.
 */

#ifndef MCE_PROVIDER_H
#define MCE_PROVIDER_H

#include "helper/http/exchange.h"
#include "helper/watch/watch.h"
#include "view/authenticate.h"

typedef struct mce_provider_s mce_provider_t;

/* One request to the provider.  Set "done" and "data", and zero the rest. */
typedef struct {
    /* "answer" is the object of a 200, valid until the request is ended. */
    void (*done)(void *data, mce_json_t answer, const mce_err_t *failure);
    void *data;

    mce_exchange_t exchange;
    mce_buf_t form;
    mce_generation_t *generation;
} mce_provider_request_t;

/* Someone who waits to learn about a token.  Likewise. */
typedef struct mce_token_question_s {
    /* Without a "failure", mce_provider_identify() now knows all it will. */
    void (*done)(void *data, const mce_err_t *failure);
    void *data;

    mce_provider_t *provider; /* NULL unless it waits */
    LIST_ENTRY(mce_token_question_s) link;
    bool wants_keys;
    mce_str_t token;
    mce_provider_request_t request;
} mce_token_question_t;

/* NULL for want of memory. */
mce_provider_t *mce_provider_open(mce_context_t *context, mce_http_t *http,
                                  mce_watch_t *watch);

/* No question or request may be waiting. */
void mce_provider_close(mce_provider_t *provider);

/* Why its keys could not be fetched the last time, or "". */
const char *mce_provider_fault(const mce_provider_t *provider);

/* mce_view_identify(), with what the provider has lately said. */
int mce_provider_identify(mce_provider_t *provider, mce_bearer_t *bearer,
                          mce_err_t *err);

/*
 * After MCE_AGAIN from that.  It borrows the token; an empty one only asks for
 * fresh keys.  MCE_AGAIN promises "done", from the loop; MCE_OK means that
 * there is nothing new to learn.
 */
int mce_provider_ask(mce_provider_t *provider, mce_token_question_t *question,
                     mce_str_t token, mce_err_t *err);

/* Fetches its keys anew, unless that was done a moment ago. */
void mce_provider_refresh(mce_provider_t *provider);

/* "done" will not be called.  The question need not be waiting. */
void mce_provider_withdraw(mce_token_question_t *question);

/*
 * A GET; or, with a "form", a POST in which MCE names itself with its client
 * secret.  HTTPS only, but for loopback.
 */
int mce_provider_send(mce_context_t *context, mce_http_t *http,
                      mce_provider_request_t *request, mce_str_t url,
                      mce_str_t form, mce_err_t *err);

/* Cancels it if need be.  Safe to repeat. */
void mce_provider_end(mce_provider_request_t *request);

#endif /* MCE_PROVIDER_H */
