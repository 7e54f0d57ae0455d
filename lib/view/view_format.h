/*
 * The files of a view, shared by its reader and by state/, which writes them.
 *
 *     view/current          one frame: the generation, and a table of keys
 *     view/objects/NAME     a catalog, an index or a skills text
 *
 * An object is named for its contents, so it never changes.  The frame's blob
 * is "key_count" records in the order of their ids, then their scopes.
 */

#ifndef MCE_VIEW_FORMAT_H
#define MCE_VIEW_FORMAT_H

#include "base/encode.h"
#include "base/paths.h"
#include "caller/caller.h"

#define MCE_VIEW_VERSION   1
#define MCE_VIEW_MAX_BYTES (128 << 20)
#define MCE_VIEW_CURRENT   "current"
#define MCE_VIEW_OBJECTS   "objects"

/* In the machine's byte order.  A revoked key has no record. */
typedef struct {
    char hash[MCE_HASH_TEXT_SIZE - 1]; /* it starts with the caller's id */
    char name[MCE_CALLER_NAME_SIZE - 1];
    int64_t expires_ms;
    uint32_t scope_offset; /* from the end of the records */
    uint32_t scope_len;
} mce_view_key_t;

/* The name "" gives an empty image.  MCE_E_NOT_FOUND if there is none. */
int mce_object_map(mce_str_t *image, const mce_paths_t *paths, const char *name,
                   mce_err_t *err);
void mce_object_unmap(mce_str_t *image);

#endif /* MCE_VIEW_FORMAT_H */
