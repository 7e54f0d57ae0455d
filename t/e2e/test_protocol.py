"""MCP through a real nginx, helper and sandbox: both eras, HTTP/2, monitoring."""

import asyncio
import json
import re
import socket
import threading

import h2.connection
import httpx
import jsonschema
import pytest

from harness import describe, wait_for
from harness.official import ERAS, connect

MODERN = "2026-07-28"
PREFIX = "io.modelcontextprotocol/"
TOOLS = [
    "list_servers",
    "search_functions",
    "get_functions",
    "execute_code",
    "run_cached_code",
    "get_execution",
]
SCRIPT = """
from shop.functions import get_item
item = "7"
result = get_item(id=item)
"""
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"

NGINX = {
    "http": """
        log_format mce '$mce_method $mce_tool $mce_caller $mce_verdict '
                       '$mce_execution_id $mce_duration_ms';
    """,
    "location": "access_log DIR/nginx/access.log mce;",
    "server": """
        location /eager { mce; mce_stream_after 1ms; mce_stream_keepalive 20ms; }
        location /health { mce_health; }
        location /metrics { mce_metrics; }
    """,
}


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    shop = {
        "name": "shop",
        "description": describe(),
        "base_url": module_recorder.url,
        "skills_url": "skills.md",
        "top_level_functions": ["getItem", "createItem"],
    }
    files = {"skills.md": "Prices are in cents.\n"}
    env = {"MCE_SANDBOX_MODE": "warm"}
    return make_module_stack([shop], env, files=files, nginx=NGINX)


@pytest.fixture
def api(module_recorder):
    module_recorder.reset()
    module_recorder.on("*", lambda request: {"path": request.path})
    return module_recorder


@pytest.fixture
def release(api):
    """The API holds /items/slow until this is set."""
    event = threading.Event()
    api.on("/items/slow", lambda _: {"released": event.wait(20)})
    yield event
    event.set()


