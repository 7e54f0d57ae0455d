/* The helper's log: one line of key=value pairs for each event, on stderr. */

#ifndef MCE_LOG_H
#define MCE_LOG_H

#include "config/settings.h"

void mce_log_set_level(mce_log_level_t level);

/* The message is made inert.  "execution_id" may be NULL.  Never a secret. */
void mce_log(mce_log_level_t level, const char *execution_id, const char *fmt,
             ...) MCE_PRINTF(3, 4);

/* With "fields" of our own making, such as "verdict=timeout calls=2". */
void mce_log_fields(mce_log_level_t level, const char *execution_id,
                    const char *fields, const char *message);

/* Before the exit: gives a slow reader a moment to take what is waiting. */
void mce_log_flush(void);

#endif /* MCE_LOG_H */
