"""Keys and scopes at the endpoint, and nginx's own controls around them."""

import ssl
import time

import httpx
import pytest

from harness import describe, make_certificate, wait_for

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}

NGINX = {
    "http": """
        limit_req_zone $mce_caller zone=callers:32k rate=1r/m;

        server {
            listen unix:DIR/nginx/tls.sock ssl;
            ssl_certificate DIR/server.pem;
            ssl_certificate_key DIR/server.key;
            ssl_client_certificate DIR/client.pem;
            ssl_verify_client on;
            location /mcp { mce; mce_dir DIR; }
        }
    """,
    "server": """
        location /open { mce; mce_anonymous on; }
        location /limited { mce; limit_req zone=callers; limit_req_status 429; }
        location /gated { mce; auth_request /gate; }
        location = /gate {
            internal;
            if ($http_x_pass != yes) { return 403; }
            return 204;
        }
    """,
}


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    common = {"description": describe(), "base_url": module_recorder.url}
    servers = [
        {"name": "shop", "top_level_functions": ["createItem"], **common},
        {"name": "payroll", "skills_url": "skills.md", **common},
    ]
    stack = make_module_stack(
        servers,
        {"MCE_SANDBOX_MODE": "warm"},
        files={"skills.md": "Salaries."},
        nginx=NGINX,
        start=False,
    )
    make_certificate(stack.dir, "server", "DNS:server")
    make_certificate(stack.dir, "client")
    return stack.start()


def ping(stack, key, path="/mcp", **headers):
    """On a connection of its own, so that either worker may answer."""
    headers["Connection"] = "close"
    if key:
        headers["Authorization"] = f"Bearer {key}"
    return stack.http.post(stack.url.replace("/mcp", path), json=PING, headers=headers)


def test_no_key_and_a_wrong_key_get_401(stack):
    last = "0" if stack.key[-1] != "0" else "1"
    stored = (stack.dir / "keys").read_text().split()

    for key in ["", stack.key[:-1], stack.key[:-1] + last, "x" * 4000, *stored]:
        response = ping(stack, key)
        assert response.status_code == 401
        assert response.headers["WWW-Authenticate"].startswith("Bearer ")

    in_query = stack.http.post(f"{stack.url}?access_token={stack.key}", json=PING)
    assert in_query.status_code == 401


def test_a_key_works_at_once_and_is_revoked_within_two_seconds(stack):
    key = stack.add_key("brief")
    assert {ping(stack, key).status_code for _ in range(20)} == {200}

    stack.mce("key", "revoke", "brief")
    deadline = time.monotonic() + 2
    refusals = 0

    while refusals < 20:
        late = time.monotonic() > deadline
        status = ping(stack, key).status_code
        assert status == 401 or not late
        refusals = refusals + 1 if status == 401 else 0


def test_discovery_shows_only_the_scope(stack):
    key = stack.add_key("shopper", "--servers", "shop:read")

    def everything(key):
        replies = [
            stack.rpc("initialize", {"protocolVersion": "2025-11-25"}, key),
            stack.rpc("tools/list", key=key),
            stack.rpc("resources/list", key=key),
            stack.tool("list_servers", key=key),
            stack.tool("list_servers", {"server": "payrol"}, key),
            stack.tool("search_functions", {"query": "create item"}, key),
            stack.tool("get_functions", {"functions": ["shop.create_itme"]}, key),
            stack.execute("import payrol.functions", key),
        ]
        return [str(reply) for reply in replies]

    assert all(
        "payroll" in reply or "create_item" in reply for reply in everything(stack.key)
    )
    for reply in everything(key):
        assert "payroll" not in reply
        assert "create_item" not in reply


def test_a_hidden_server_looks_like_a_missing_one(stack):
    key = stack.add_key("curious", "--servers", "shop")

    def ask(name):
        replies = [
            stack.tool("list_servers", {"server": name}, key),
            stack.tool("get_functions", {"functions": [f"{name}.get_item"]}, key),
            stack.execute(f"from {name}.functions import get_item", key)["error"],
        ]
        return [reply.replace(name, "NAME") for reply in replies]

    assert ask("payroll") == ask("nowhere")


def test_a_script_without_the_guard_cannot_import_beyond_the_scope(stack):
    key = stack.add_key("importer", "--servers", "shop:read")

    def error(server, name):
        code = f"from {server}.functions import {name}"
        return stack.unguarded(code, key)["error"]

    assert "no server is named 'payroll'" in error("payroll", "get_item")
    assert "ImportError" in error("shop", "create_item")


def test_a_read_key_cannot_call_a_direct_write(stack, module_recorder):
    key = stack.add_key("reader", "--read-only")
    call = PING | {"method": "tools/call", "params": {"name": "create_item"}}

    assert stack.post(call, key).json()["error"]["code"] == -32602
    assert not module_recorder.requests

    assert stack.post(call).json()["result"]["structuredContent"]["success"]
    assert [request.method for request in module_recorder.requests] == ["POST"]


def test_a_cached_script_belongs_to_its_caller(stack):
    cache_id = stack.execute("result = 'mine'")["cache_id"]
    other = stack.add_key("other")

    def run(cache_id, key):
        return stack.tool("run_cached_code", {"cache_id": cache_id}, key)

    assert run(cache_id, stack.key)["data"] == "mine"
    assert run(cache_id, other)["error_type"] == "cache_miss"


def test_anonymous_access_needs_both_switches(stack):
    assert "MCE_ANONYMOUS_SCOPE" in ping(stack, "", "/open").text

    stack.set_env(MCE_ANONYMOUS_SCOPE="shop:read")
    wait_for(lambda: ping(stack, "", "/open").status_code == 200, "anonymous access")

    assert ping(stack, "").status_code == 401
    assert "mce_anonymous" in ping(stack, "").text
    assert ping(stack, "wrong", "/open").status_code == 401


def test_auth_request_adds_to_the_key(stack):
    passing = {"X-Pass": "yes"}

    assert ping(stack, stack.key, "/gated").status_code == 403
    assert ping(stack, "", "/gated", **passing).status_code == 401
    assert ping(stack, stack.key, "/gated", **passing).json()["result"] == {}


def test_limit_req_counts_each_caller_apart(stack):
    keys = [stack.key, stack.key, stack.add_key("patient")]

    assert [ping(stack, key, "/limited").status_code for key in keys] == [200, 429, 200]


def test_a_client_certificate_adds_to_the_key(stack):
    def status(key, with_certificate):
        tls = ssl.create_default_context(cafile=stack.dir / "server.pem")
        if with_certificate:
            tls.load_cert_chain(stack.dir / "client.pem", stack.dir / "client.key")

        path = str(stack.dir / "nginx/tls.sock")
        with httpx.Client(transport=httpx.HTTPTransport(tls, uds=path)) as client:
            headers = {"Authorization": f"Bearer {key}"}
            response = client.post("https://server/mcp", json=PING, headers=headers)
        return response.status_code

    assert status(stack.key, False) == 400
    assert status("wrong", True) == 401
    assert status(stack.key, True) == 200


def test_an_unreadable_key_list_is_a_503(stack):
    keys = stack.dir / "keys"
    good, mode = keys.read_text(), keys.stat().st_mode

    stack.write("keys", "damaged\n", mode)
    wait_for(lambda: ping(stack, stack.key).status_code == 503, "the refusal")
    wait_for(lambda: ping(stack, "", "/open").status_code == 503, "the refusal")

    stack.write("keys", good, mode)
    wait_for(lambda: ping(stack, stack.key).status_code == 200, "service")
