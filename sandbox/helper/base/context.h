/* mce-helper: one libuv loop, and the parts that hang on it. */

#ifndef MCE_HELPER_H
#define MCE_HELPER_H

#include <uv.h>

#include "config/config.h"
#include "view/view.h"

typedef struct mce_admin_s mce_admin_t;
typedef struct mce_approvals_s mce_approvals_t;
typedef struct mce_backend_s mce_backend_t;
typedef struct mce_brokers_s mce_brokers_t;
typedef struct mce_executions_s mce_executions_t;
typedef struct mce_http_s mce_http_t;
typedef struct mce_metrics_s mce_metrics_t;
typedef struct mce_pool_s mce_pool_t;
typedef struct mce_store_s mce_store_t;
typedef struct mce_vault_s mce_vault_t;
typedef struct mce_watch_s mce_watch_t;
typedef struct mce_workers_s mce_workers_t;

/* The configuration and the view of one moment.  It never changes. */
typedef struct mce_generation_s {
    mce_config_t config;
    mce_view_t *view;

    /* For each of config.servers: its base_url, or else its compile's. */
    const char **base_urls;

    const uid_t *worker_uids; /* those of MCE_WORKER_USERS that exist */
    size_t worker_uid_count;

    /* Warnings and failed compiles, for the log. */
    const char **notes;
    size_t note_count;

    struct mce_generation_s *donor; /* whose configuration it borrows, if any */
    mce_arena_t arena;
    size_t references;
} mce_generation_t;

typedef struct {
    uv_loop_t *loop;
    mce_paths_t paths;
    mce_generation_t *generation; /* the current one; never NULL */

    mce_http_t *http;
    mce_store_t *store;
    mce_brokers_t *brokers;
    mce_vault_t *vault;
    mce_approvals_t *approvals;
    mce_backend_t *backend;
    mce_pool_t *pool;
    mce_pool_t *lint_pool;
    mce_executions_t *executions;
    mce_metrics_t *metrics;
    mce_watch_t *watch;
    mce_workers_t *workers;
    mce_admin_t *admin;

    int64_t started_ms;
    bool trial;      /* under "mce up" */
    bool admin_only; /* for one command: no sockets, store or sandboxes */
    bool stopping;
} mce_helper_t;

/* Valid until the loop next runs. */
static inline const mce_settings_t *
mce_helper_settings(const mce_helper_t *helper)
{
    return &helper->generation->config.settings;
}

/* Reads the folder, publishes its view and maps that.  One reference. */
mce_generation_t *mce_generation_load(const mce_paths_t *paths, bool trial,
                                      mce_err_t *err);

/* The configuration of "last", with the key list as it is now. */
mce_generation_t *mce_generation_rekey(mce_generation_t *last,
                                       const mce_paths_t *paths,
                                       mce_err_t *err);

mce_generation_t *mce_generation_retain(mce_generation_t *generation);
void mce_generation_release(mce_generation_t *generation);

#endif /* MCE_HELPER_H */
