/*
 * The Python names that scripts rely on.  They must never change.  Each
 * function appends to "out"; docs/descriptions.md has the rules.
 */

#ifndef MCE_NAMING_H
#define MCE_NAMING_H

#include "base/buf.h"

/* Unicode's composed form, NFC. */
void mce_name_compose(mce_buf_t *out, mce_str_t text);

/*
 * From a server's configured name: "Open-Meteo" is open_meteo.  Cyrillic is
 * spelled in Latin letters, and other scripts add a hash of the name.
 */
void mce_name_module(mce_buf_t *out, mce_str_t server_name);

/*
 * Always identifiers: "2faEnable" is fn_2fa_enable, and "from" is from_.  An id
 * that is mostly in a script with no Latin spelling here is "endpoint".
 */
void mce_name_function(mce_buf_t *out, mce_str_t operation_id);
void mce_name_param(mce_buf_t *out, mce_str_t wire_name);

/* From the ASCII characters alone, to recognize names that were made so. */
void mce_name_ascii_module(mce_buf_t *out, mce_str_t server_name);
void mce_name_ascii_function(mce_buf_t *out, mce_str_t operation_id);

/* "current_units" is CurrentUnits, and "homeAddress" is Homeaddress. */
void mce_name_pascal(mce_buf_t *out, mce_str_t text);

/* The same, but capitals stay: "homeAddress" is HomeAddress. */
void mce_name_class(mce_buf_t *out, mce_str_t text);

#endif /* MCE_NAMING_H */
