/*
 * The layout of a catalog, shared by its writer and its reader: a header, then
 * sections of fixed-size records and one of text.  Numbers are in the host's
 * byte order, and no record has padding.  A change needs a new version, unless
 * it only adds a flag that a reader may ignore.
 */

#ifndef MCE_IMAGE_H
#define MCE_IMAGE_H

#include <stdint.h>

#define MCE_IMAGE_MAGIC   0x4345434dU /* "MCEC" */
#define MCE_IMAGE_VERSION 2

typedef enum {
    MCE_SECTION_OPS,
    MCE_SECTION_PARAMS, /* each operation's arguments, fields, headers */
    MCE_SECTION_TYPES,
    MCE_SECTION_MEMBERS,
    MCE_SECTION_SYMBOLS, /* sorted by name */
    MCE_SECTION_TEXT,
    MCE_SECTION_COUNT
} mce_section_t;

enum {
    MCE_FLAG_REQUIRED = 1 << 0,
    MCE_FLAG_READ_ONLY = 1 << 1,
    MCE_FLAG_DEPRECATED = 1 << 2,
    MCE_FLAG_EXPLODE = 1 << 3,
    MCE_FLAG_ALLOW_RESERVED = 1 << 4,
    MCE_FLAG_CREDENTIAL = 1 << 5,
    MCE_FLAG_OPEN = 1 << 6,

    /* One more record follows the fields; its name lists response headers. */
    MCE_FLAG_HEADERS = 1 << 7,

    /* A parameter's "delimiters" holds its shape instead. */
    MCE_FLAG_SHAPE = 1 << 8,

    /* The record after the fields is there; its description lists links. */
    MCE_FLAG_LINKS = 1 << 9
};

/* Bytes: of the image for a section, and of the text section for a string. */
typedef struct {
    uint32_t offset;
    uint32_t len;
} mce_span_t;

typedef struct {
    uint32_t magic;
    uint32_t version;
    mce_span_t sections[MCE_SECTION_COUNT];
    mce_span_t module;
    mce_span_t title;
    mce_span_t description;
    mce_span_t base_url;
    uint32_t read_count;
    uint32_t flags;
} mce_image_header_t;

typedef struct {
    mce_span_t name;
    mce_span_t method;
    mce_span_t path;
    mce_span_t summary;
    mce_span_t description;
    mce_span_t tags;
    mce_span_t media_type;
    mce_span_t media_types;
    mce_span_t accept;
    mce_span_t base_url;
    uint32_t first_param;
    uint32_t param_count;
    uint32_t field_count;
    uint32_t returns;
    uint32_t flags;
} mce_image_op_t;

typedef struct {
    mce_span_t name;
    mce_span_t wire_name;
    mce_span_t description;
    mce_span_t media_type;
    mce_span_t facts;
    mce_span_t example;
    mce_span_t delimiters;
    uint32_t type;
    uint8_t in;
    uint8_t style;
    uint16_t flags;
} mce_image_param_t;

typedef struct {
    mce_span_t name;
    mce_span_t description;
    uint32_t item;
    uint32_t first_member;
    uint32_t member_count;
    uint16_t kind;
    uint16_t flags;
} mce_image_type_t;

typedef struct {
    mce_span_t name;
    mce_span_t description;
    mce_span_t facts;
    uint32_t type;
    uint32_t flags;
} mce_image_member_t;

typedef struct {
    mce_span_t name;
    uint32_t kind;
    uint32_t target;
} mce_image_symbol_t;

#endif /* MCE_IMAGE_H */
