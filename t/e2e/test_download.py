"""download(): credentials go only to listed paths, and never to another origin."""

import contextlib

import pytest

from calling import WARM, server
from harness import Recorder, Reply
from watching import changed

HEAD = "from mce import download\nimport api.functions as api\n"


@pytest.fixture(scope="module")
def storage():
    with contextlib.closing(Recorder()) as recorder:
        yield recorder


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder, storage):
    more = {
        "auth_header": "Bearer marker-token",
        "downloads": ["/files/*", "/{owner}/raw/*"],
        "rules": [{"method": "GET", "path": "/files/secret*", "action": "deny"}],
    }
    key = {"type": "api_key", "in": "query", "name": "key", "value": "k3y-0f-the-4pi"}
    servers = [
        server("api", module_recorder.url + "/v1", **more),
        server("storage", storage.url, auth_header="Bearer other-token"),
        server("keyed", module_recorder.url, auth=key, downloads=["/keyed/*"]),
    ]
    return make_module_stack(servers, WARM)


def run(stack, expression, key=None):
    return stack.execute(f"{HEAD}result = {expression}.decode()", key)


def redirect(url):
    return Reply(status=302, headers={"Location": url})


def test_a_listed_path_is_fetched_as_bytes_with_credentials(stack, api):
    api.on("/files/a.json", Reply('{"n": 1.10}', headers={"Content-Type": "text/json"}))
    result = run(stack, f"download('{api.url}/files/a.json')")

    assert result["data"] == '{"n": 1.10}'
    assert result["calls"] == [{"function": "download", "count": 1}]
    assert api.requests[0].headers["Authorization"] == "Bearer marker-token"


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/attachments/7", 'downloads: ["/attachments/*"]'),
        ("/files/secret", "denied by the policy"),
        ("/files/%2e%2e/admin", ""),
        ("/files/..;/admin", ""),
        ("/a%2Fb/raw/c", "not among the downloads"),
    ],
)
def test_any_other_is_refused(stack, api, path, words):
    error = run(stack, f"download('{api.url}{path}')")["error"]

    assert "PermissionError" in error
    assert words in error
    assert not api.requests


def test_a_caller_without_the_server_gets_nothing(stack, api):
    key = stack.add_key("outsider", "--servers", "storage")
    code = f"from mce import download\ndownload('{api.url}/files/a')"

    assert "PermissionError" in stack.execute(code, key)["error"]
    assert not api.requests


def test_a_login_page_does_not_pass_for_the_file(stack, api):
    api.on("/files/a", redirect("/user/login"))

    assert (
        "/user/login is not among"
        in run(stack, f"download('{api.url}/files/a')")["error"]
    )


def test_plain_httpx_is_sent_to_download(stack, api):
    code = f"import httpx\nhttpx.get('{api.url}/files/a')"

    assert "download(url)" in stack.execute(code)["error"]

    with changed(stack, MCE_ALLOWED_DOMAINS="127.0.0.1"):
        api.on("/files/a", Reply(status=404))
        assert "download(url)" in stack.execute(code + "\nresult = 1")["warnings"][0]


@pytest.mark.parametrize("start", ["download(URL)", "download(api.read.raw('asset'))"])
def test_another_origin_needs_the_allowlist_and_gets_no_credentials(
    stack, api, storage, start
):
    key = stack.add_key(f"k{len(start)}", "--servers", "api")
    storage.reset()
    storage.on("/blob", b"bytes")
    api.on("*", redirect(f"{storage.url}/blob?signature=1"))
    start = start.replace("URL", repr(f"{api.url}/files/a"))

    assert (
        "host 127.0.0.1 is not in MCE_ALLOWED_DOMAINS"
        in run(stack, start, key)["error"]
    )
    assert not storage.requests

    with changed(stack, MCE_ALLOWED_DOMAINS="127.0.0.1"):
        assert run(stack, start)["data"] == "bytes"

    (request,) = storage.requests
    assert (request.query, request.headers["Authorization"]) == ("signature=1", None)


def test_a_key_that_a_redirect_repeats_does_not_leave_its_origin(stack, api, storage):
    storage.reset()
    storage.on("/blob", b"bytes")
    api.on("/keyed/a", redirect(f"{storage.url}/blob?v=1&key=k3y-0f-the-4pi"))

    with changed(stack, MCE_ALLOWED_DOMAINS="127.0.0.1"):
        assert run(stack, f"download('{api.url}/keyed/a')")["data"] == "bytes"

    assert api.requests[0].query == "key=k3y-0f-the-4pi"
    assert [request.query for request in storage.requests] == ["v=1"]


def test_a_file_needs_the_server_that_a_redirect_led_to(stack, api):
    key = stack.add_key("both", "--servers", "api,keyed")
    api.on("/files/a", redirect("/keyed/b"))
    api.on("/keyed/b", b"bytes")
    code = f"import mce\nmce.attach('a', mce.download('{api.url}/files/a'))"
    url = stack.execute(code + "\nresult = 1", key)["files"][0]["url"]

    assert stack.http.get(url).content == b"bytes"
    stack.mce("key", "scope", "both", "--servers", "api")
    assert stack.http.get(url).status_code == 404


def test_a_redirect_stays_under_the_address_rules(stack, api, recorder):
    api.on("/files/a", redirect(recorder.url))

    with changed(stack, MCE_ALLOWED_DOMAINS="127.0.0.1"):
        assert (
            "PermissionError" in run(stack, f"download('{api.url}/files/a')")["error"]
        )

    assert not recorder.requests
