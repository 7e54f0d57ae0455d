#include "compile/job.h"

#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/nearest.h"
#include "common/text.h"
#include "compile/child.h"
#include "compile/enhance.h"
#include "compile/sources.h"
#include "compiler/naming.h"
#include "catalog/view_format.h"
#include "folder/uri.h"
#include "folder/lock.h"
#include "folder/publish.h"

#define ARENA_MAX_BYTES  (256 << 20)
#define INPUTS_MAX_BYTES (1 << 20)
#define SKILLS_MAX_BYTES (256 << 10)

typedef struct {
    mce_job_t *job;
    const mce_server_t *server;
    mce_arena_t *arena;

    mce_fetcher_t fetcher;
    mce_sources_t sources;
    mce_buf_t credentials;
    mce_record_t record;
    mce_outputs_t outputs;
    mce_buf_t skills;
    bool has_skills;
} work_t;

/* What is written to compiled/MODULE/, for people to read. */
static const struct {
    const char *name;
    mce_output_t part;
} products[] = {
    {"functions.py", MCE_OUTPUT_PYTHON},
    {"manifest.json", MCE_OUTPUT_MANIFEST},
};

static void
warn(work_t *w, mce_str_t message)
{
    mce_job_t *job = w->job;
    const char **warnings = mce_arena_grow(w->arena, job->warnings,
                                           job->warning_count, sizeof(char *));

    if (warnings != NULL) {
        warnings[job->warning_count++] = message.data;
        job->warnings = warnings;
    }
}

static const char *
state_path(work_t *w, const char *kind)
{
    return mce_record_path(w->job->paths, w->server->module, kind, w->arena);
}

static const char *
product_path(work_t *w, const char *name)
{
    return mce_arena_printf(w->arena, "%s/%s/%s", w->job->paths->compiled,
                            w->server->module, name)
        .data;
}

static void
put_credential(mce_buf_t *out, const char *in, mce_str_t name)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_text(out, "in", in);
    mce_json_put_str(out, "name", name);
    mce_json_end_object(out);
}

/* The names, never the values, of what the broker will fill in. */
static void
put_credentials(mce_buf_t *out, const mce_server_t *server)
{
    const mce_auth_t *auth = &server->auth;
    mce_str_t cookies = mce_str(server->cookie);

    mce_json_begin_array(out, NULL);

    if (auth->type == MCE_AUTH_API_KEY) {
        put_credential(out, auth->in, mce_str(auth->name));

    } else if (auth->type != MCE_AUTH_NONE) {
        put_credential(out, "header", MCE_STR("Authorization"));
    }

    if (auth->cookie_name[0] != '\0') {
        put_credential(out, "cookie", mce_str(auth->cookie_name));
    }

    for (mce_str_t cookie; mce_str_next(&cookies, ';', &cookie);) {
        size_t equals = mce_str_find_char(cookie, '=');

        if (equals != MCE_NOT_FOUND) {
            put_credential(out, "cookie",
                           mce_str_trim(mce_str_slice(cookie, 0, equals)));
        }
    }

    for (size_t i = 0; i < server->extra_header_count; i++) {
        put_credential(out, "header", mce_str(server->extra_headers[i].name));
    }

    mce_json_end_array(out);
}

/* Of all but the documents that the outputs depend on, the compiler too. */
static const char *
digest_inputs(work_t *w, char digest[MCE_DIGEST_TEXT_SIZE])
{
    mce_auto_buf mce_buf_t text = MCE_BUF(INPUTS_MAX_BYTES);

    mce_json_put_int(&text, NULL, mce_file_stamp("/proc/self/exe"));
    mce_json_put_int(&text, NULL, mce_file_stamp(state_path(w, "texts")));
    mce_json_put_text(&text, NULL, w->record.catalog);
    mce_json_put_text(&text, NULL, w->sources.first);
    mce_json_put_text(&text, NULL, w->sources.root);
    mce_json_put_bool(&text, NULL, w->server->is_read_only);
    mce_json_put_raw(&text, NULL, mce_buf_str(&w->credentials));

    return mce_digest_text(digest, mce_buf_str(&text));
}

