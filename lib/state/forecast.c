/*
 * What policy will do with each function's calls, as far as that can be told
 * without their arguments.  It only informs agents: the helper judges each
 * request by its URL.
 */

#include "catalog/server.h"
#include "state/bindings.h"

#define GLOB_MAX_BYTES 1024

/* In a glob below, "{name}" is this one byte. */
#define HOLE '{'

typedef struct {
    char data[GLOB_MAX_BYTES];
    size_t len; /* a longer one is cut, and ends in "*" */
} pattern_t;

typedef enum {
    COVERS_NONE,
    COVERS_SOME,
    COVERS_ALL
} cover_t;

/* In lower case, and without a final slash. */
static void
read_glob(pattern_t *glob, mce_str_t text)
{
    glob->len = 0;
    text = mce_str_strip(text, '/');

    for (size_t at = 0; at < text.len; at++) {
        if (glob->len == GLOB_MAX_BYTES - 1) {
            glob->data[glob->len++] = '*';
            break;
        }

        glob->data[glob->len++] = mce_to_lower(text.data[at]);

        if (text.data[at] == HOLE) {
            mce_str_t rest = mce_str_slice(text, at, text.len);

            at += MCE_MIN(mce_str_find_char(rest, '}'), rest.len);
        }
    }
}

static bool
is_open(int c)
{
    return c == '*' || c == HOLE;
}

static bool
takes_in(int open, int c)
{
    return open == '*' || (open == HOLE && c != '/' && c != '*');
}

/*
 * Whether the rule fits all of a function's paths, or else any.  reached[k]
 * says whether the rule so far can stand for the first k bytes of the path.
 */
static bool
fits(const pattern_t *rule, const pattern_t *path, bool all)
{
    bool reached[GLOB_MAX_BYTES + 1];
    bool alive = true;

    memset(reached, 0, path->len + 1);

    for (size_t i = 0; i <= rule->len && alive; i++) {
        int last = i > 0 ? rule->data[i - 1] : 0;
        int next = i < rule->len ? rule->data[i] : 0;
        bool before = false;

        alive = false;

        for (size_t k = 0; k <= path->len; k++) {
            int passed = k > 0 ? path->data[k - 1] : 0;
            int ahead = k < path->len && !all ? path->data[k] : 0;
            bool above = reached[k];

            reached[k] =
                (i == 0 && k == 0)
                || (above && (is_open(last) || takes_in(ahead, last)))
                || (k > 0 && reached[k - 1]
                    && (takes_in(next, passed) || (!all && is_open(passed))))
                || (before && !is_open(passed)
                    && (last == passed || last == '?'));
            alive |= reached[k];
            before = above;
        }
    }

    return alive && reached[path->len];
}

/* A rule may give the path below the base URL, or the whole of it. */
static cover_t
cover(const mce_rule_t *rule, const pattern_t *below, const pattern_t *whole)
{
    pattern_t glob;

    read_glob(&glob, mce_str(rule->path));

    if (fits(&glob, below, true) || fits(&glob, whole, true)) {
        return COVERS_ALL;
    }

    return fits(&glob, below, false) || fits(&glob, whole, false) ? COVERS_SOME
                                                                  : COVERS_NONE;
}

static int
flag_of(mce_rule_action_t action)
{
    static const int flags[] = {[MCE_ACTION_ALLOW] = MCE_MAY_SEND,
                                [MCE_ACTION_CONFIRM] = MCE_MAY_HOLD,
                                [MCE_ACTION_ASK] = MCE_MAY_HOLD,
                                [MCE_ACTION_DENY] = MCE_MAY_DENY};

    return flags[action];
}

static int
forecast(const mce_server_t *server, const mce_catalog_t *catalog,
         const mce_bindings_t *bindings, mce_str_t base_path,
         const mce_op_t *op)
{
    mce_auto_buf mce_buf_t path = MCE_BUF(MCE_CONFIG_MAX_BYTES);
    pattern_t below;
    pattern_t whole;
    int may = 0;

    if (op->write && server->is_read_only) {
        return MCE_MAY_DENY;
    }

    mce_buf_append(&path, base_path);
    mce_catalog_path_glob(&path, catalog, op);
    read_glob(&whole, mce_buf_str(&path));
    read_glob(&below,
              mce_str_slice(mce_buf_str(&path), base_path.len, path.len));

    for (size_t i = 0; i < server->rule_count; i++) {
        const mce_rule_t *rule = &server->rules[i];

        if (!mce_rule_covers_method(rule, op->method)
            || (rule->function != NULL
                && (bindings->rules == NULL
                        ? rule->action == MCE_ACTION_ALLOW
                        : !mce_op_list_has(&bindings->rules[i], op->index))))
        {
            continue;
        }

        cover_t covered = cover(rule, &below, &whole);

        may |= covered == COVERS_NONE ? 0 : flag_of(rule->action);

        if (covered == COVERS_ALL) {
            return may;
        }
    }

    return may | (op->write ? flag_of(server->writes) : MCE_MAY_SEND);
}

void
mce_forecast_put(mce_buf_t *out, const mce_server_t *server,
                 const mce_catalog_t *catalog, const mce_bindings_t *bindings,
                 mce_str_t base_path)
{
    mce_op_t op;

    if (server->rule_count == 0 && server->writes == MCE_ACTION_ALLOW) {
        return;
    }

    base_path = mce_str_strip(base_path, '/');

    for (size_t i = 0; mce_catalog_op(catalog, i, &op); i++) {
        mce_buf_putc(
            out,
            (char) ('0' + forecast(server, catalog, bindings, base_path, &op)));
    }
}