def message(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def tool(name, **arguments):
    return {"name": name, "arguments": arguments}


def headers_for(stack):
    return {
        "authorization": f"Bearer {stack.key}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }


def send(stack, version, method, params, path="/mcp"):
    """The messages of the reply, whether it is JSON or a stream."""
    headers = headers_for(stack) | {"MCP-Protocol-Version": version}
    if version == MODERN:
        meta = {f"{PREFIX}protocolVersion": MODERN, f"{PREFIX}clientCapabilities": {}}
        params = params | {"_meta": meta | params.get("_meta", {})}
        headers["Mcp-Method"] = method
        if name := params.get("name") or params.get("uri"):
            headers["Mcp-Name"] = name

    url = stack.url.replace("/mcp", path)
    text = stack.http.post(url, json=message(method, params), headers=headers).text
    return [json.loads(one) for one in re.findall(r"^data: (.*)", text, re.M) or [text]]


@pytest.mark.parametrize("mode", ERAS)
def test_the_official_client_uses_everything(stack, api, mode):
    async def session():
        async with connect(stack.url, stack.key, mode) as client:
            assert "skills://shop" in client.instructions

            tools = {each.name: each for each in (await client.list_tools()).tools}
            assert list(tools) == [*TOOLS, "get_item", "create_item"]
            assert tools["get_item"].annotations.read_only_hint
            assert not tools["create_item"].annotations.read_only_hint

            found = await client.call_tool("search_functions", {"query": "remove item"})
            assert found.content[0].text.startswith("shop.delete_item(id)")

            wanted = [{"server_name": "shop", "function_name": "get_item"}]
            docs = await client.call_tool("get_functions", {"functions": wanted})
            assert "from shop.functions import get_item" in docs.content[0].text

            first = await client.call_tool("execute_code", {"code": SCRIPT})
            assert first.structured_content["data"] == {"path": "/items/7"}
            assert json.loads(first.content[0].text) == first.structured_content

            cache_id = first.structured_content["cache_id"]
            again = await client.call_tool(
                "run_cached_code", {"cache_id": cache_id, "params": {"item": "8"}}
            )
            assert again.structured_content["data"] == {"path": "/items/8"}

            direct = await client.call_tool("get_item", {"id": "9"})
            assert direct.structured_content["data"] == {"path": "/items/9"}

            refused = await client.call_tool("execute_code", {"code": "import os"})
            assert refused.is_error
            assert refused.structured_content["error_type"] == "security"

            guide = await client.get_prompt("reusable_code_guide")
            assert "top-level assignment" in guide.messages[0].content.text

            [resource] = (await client.list_resources()).resources
            skills = await client.read_resource(str(resource.uri))
            assert skills.contents[0].text == "Prices are in cents.\n"

    asyncio.run(session())


@pytest.mark.parametrize("mode", ERAS)
def test_the_official_client_follows_a_stream(stack, release, mode):
    seen = []

    async def on_progress(progress, total, text):
        seen.append(progress)
        if len(seen) == 3:
            release.set()

    async def session():
        url = stack.url.replace("/mcp", "/eager")
        async with connect(url, stack.key, mode) as client:
            return await client.call_tool(
                "get_item", {"id": "slow"}, progress_callback=on_progress
            )

    assert asyncio.run(session()).structured_content["data"] == {"released": True}
    assert seen[:3] == [1, 2, 3]


def test_a_call_turns_into_a_stream_by_default(stack, release):
    call = message("tools/call", tool("get_item", id="slow"))
    with stack.http.stream(
        "POST", stack.url, json=call, headers=headers_for(stack)
    ) as response:
        lines = response.iter_lines()
        assert next(lines) == ": keep-alive"
        release.set()
        assert '"data":{"released":true}' in "".join(lines)


@pytest.mark.parametrize("version", ["2025-06-18", "2025-11-25", MODERN])
def test_replies_match_the_schema(stack, shared, version):
    schema = json.loads((shared / f"mcp/schema-{version}.json").read_text())
    section = "$defs" if "$defs" in schema else "definitions"
    validator = jsonschema.validators.validator_for(schema)

    def check(value, name):
        validator(schema | {"$ref": f"#/{section}/{name}"}).validate(value)

    greeting = ("initialize", {"protocolVersion": version}, "InitializeResult")
    if version == MODERN:
        greeting = ("server/discover", {}, "DiscoverResult")

    for method, params, name in [
        greeting,
        ("tools/list", {}, "ListToolsResult"),
        ("prompts/list", {}, "ListPromptsResult"),
        ("prompts/get", {"name": "reusable_code_guide"}, "GetPromptResult"),
        ("resources/list", {}, "ListResourcesResult"),
        ("resources/templates/list", {}, "ListResourceTemplatesResult"),
        ("resources/read", {"uri": "skills://shop"}, "ReadResourceResult"),
        ("tools/call", tool("list_servers"), "CallToolResult"),
        ("tools/call", tool("get_functions"), "CallToolResult"),
        ("tools/call", tool("execute_code"), "CallToolResult"),
        ("tools/call", tool("execute_code", code="result = [1]"), "CallToolResult"),
    ]:
        [reply] = send(stack, version, method, params)
        check(reply, "JSONRPCResponse")
        check(reply["result"], name)

        for each in reply["result"].get("tools", []):
            jsonschema.Draft202012Validator.check_schema(each["inputSchema"])
            assert len(each["description"].encode()) < 2000

    error = "JSONRPCError" if version == "2025-06-18" else "JSONRPCErrorResponse"
    for method, params in [("none", {}), ("resources/read", {"uri": "skills://x"})]:
        check(send(stack, version, method, params)[0], error)

    slow = tool("execute_code", code="import time; time.sleep(0.1)")
    notice, *_ = send(
        stack, version, "tools/call", slow | {"_meta": {"progressToken": 0}}, "/eager"
    )
    check(notice, "ProgressNotification")

    if version == MODERN:
        notice, reply = send(
            stack, version, "subscriptions/listen", {"notifications": {}}
        )
        check(notice, "SubscriptionsAcknowledgedNotification")
        check(reply["result"], "SubscriptionsListenResult")


def test_the_six_tools_take_under_5_kb(stack):
    reply = stack.post(message("tools/list", {}), stack.add_key("x", "--servers", "x"))

    assert [each["name"] for each in reply.json()["result"]["tools"]] == TOOLS
    assert len(reply.content) < 4900
    assert "zoneinfo" in reply.text
    assert "30 s (timeout_seconds: up to 900), 256 MB" in reply.text


def test_a_list_of_params_runs_once_for_each(stack, api):
    cache_id = stack.execute(SCRIPT)["cache_id"]
    entries = [{"item": "a"}, {"item": "b"}]
    got = stack.tool("run_cached_code", {"cache_id": cache_id, "params_list": entries})

    assert [each["data"]["path"] for each in got["results"]] == ["/items/a", "/items/b"]


def test_traceparent_reaches_the_api(stack, api):
    meta = {"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"}
    send(stack, MODERN, "tools/call", tool("get_item", id="1") | {"_meta": meta})

    assert TRACE_ID in api.requests[0].headers["traceparent"]


def test_http2_carries_calls_and_large_bodies(stack, api):
    url = f"http://127.0.0.1:{stack.http2_port}/mcp"
    with httpx.Client(http1=False, http2=True, trust_env=False, timeout=60) as client:

        def execute(code):
            call = message("tools/call", tool("execute_code", code=code))
            headers = headers_for(stack) | {"accept": "application/json"}
            response = client.post(url, json=call, headers=headers)
            assert response.http_version == "HTTP/2"
            return response.json()["result"]["structuredContent"]

        assert execute(SCRIPT)["data"] == {"path": "/items/7"}
        assert "MCE_MAX_CODE_SIZE_BYTES" in execute("#" * 900_000)["error"]


def test_an_http2_reset_ends_the_script(stack, api):
    code = "from shop.functions import get_item\nget_item(id='1')\nwhile True: pass"
    request = {":method": "POST", ":scheme": "http", ":authority": "h", ":path": "/mcp"}
    client = h2.connection.H2Connection()
    client.initiate_connection()
    client.send_headers(1, list((request | headers_for(stack)).items()))
    call = message("tools/call", tool("execute_code", code=code))
    client.send_data(1, json.dumps(call).encode(), end_stream=True)

    with socket.create_connection(("127.0.0.1", stack.http2_port)) as connection:
        connection.sendall(client.data_to_send())
        wait_for(lambda: api.requests, "the script")
        assert "\nmce_executions_live 1" in stack.health()["metrics"]

        client.reset_stream(1)
        connection.sendall(client.data_to_send())
        wait_for(
            lambda: "\nmce_executions_live 0" in stack.health()["metrics"],
            "the end of the script",
            10,
        )


def test_one_execution_id_is_in_result_log_and_audit(stack):
    execution_id = stack.execute("import subprocess")["execution_id"]
    log = stack.dir / "nginx/access.log"
    line = rf"^tools/call execute_code tester security {execution_id} \d+$"

    wait_for(lambda: re.search(line, log.read_text(), re.M), "the log line")
    assert execution_id in stack.mce("audit", "--json").stdout
    assert stack.key not in log.read_text() + stack.nginx_log()


def test_health_metrics_and_discovery_without_the_helper(stack):
    def get(path):
        return stack.http.get(stack.url.replace("/mcp", path))

    stack.execute("result = 1")
    assert get("/health").json() == {"healthy": True}
    assert "\nmce_helper_up 1\n" in get("/metrics").text
    assert 'mce_executions_total{verdict="success"}' in get("/metrics").text

    stack.stop_helper()
    assert get("/health").status_code == 503
    assert get("/metrics").text.endswith("\nmce_helper_up 0\n")
    assert "shop.get_item" in stack.tool("list_servers")
    assert stack.execute("result = 1")["error_type"] == "unavailable"

    stack.start_helper()
    assert stack.execute("result = 1")["data"] == 1


def test_a_lone_surrogate_never_reaches_a_client(stack, module_recorder):
    module_recorder.on("/items/cut", ["\ude00\ud83d😀 \\ud83d \ud7ff \ud83d"])
    mended = "\ufffd\ufffd😀 \\ud83d \ud7ff \ufffd"
    assert stack.tool("get_item", {"id": "cut"})["data"] == [mended]
