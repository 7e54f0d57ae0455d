/* A list from the database ends at either of these, as mce_query_t says. */

#ifndef MCE_PAGE_H
#define MCE_PAGE_H

#define MCE_ADMIN_PAGE_ROWS  1000
#define MCE_ADMIN_PAGE_BYTES (8 << 20)

#endif /* MCE_PAGE_H */
