/*
 * One compile in progress, and the steps that work on it.  All that it holds
 * lives in its arena.  A step that finds no memory leaves something harmless
 * and goes on; the arena remembers.
 */

#ifndef MCE_UNIT_H
#define MCE_UNIT_H

#include "catalog/schema.h"
#include "compiler/core/documents.h"

#define MCE_NAME_MAX_BYTES      1024
#define MCE_SUMMARY_MAX_BYTES   500
#define MCE_DETAILS_MAX_BYTES   8000 /* of an operation or the API */
#define MCE_ITEM_TEXT_MAX_BYTES 1200 /* of an argument, a type or a key */

typedef struct {
    mce_op_t op;
    mce_param_t *params;
    mce_param_t *fields;
    mce_str_t response_headers; /* their names, separated by LF */
    mce_str_t links;            /* as mce_catalog_links() gives them */
    mce_str_t class_name; /* "ListPets", with which its types' names start */
    mce_str_t route;      /* the key under "paths" */
    mce_node_t *item;     /* the Path Item Object; NULL if it is broken */
    mce_node_t *referrer; /* what refers to that, and may add to it */
    mce_node_t *node;
    const char *fault;     /* why it is skipped, or NULL */
    bool has_request_body; /* and so its last parameter is json_body */
    bool withheld;         /* a write of a read-only server */
} mce_operation_t;

/* Where a type was first met, which is what names it. */
typedef struct {
    uint32_t parent; /* an object; or 0, and "word" is the whole name */
    mce_str_t word;
    mce_str_t suffix; /* "Item", for what is inside a list */
} mce_origin_t;

typedef struct {
    mce_type_t type;
    mce_member_t *members;
    mce_node_t *schema; /* of an object */
    mce_origin_t origin;
    mce_str_t component; /* its name in the description, if any */
    size_t width;        /* about that of its annotation */
    uint32_t list_of;    /* these three, once they have been made */
    uint32_t map_of;
    uint32_t or_none;
    bool named; /* it needs a name */
    bool used;  /* by a function that is compiled */
} mce_draft_t;

typedef struct {
    const mce_compile_input_t *input;
    mce_arena_t *arena;
    mce_documents_t documents;
    mce_node_t *root;
    bool swagger;
    bool has_servers; /* "info.base_url" was declared, not assumed */
    mce_catalog_info_t info;

    mce_operation_t *operations; /* in the description's order */
    size_t operation_count;
    size_t undamaged_count; /* of those that are compiled */
    mce_operation_t *current;

    /* The current one's parameters, until its signature has sorted them. */
    mce_param_t *gathered;

    mce_param_t *known_params; /* those that operations share, read once */
    size_t known_param_count;

    mce_table_t link_targets; /* operations, by id and by pointer */

    mce_draft_t **types;
    size_t type_count;
    size_t filled_count; /* objects before this one have their keys */
    uint32_t visit;

    mce_symbol_t *symbols;
    size_t symbol_count;
    mce_table_t names; /* all that are taken, to the number of their type */

    mce_buf_t repaired; /* the inside of the report's list */
    size_t repaired_count;
    mce_buf_t scratch; /* for one function at a time */
} mce_unit_t;

/* unit.c */

/* A member, with references followed; NULL if it is missing or broken. */
#define mce_unit_get(unit, map, literal)                                       \
    mce_ref_follow(&(unit)->documents, mce_node_get(map, literal))

#define mce_unit_text(unit, map, literal)                                      \
    mce_str_trim(mce_node_text(mce_unit_get(unit, map, literal)))

/* Moves the scratch buffer's contents to the arena. */
mce_str_t mce_unit_take(mce_unit_t *unit);

/* "GET /pets (listPets)", as a JSON member. */
void mce_unit_put_label(mce_unit_t *unit, mce_buf_t *out,
                        const mce_operation_t *operation);

/* These concern the current operation.  Skipping gives MCE_ERROR. */
void mce_unit_repair(mce_unit_t *unit, const char *fmt, ...) MCE_PRINTF(2, 3);
int mce_unit_skip(mce_unit_t *unit, const char *fmt, ...) MCE_PRINTF(2, 3);

/* Says which reference has just led nowhere, and where it stands. */
const char *mce_unit_broken_ref(mce_unit_t *unit);

void mce_unit_add_symbol(mce_unit_t *unit, mce_str_t name,
                         mce_symbol_kind_t kind, size_t target);

/* Takes "name", or else the first free one of name<separator>2, 3, ... */
mce_str_t mce_unit_claim(mce_unit_t *unit, mce_table_t *taken, mce_str_t name,
                         const char *separator, size_t value);

