/*
 * The types in a catalog, and the names that its Python module defines.
 *
 * A type is known by its number.  Those of the kinds up to MCE_TYPE_BYTES are
 * the kinds themselves.  Types may refer to each other in cycles, so whoever
 * walks them keeps a budget.
 */

#ifndef MCE_SCHEMA_H
#define MCE_SCHEMA_H

#include "catalog/catalog.h"

#define MCE_TYPE_MAX_MEMBERS 4096

typedef enum {
    MCE_TYPE_ANY,
    MCE_TYPE_NONE,
    MCE_TYPE_STR,
    MCE_TYPE_INT,
    MCE_TYPE_FLOAT,
    MCE_TYPE_BOOL,
    MCE_TYPE_BYTES,
    MCE_TYPE_LITERAL, /* members: the values, each with its scalar type */
    MCE_TYPE_LIST,    /* of "item" */
    MCE_TYPE_MAP,     /* from strings to "item" */
    MCE_TYPE_OBJECT,  /* members: the keys */
    MCE_TYPE_UNION    /* members: the alternatives */
} mce_type_kind_t;

typedef struct {
    mce_str_t name; /* every object has one, and so has any long type */
    mce_str_t description;
    mce_type_kind_t kind;
    uint32_t id;
    uint32_t item;
    size_t member_count;
    size_t first_member; /* the catalog's own */
    bool open;           /* an object that takes other keys too */
} mce_type_t;

typedef struct {
    mce_str_t name; /* a key, or the text of a value */
    mce_str_t description;
    mce_str_t facts;
    uint32_t type;
    bool required;
    bool read_only;
} mce_member_t;

typedef enum {
    MCE_SYMBOL_FUNCTION, /* "target" is an operation's index */
    MCE_SYMBOL_WITHHELD, /* a write of a read-only server */
    MCE_SYMBOL_TYPE      /* "target" is a type, which may have another name */
} mce_symbol_kind_t;

typedef struct {
    mce_str_t name;
    mce_symbol_kind_t kind;
    uint32_t target;
} mce_symbol_t;

size_t mce_catalog_type_count(const mce_catalog_t *catalog);

/* A number that is out of range gives MCE_TYPE_ANY. */
mce_type_t mce_catalog_type(const mce_catalog_t *catalog, uint32_t id);

/* The one alternative of "T | None", or else the type itself. */
mce_type_t mce_catalog_type_not_none(const mce_catalog_t *catalog, uint32_t id);

/* These give false past the end, or for an unknown name. */
bool mce_catalog_member(const mce_catalog_t *catalog, const mce_type_t *type,
                        size_t index, mce_member_t *member);
bool mce_catalog_symbol(const mce_catalog_t *catalog, size_t index,
                        mce_symbol_t *symbol);
bool mce_catalog_find_symbol(const mce_catalog_t *catalog, mce_str_t name,
                             mce_symbol_t *symbol);

#endif /* MCE_SCHEMA_H */
