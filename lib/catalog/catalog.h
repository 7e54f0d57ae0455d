/*
 * A compiled API, as one read-only image that is mapped and used in place.
 *
 * The image comes from the process that read a foreign description, so it is
 * as untrusted as that: no image may make a reader crash or loop.  Strings
 * point into the image.  Readers are safe on any thread.
 */

#ifndef MCE_CATALOG_H
#define MCE_CATALOG_H

#include "base/buf.h"

#define MCE_OP_MAX_PARAMS 1024

typedef struct {
    mce_str_t image;

    /*
     * From the operator, never from the image: "1" at the index of each
     * operation that only reads, whatever its method.  It may be empty.
     */
    mce_str_t reads;
} mce_catalog_t;

typedef enum {
    MCE_IN_PATH,
    MCE_IN_QUERY,
    MCE_IN_QUERYSTRING, /* OpenAPI 3.2: the whole query, as one value */
    MCE_IN_HEADER,
    MCE_IN_COOKIE,
    MCE_IN_FORM, /* Swagger 2.0 formData */
    MCE_IN_BODY  /* json_body, or a Swagger 2.0 body parameter */
} mce_param_in_t;

typedef enum {
    MCE_STYLE_SIMPLE,
    MCE_STYLE_LABEL,
    MCE_STYLE_MATRIX,
    MCE_STYLE_FORM,
    MCE_STYLE_SPACE_DELIMITED,
    MCE_STYLE_PIPE_DELIMITED,
    MCE_STYLE_TAB_DELIMITED,
    MCE_STYLE_DEEP_OBJECT,
    MCE_STYLE_COOKIE,
    MCE_STYLE_CONTENT /* serialized as "media_type" */
} mce_style_t;

/* Defaults are applied, and collectionFormat is turned into a style. */
typedef struct {
    mce_str_t name; /* in Python */
    mce_str_t wire_name;
    mce_str_t description;
    mce_str_t media_type; /* of MCE_STYLE_CONTENT, or of a multipart field */
    mce_str_t facts;      /* "date-time", "1 to 100, default 30" */
    mce_str_t example;    /* the text of a scalar; may be empty */
    mce_str_t delimiters; /* Swagger 2.0: a byte for each level of inner list */
    mce_str_t shape; /* of a path with slashes; see compiler/openapi/shape.h */
    uint32_t type;   /* for catalog/schema.h */
    mce_param_in_t in;
    mce_style_t style;
    bool explode;
    bool required;
    bool allow_reserved; /* also x-multi-segment */
    bool credential;     /* the server's credential fills it; a script cannot */
} mce_param_t;

typedef struct {
    size_t index;
    mce_str_t name;   /* in Python */
    mce_str_t method; /* upper case */
    mce_str_t path;   /* "/pets/{petId}"; it may end in a fixed "?query" */
    mce_str_t summary;
    mce_str_t description;
    mce_str_t tags;       /* separated by LF */
    mce_str_t media_type; /* of the body; empty if it takes none */
    mce_str_t accept;     /* for the Accept header; may be empty */
    mce_str_t base_url;   /* if the path or operation names its own servers */
    size_t param_count;   /* in the order of the signature */
    size_t field_count;   /* form or multipart fields with an "encoding" */
    bool write;           /* neither safe nor among the "reads" */
    bool safe;            /* GET or HEAD */
    bool deprecated;

    /* Every media type that the body may have, separated by LF. */
    mce_str_t media_types;

    bool body_required; /* json_body itself is always optional */
    uint32_t returns;   /* for catalog/schema.h */
    bool has_response_headers;
    bool has_links;
    size_t first_param; /* the catalog's own */
} mce_op_t;

typedef struct {
    mce_str_t module;
    mce_str_t title;
    mce_str_t description;
    mce_str_t base_url; /* as the description has it; never shown to an agent */
    size_t op_count;
    size_t read_count;
    bool read_only;
} mce_catalog_info_t;

/* Checks the format's version and layout, in time independent of its size. */
int mce_catalog_open(mce_catalog_t *catalog, mce_str_t image, mce_err_t *err);

mce_catalog_info_t mce_catalog_info(const mce_catalog_t *catalog);

/* These give false for an index that is out of range, or an unknown name. */
bool mce_catalog_op(const mce_catalog_t *catalog, size_t index, mce_op_t *op);
bool mce_catalog_find(const mce_catalog_t *catalog, mce_str_t name,
                      mce_op_t *op);
bool mce_catalog_param(const mce_catalog_t *catalog, const mce_op_t *op,
                       size_t index, mce_param_t *param);
bool mce_catalog_field(const mce_catalog_t *catalog, const mce_op_t *op,
                       size_t index, mce_param_t *field);

static inline bool
mce_catalog_lists_read(const mce_catalog_t *catalog, size_t index)
{
    return index < catalog->reads.len && catalog->reads.data[index] == '1';
}

/* Whether its method is one that a server's "reads" may list. */
static inline bool
mce_op_may_read(const mce_op_t *op)
{
    return mce_str_is(op->method, "POST") || mce_str_is(op->method, "QUERY");
}

/* Its path without a query, and with "*" for an argument that keeps slashes. */
void mce_catalog_path_glob(mce_buf_t *out, const mce_catalog_t *catalog,
                           const mce_op_t *op);

/* The names of those that the description declares, separated by LF. */
mce_str_t mce_catalog_response_headers(const mce_catalog_t *catalog,
                                       const mce_op_t *op);

/* The arguments that its response supplies: lines of "function wire_name". */
mce_str_t mce_catalog_links(const mce_catalog_t *catalog, const mce_op_t *op);

#endif /* MCE_CATALOG_H */
