/* A job's reading of files: a resource, or the small images of a result. */

#include "mcp/job.h"

#include "base/encode.h"
#include "base/utf8.h"
#include "wire/attachment.h"

/* Clients refuse a reply of over 16 MiB, and some a tool's of over 1 MB. */
#define MAX_RESOURCE_BYTES (10 << 20)
#define MAX_IMAGES_BYTES   (2 * MCE_PART_BYTES)

static bool
is_image(mce_json_t type)
{
    return mce_json_is(type, "image/png") || mce_json_is(type, "image/jpeg")
           || mce_json_is(type, "image/gif") || mce_json_is(type, "image/webp");
}

/* A model's API refuses a whole conversation for an image that is not one. */
static bool
starts_as_labelled(mce_str_t type, mce_str_t bytes)
{
    return mce_str_starts(bytes, mce_str_is(type, "image/png") ? "\x89PNG\r\n"
                                 : mce_str_is(type, "image/jpeg")
                                     ? "\xff\xd8\xff"
                                 : mce_str_is(type, "image/gif") ? "GIF8"
                                                                 : "RIFF");
}

static bool
is_text(mce_str_t type, mce_str_t bytes)
{
    return (mce_str_starts(type, "text/") || mce_str_ends(type, "json")
            || mce_str_ends(type, "yaml"))
           && mce_utf8_find_invalid(bytes) == MCE_NOT_FOUND;
}

void
mce_job_next_image(mce_job_t *job)
{
    mce_buf_free(&job->file.base64);
    job->step = MCE_JOB_DONE;

    for (mce_json_t file; mce_json_next(&job->files, NULL, &file);) {
        size_t bytes = (size_t) mce_json_int(mce_json_get(file, "size"), -1);

        if (is_image(mce_json_get(file, "media_type"))
            && bytes <= MAX_IMAGES_BYTES - job->image_bytes)
        {
            job->image_bytes += bytes;
            job->file = (mce_job_file_t){
                .id =
                    mce_json_str(mce_json_get(file, "result_id"), job->arena)};
            job->frame = MCE_JOB_READ;
            job->step = MCE_JOB_SEND;
            return;
        }
    }
}

static void
add_image(mce_job_t *job)
{
    job->images.max_bytes = 2 * MAX_IMAGES_BYTES;

    mce_json_begin_object(&job->images, NULL);
    mce_json_put_text(&job->images, "type", "image");
    mce_json_put_str(&job->images, "mimeType", job->file.media_type);
    mce_json_put_str(&job->images, "data", mce_buf_str(&job->file.base64));
    mce_json_end_object(&job->images);
}

void
mce_job_read_part(mce_job_t *job, const mce_frame_t *frame)
{
    mce_job_file_t *file = &job->file;
    int64_t bytes = mce_json_int(mce_json_get(frame->head, "size"), 0);
    bool for_image = job->result.raw.len > 0;
    mce_err_t err;

    if (file->part++ == 0) {
        file->media_type =
            mce_json_str(mce_json_get(frame->head, "media_type"), job->arena);
        file->base64 = MCE_BUF(2 * MAX_RESOURCE_BYTES);

        if (for_image && !starts_as_labelled(file->media_type, frame->blob)) {
            mce_job_next_image(job);
            return;
        }
    }

    if (bytes <= MCE_PART_BYTES && is_text(file->media_type, frame->blob)) {
        file->text = mce_arena_copy(job->arena, frame->blob);

    } else {
        mce_base64_encode(&file->base64, frame->blob);
    }

    if (bytes > MAX_RESOURCE_BYTES) {
        mce_err_set(
            &err, MCE_E_VALIDATION,
            "the file is over the %d MiB that one reply can hold; fetch it from its url",
            MAX_RESOURCE_BYTES >> 20);
        mce_job_fail(job, &err);

    } else if (mce_buf_check(&file->base64, "the file", &err) != MCE_OK
               || mce_arena_check(job->arena, "the file", &err) != MCE_OK)
    {
        mce_job_fail(job, &err);

    } else if (file->part * MCE_PART_BYTES < bytes) {
        job->step = MCE_JOB_SEND;

    } else if (for_image) {
        add_image(job);
        mce_job_next_image(job);

    } else {
        job->verdict = "success";
        job->step = MCE_JOB_DONE;
    }
}
