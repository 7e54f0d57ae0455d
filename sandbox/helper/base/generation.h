/* A generation: what the folder held at one moment. */

#ifndef MCE_GENERATION_H
#define MCE_GENERATION_H

#include "config/config.h"
#include "state/bindings.h"
#include "net/url.h"
#include "view/view.h"

/* The configuration and the view of one moment.  It never changes. */
typedef struct mce_generation_s {
    mce_config_t config;
    mce_view_t *view;

    /*
     * For each of config.servers: its base_url, or else its compile's.  One
     * that does not parse has no host.
     */
    mce_url_t *base_urls;

    /* For each of them too.  Policy goes by these, not by the view's marks. */
    mce_bindings_t *bindings;

    const uid_t *worker_uids; /* those of MCE_WORKER_USERS that exist */
    size_t worker_uid_count;

    /* Warnings and failed compiles, for the log. */
    const char **notes;
    size_t note_count;

    struct mce_generation_s *config_owner; /* if "config" is borrowed */
    mce_arena_t arena;
    size_t references;
} mce_generation_t;

/* Reads the folder, publishes its view and maps that.  One reference. */
mce_generation_t *mce_generation_load(const mce_paths_t *paths, bool trial,
                                      const char *packages, mce_err_t *err);

/* The configuration of "last", with the key list as it is now. */
mce_generation_t *mce_generation_rekey(mce_generation_t *last,
                                       const mce_paths_t *paths,
                                       mce_err_t *err);

mce_generation_t *mce_generation_retain(mce_generation_t *generation);
void mce_generation_release(mce_generation_t *generation);

#endif /* MCE_GENERATION_H */
