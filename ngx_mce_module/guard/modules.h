/* The modules that a script may import, and what it may not take from them. */

#ifndef MCE_GUARD_MODULES_H
#define MCE_GUARD_MODULES_H

#include "base/str.h"
#include "base/wildcard.h"

#define MCE_MAX_MODULES 128

#define MCE_PATH_ADVICE                                                        \
    "a script has no files: split and join paths with str methods, such as "   \
    "path.rsplit(\"/\", 1)"

/* The lists are of words, separated by single spaces; NULL is empty. */
typedef struct {
    const char *name;
    bool advertised;

    /* Attributes that are other modules, in any of Python 3.10 to 3.13. */
    const char *holds;

    /* Members that are refused although "import *" would bring them. */
    const char *withheld;

    /* If set, the only members allowed; "" for a mere package of modules. */
    const char *only;

    /* Not in every sandbox, so only mce_package_find() gives it. */
    bool optional;

    /*
     * A package too large to list: any member may be a module, and has the
     * same rules.  "holds" is refused after it, and "withheld" also on every
     * object once one of its members is used as a value.
     */
    bool nested;
} mce_module_t;

typedef enum {
    MCE_REFUSAL_DANGEROUS, /* it would serve an escape */
    MCE_REFUSAL_HARMLESS,
    MCE_REFUSAL_PACKAGE /* only for as long as the sandbox lacks it */
} mce_refusal_t;

/* A set of modules. */
typedef struct {
    uint8_t count;
    uint8_t members[MCE_MAX_MODULES]; /* indexes of mce_modules */
} mce_modules_t;

/* It ends with an entry that has no name. */
extern const mce_module_t mce_modules[];

/* A top-level module if "package" is NULL.  NULL if it is not allowed. */
const mce_module_t *mce_module_find(const mce_module_t *package,
                                    mce_str_t name);

/* The rules for any other top-level name, whether it is installed or not. */
const mce_module_t *mce_package_find(mce_str_t name);

/* Whether a script may have this member, which is not an allowed module. */
bool mce_module_offers(const mce_module_t *module, mce_str_t name);

/* What to use in place of a well-known refused module, or else NULL. */
const char *mce_module_advice(mce_str_t name);

/* Why a top-level name that mce_module_find() lacks is refused. */
mce_refusal_t mce_module_refusal(mce_str_t name);

/* Adds the module, and the allowed modules under it. */
void mce_modules_add(mce_modules_t *set, const mce_module_t *module);

#endif /* MCE_GUARD_MODULES_H */
