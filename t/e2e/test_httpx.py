"""Plain httpx, which goes through the broker too."""

from contextlib import closing

import pytest

from calling import MASK, WARM, raised, run, server, value
from harness import Recorder, Reply, wait_for

ALLOWED = "127.0.0.1,localhost,127.1,2130706433,[::ffff:127.0.0.1]"


@pytest.fixture(scope="module")
def shared_origin():
    with closing(Recorder()) as recorder:
        yield recorder


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder, shared_origin):
    rules = [{"method": "*", "path": "/admin/*", "action": "deny"}]
    return make_module_stack(
        [
            server("api", module_recorder.url, rules=rules),
            server("open", f"{shared_origin.url}/open"),
            server("shut", f"{shared_origin.url}/shut", is_read_only=True),
        ],
        WARM
        | {
            "MCE_ALLOWED_DOMAINS": ALLOWED,
            "MCE_API_AUTH": "Bearer marker-token-1",
            "MCE_API_COOKIE": "sid=marker-cookie-1",
        },
    )


def test_requests_arrive_as_written_and_without_credentials(stack, api):
    client = f"httpx.Client(base_url={api.url!r}, headers={{'X-A': 'b'}})"
    result = run(
        stack,
        f"""[response.json() for response in (
            httpx.get({api.url!r}, params={{'q': ['a b', 2]}}),
            {client}.post('/json', json={{'n': 1}}),
            httpx.put('{api.url}/form', data={{'a': 'é'}}),
        )]""",
    )
    get, post, put = api.requests

    assert result["data"] == {"value": [{"ok": True}] * 3}
    assert get.params == {"q": ["a b", "2"]}
    assert (post.headers["X-A"], post.json()) == ("b", {"n": 1})
    assert (put.method, put.body) == ("PUT", b"a=%C3%A9")
    assert not any("marker" in str(request.headers) for request in api.requests)
    assert [call.get("url") for call in result["calls"]] == [
        None,
        f"{api.url}/json",
        f"{api.url}/form",
    ]


def test_its_timeout_applies(stack, api):
    api.on("*", lambda request: request.connection.recv(1) or None)
    raised(stack, f"httpx.get({api.url!r}, timeout=0.1)", "ReadTimeout")


def test_it_follows_a_redirect_only_when_asked(stack, api):
    api.on("/a", Reply(b"", 302, {"Location": "/b"}))
    get = f"httpx.get('{api.url}/a', follow_redirects=%s).status_code"
    assert value(stack, f"{get % False}, {get % True}") == [302, 200]


def test_a_secret_is_scrubbed_here_too(stack, api):
    api.on("*", "marker-token-1")
    assert value(stack, f"httpx.get({api.url!r}).text") == MASK


def test_a_configured_origin_keeps_its_policy(stack, api, shared_origin):
    assert "rule 1" in raised(stack, f"httpx.get('{api.url}/Admin//x')")
    assert "read-only" in raised(stack, f"httpx.post('{shared_origin.url}/open/a')")
    assert not api.requests + shared_origin.requests


def test_a_configured_origin_keeps_the_scope(stack, api, shared_origin):
    key = stack.add_key("narrow", "--servers", "api:read,open:write")
    wait_for(lambda: stack.unguarded("result = 1", key)["success"], "the key")

    assert "read-only" in raised(stack, f"httpx.post({api.url!r})", key=key)
    assert "scope" in raised(stack, f"httpx.get({shared_origin.url!r})", key=key)
    assert not api.requests + shared_origin.requests


@pytest.mark.parametrize("host", ALLOWED.split(",")[1:])
def test_another_name_for_loopback_is_refused(stack, api, host):
    """A connection to that very address is waiting in the pool."""
    expression = f"api.read('a'), httpx.get('http://{host}:{api.port}/admin/x')"

    # These spell the server's own address, so its rules are what refuses them.
    why = "rule 1" if host in ("127.1", "2130706433") else "loopback"
    assert why in raised(stack, expression)
    assert [request.path for request in api.requests] == ["/a"]


def test_another_port_of_loopback_is_refused(stack, recorder):
    assert "loopback" in raised(stack, f"httpx.get({recorder.url!r})")
    assert not recorder.requests


def test_an_unlisted_host_is_refused(stack, api):
    message = raised(stack, f"httpx.get('http://unlisted.localhost:{api.port}/')")
    assert "not in MCE_ALLOWED_DOMAINS" in message


def test_no_pool_or_proxy_goes_round_the_address_check(make_stack, recorder):
    """The login leaves a connection to an origin that is no server's."""
    with closing(Recorder()) as login, closing(Recorder()) as proxy:
        login.on("*", {"access_token": "marker-token-2"})
        auth = {"type": "oauth2", "token_url": login.url, "client_id": "a"}
        stack = make_stack(
            [server("api", recorder.url, auth=auth | {"client_secret": "${S}"})],
            WARM | {"MCE_ALLOWED_DOMAINS": ALLOWED, "S": "marker-secret-2"},
            environment={"http_proxy": proxy.url, "no_proxy": "127.0.0.1"},
        )

        raised(stack, f"api.read('a'), httpx.get({login.url!r})")
        raised(stack, f"httpx.get('http://localhost:{login.port}')")
        assert (len(login.requests), len(proxy.requests)) == (1, 0)


def test_without_an_allowlist_only_functions_call_out(make_stack, recorder):
    stack = make_stack([server("api", recorder.url)], WARM)

    assert "download(url)" in raised(stack, f"httpx.get({recorder.url!r})")
    assert not recorder.requests
    assert value(stack, "httpx.get('https://api.mce.invalid/a').json()") == {"ok": True}
