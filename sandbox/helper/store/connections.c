#include "helper/store/connections.h"

#include "helper/store/queue.h"

int
mce_connection_store(mce_store_t *store, mce_connection_change_t change,
                     const mce_connection_t *connection, mce_stored_pt done,
                     void *data, mce_err_t *err)
{
    static const mce_store_op_t ops[] = {
        [MCE_CONNECTION_PUT] = MCE_OP_CONNECTION_PUT,
        [MCE_CONNECTION_RENEW] = MCE_OP_CONNECTION_RENEW,
        [MCE_CONNECTION_DROP] = MCE_OP_CONNECTION_DROP,
    };
    mce_store_job_t job = {
        .op = ops[change], .durable = true, .done = done, .data = data};
    mce_row_t args =
        MCE_ROW(MCE_TEXT("caller_id", mce_str(connection->caller_id)),
                MCE_TEXT("name", mce_str(connection->name)),
                MCE_TEXT("server", mce_str(connection->server)),
                MCE_TEXT("target", mce_str(connection->target)),
                MCE_NUMBER("connected_ms", connection->connected_ms),
                MCE_NUMBER("key_version", connection->key_version),
                MCE_TEXT("sealed", connection->sealed));

    return mce_store_submit(store, &job, args, err);
}

int
mce_connections_load(mce_store_t *store, const char *caller_id,
                     mce_stored_pt done, void *data, mce_err_t *err)
{
    mce_store_job_t job = {
        .op = MCE_OP_CONNECTION_LOAD, .done = done, .data = data};

    return mce_store_submit(
        store, &job, MCE_ROW(MCE_TEXT("caller_id", mce_str(caller_id))), err);
}

mce_connection_t
mce_connection_read(mce_json_t object, mce_arena_t *arena)
{
    return (mce_connection_t){
        .caller_id =
            mce_json_str(mce_json_get(object, "caller_id"), arena).data,
        .server = mce_json_str(mce_json_get(object, "server"), arena).data,
        .target = mce_json_str(mce_json_get(object, "target"), arena).data,
        .connected_ms = mce_json_int(mce_json_get(object, "connected_ms"), 0),
        .key_version = mce_json_int(mce_json_get(object, "key_version"), 0),
        .sealed = mce_json_str(mce_json_get(object, "sealed"), arena),
    };
}

int
mce_connection_find(mce_store_t *store, mce_str_t server, mce_str_t who,
                    mce_stored_pt done, void *data, mce_err_t *err)
{
    mce_store_job_t job = {
        .op = MCE_OP_CONNECTION_FIND,
        .refusal_code = MCE_E_NOT_FOUND,
        .refusal = "there is no such connection; see \"mce connection list\"",
        .done = done,
        .data = data};

    return mce_store_submit(
        store, &job, MCE_ROW(MCE_TEXT("server", server), MCE_TEXT("who", who)),
        err);
}

int
mce_connections_reseal(mce_store_t *store, int64_t key_version, mce_str_t list,
                       mce_stored_pt done, void *data, mce_err_t *err)
{
    mce_store_job_t job = {.op = MCE_OP_CONNECTION_RESEAL,
                           .durable = true,
                           .done = done,
                           .data = data};

    return mce_store_submit(
        store, &job,
        MCE_ROW(MCE_NUMBER("key_version", key_version), MCE_TEXT("list", list)),
        err);
}
