/* Which media type a value is sent as, and which values a type can hold. */

#ifndef MCE_BROKER_MEDIA_H
#define MCE_BROKER_MEDIA_H

#include "helper/broker/openapi/source.h"
#include "helper/http/message.h"

/* Whether JSON text is valid in it: JSON, its dialects and streams, YAML. */
bool mce_media_holds_json(mce_str_t type);

/* Fails for a list or a dict that the type would not read as JSON. */
int mce_media_check(mce_str_t type, mce_json_t value, mce_err_t *err);

/* Where an operation takes several types, the value may call for one. */
mce_str_t mce_media_choose(const mce_body_source_t *source, mce_arena_t *arena);

#endif /* MCE_BROKER_MEDIA_H */
