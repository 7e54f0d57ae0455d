/* From an operation and the arguments of a "call" frame to a request. */

#ifndef MCE_BROKER_COMPOSE_H
#define MCE_BROKER_COMPOSE_H

#include "helper/broker/openapi/body.h"

typedef struct {
    const mce_catalog_t *catalog;
    const mce_op_t *op;

    /* The parameters, then the fields' encodings; their values get set. */
    mce_bound_param_t *params;
    size_t param_count;
    size_t field_count;

    mce_json_t args;
    mce_json_t query; /* a string replaces the query made from "args" */
    mce_str_t blob;
    bool strict; /* no required argument may be missing */
} mce_composition_t;

/*
 * Fills a request whose URL is the base URL so far, and whose body has its
 * ceiling.  "path_args" gets a JSON object, with long values cut.  The request
 * borrows the operation's strings, and has yet to be screened.
 */
int mce_compose(mce_http_request_t *request, mce_str_t *path_args,
                const mce_composition_t *source, mce_arena_t *arena,
                mce_err_t *err);

/*
 * The same for a tool or a field, as in broker/kind/kind.h: the body is an
 * object of the arguments by their wire names, and of json_body's members.
 */
int mce_compose_named(mce_http_request_t *request,
                      const mce_composition_t *source, mce_arena_t *arena,
                      mce_err_t *err);

#endif /* MCE_BROKER_COMPOSE_H */
