/* The documents of one description: which may be read, and which were. */

#ifndef MCE_SOURCES_H
#define MCE_SOURCES_H

#include <sys/stat.h>

#include "compile/fetch.h"
#include "state/record.h"

typedef struct {
    const char *location;
    int64_t stamp;                     /* of a file */
    char digest[MCE_DIGEST_TEXT_SIZE]; /* "" if it could not be read */
} mce_source_document_t;

typedef struct {
    const mce_paths_t *paths;
    mce_fetcher_t *fetcher;

    /* swagger_url as the child is told it: a real path, or without secrets. */
    const char *first;
    const char *root; /* a real path, or an origin */
    bool remote;

    /* The one document of a server that describes itself; see describe.h. */
    mce_str_t given;

    struct stat *private_files;
    size_t private_count;

    mce_source_document_t *documents;
    size_t document_count;
} mce_sources_t;

int mce_sources_open(mce_sources_t *sources, const mce_paths_t *paths,
                     mce_fetcher_t *fetcher, mce_err_t *err);

/* An mce_load_pt, whose data is the mce_sources_t. */
int mce_sources_load(void *data, mce_str_t location, mce_buf_t *out,
                     mce_err_t *err);

/*
 * Whether each document of a list that mce_sources_put() wrote still reads the
 * same.  If so they count as read; if not, nothing does.
 */
bool mce_sources_match(mce_sources_t *sources, mce_json_t documents);
void mce_sources_put(mce_buf_t *out, const char *key,
                     const mce_sources_t *sources);

#endif /* MCE_SOURCES_H */
