#include "search/index.h"

int
mce_index_open(mce_index_t *index, mce_str_t image, mce_err_t *err)
{
    mce_index_header_t header = {0};

    if (image.len >= sizeof(header)) {
        memcpy(&header, image.data, sizeof(header));
    }

    if (header.magic == MCE_INDEX_MAGIC
        && (header.version < MCE_INDEX_OLDEST
            || header.version > MCE_INDEX_VERSION))
    {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the search index has version %u, and this MCE reads "
                        "%d; run \"mce compile\"",
                        header.version, MCE_INDEX_VERSION);
    }

    uint64_t initials =
        sizeof(header) + (uint64_t) header.slot_count * sizeof(mce_term_t);
    uint64_t postings = initials + header.slot_count;
    uint64_t entries =
        postings + (uint64_t) header.posting_count * sizeof(mce_posting_t);
    uint64_t needs =
        entries + (uint64_t) header.op_count * sizeof(mce_index_op_t);

    if (header.magic != MCE_INDEX_MAGIC
        || __builtin_popcount(header.slot_count) != 1 || needs > image.len
        || (image.len - needs) % sizeof(mce_need_t) != 0)
    {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the search index is damaged; run \"mce clean\" and "
                        "\"mce compile\"");
    }

    *index = (mce_index_t){
        .header = header,
        .terms = (const mce_term_t *) (image.data + sizeof(header)),
        .initials = image.data + initials,
        .postings = (const mce_posting_t *) (image.data + postings),
        .entries = (const mce_index_op_t *) (image.data + entries),
        .needs = (const mce_need_t *) (image.data + needs),
        .need_count = (image.len - needs) / sizeof(mce_need_t),
    };

    return MCE_OK;
}

const mce_term_t *
mce_index_find(const mce_index_t *index, const mce_word_t *stem)
{
    uint32_t hash = mce_word_hash(stem);

    for (uint32_t i = 0; i < MCE_INDEX_MAX_PROBES; i++) {
        const mce_term_t *term =
            &index->terms[(hash + i) & (index->header.slot_count - 1)];

        if (term->stem.text[0] == '\0') {
            break;
        }

        if (mce_word_eq(&term->stem, stem)) {
            bool whole = term->count <= index->header.op_count
                         && (uint64_t) term->first + term->count
                                <= index->header.posting_count;

            return whole ? term : NULL;
        }
    }

    return NULL;
}

size_t
mce_index_needs(const mce_index_t *index, size_t op_index,
                const mce_need_t **needs)
{
    size_t first = 0;
    size_t count = 0;

    for (size_t end = index->need_count; first < end;) {
        size_t middle = first + (end - first) / 2;

        if (index->needs[middle].op_index < op_index) {
            first = middle + 1;

        } else {
            end = middle;
        }
    }

    *needs = index->needs + first;

    while (count < MCE_MIN(index->need_count - first, MCE_INDEX_MAX_NEEDS)
           && (*needs)[count].op_index == op_index)
    {
        count++;
    }

    return count;
}
