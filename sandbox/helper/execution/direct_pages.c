/* Tells whether a direct tool's reply is one page of several. */

#include "helper/execution/direct.h"

#include "base/wildcard.h"

#define MAX_NAME_BYTES 64
#define MAX_TEXT_BYTES (256 << 10)
#define MAX_MEMBERS    256
#define MAX_DEPTH      2

/* Names are compared with only their letters and digits. */
static const char next_names[] =
    "*nextpage *nextpagetoken *nextcursor *nexttoken *nextlink *nexturl "
    "nextpage* nexturi nexthref nextrecordsurl nextkey nextmarker nextoffset "
    "*continuation *continuationtoken lastevaluatedkey";

/* In a reply that cannot be paged, these mean other things. */
static const char vague_names[] =
    "next xnext continue cursor pagetoken marker after offset bookmark";

static const char more_names[] =
    "*hasmore* *hasnext* more moreresults morerecords moreavailable "
    "istruncated incompleteresults";

static const char total_names[] =
    "*total *totalcount totalresults totalitems totalelements totalentries "
    "totalrecords totalrows totalsize totalhits odatacount";

static const char paging_arguments[] =
    "*page* *cursor* *token *offset *skip *limit *after start* marker continue "
    "*size max* top";

typedef struct {
    bool can_be_paged;
    bool more;  /* something says that a page follows */
    bool last;  /* something says that none does */
    bool final; /* a flag says so, which outweighs a cursor */
    int64_t total;
    int64_t items; /* in the longest list; -1 if there is none */
} signs_t;

static mce_str_t
fold(char folded[MAX_NAME_BYTES], mce_str_t name)
{
    size_t len = 0;

    for (size_t i = 0; i < name.len && len < MAX_NAME_BYTES; i++) {
        if (mce_is_alnum(name.data[i])) {
            folded[len++] = name.data[i];
        }
    }

    return (mce_str_t){folded, len};
}

/* A header, or a member of the body. */
static void
read_fact(signs_t *signs, mce_str_t name, mce_str_t text)
{
    bool is_set =
        text.len > 0 && !mce_wildcard_fits(text, "null false 0 -1 {}");
    bool is_url = mce_wildcard_fits(text, "http://* https://* /* ?*");
    int64_t number;
    bool is_number = mce_str_to_int(text, &number);

    if (mce_wildcard_fits(name, more_names)) {
        signs->more |= mce_str_is_nocase(text, "true");
        signs->final |= !is_set && mce_wildcard_fits(name, "*more* *next*");

    } else if (mce_wildcard_fits(name, "last islast islastpage")) {
        signs->final |= mce_str_is(text, "true");

    } else if (mce_wildcard_fits(name, next_names)
               || (mce_wildcard_fits(name, "next xnext")
                   && (is_url || signs->can_be_paged)))
    {
        signs->more |= is_set;
        signs->last |= !is_set;

    } else if (mce_wildcard_fits(name, vague_names)) {
        signs->more |= signs->can_be_paged && is_set && !is_number;

    } else if (is_number && mce_wildcard_fits(name, total_names)) {
        signs->total = MCE_MAX(signs->total, number);

    } else if (is_number && mce_wildcard_fits(name, "*totalpages *pagecount")) {
        signs->total = number > 1 ? INT64_MAX : signs->total;
    }
}

/* RFC 8288.  Sentry always gives the link, and says whether it leads on. */
static void
read_links(signs_t *signs, mce_str_t links)
{
    mce_str_t link;

    while (mce_str_next(&links, '<', &link)) {
        link = mce_str_slice(link, mce_str_find_char(link, '>'), link.len);

        bool is_next = mce_wildcard_fits_word(link, "next");

        signs->more |=
            is_next && !mce_wildcard_fits(link, "*results=\"false\"*");
        signs->last |=
            is_next || mce_wildcard_fits_word(link, "prev previous first");
    }
}

/* "0-2/9", perhaps after a unit. */
static void
read_range(signs_t *signs, mce_str_t range)
{
    mce_str_t field;
    int64_t last;
    int64_t total;

    if (mce_str_next(&range, '-', &field) && mce_str_next(&range, '/', &field)
        && mce_str_to_int(field, &last) && mce_str_to_int(range, &total))
    {
        signs->more |= last < total && last + 1 < total;
        signs->last = true;
    }
}

static void
read_headers(signs_t *signs, mce_json_t headers)
{
    mce_json_iter_t iter = mce_json_iter(headers);
    mce_json_t pair;

    while (mce_json_next(&iter, NULL, &pair)) {
        mce_auto_buf mce_buf_t text = MCE_BUF(MAX_TEXT_BYTES);
        mce_json_iter_t parts = mce_json_iter(pair);
        char folded[MAX_NAME_BYTES];
        mce_json_t name;
        mce_json_t value;

        (void) mce_json_next(&parts, NULL, &name);
        (void) mce_json_next(&parts, NULL, &value);
        mce_json_unescape(&text, value);

        if (mce_json_is(name, "link")) {
            read_links(signs, mce_buf_str(&text));

        } else if (mce_json_is(name, "content-range")) {
            read_range(signs, mce_buf_str(&text));

        } else if (!mce_wildcard_fits(name.raw, "*limit* *quota*")) {
            read_fact(signs, fold(folded, name.raw), mce_buf_str(&text));
        }
    }
}

static void
read_body(signs_t *signs, mce_json_t body, size_t depth)
{
    mce_json_iter_t iter = mce_json_iter(body);
    mce_json_t key;
    mce_json_t value;

    if (mce_json_type(body) == MCE_JSON_ARRAY) {
        int64_t count = (int64_t) mce_json_count(body);

        signs->items = MCE_MAX(signs->items, count);
    }

    for (size_t i = 0; iter.object && depth <= MAX_DEPTH && i < MAX_MEMBERS
                       && mce_json_next(&iter, &key, &value);
         i++)
    {
        size_t quote = mce_json_type(value) == MCE_JSON_STRING;
        char folded[MAX_NAME_BYTES];

        read_fact(signs, fold(folded, key.raw),
                  mce_str_slice(value.raw, quote, value.raw.len - quote));
        read_body(signs, value, depth + 1);
    }
}

bool
mce_direct_has_next_page(const mce_catalog_t *catalog, const mce_op_t *op,
                         mce_json_t head, mce_json_t value)
{
    signs_t body = {.items = -1};
    mce_param_t param;

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        body.can_be_paged |= param.in != MCE_IN_PATH
                             && mce_wildcard_fits(param.name, paging_arguments);
    }

    read_body(&body, value, 0);

    /* What a body says counts only beside a list. */
    signs_t signs = body.items >= 0 ? body : (signs_t){0};

    signs.total = body.can_be_paged ? signs.total : 0;
    signs.can_be_paged = true;
    read_headers(&signs, mce_json_get(head, "headers"));

    return !signs.final
           && (signs.more
               || (!signs.last && body.items > 0 && body.items < signs.total));
}
