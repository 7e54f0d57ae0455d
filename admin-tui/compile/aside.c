#include "compile/aside.h"

#include <pthread.h>

static void
wait_for(sem_t *event)
{
    while (sem_wait(event) == -1) {
        /* interrupted */
    }
}

/* It never returns: ending a thread takes calls that confinement refuses. */
static void *
run(void *data)
{
    mce_aside_t *aside = data;

    for (;;) {
        sem_post(&aside->finished);
        wait_for(&aside->begun);
        aside->task(aside->data);
    }

    return NULL;
}

void
mce_aside_init(mce_aside_t *aside)
{
    pthread_t thread;

    *aside = (mce_aside_t){0};

    aside->has_thread = sem_init(&aside->begun, 0, 0) == 0
                        && sem_init(&aside->finished, 0, 0) == 0
                        && pthread_create(&thread, NULL, run, aside) == 0;

    /* Starting one takes such calls too, so it must get as far as run(). */
    if (aside->has_thread) {
        wait_for(&aside->finished);
    }
}

void
mce_aside_begin(mce_aside_t *aside, void (*task)(void *data), void *data)
{
    if (!aside->has_thread) {
        task(data);
        return;
    }

    mce_aside_wait(aside);

    aside->task = task;
    aside->data = data;
    aside->busy = true;
    sem_post(&aside->begun);
}

void
mce_aside_wait(mce_aside_t *aside)
{
    if (aside->busy) {
        wait_for(&aside->finished);
        aside->busy = false;
    }
}
