/* A job while it runs, and its files in the folder.  Private to compile/. */

#ifndef MCE_WORK_H
#define MCE_WORK_H

#include "compile/child.h"
#include "compile/sources.h"
#include "state/bindings.h"
#include "state/kept_names.h"
#include "state/pins.h"

typedef struct {
    struct mce_compile_job_s *job; /* for job.c alone */
    const mce_paths_t *paths;
    const mce_server_t *server;
    mce_arena_t *arena;

    mce_fetcher_t fetcher;
    mce_sources_t sources;
    mce_buf_t credentials;
    mce_record_t record;
    mce_kept_names_t names;
    mce_pins_t pins; /* of an MCP server */
    mce_pins_t oauth;
    mce_outputs_t outputs;
    mce_catalog_t catalog; /* the new one, or else the last */
    mce_str_t image;       /* of the last, if that is mapped */
    mce_buf_t skills;
    bool has_skills;
} mce_work_t;

/* As mce_record_path(). */
const char *mce_work_path(mce_work_t *w, const char *kind);

/* Whether the last compile had the same inputs, and its files are there. */
bool mce_work_is_unchanged(mce_work_t *w);

/* Until the record is replaced, which is last, the old compile is in use. */
int mce_work_commit(mce_work_t *w, bool unchanged, mce_err_t *err);

/* Notes the error in the record, as far as that can be done. */
void mce_work_commit_failure(mce_work_t *w, const char *error);

#endif /* MCE_WORK_H */
