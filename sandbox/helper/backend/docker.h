/* The Docker driver's parts.  Private to this folder. */

#ifndef MCE_DOCKER_H
#define MCE_DOCKER_H

#include "base/encode.h"
#include "helper/backend/driver.h"
#include "helper/backend/link.h"

#define MCE_DOCKER_LABEL      "mce.installation"
#define MCE_DOCKER_NAME_SIZE  (sizeof("mce-") - 1 + MCE_ID_TEXT_SIZE)
#define MCE_DOCKER_TIMEOUT_MS 30000

typedef enum {
    MCE_CONTAINER_WAITING, /* for the end of the greeting */
    MCE_CONTAINER_CREATING,
    MCE_CONTAINER_ABSENT, /* the engine did not create it */
    MCE_CONTAINER_ATTACHING,
    MCE_CONTAINER_STARTING,
    MCE_CONTAINER_RUNNING,
    MCE_CONTAINER_QUEUED, /* for its turn to be removed */
    MCE_CONTAINER_REMOVING
} mce_container_state_t;

typedef struct mce_container_s {
    mce_sandbox_t sandbox;
    TAILQ_ENTRY(mce_container_s) queue_entry;

    /* Ours, so that it can be removed even if its id never reached us. */
    char name[MCE_DOCKER_NAME_SIZE];

    mce_container_state_t state;
    bool stream_ended;
    bool unwanted; /* to be removed as soon as its creation is answered */

    mce_engine_call_t call;
    mce_link_t *link;
    mce_buf_t input;
} mce_container_t;

typedef struct mce_sweep_s mce_sweep_t;

typedef struct {
    mce_backend_t backend;
    mce_arena_t arena;
    mce_engine_t engine;

    const char *image;
    const char *lint_image;
    const char *runtime;
    int64_t cpu_percent;
    char installation[MCE_ID_TEXT_SIZE];

    bool in_touch; /* the engine has answered since it last failed to */
    bool podman;
    bool warned;
    mce_engine_call_t greeting;

    TAILQ_HEAD(, mce_container_s) removal_queue;
    size_t removals;

    mce_sweep_t *sweep;
} mce_docker_t;

static inline mce_docker_t *
mce_container_docker(const mce_container_t *container)
{
    return (mce_docker_t *) container->sandbox.backend;
}

/* docker.c */

/* Checks that the engine will do, then creates the containers that wait. */
void mce_docker_greet(mce_docker_t *docker);

/* A call had no answer: the engine may come back changed, with leftovers. */
void mce_docker_lose_touch(mce_docker_t *docker);

/* spec.c: the body of a request to create the container, with every limit. */
void mce_container_put_spec(mce_buf_t *out, const mce_container_t *container);

/* container.c */
void mce_container_create(mce_container_t *container);

/* removal.c */
void mce_container_remove(mce_sandbox_t *sandbox);
void mce_container_abandon(mce_sandbox_t *sandbox);

/* sweep.c: removes this installation's containers that no sandbox owns. */

mce_sweep_t *mce_sweep_open(mce_docker_t *docker);

/* Besides its regular rounds. */
void mce_sweep_soon(mce_sweep_t *sweep, uint64_t delay_ms);

/* Makes a last round if one is owed, then frees itself and calls "closed". */
void mce_sweep_close(mce_sweep_t *sweep, void (*closed)(mce_docker_t *docker));

#endif /* MCE_DOCKER_H */
