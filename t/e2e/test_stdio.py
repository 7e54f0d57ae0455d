"""mce stdio, as a bridge and as a private server."""

import asyncio
import contextlib
import json
import os
import subprocess
import threading

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from harness import BUILD, NO_ENGINE, Reply, describe, free_port, wait_for
from harness.official import ERAS
from harness.system import SANITIZED, clean_environment

SCRIPT = "from api.functions import get_item\nresult = get_item({!r})"


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    server = {"name": "api", "description": describe(), "base_url": module_recorder.url}
    return make_module_stack(
        [server | {"skills_url": "api.md"}],
        NO_ENGINE,
        files={"api.md": "Ask nicely."},
        nginx={"location": "mce_stream_after 50ms;"},
    )


def request(number, method="tools/list", **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def execute(number, code):
    arguments = {"code": code, "description": "a test"}
    return request(number, "tools/call", name="execute_code", arguments=arguments)


class Bridge:
    def __init__(self, *args, **environment):
        self.process = subprocess.Popen(
            [BUILD / "mce", "stdio", *args],
            env=clean_environment() | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def send(self, message):
        text = message if isinstance(message, str) else json.dumps(message)
        self.process.stdin.write(text.encode() + b"\r\n")
        self.process.stdin.flush()

    def ask(self, message):
        self.send(message)
        return json.loads(self.process.stdout.readline())

    def finish(self):
        """End the input; give what was still to come."""
        rest, _ = self.process.communicate(timeout=60)
        assert self.process.returncode == 0
        return [json.loads(line) for line in rest.splitlines()]


@pytest.fixture
def bridge():
    with contextlib.ExitStack() as bridges:

        def make(*args, **environment):
            made = Bridge(*args, **environment)
            bridges.enter_context(made.process)
            bridges.callback(made.process.terminate)
            return made

        yield make


@pytest.mark.parametrize("mode", ERAS)
def test_the_official_client_through_the_bridge(stack, module_recorder, mode):
    # The first call is held, as a stream, until the second has been answered.
    second_done = threading.Event()
    module_recorder.on("/items/slow", lambda _: {"waited": second_done.wait(20)})
    key_file = stack.write("client.key", stack.key + "\r\n")
    server = StdioServerParameters(
        command=str(BUILD / "mce"),
        args=["stdio", "--url", stack.url, "--key-file", str(key_file)],
    )

    async def call(client, item):
        arguments = {"code": SCRIPT.format(item), "description": "é"}
        result = await client.call_tool("execute_code", arguments)
        return result.structured_content["data"]

    async def main():
        async with Client(stdio_client(server), mode=mode) as client:
            assert client.protocol_version == ERAS[mode]
            skills = await client.read_resource("skills://api")
            assert skills.contents[0].text == "Ask nicely."

            slow = asyncio.create_task(call(client, "slow"))
            assert await call(client, "quick") == {"ok": True}
            second_done.set()
            assert await slow == {"waited": True}

    asyncio.run(main())


def test_every_request_gets_an_answer(stack, bridge):
    keyless = bridge("--url", stack.url)
    reply = keyless.ask(request("a"))
    assert reply["id"] == "a"
    assert "HTTP 401" in reply["error"]["message"]
    assert "MCE_KEY" in reply["error"]["message"]
    assert keyless.ask("{oops")["error"]["code"] == -32700

    nobody = bridge(MCE_URL=f"http://127.0.0.1:{free_port()}/mcp")
    nobody.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert "no answer from" in nobody.ask(request(0))["error"]["message"]
    assert [r["id"] for r in nobody.ask([request(1), request(2)])] == [1, 2]

    many = bridge("--url", stack.url, MCE_KEY=stack.key)
    many.send("\n".join(json.dumps(request(n, "ping")) for n in range(300)))
    assert sorted(r["id"] for r in many.finish() if "result" in r) == list(range(300))


def test_cancelling_ends_the_script(stack, module_recorder, bridge):
    client = bridge("--url", stack.url, MCE_KEY=stack.key)
    client.send(execute(7, SCRIPT.format("loop") + "\nwhile True: pass"))
    wait_for(lambda: "/items/loop" in [r.path for r in module_recorder.requests], "it")

    notice = {"method": "notifications/cancelled", "params": {"requestId": 7}}
    client.send({"jsonrpc": "2.0"} | notice)
    wait_for(
        lambda: "mce_executions_live 0" in stack.health()["metrics"], "the end", 10
    )
    assert client.finish() == []


def test_the_wire(recorder, bridge):
    def answer(value):
        return {"jsonrpc": "2.0", "id": 1, "result": value}

    def stream(text):
        return Reply(text, headers={"Content-Type": "text/event-stream"})

    client = bridge("--url", recorder.url + "/mcp", MCE_KEY="k")

    recorder.on("/mcp", answer({"protocolVersion": "2025-06-18"}))
    client.ask(request(1, "initialize"))
    client.ask(request(1))
    assert recorder.requests[1].headers["MCP-Protocol-Version"] == "2025-06-18"
    assert recorder.requests[1].headers["Authorization"] == "Bearer k"

    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    client.ask(request(1, "tools/call", name="é\r\nX: y", _meta=meta))
    assert recorder.requests[2].headers["Mcp-Name"] == "=?base64?w6kNClg6IHk=?="

    events = (
        ': alive\r\n\r\ndata: {"jsonrpc":"2.0",\r\ndata: "id":1,"result":2}\r\n\r\n'
    )
    recorder.on("/mcp", stream(events))
    assert client.ask(request(1)) == answer(2)

    for silence in stream(": alive\n\n"), Reply(status=202), [], {"id": 1}:
        recorder.on("/mcp", silence)
        assert "no MCP answer" in client.ask(request(1))["error"]["message"]

    notice = {"jsonrpc": "2.0", "method": "notifications/message"}
    recorder.on("/mcp", notice)
    assert client.ask(request(1)) == notice
    assert "no MCP answer" in client.process.stdout.readline().decode()

    # A call whose connection is closed under it must not be sent again.
    recorder.reset()
    recorder.on("/mcp", None)
    assert "error" in client.ask(execute(1, "pass"))
    assert len(recorder.requests) == 1


def test_an_output_that_does_not_block_loses_nothing(recorder):
    answer = {"jsonrpc": "2.0", "id": 1, "result": "x" * 4_000_000}
    recorder.on("/mcp", answer)
    done = subprocess.run(
        [BUILD / "mce", "stdio", "--url", recorder.url + "/mcp"],
        env=clean_environment(),
        input=json.dumps(request(1)).encode(),
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.set_blocking(1, False),
    )
    assert json.loads(done.stdout) == answer


@pytest.mark.skipif(SANITIZED, reason="needs the plain build")
def test_private_servers_share_a_helper_and_leave_nothing(make_stack, bridge):
    stack = make_stack([], NO_ENGINE, start=False, with_key=False)
    (stack.dir / "tmp").mkdir()

    def start():
        return bridge("--dir", stack.dir, TMPDIR=str(stack.dir / "tmp"))

    def run(client):
        return client.ask(execute(1, "result = 42"))["result"]["structuredContent"]

    first = start()
    assert run(first)["data"] == 42
    second = start()
    assert run(second)["data"] == 42

    first.finish()
    assert stack.health() is None
    assert run(second)["data"] == 42

    second.finish()
    assert stack.health() is None
    assert list((stack.dir / "tmp").iterdir()) == []
