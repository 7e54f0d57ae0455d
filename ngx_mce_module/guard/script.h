/*
 * A script as the guard sees it.  The syntax tree is one array in source
 * order, so every pass is a loop: forwards it meets parents first, and
 * backwards children first.  A node's descendants run from "node + 1" to its
 * "end", and the "end" of a child is the next child.
 */

#ifndef MCE_GUARD_SCRIPT_H
#define MCE_GUARD_SCRIPT_H

#include "base/arena.h"
#include "base/buf.h"
#include "guard/grammar.h"
#include "guard/modules.h"
#include "view/view.h"

/* The two arguments of a "%.*s" conversion, for a name of any length. */
#define MCE_NAME_ARG(s) (int) MCE_MIN((s).len, 80), (s).data

typedef struct mce_ast_s mce_ast_t;
typedef struct mce_block_s mce_block_t;
typedef struct mce_var_s mce_var_t;

/* One bit for each refused builtin. */
typedef uint16_t mce_builtins_t;

/* What an identifier does.  A list of targets hands its role down. */
typedef enum {
    MCE_ROLE_LOAD,
    MCE_ROLE_UPDATE, /* x += 1 */
    MCE_ROLE_STORE,
    MCE_ROLE_PARAMETER,
    MCE_ROLE_IMPORT,
    MCE_ROLE_DECLARE, /* x: int */
    MCE_ROLE_DELETE,  /* also "except E as x", which ends in one */
    MCE_ROLE_ATTRIBUTE,
    MCE_ROLE_LABEL /* a keyword argument, or part of an imported path */
} mce_role_t;

/* How a function that takes the names of attributes may be called. */
typedef enum {
    MCE_GETTER_NONE,
    MCE_GETTER_ALL,    /* attrgetter("a.b", "c") */
    MCE_GETTER_FIRST,  /* methodcaller("a", ...) */
    MCE_GETTER_SECOND, /* getattr(x, "a", ...) */
    MCE_GETTER_WRAPS,  /* wraps(f), without a list of names */
    MCE_GETTER_UPDATE  /* update_wrapper(f, g), likewise */
} mce_getter_t;

/* The module that a name stands for; zeroed if it stands for none. */
typedef struct {
    const mce_module_t *module;
    const mce_compiled_server_t *server; /* both, if a server is "calendar" */
    bool functions;                      /* server.functions, not its package */
} mce_meaning_t;

struct mce_ast_s {
    mce_str_t text;
    mce_ast_t *parent; /* NULL for the root */
    mce_ast_t *end;    /* just past its last descendant */
    mce_ast_kind_t kind : 8;
    mce_ast_field_t field : 8;
    mce_role_t role : 8;
    bool literal : 1;    /* a string known before the script runs */
    bool annotation : 1; /* where a string would be evaluated as a type */
    bool shielded : 1;   /* within a "try" that catches an ImportError */
    int16_t column;      /* of a statement that begins its line; else -1 */

    /*
     * Of an identifier.  These come from the tokens, because the grammar
     * groups some attributes and calls wrongly: "[*f(1)]", "x: a | b.c".
     */
    bool after_dot : 1;
    bool before_dot : 1;
    bool before_call : 1;
    mce_ast_t *owner; /* the identifier just before its dot */
    mce_var_t *variable;
    mce_meaning_t meaning;

    mce_block_t *block; /* in which it is evaluated */
    mce_block_t *opens; /* of a function, class or comprehension */

    mce_builtins_t bound; /* surely bound in its block, as it starts */
    mce_builtins_t binds; /* surely bound by it, if it ends normally */
};

/* A scope, which Python's reference calls a code block. */
struct mce_block_s {
    mce_ast_t *node;
    mce_block_t *parent;
    unsigned depth;
    bool in_function; /* is one, or lies within one */
    bool plain;       /* a class whose namespace is an ordinary one */
};

struct mce_var_s {
    mce_str_t name;
    mce_block_t *block;
    bool global;   /* only a declaration: the name is the module's */
    bool nonlocal; /* likewise, an outer function's */
    bool assigned; /* by anything but an import */
    bool imported;
    bool deleted;
    mce_meaning_t meaning;
    mce_getter_t getter;

    /* For flow.c: a function of this name that nothing has yet mentioned. */
    mce_ast_t *dormant;
    bool mentioned;

    bool outlined; /* outline.c has met its first assignment */
};