static bool
is_unchanged(work_t *w)
{
    char digest[MCE_DIGEST_TEXT_SIZE];
    mce_json_t last;
    mce_err_t err;

    for (size_t i = 0; i < MCE_COUNT(products); i++) {
        if (access(product_path(w, products[i].name), F_OK) == -1) {
            return false;
        }
    }

    return mce_record_read_json(&last, state_path(w, "sources"), w->arena, &err)
               == MCE_OK
           && mce_json_is(mce_json_get(last, "inputs"),
                          digest_inputs(w, digest))
           && mce_sources_match(&w->sources, mce_json_get(last, "documents"));
}

static int
run_compiler(work_t *w, mce_json_t texts, mce_err_t *err)
{
    mce_compile_input_t input = {
        .module = mce_str(w->server->module),
        .location = mce_str(w->sources.first),
        .load = mce_sources_load,
        .load_data = &w->sources,
        .read_only = w->server->is_read_only,
        .credentials = {mce_buf_str(&w->credentials)},
        .texts = texts,
    };

    w->sources.documents = NULL;
    w->sources.document_count = 0;

    return mce_child_compile(&input, &w->outputs, err);
}

static void
on_enhance_progress(void *data, const mce_enhance_count_t *count)
{
    work_t *w = data;
    mce_str_t message = mce_arena_printf(
        w->arena, "the model has described %zu of %zu functions",
        count->cached + count->answered, count->thin);

    if (w->job->progress != NULL) {
        w->job->progress(w->job, message.data);
    }
}

/* The model's answers, old and new.  Without them the plain compile stands. */
static int
find_texts(work_t *w, mce_buf_t *texts, mce_err_t *err)
{
    mce_enhance_t enhance = {.plain = &w->outputs.catalog,
                             .settings = &w->job->config->settings,
                             .cache_path = state_path(w, "texts"),
                             .progress = on_enhance_progress,
                             .data = w};
    mce_enhance_count_t count;

    if (w->job->enhance && !w->job->dry_run
        && mce_enhance_ask(&enhance, &count, err) != MCE_OK)
    {
        warn(w, mce_arena_printf(w->arena, "--llm-enhance: %s", err->message));
    }

    return mce_enhance_texts(texts, enhance.plain, enhance.cache_path, err);
}

