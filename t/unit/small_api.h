/* A server of a view, compiled and indexed in memory. */

#ifndef MCE_TEST_SMALL_API_H
#define MCE_TEST_SMALL_API_H

#include "compiled.h"
#include "view/view.h"

typedef struct {
    compiled_t compiled;
    mce_buf_t index;
} small_api_t;

/* "paths" is the YAML under that key.  Aborts on failure. */
mce_compiled_server_t small_api_open(small_api_t *api, const char *module,
                                     const char *paths, bool read_only);
void small_api_close(small_api_t *api);

#endif /* MCE_TEST_SMALL_API_H */
