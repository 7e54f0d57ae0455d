/* What the commands of the mce program have in common. */

#ifndef MCE_COMMAND_H
#define MCE_COMMAND_H

#include "base/paths.h"
#include "client/listing.h"
#include "client/report.h"

typedef enum {
    MCE_EXIT_OK = 0,
    MCE_EXIT_FAILED = 1,
    MCE_EXIT_USAGE = 2,
    MCE_EXIT_UNAVAILABLE = 3, /* the helper is not running */
    MCE_EXIT_DENIED = 4,
    MCE_EXIT_NOT_FOUND = 5
} mce_exit_t;

/* A table of these ends with a zeroed one.  --dir and --help are implied. */
typedef struct {
    const char *name;     /* without the dashes */
    const char *argument; /* "NAME", or NULL for a flag */
    const char *help;
} mce_option_t;

typedef struct mce_invocation_s mce_invocation_t;

typedef struct {
    const char *name;     /* "compile", or two words: "key add" */
    const char *operands; /* "NAME", "[ID]", "ID...": checked as written */
    const char *summary;  /* one line */
    const char *help;     /* more, for --help; may be NULL */
    const mce_option_t *options;
    mce_exit_t (*run)(const mce_invocation_t *call);

    bool slow;          /* the helper may take hours to answer */
    bool takes_surplus; /* it refuses surplus operands in its own words */

    /*
     * For mce_remote_act(): the request, the member for the operand, and how to
     * print the answer if that is more than a message.
     */
    const char *operation;
    const char *operand_key;
    const mce_listing_t *listing;
    mce_report_pt report;
} mce_command_t;

struct mce_invocation_s {
    const mce_command_t *command;
    mce_paths_t paths;
    mce_arena_t *arena; /* lives as long as the command */
    char **operands;
    size_t operand_count;
    const char **values; /* for each of the command's options */
};

/*
 * An argument of this name may be "@FILE", for the text in that file: a URL
 * can hold a token, and any user can read a command line.  mce_option() sees
 * to that itself.
 */
#define MCE_LOCATION "PATH_OR_URL"

const char *mce_location(const mce_invocation_t *call, const char *argument);

/* An option's value, "" for a flag that was given, or NULL. */
const char *mce_option(const mce_invocation_t *call, const char *name);

/* These print "mce: message", made inert, and return the exit code for it. */
mce_exit_t mce_command_fail(const mce_err_t *err);
mce_exit_t mce_command_usage(const mce_invocation_t *call, const char *fmt, ...)
    MCE_PRINTF(2, 3);

#endif /* MCE_COMMAND_H */
