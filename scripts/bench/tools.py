"""
Times 50 calls of an MCP server's tool: in one script, by the official client,
and by that client through FastMCP's proxy. It fails if the script is slower
than the first, or not twice as quick as the second.

    scripts/bench/run tools [--rounds N]
"""

import argparse
import asyncio
import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from harness import ROOT, Stack, free_port, wait_for
from harness.official import connect
from harness.system import listening

CALLS = 50

SERVER = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("adder", log_level="ERROR")
@server.tool()
def add(a: int, b: int) -> int:
    return a + b
server.run("streamable-http", port=int(sys.argv[1]))
"""

PROXY = """
import sys
from fastmcp.server import create_proxy
create_proxy(sys.argv[2]).run(
    transport="http", port=int(sys.argv[1]), log_level="error", show_banner=False
)
"""

SCRIPT = f"""
from adder.functions import add
result = sum(add(n, 1)["result"] for n in range({CALLS}))
"""

TOTAL = sum(n + 1 for n in range(CALLS))


@contextlib.contextmanager
def serve(python: str, program: str, *args: str) -> Iterator[str]:
    port = free_port()
    with subprocess.Popen([python, "-c", program, str(port), *args]) as process:
        try:
            wait_for(lambda: listening(port), "a server", 60)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


async def by_client(url: str) -> float:
    """Connecting is not counted, and nor is the first call, which lists tools."""
    async with connect(url) as client:
        await client.call_tool("add", {"a": 0, "b": 0})
        start = time.perf_counter()
        results = [
            await client.call_tool("add", {"a": n, "b": 1}) for n in range(CALLS)
        ]
        seconds = time.perf_counter() - start
    assert sum((r.structured_content or {})["result"] for r in results) == TOTAL
    return seconds


def by_script(stack: Stack) -> float:
    wait_for(lambda: stack.sandboxes().get("ready", 0) > 0, "a sandbox")
    start = time.perf_counter()
    assert stack.execute(SCRIPT)["data"] == TOTAL
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    times: dict[str, list[float]] = {"script": [], "client": [], "proxy": []}

    with (
        serve(sys.executable, SERVER) as url,
        serve(str(ROOT / ".deps/peer/bin/python"), PROXY, url) as proxy,
        Stack([{"name": "adder", "mcp_url": url, "reads": ["add"]}]) as stack,
    ):
        stack.mce("server", "compile")
        for _ in range(rounds):
            times["client"].append(asyncio.run(by_client(url)))
            times["proxy"].append(asyncio.run(by_client(proxy)))
            times["script"].append(by_script(stack))

    script, client, proxied = (statistics.median(each) for each in times.values())
    print(f"one script          {script * 1000:7.0f} ms")
    print(f"official client     {client * 1000:7.0f} ms  {client / script:.1f}x")
    print(f"through the proxy   {proxied * 1000:7.0f} ms  {proxied / script:.1f}x")
    sys.exit(script > client or 2 * script > proxied)


if __name__ == "__main__":
    main()
