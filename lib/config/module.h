/* The name under which scripts import a server. */

#ifndef MCE_MODULE_H
#define MCE_MODULE_H

#include "base/arena.h"
#include "base/paths.h"

/* Whether Python has a use for the name, so that it gets "_api" added. */
bool mce_module_is_taken(mce_str_t module);

/* A server that is compiled in this folder keeps the module that it has. */
const char *mce_module_of(const mce_paths_t *paths, mce_str_t name,
                          mce_arena_t *arena);

#endif /* MCE_MODULE_H */
