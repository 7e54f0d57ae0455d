/* A check whose failure the fuzzer reports as a finding. */

#ifndef MCE_FUZZ_REQUIRE_H
#define MCE_FUZZ_REQUIRE_H

#include <stdbool.h>
#include <stdlib.h>

static inline void
require(bool condition)
{
    if (!condition) {
        abort();
    }
}

#endif