typedef struct {
    mce_str_t code;
    const mce_view_t *view;
    mce_str_t scope; /* the caller's */
    mce_arena_t *arena;
    mce_err_t *err;

    mce_ast_t *root;

    mce_var_t **variables; /* a hash table */
    unsigned variable_bits;
    uint64_t hash_factor;

    bool flow_known;

    /* Modules that were used as values, and so may be behind any name. */
    mce_modules_t exposed;
    mce_modules_t starred;

    /* "import io" passes only for the sake of its buffers. */
    const mce_ast_t *io_import;
    bool uses_io;

    bool names_os_path;
    bool has_pandas;

    /* The first harmless import that fails.  Any other refusal goes first. */
    bool import_failed;
    mce_err_t import_err;

    /* If set, functions are listed here and not looked up; see guard.h. */
    mce_buf_t *imports;
    mce_buf_t *servers; /* likewise, if set */
} mce_script_t;

/* script.c.  The two macros have the value MCE_ERROR; "at" is in the code. */
void mce_script_report(const mce_script_t *script, mce_code_t code,
                       const char *at, const char *fmt, ...) MCE_PRINTF(4, 5);

#define mce_refuse(script, at, ...)                                            \
    (mce_script_report(script, MCE_E_SECURITY, at, __VA_ARGS__), mce_failed())

#define mce_refuse_syntax(script, at, ...)                                     \
    (mce_script_report(script, MCE_E_SYNTAX, at, __VA_ARGS__), mce_failed())

/* The first child in that field, or child number "index"; else NULL. */
const mce_ast_t *mce_ast_field(const mce_ast_t *node, mce_ast_field_t field);
const mce_ast_t *mce_ast_child(const mce_ast_t *node, size_t index);

/* The argument_list, if the identifier is called with one; else NULL. */
const mce_ast_t *mce_ast_arguments(const mce_ast_t *identifier);

/* Whether an identifier reads its variable. */
bool mce_ast_loads(const mce_ast_t *node);

/* The passes, in their order.  Each is in the file that it is named for. */
int mce_source_check(mce_script_t *script);
int mce_ast_parse(mce_script_t *script, int64_t budget_ms);
int mce_shape_check(mce_script_t *script);
int mce_blocks_resolve(mce_script_t *script);
int mce_imports_check(mce_script_t *script);
int mce_names_check(mce_script_t *script);
int mce_attributes_check(mce_script_t *script);
int mce_strings_check(mce_script_t *script);

/* diagnose.c: reports a syntax error, which the parser met near "offset". */
void mce_diagnose(const mce_script_t *script, size_t offset);

/* blocks.c: what a name means in a block; NULL if the script never has it. */
mce_var_t *mce_blocks_find(const mce_script_t *script, mce_block_t *block,
                           mce_str_t name);

/* Its variable; for one of a class, the global that it may fall back to. */
mce_var_t *mce_blocks_source(const mce_script_t *script,
                             const mce_ast_t *identifier);

/* flow.c: whether the identifier can only be a variable of the script's. */
bool mce_flow_is_own(mce_script_t *script, const mce_ast_t *identifier);

/* names.c: the bit of a refused builtin, or 0. */
mce_builtins_t mce_builtin_bit(mce_str_t name);

/* imports.c: which rule applies to calls of a module's member. */
mce_getter_t mce_imports_getter(const mce_module_t *module, mce_str_t name);

/* attributes.c: whether no script may have this attribute of anything. */
bool mce_attribute_is_refused(mce_str_t name);

/* The check of an attribute that is named in a string, at "node". */
int mce_attribute_check_named(const mce_script_t *script, const mce_ast_t *node,
                              mce_str_t name);

/* The same for an "argument" of "getter", which must be a literal: "a.b". */
int mce_attribute_check_literal(const mce_script_t *script,
                                const mce_ast_t *getter,
                                const mce_ast_t *argument);

/* The check of one use of a getter, which must be a call. */
int mce_getter_check(const mce_script_t *script, const mce_ast_t *identifier,
                     mce_getter_t getter);

/* literal.c: sets each node's "literal". */
void mce_literal_mark(mce_script_t *script);

/* Appends the value of a literal, or the fixed parts of an f-string. */
void mce_literal_append(mce_buf_t *out, const mce_ast_t *node);

/* outline.c: writes a tool's "description", "parameters" and "required". */
int mce_outline_put(mce_buf_t *out, const mce_script_t *script);

#endif /* MCE_GUARD_SCRIPT_H */