static int
compile(work_t *w, mce_err_t *err)
{
    mce_auto_buf mce_buf_t texts = MCE_BUF(MCE_ENHANCE_MAX_BYTES);

    if (run_compiler(w, (mce_json_t){0}, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (!w->job->inspect && find_texts(w, &texts, err) != MCE_OK) {
        warn(w, mce_arena_copy(w->arena, mce_str(err->message)));

    } else if (texts.len > 0
               && run_compiler(w, (mce_json_t){mce_buf_str(&texts)}, err)
                      != MCE_OK)
    {
        return MCE_ERROR;
    }

    w->record.report.raw = mce_arena_copy(w->arena, w->outputs.report.raw);
    w->record.compiled_ms = mce_clock_wall_ms();

    return mce_arena_check(w->arena, "the compiler's report", err);
}

/* A new swagger_url is the operator's own doing, and so starts afresh. */
static void
pin_origin(work_t *w)
{
    mce_record_t *record = &w->record;
    char digest[MCE_DIGEST_TEXT_SIZE];
    mce_str_t url =
        mce_json_str(mce_json_get(record->report, "base_url"), w->arena);

    while (mce_str_ends(url, "/")) {
        url.len--;
    }

    record->base_url = mce_arena_copy(w->arena, url).data;

    const char *origin = mce_uri_origin(record->base_url, w->arena);
    const char *pinned = mce_uri_origin(record->pinned_url, w->arena);

    if (origin[0] == '\0') {
        record->base_url = "";
    }

    mce_digest_text(
        digest,
        mce_str(w->sources.remote ? w->sources.first : w->server->swagger_url));

    if (strcmp(digest, record->source) != 0 || strcmp(origin, pinned) == 0
        || (pinned[0] == '\0' && !w->sources.remote))
    {
        record->pinned_url = record->base_url;
        record->source = mce_arena_copy(w->arena, mce_str(digest)).data;
    }
}

static void
check_base_url(work_t *w)
{
    const mce_record_t *record = &w->record;

    if (w->server->base_url[0] != '\0') {
        return;
    }

    if (mce_server_has_credentials(w->server)
        && strcmp(record->base_url, record->pinned_url) != 0)
    {
        warn(w, mce_arena_printf(
                    w->arena,
                    "the description has moved the API to \"%.300s\", but its "
                    "credentials go only to \"%.300s\"; set base_url to accept "
                    "the move",
                    record->base_url, record->pinned_url));

    } else if (record->base_url[0] == '\0') {
        warn(w, MCE_STR("the description does not say where the API is; set "
                        "base_url"));
    }
}

static void
check_top_level(work_t *w, const mce_catalog_t *catalog, const char *entry)
{
    mce_auto_buf mce_buf_t name = MCE_BUF(INPUTS_MAX_BYTES);
    mce_auto_buf mce_buf_t hint = MCE_BUF(MCE_ERR_MAX_BYTES);
    mce_op_t op;

    if (mce_top_level_find(catalog, entry, &op)) {
        return;
    }

    mce_name_function(&name, mce_str(entry));

    mce_nearest_t nearest = {.wanted = mce_buf_str(&name)};

    for (size_t i = 0; mce_catalog_op(catalog, i, &op); i++) {
        mce_nearest_offer(&nearest, op.name);
    }

    mce_nearest_append(&hint, &nearest);
    warn(w, mce_arena_printf(
                w->arena, "top_level_functions: there is no function %s%s%s",
                entry, w->server->is_read_only ? " among the reads" : "",
                mce_buf_str(&hint).data));
}

static void
check_top_levels(work_t *w)
{
    mce_catalog_t catalog = w->outputs.catalog;
    mce_str_t image = MCE_STR_EMPTY;
    mce_err_t err;

    if (!w->job->unchanged
        || (mce_object_map(&image, w->job->paths, w->record.catalog, &err)
                == MCE_OK
            && mce_catalog_open(&catalog, image, &err) == MCE_OK))
    {
        for (size_t i = 0; i < w->server->top_level_count; i++) {
            check_top_level(w, &catalog, w->server->top_level_functions[i]);
        }
    }

    mce_object_unmap(&image);
}

/* If it cannot be read, the last good text stays. */
static void
read_skills(work_t *w)
{
    const char *location = w->server->skills_url;
    mce_err_t err;
    int rc = MCE_OK;

    if (mce_uri_is_http(location)) {
        rc = mce_fetch(&w->fetcher, location, &w->skills, &err);

    } else if (location[0] != '\0') {
        rc = mce_file_read(location, &w->skills, &err);
    }

    w->has_skills =
        rc == MCE_OK && mce_text_normalize(&w->skills, &err) == MCE_OK;

    if (!w->has_skills) {
        warn(w, mce_arena_printf(w->arena, "skills_url: %s", err.message));
    }
}

static int
build(work_t *w, mce_err_t *err)
{
    mce_job_t *job = w->job;

    put_credentials(&w->credentials, w->server);

    if (mce_buf_check(&w->credentials, "the list of headers", err) != MCE_OK
        || mce_sources_open(&w->sources, job->paths, &w->fetcher, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    job->unchanged =
        job->serving && !job->force && !job->enhance && is_unchanged(w);

    if (!job->unchanged && compile(w, err) != MCE_OK) {
        return MCE_ERROR;
    }

    pin_origin(w);
    check_base_url(w);
    check_top_levels(w);
    read_skills(w);

    if (w->fetcher.used_copy) {
        warn(w, mce_arena_printf(w->arena, "used the saved copy: %s",
                                 w->fetcher.silence));
    }

    return MCE_OK;
}

static int
write_outputs(work_t *w, mce_err_t *err)
{
    const mce_paths_t *paths = w->job->paths;
    const mce_buf_t *parts = w->outputs.parts;

    if (mce_object_write(&w->record.catalog,
                         mce_buf_str(&parts[MCE_OUTPUT_CATALOG]), paths,
                         w->arena, err)
            != MCE_OK
        || mce_object_write(&w->record.index,
                            mce_buf_str(&parts[MCE_OUTPUT_INDEX]), paths,
                            w->arena, err)
               != MCE_OK
        || mce_dir_make(paths->compiled, 0755, err) != MCE_OK
        || mce_dir_make(mce_arena_printf(w->arena, "%s/%s", paths->compiled,
                                         w->server->module)
                            .data,
                        0755, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < MCE_COUNT(products); i++) {
        if (mce_file_update(product_path(w, products[i].name),
                            mce_buf_str(&parts[products[i].part]), 0644, false,
                            err)
            != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

/* A failed attempt is listed too, so that mending a document is noticed. */
static int
write_sources(work_t *w, bool good, mce_err_t *err)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MCE_RECORD_MAX_BYTES);
    char digest[MCE_DIGEST_TEXT_SIZE];

    mce_json_begin_object(&out, NULL);
    mce_json_put_int(&out, "version", MCE_RECORD_VERSION);
    mce_json_put_text(&out, "inputs", good ? digest_inputs(w, digest) : "");
    mce_sources_put(&out, "documents", &w->sources);
    mce_json_end_object(&out);

    if (mce_buf_check(&out, "the list of documents", err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_file_update(state_path(w, "sources"), mce_buf_str(&out), 0600,
                           false, err);
}

static int
commit(work_t *w, mce_err_t *err)
{
    const mce_paths_t *paths = w->job->paths;
    mce_auto_close int lock = mce_folder_lock(paths, err);

    w->record.error = "";

    if (lock == -1 || (!w->job->unchanged && write_outputs(w, err) != MCE_OK)
        || (w->has_skills
            && mce_object_write(&w->record.skills, mce_buf_str(&w->skills),
                                paths, w->arena, err)
                   != MCE_OK)
        || mce_fetcher_keep(&w->fetcher, err) != MCE_OK
        || write_sources(w, true, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_record_write(&w->record, paths, w->server->module, err);
}

/* The record is read again, since another compile may have succeeded since. */
static void
commit_failure(work_t *w)
{
    const mce_paths_t *paths = w->job->paths;
    mce_record_t record;
    mce_err_t err;
    mce_auto_close int lock = mce_folder_lock(paths, &err);

    if (lock != -1
        && mce_record_read(&record, paths, w->server->module, w->arena, &err)
               == MCE_OK)
    {
        record.error = w->job->error;
        write_sources(w, false, &err);
        mce_record_write(&record, paths, w->server->module, &err);
    }
}

static int
run(work_t *w, mce_err_t *err)
{
    mce_job_t *job = w->job;

    if (job->inspect) {
        put_credentials(&w->credentials, w->server);

        return mce_sources_open(&w->sources, job->paths, &w->fetcher, err)
                       == MCE_OK
                   ? compile(w, err)
                   : MCE_ERROR;
    }

    if (mce_record_read(&w->record, job->paths, w->server->module, w->arena,
                        err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    w->fetcher.copies = state_path(w, "copies");
    job->serving = mce_record_is_usable(&w->record, job->paths);

    if (build(w, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return job->dry_run ? MCE_OK : commit(w, err);
}

void
mce_job_run(mce_job_t *job)
{
    int64_t start_ms = mce_clock_steady_ms();
    mce_err_t err;

    job->arena = MCE_ARENA(ARENA_MAX_BYTES);

    work_t w = {.job = job,
                .server = job->server,
                .arena = &job->arena,
                .fetcher = {.config = job->config,
                            .server = job->server,
                            .arena = &job->arena},
                .credentials = MCE_BUF(INPUTS_MAX_BYTES / 2),
                .skills = MCE_BUF(SKILLS_MAX_BYTES)};

    if (run(&w, &err) == MCE_OK) {
        job->report = w.record.report;

    } else {
        job->error = mce_arena_copy(w.arena, mce_str(err.message)).data;
        job->unchanged = false;

        if (!job->dry_run) {
            commit_failure(&w);
        }
    }

    mce_fetcher_close(&w.fetcher);
    mce_outputs_free(&w.outputs);
    mce_buf_free(&w.credentials);
    mce_buf_free(&w.skills);

    job->elapsed_ms = mce_clock_steady_ms() - start_ms;
}

void
mce_job_free(mce_job_t *job)
{
    mce_arena_free(&job->arena);
}
