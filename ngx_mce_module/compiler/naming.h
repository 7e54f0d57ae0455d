/* The Python names that scripts rely on.  They must never change. */

#ifndef MCE_NAMING_H
#define MCE_NAMING_H

#include "common/buf.h"

/* "getHTTPResponse" is get_http_response. */
void mce_name_snake(mce_buf_t *out, mce_str_t text);

/* From a server's configured name: "Open-Meteo" is open_meteo. */
void mce_name_module(mce_buf_t *out, mce_str_t server_name);

#endif /* MCE_NAMING_H */
