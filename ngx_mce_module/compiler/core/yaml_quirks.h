#ifndef MCE_YAML_QUIRKS_H
#define MCE_YAML_QUIRKS_H

#include "base/buf.h"

/*
 * Rewrites, in place, what other parsers accept and libyaml refuses: a tab
 * after indentation or a dash, raw control characters, and escaped surrogate
 * pairs.  Lines keep their numbers.  It does not parse, and so may touch the
 * same things in prose: call it only for text that was refused.  Returns
 * whether anything changed.
 */
bool mce_yaml_mend(mce_buf_t *text);

#endif /* MCE_YAML_QUIRKS_H */
