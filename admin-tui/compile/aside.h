/*
 * The child's second thread, which does one task at a time beside the first.
 * It lasts as long as the process, and so must its state.
 */

#ifndef MCE_ASIDE_H
#define MCE_ASIDE_H

#include <semaphore.h>
#include <stdbool.h>

typedef struct {
    bool has_thread;
    bool busy;
    sem_t begun;
    sem_t finished;
    void (*task)(void *data);
    void *data;
} mce_aside_t;

/* Comes before mce_confine_calls(), after which no thread can be started. */
void mce_aside_init(mce_aside_t *aside);

/* Waits for the last task first.  Without a thread, does this one at once. */
void mce_aside_begin(mce_aside_t *aside, void (*task)(void *data), void *data);
void mce_aside_wait(mce_aside_t *aside);

#endif /* MCE_ASIDE_H */
