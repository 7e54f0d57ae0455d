"""Executions that outlast their call: as tasks, and through get_execution."""

import asyncio
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import fastmcp
import pytest
from fastmcp.client.transports import StdioTransport
from fastmcp_tasks import call_tool_task

from harness import BUILD, NO_ENGINE, describe, wait_for
from harness.official import connect

PREFIX = "io.modelcontextprotocol/"
HELD = """
from shop.functions import get_item
print("first")
print("asking")
result = get_item(id="slow")
"""
WRITE = "from shop.functions import delete_item\nresult = delete_item(id='7')"


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    shop = {"name": "shop", "description": describe(), "writes": "ask"}
    shop |= {"base_url": module_recorder.url, "top_level_functions": ["deleteItem"]}
    return make_module_stack(
        [shop],
        NO_ENGINE | {"MCE_APPROVAL_WAIT_SECONDS": 0},
        nginx={"location": "mce_stream_after 50ms; mce_stream_keepalive 50ms;"},
    )


@pytest.fixture
def release(api):
    """The API holds /items/slow until this is set."""
    event = threading.Event()
    api.on("/items/slow", lambda _: {"released": event.wait(20)})
    yield event
    event.set()


def ask(stack, method, key=None, **params):
    """The reply to a client that declares the extension."""
    params["_meta"] = {
        f"{PREFIX}protocolVersion": "2026-07-28",
        f"{PREFIX}clientCapabilities": {"extensions": {f"{PREFIX}tasks": {}}},
    }
    headers = {
        "Authorization": f"Bearer {key or stack.key}",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": method,
        "Mcp-Name": params.get("name") or params["taskId"],
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return json.loads(stack.http.post(stack.url, json=message, headers=headers).text)


def call(stack, name, **arguments):
    return ask(stack, "tools/call", name=name, arguments=arguments)["result"]


def ended(stack, task):
    def state():
        got = ask(stack, "tasks/get", taskId=task["taskId"])["result"]
        return got if got["status"] != "working" else None

    return wait_for(state, "the task's end")


@pytest.mark.parametrize("way", ["http", "stdio"])
def test_fastmcp_follows_and_cancels_a_task(stack, release, way):
    bridge = ["stdio", "--url", stack.url]
    client = (
        fastmcp.Client(stack.url, auth=stack.key)
        if way == "http"
        else fastmcp.Client(
            StdioTransport(
                str(BUILD / "mce"), bridge, {"MCE_KEY": stack.key}, keep_alive=False
            )
        )
    )

    async def session():
        async with client:
            arguments = {"code": HELD, "background": True}
            unwanted = await call_tool_task(client, "execute_code", arguments)
            await unwanted.cancel()
            assert (await unwanted.status()).status == "cancelled"

            task = await call_tool_task(client, "execute_code", arguments)
            while (state := await task.status()).status_message != "asking":
                assert state.status == "working"
            assert state.created_at == task.create_result.created_at

            release.set()
            assert (await task.result()).structured_content["data"] == {
                "released": True
            }

    asyncio.run(session())


def test_only_what_goes_on_becomes_a_task(stack, release):
    assert call(stack, "execute_code", code="result = 1")["resultType"] == "complete"

    task = call(stack, "execute_code", code=HELD + "1 / 0", background=True)
    assert (task["resultType"], task["status"]) == ("task", "working")

    state = call(stack, "get_execution", execution_id=task["taskId"])
    assert (state["isError"], state["structuredContent"]["status"]) == (
        False,
        "running",
    )

    release.set()
    done = ended(stack, task)
    assert (done["status"], done["result"]["isError"]) == ("completed", True)
    assert "ZeroDivisionError" in done["result"]["structuredContent"]["error"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("execute_code", {"code": WRITE}), ("delete_item", {"id": "7"})],
)
def test_a_write_that_waits_is_a_task(stack, api, name, arguments):
    task = call(stack, name, **arguments)
    [request] = stack.mce_json("approvals")
    assert f"approval (id {request['id']})" in task["statusMessage"]

    stack.mce("approve", str(request["id"]))
    assert ended(stack, task)["result"]["structuredContent"]["data"] == {"ok": True}
    assert len(api.requests) == 1


def test_a_task_is_its_owners_alone(stack, release):
    task = call(stack, "execute_code", code=HELD, background=True)
    other = stack.add_key("other")

    for method in "tasks/get", "tasks/cancel", "tasks/update":
        foreign = ask(stack, method, other, taskId=task["taskId"])
        assert foreign["error"]["code"] == -32602
        assert foreign == ask(stack, method, taskId="0" * 16)

    updated = ask(stack, "tasks/update", taskId=task["taskId"], inputResponses={})
    assert updated["result"].keys() == {"resultType", "_meta"}

    release.set()
    assert not ended(stack, task)["result"]["isError"]


def test_progress_carries_the_latest_print(stack, release):
    async def on_progress(progress, total, message):
        if message == "asking":
            release.set()

    async def session():
        async with connect(stack.url, stack.key) as client:
            return await client.call_tool(
                "execute_code", {"code": HELD}, progress_callback=on_progress
            )

    assert asyncio.run(session()).structured_content["data"] == {"released": True}


@pytest.mark.timeout(240)
def test_a_wait_of_two_minutes_returns_in_every_way(make_stack):
    stack = make_stack()
    code = "import time\ntime.sleep(120)\nresult = 'woke'"
    arguments = {"code": code, "timeout_seconds": 180}

    async def as_a_task():
        async with fastmcp.Client(stack.url, auth=stack.add_key("tasks")) as client:
            task = await call_tool_task(client, "execute_code", arguments)
            return (await task.result()).structured_content

    async def by_asking():
        async with connect(stack.url, stack.key) as client:
            reply = await client.call_tool("execute_code", arguments)
            state = reply.structured_content
            assert (state["status"], reply.is_error) == ("running", False)

            again = {"execution_id": state["execution_id"], "wait_seconds": 50}
            while state["status"] != "done":
                state = (
                    await client.call_tool("get_execution", again)
                ).structured_content
            return state

    command = [BUILD / "mce", "run", "-", "--timeout", "180", "--dir", stack.dir]

    with ThreadPoolExecutor() as pool:
        printed = pool.submit(
            subprocess.check_output,
            command,
            input=code,
            text=True,
            env=stack.environment,
        )
        results = pool.map(asyncio.run, [as_a_task(), by_asking()])
        assert [result["data"] for result in results] == ["woke", "woke"]
        assert json.loads(printed.result()) == "woke"
