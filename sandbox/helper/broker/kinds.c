#include "helper/broker/kinds.h"

#include "helper/broker/graphql/field.h"
#include "helper/broker/mcp/tool.h"

static int
send_as_composed(mce_delivery_t *delivery, mce_err_t *err)
{
    return mce_exchange_start(delivery->exchange, delivery->request,
                              &delivery->options, err);
}

static const mce_kind_ops_t openapi = {.compose = mce_compose,
                                       .send = send_as_composed};

static const mce_kind_ops_t *const kinds[MCE_KIND_COUNT] = {
    [MCE_KIND_OPENAPI] = &openapi,
    [MCE_KIND_MCP] = &mce_mcp_ops,
    [MCE_KIND_GRAPHQL] = &mce_graphql_ops,
};

const mce_kind_ops_t *
mce_kind_ops(mce_kind_t kind)
{
    return (size_t) kind < MCE_COUNT(kinds) ? kinds[kind] : NULL;
}
