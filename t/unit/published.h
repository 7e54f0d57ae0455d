/* A small published view, for the tests and the fuzzer of mcp/. */

#ifndef MCE_TEST_PUBLISHED_H
#define MCE_TEST_PUBLISHED_H

#include "mcp/toolset.h"

#define PUBLISHED_BIG_FUNCTIONS  600
#define PUBLISHED_MAX_CODE_BYTES 200

/*
 * It has "shop", with skills and the direct tools list_items and create_item;
 * "big", whose texts are full of what JSON must escape; and "copies" more like
 * shop, named shop_0 and so on.  It aborts on failure.
 */
mce_toolset_t *published_toolset(size_t copies);

#endif /* MCE_TEST_PUBLISHED_H */
