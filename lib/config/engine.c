#include "config/engine.h"

#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"

#define FILE_MAX_BYTES (1 << 20)
#define CONNECT_MS     5000L

static int
find_certificates(mce_curl_options_t *to, const char *folder,
                  mce_arena_t *arena, mce_err_t *err)
{
    const char *names[] = {"ca.pem", "cert.pem", "key.pem"};
    const char **paths[] = {&to->ca_file, &to->client_cert, &to->client_key};

    for (size_t i = 0; i < MCE_COUNT(names); i++) {
        *paths[i] = mce_arena_printf(arena, "%s/%s", folder, names[i]).data;

        if (access(*paths[i], R_OK) == -1) {
            return mce_fail_errno(err, "MCE_DOCKER_CERT_PATH: read \"%s\"",
                                  *paths[i]);
        }
    }

    return MCE_OK;
}

static int
locate_tcp(mce_curl_options_t *to, mce_str_t authority, const char *folder,
           mce_arena_t *arena, mce_err_t *err)
{
    bool tls = folder[0] != '\0';

    authority.len -= mce_str_ends(authority, "/");

    bool has_port = mce_str_find_char(authority, ':') != MCE_NOT_FOUND
                    && mce_is_digit(authority.data[authority.len - 1]);
    mce_str_t url =
        mce_arena_printf(arena, "http://%.*s%s", MCE_STR_ARG(authority),
                         has_port ? ""
                         : tls    ? ":2376"
                                  : ":2375");

    if (strcspn(authority.data, "/@?#") < authority.len
        || mce_url_parse(&to->url, url, arena, err) != MCE_OK)
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST must be tcp://HOST:PORT");
    }

    if (!tls && !mce_url_is_loopback(&to->url)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST is another machine, which needs TLS: "
                        "set MCE_DOCKER_CERT_PATH to a folder with ca.pem, "
                        "cert.pem and key.pem");
    }

    to->url.tls = tls;

    return tls ? find_certificates(to, folder, arena, err) : MCE_OK;
}

int
mce_engine_locate(mce_curl_options_t *to, const char *docker_host,
                  const char *cert_path, mce_arena_t *arena, mce_err_t *err)
{
    mce_str_t host = mce_arena_copy(arena, mce_str(docker_host));

    *to = (mce_curl_options_t){.proxy = "", .connect_ms = CONNECT_MS};

    if (mce_str_starts(host, "tcp://")) {
        return locate_tcp(to, mce_str(host.data + strlen("tcp://")), cert_path,
                          arena, err);
    }

    to->url = (mce_url_t){.host = MCE_STR("localhost"), .port = 80};
    to->socket =
        host.data + (mce_str_starts(host, "unix://") ? strlen("unix://") : 0);

    if (to->socket[0] != '/') {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST must be unix:///PATH or "
                        "tcp://HOST:PORT");
    }

    if (strlen(to->socket) >= sizeof(((struct sockaddr_un *) NULL)->sun_path)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST is too long for a socket's path");
    }

    return MCE_OK;
}

/* Absent if the file cannot be read.  "text" holds the result. */
static mce_json_t
read_docker_file(const char *name, mce_buf_t *text)
{
    mce_str_t config = mce_str(getenv("DOCKER_CONFIG"));
    mce_str_t folder = config.len > 0 ? config : mce_str(getenv("HOME"));
    char path[PATH_MAX];
    mce_json_t json;
    mce_err_t err;

    if (folder.len == 0
        || mce_path_format(path, &err, "%s%s/%s", folder.data,
                           config.len > 0 ? "" : "/.docker", name)
               != MCE_OK
        || mce_file_read(path, text, &err) != MCE_OK
        || mce_json_parse(mce_buf_str(text), &json, &err) != MCE_OK)
    {
        return (mce_json_t){0};
    }

    return json;
}

const char *
mce_engine_context_host(mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t config = MCE_BUF_SECRET(FILE_MAX_BYTES);
    mce_auto_buf mce_buf_t meta = MCE_BUF(FILE_MAX_BYTES);
    mce_str_t name = mce_str(getenv("DOCKER_CONTEXT"));
    char hash[MCE_HASH_TEXT_SIZE];

    if (name.len == 0) {
        name = mce_json_get_str(read_docker_file("config.json", &config),
                                "currentContext", arena);
    }

    if (name.len == 0) {
        return "";
    }

    mce_sha256_text(hash, name);

    mce_json_t context = read_docker_file(
        mce_arena_printf(arena, "contexts/meta/%s/meta.json", hash).data,
        &meta);
    mce_json_t endpoint =
        mce_json_get(mce_json_get(context, "Endpoints"), "docker");

    return mce_json_get_str(endpoint, "Host", arena).data;
}

static bool
denies(mce_json_t info, const char *key)
{
    return mce_str_is(mce_json_get(info, key).raw, "false");
}

int
mce_engine_check_limits(mce_json_t info, mce_err_t *err)
{
    mce_json_t driver = mce_json_get(info, "CgroupDriver");
    bool v2 = mce_json_is(mce_json_get(info, "CgroupVersion"), "2");

    /* Only Podman gives "Rootless"; a rootless Docker says "none" instead. */
    if (mce_json_is(driver, "none")
        || (mce_json_get_bool(info, "Rootless")
            && !(v2 && mce_json_is(driver, "systemd"))))
    {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the Docker engine cannot limit a sandbox: it runs "
                        "without control groups; a rootless one needs cgroup "
                        "v2 and systemd");
    }

    /*
     * Under cgroup v2 Podman always denies having a processor quota.  It asks
     * for one all the same, and the start fails if that cannot be set.
     */
    bool podman = mce_json_has(info, "BuildahVersion");
    const char *missing = NULL;

    if (denies(info, "MemoryLimit")) {
        missing = "memory";

    } else if (denies(info, "PidsLimit")) {
        missing = "pids";

    } else if (denies(info, "CpuCfsQuota") && !(podman && v2)) {
        missing = "cpu";
    }

    if (missing != NULL) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the Docker engine cannot limit a sandbox: it lacks "
                        "the %s control group; enable that, or delegate it to "
                        "a rootless engine's user",
                        missing);
    }

    return MCE_OK;
}

/* AppArmor denies bwrap a user namespace, or else its first use of one. */
const char *
mce_bubblewrap_apparmor_hint(mce_str_t message)
{
    static const char *const signs[] = {
        "Creating new namespace failed: Permission denied",
        "setting up uid map: Permission denied",
        "Failed RTM_NEWADDR: Operation not permitted",
        "Failed RTM_NEWLINK: Operation not permitted",
    };

    for (size_t i = 0; i < MCE_COUNT(signs); i++) {
        if (mce_str_find(message, mce_str(signs[i])) != MCE_NOT_FOUND) {
            return "AppArmor stops bubblewrap, as on Ubuntu 24.04 "
                   "(kernel.apparmor_restrict_unprivileged_userns); allow it "
                   "with \"sudo apt install apparmor-profiles && sudo cp "
                   "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict "
                   "/etc/apparmor.d/ && sudo systemctl reload apparmor\", or "
                   "use Docker";
        }
    }

    return NULL;
}