/* operations.c: finds them all, names them, then compiles each. */
int mce_operations_compile(mce_unit_t *unit, mce_err_t *err);

/* No longer withholds those that "reads" lists.  They must have names. */
void mce_operations_release_reads(mce_unit_t *unit);

/* The origin of a type in the current operation: "ListPets" and "word". */
mce_origin_t mce_operation_origin(mce_unit_t *unit, mce_str_t word);

/* A member of the current path item, or of what refers to it. */
mce_node_t *mce_operation_inherited(mce_unit_t *unit, const char *key);

/* These fill in their part of the current operation, or skip it. */
int mce_parameters_compile(mce_unit_t *unit); /* parameters.c */
int mce_route_compile(mce_unit_t *unit);      /* route.c */
int mce_body_compile(mce_unit_t *unit);       /* content.c */
void mce_response_compile(mce_unit_t *unit);  /* content.c */
void mce_signature_compile(mce_unit_t *unit); /* signature.c */

/* parameters.c: NULL, and the operation is skipped, if there are too many. */
mce_param_t *mce_parameter_add(mce_unit_t *unit, mce_param_in_t in,
                               mce_str_t wire_name);

/* Sets style, explode and allow_reserved from a parameter or an encoding. */
void mce_parameter_read_style(mce_unit_t *unit, const mce_node_t *node,
                              mce_param_t *param);

/* As a description spells them. */
const char *mce_parameter_location(mce_param_in_t in);
const char *mce_parameter_style(mce_style_t style);

/* content.c: a declared media type if it can be sent, or else "fallback". */
mce_str_t mce_content_type(mce_str_t declared, const char *fallback);

/* links.c: those of a Response Object. */
mce_str_t mce_links_list(mce_unit_t *unit, const mce_node_t *response);

/* servers.c: the base URL of a Server Object list, and that of the API. */
mce_str_t mce_servers_url(mce_unit_t *unit, const mce_node_t *servers);
mce_str_t mce_servers_default_url(mce_unit_t *unit);
bool mce_servers_are_declared(mce_unit_t *unit); /* for the API as a whole */

/* types.c: the table of types.  The constructors give a type's number. */
int mce_types_init(mce_unit_t *unit, mce_err_t *err);
uint32_t mce_types_object(mce_unit_t *unit, mce_node_t *schema,
                          mce_origin_t origin);
uint32_t mce_types_holder(mce_unit_t *unit, mce_type_kind_t kind, uint32_t item,
                          mce_origin_t origin);
uint32_t mce_types_literal(mce_unit_t *unit, mce_member_t *values, size_t count,
                           mce_origin_t origin);
uint32_t mce_types_union(mce_unit_t *unit, const uint32_t *ids, size_t count,
                         mce_origin_t origin);
uint32_t mce_types_or_none(mce_unit_t *unit, uint32_t id);

/* The one alternative of "T | None", or else the type itself. */
mce_draft_t *mce_types_not_none(const mce_unit_t *unit, uint32_t id);

/* schemas.c: the type of a Schema Object.  Objects come without their keys. */
uint32_t mce_schema_type(mce_unit_t *unit, mce_node_t *schema,
                         mce_origin_t origin);

/* objects.c: gives them their keys, which may make more objects. */
void mce_objects_fill(mce_unit_t *unit);

/* Whether a schema, or one that it extends, has properties. */
bool mce_object_has_keys(mce_unit_t *unit, mce_node_t *schema);

/* facts.c: what the annotation does not say, and a sample value. */
mce_str_t mce_schema_description(mce_unit_t *unit, mce_node_t *schema);
mce_str_t mce_schema_pattern(mce_unit_t *unit, mce_node_t *schema);
mce_str_t mce_schema_facts(mce_unit_t *unit, mce_node_t *schema);
mce_str_t mce_schema_example(mce_unit_t *unit, mce_node_t *holder,
                             mce_node_t *schema);

/* type_names.c: names the types, and adds the symbols of those in use. */
void mce_types_name(mce_unit_t *unit);

/* The name that a component would like: "Pet", or "V1Pod". */
mce_str_t mce_types_component_word(mce_unit_t *unit, mce_str_t component);

/* pack.c */
void mce_pack_catalog(mce_unit_t *unit, mce_buf_t *out);

/* report.c */
void mce_report_write(mce_unit_t *unit, mce_buf_t *out);

static inline bool
mce_operation_is_compiled(const mce_operation_t *operation)
{
    return operation->fault == NULL && !operation->withheld;
}

#endif /* MCE_UNIT_H */
