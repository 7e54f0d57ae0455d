/* What an agent is told of a failure that leaves writes behind. */

#ifndef MCE_WIRE_RESUME_H
#define MCE_WIRE_RESUME_H

/* A format, for the execution's id. */
#define MCE_HOW_TO_RESUME                                                      \
    "To go on without repeating a write, send the same or a corrected script " \
    "with resume=\"%s\"."

#endif /* MCE_WIRE_RESUME_H */
