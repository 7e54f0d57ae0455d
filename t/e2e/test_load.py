"""More clients than the pool and its queue can hold."""

import asyncio
import collections
import json
import resource

import pytest

from watching import WARM, await_metric

CLIENTS = 1000


@pytest.fixture(scope="module", autouse=True)
def descriptors():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))


async def connect(stack):
    return await asyncio.open_connection("127.0.0.1", stack.port)


async def execute(connection, key, code):
    """A result object.  HTTP/1.0 ends the reply by closing, with no chunks."""
    reader, writer = connection
    params = {
        "name": "execute_code",
        "arguments": {"code": code, "description": "load"},
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    body = json.dumps(request)
    writer.write(
        f"POST /mcp HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
        f"Authorization: Bearer {key}\r\nContent-Type: application/json\r\n"
        f"Accept: application/json, text/event-stream\r\n\r\n{body}".encode()
    )
    reply = await reader.read()
    writer.close()
    last_line = reply.strip().rpartition(b"\n")[2].removeprefix(b"data: ")
    return json.loads(last_line)["result"]["structuredContent"]


def verdict(result):
    return result.get("error_type", "success")


@pytest.mark.parametrize("mode", ["cold", "warm"])
def test_each_of_a_thousand_clients_gets_a_result_or_busy(make_stack, mode):
    settings = {"MCE_SANDBOX_MODE": mode, "MCE_QUEUE_TIMEOUT_SECONDS": 4}
    stack = make_stack((), settings)
    modest_key = stack.add_key("modest")

    async def crowd():
        connections = [await connect(stack) for _ in range(CLIENTS + 1)]
        calls = [
            execute(connection, stack.key, f"result = {number}")
            for number, connection in enumerate(connections[:CLIENTS])
        ]
        last = execute(connections[CLIENTS], modest_key, "result = 'modest'")
        return await asyncio.gather(*calls, last)

    *results, modest = asyncio.run(crowd())
    verdicts = collections.Counter(map(verdict, results))

    assert verdicts["success"] > 0 and set(verdicts) <= {"success", "busy"}
    assert all(r["data"] == n for n, r in enumerate(results) if r["success"])
    assert modest["data"] == "modest"

    # All but a queue's worth were told at once, not when their wait ran out.
    waited = [r for r in results if "came free" in r.get("error", "")]
    assert len(waited) <= 256

    await_metric(stack, "mce_executions_live", 0)
    assert stack.execute("result = 1")["data"] == 1


def test_a_greedy_caller_cannot_starve_another(make_stack):
    settings = {"MCE_POOL_MEMORY_MB": 2 * 256, "MCE_MAX_QUEUE_SIZE": 32}
    stack = make_stack((), WARM | settings)
    modest_key = stack.add_key("modest")
    greedy = collections.Counter()
    slow = "import time\ntime.sleep(0.02)"

    async def flood(until):
        while not until.done():
            result = await execute(await connect(stack), stack.key, slow)
            greedy[verdict(result)] += 1
            if not result["success"]:
                await asyncio.sleep(0.05)

    async def modest():
        while greedy["busy"] == 0 or greedy["success"] < 20:
            await asyncio.sleep(0.01)
        return [
            await execute(await connect(stack), modest_key, slow) for _ in range(20)
        ]

    async def contest():
        results = asyncio.create_task(modest())
        await asyncio.gather(*(flood(results) for _ in range(64)))
        return await results

    assert [verdict(result) for result in asyncio.run(contest())] == ["success"] * 20
    assert set(greedy) == {"success", "busy"}
