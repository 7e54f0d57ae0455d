/* What worker and helper agree on about executions that outlast a call. */

#ifndef MCE_WIRE_RESUME_H
#define MCE_WIRE_RESUME_H

/* Clients give up on a call after a minute. */
#define MCE_MAX_WAIT_MS 50000

/* For a failure that leaves writes behind: a format, for the execution's id. */
#define MCE_HOW_TO_RESUME                                                      \
    "To go on without repeating a write, send the same or a corrected script " \
    "with resume=\"%s\"."

#endif /* MCE_WIRE_RESUME_H */
