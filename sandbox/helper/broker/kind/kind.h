/*
 * What the broker needs of a kind of source.
 *
 * A call is first composed as a request.  Scope, policy, approvals, plans, the
 * journal and the audit trail see only that, and so know no kinds.  For a tool
 * or a field it is "METHOD ENDPOINT/NAME", with the arguments as a JSON body;
 * it holds nothing that differs from run to run.  Once it is allowed and
 * signed, the kind sends it in its own protocol.
 *
 * The method is the call's effect: all but GET and HEAD write, unless the
 * operator lists them as reads.  A catalog is untrusted, so a kind composes a
 * GET only if it then sends something that cannot write.
 */

#ifndef MCE_BROKER_KIND_H
#define MCE_BROKER_KIND_H

#include "helper/base/context.h"
#include "helper/broker/openapi/compose.h"
#include "helper/http/exchange.h"

/* One attempt to send a call.  All that it points to lasts until "end". */
typedef struct {
    mce_context_t *context;
    mce_generation_t *generation; /* it owns options.server */
    const mce_caller_t *caller;
    const char *run_id;
    const bool *abandoned; /* once true, what has not left must not leave */
    mce_arena_t *arena;

    const mce_http_request_t *request; /* as composed, and signed */
    mce_url_t endpoint;                /* the base URL, with that query */
    mce_str_t name;                    /* percent-encoded */
    bool writes;
    bool describes;

    /*
     * The outcome goes in "exchange", by HTTP or not: its "response", and
     * "sent" from the moment that the server may have seen the call itself.
     * Then options.done is called, once and from the loop.
     */
    mce_exchange_t *exchange;
    mce_exchange_options_t options;

    void **shared; /* the kind's, for all calls; NULL at first */
    void *own;     /* the kind's, for this attempt */
} mce_delivery_t;

/* How a script is to take a reply's body.  NULL leaves it to its headers. */
typedef struct {
    const char *form;   /* as in docs/protocols.md */
    const char *raises; /* an exception of the package mce */
} mce_decoded_t;

/* Only "compose" and "send" are required. */
typedef struct {
    /* As mce_compose(). */
    int (*compose)(mce_http_request_t *request, mce_str_t *path_args,
                   const mce_composition_t *source, mce_arena_t *arena,
                   mce_err_t *err);

    /*
     * Sets the method and the body of the read that asks a server for one page
     * of its description.  That is a JSON object, once it is decoded.
     */
    void (*describe)(mce_http_request_t *request, mce_str_t cursor);

    int (*send)(mce_delivery_t *delivery, mce_err_t *err);

    /*
     * Rewrites a whole response in place, before it is scrubbed.  The status
     * tells the journal what became of a write: 2xx done, 4xx not begun, 5xx
     * unknown.  If this fails, the outcome is unknown too.
     */
    int (*decode)(mce_delivery_t *delivery, mce_decoded_t *decoded,
                  mce_err_t *err);

    /* Cancels the attempt if need be, and frees "own". */
    void (*end)(mce_delivery_t *delivery);

    /* Frees "shared" as the helper stops, after the last call. */
    void (*stop)(void *shared);
} mce_kind_ops_t;

#endif /* MCE_BROKER_KIND_H */
