/*
 * The files scripts/NAME.py, each of which is a tool.
 *
 * "mce compile" reads them into outlines: [{"name", "code", and either "error"
 * or what mce_guard_outline() gives}].  Publishing looks up their imports, so
 * that a tool follows the servers without being read again.
 */

#ifndef MCE_SCRIPT_TOOLS_H
#define MCE_SCRIPT_TOOLS_H

#include "state/record.h"
#include "view/view.h"

#define MCE_MAX_SCRIPT_TOOLS 200

typedef struct {
    const char *name; /* without ".py"; not yet checked */
    const char *path;
} mce_script_file_t;

/* In the order of their names.  Fails if there are too many. */
int mce_script_files_list(mce_script_file_t **files, size_t *count,
                          const mce_paths_t *paths, mce_arena_t *arena,
                          mce_err_t *err);

/* A digest of what stat() says of them. */
uint64_t mce_script_files_stamp(const mce_paths_t *paths);

/* How many of them are open for writing, which stat() does not show. */
int64_t mce_script_files_count_open(const mce_paths_t *paths);

const char *mce_outlines_path(const mce_paths_t *paths, mce_arena_t *arena);

/* Absent if there are none, or they cannot be read. */
mce_json_t mce_outlines_read(const mce_paths_t *paths, mce_arena_t *arena);

/* It needs the folder's lock. */
int mce_outlines_write(const mce_paths_t *paths, mce_json_t outlines,
                       mce_err_t *err);

/*
 * Writes the view's "scripts", given its servers and the names of its other
 * tools, separated by spaces.
 */
void mce_script_tools_put(mce_buf_t *out, const char *key, mce_json_t outlines,
                          const mce_view_t *view, const char *taken_names);

#endif /* MCE_SCRIPT_TOOLS_H */
