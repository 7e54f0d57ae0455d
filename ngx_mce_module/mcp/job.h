/*
 * A tool call that needs the helper, as a state machine: the worker's side of
 * "Worker to helper" in docs/protocols.md.  "step" says what is to be done
 * next, and whoever does it reports back.
 */

#ifndef MCE_JOB_H
#define MCE_JOB_H

#include "base/frame.h"
#include "view/view.h"

#define MCE_JOB_ID_SIZE (64 + 1)

typedef enum {
    MCE_JOB_NONE,
    MCE_JOB_GUARD, /* check "code", then mce_job_guarded() */
    MCE_JOB_SEND,  /* mce_job_write() a frame to the helper */
    MCE_JOB_WAIT,  /* give the helper's next frame to mce_job_read() */
    MCE_JOB_DONE   /* "result" and "verdict" are set */
} mce_job_step_t;

typedef enum {
    MCE_JOB_EXECUTE,
    MCE_JOB_FETCH,
    MCE_JOB_CALL,
    MCE_JOB_GET,
    MCE_JOB_READ,
    MCE_JOB_REFUSED
} mce_job_frame_t;

/* One entry of "calls". */
typedef struct {
    int64_t number;
    mce_str_t json;
} mce_job_write_t;

/* A file that is read from the helper, for a resource or an image. */
typedef struct {
    mce_str_t id;
    mce_str_t media_type;
    mce_buf_t base64;
    mce_str_t text; /* in place of that, if it is short and is text */
    int64_t part;   /* the next */
} mce_job_file_t;

/* It borrows its inputs, and keeps what it makes in "arena". */
typedef struct {
    mce_job_step_t step;
    mce_job_frame_t frame; /* the one to be sent, or last sent */
    mce_arena_t *arena;
    const mce_view_t *view;
    mce_str_t key;
    mce_str_t traceparent;
    mce_str_t endpoint;

    mce_str_t code;
    mce_str_t imports; /* the servers that the guard saw */
    mce_str_t description;
    mce_str_t cache_id;
    mce_json_t params;
    mce_json_t params_list;
    int64_t timeout_seconds; /* 0 for the ordinary limit */
    bool background;
    bool dry_run;
    mce_str_t resume;
    mce_json_t settle;
    mce_str_t save_as;

    mce_str_t asked_id;
    int64_t wait_seconds;
    bool cancel;
    int64_t cursor;

    mce_str_t server;
    mce_str_t function;
    mce_json_t args;

    mce_code_t refusal_code;
    mce_str_t refusal;

    bool accepted;
    char execution_id[MCE_JOB_ID_SIZE];
    mce_str_t progress; /* the helper's latest word */

    /* As far as the helper has told of them, in case it dies. */
    mce_job_write_t *writes;
    size_t write_count;
    size_t write_bytes;

    mce_job_file_t file;
    mce_json_iter_t files; /* of the result, still to be looked at */
    size_t image_bytes;
    mce_buf_t images; /* content blocks */

    const char *verdict; /* "success", "running", or the error_type */
    mce_json_t result;   /* it may borrow the last frame */
} mce_job_t;

void mce_job_free(mce_job_t *job);

/* Starts a job for "code", which is refused at once if it is too large. */
void mce_job_start_script(mce_job_t *job, mce_str_t code);

/* "refusal" is NULL if the guard passed the script. */
void mce_job_guarded(mce_job_t *job, const mce_err_t *refusal);

int mce_job_write(mce_job_t *job, mce_buf_t *out, mce_err_t *err);
void mce_job_read(mce_job_t *job, const mce_frame_t *frame);

/* How long the helper may have nothing to say of a job that it has accepted. */
int64_t mce_job_silence_ms(const mce_job_t *job);

/*
 * Ends the job with a result object made here.  A refusal is still reported if
 * it could not be audited.  If the job may have run, the result says so.
 */
void mce_job_fail(mce_job_t *job, const mce_err_t *err);

/* job_files.c */

/* For a job that has its result: reads its next small image, or is done. */
void mce_job_next_image(mce_job_t *job);

void mce_job_read_part(mce_job_t *job, const mce_frame_t *frame);

#endif /* MCE_JOB_H */
