/* Reads the files scripts/NAME.py, which are tools. */

#ifndef MCE_COMPILE_SCRIPTS_H
#define MCE_COMPILE_SCRIPTS_H

#include "base/json.h"
#include "config/config.h"

typedef struct {
    mce_json_t tools;   /* as the view has them */
    int64_t open_count; /* files left as they were, being open for writing */
} mce_compiled_scripts_t;

/* A script's own fault is its "error", and no failure. */
int mce_compile_scripts(mce_compiled_scripts_t *scripts,
                        const mce_paths_t *paths, const mce_config_t *config,
                        bool dry_run, mce_arena_t *arena, mce_err_t *err);

#endif /* MCE_COMPILE_SCRIPTS_H */
