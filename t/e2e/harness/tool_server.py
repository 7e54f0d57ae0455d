"""An MCP server made with the official SDK, in a thread of the test."""

import json
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from mcp.server.mcpserver import MCPServer

from harness.system import wait_for

Send = Callable[[Any], Awaitable[None]]


class ToolServer:
    """
    `requests` has the method, headers and body of each. With `legacy` it knows
    no server/discover. After `forget()` it knows none of its sessions so far.
    """

    def __init__(self, server: MCPServer, legacy: bool, **options: Any) -> None:
        self.requests: list[tuple[str, dict[str, str], Any]] = []
        self.forgotten: set[str] = set()
        self.legacy = legacy
        self.app = server.streamable_http_app(**options)

        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        self.runner = uvicorn.Server(
            uvicorn.Config(
                self.serve,
                interface="asgi3",
                log_level="critical",
                timeout_graceful_shutdown=1,
            )
        )
        self.thread = threading.Thread(target=self.runner.run, args=([listener],))
        self.thread.start()
        wait_for(lambda: self.runner.started, "the MCP server")

    def close(self) -> None:
        self.runner.should_exit = True
        self.thread.join()

    def calls(self, tool: str) -> list[dict[str, str]]:
        """The headers of each call of a tool."""
        return [
            headers
            for _, headers, body in self.requests
            if body.get("method") == "tools/call" and body["params"]["name"] == tool
        ]

    def forget(self) -> None:
        self.forgotten |= {h.get("mcp-session-id", "-") for _, h, _ in self.requests}

    async def serve(self, scope: Any, receive: Any, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())

        body = json.loads(b"".join(p.get("body", b"") for p in parts) or b"{}")
        headers = {k.decode(): v.decode() for k, v in scope["headers"]}
        self.requests.append((scope["method"], headers, body))

        async def replay() -> Any:
            return parts.pop(0) if parts else await receive()

        if headers.get("mcp-session-id") in self.forgotten:
            status = 404
        elif self.legacy and body.get("method") == "server/discover":
            status = 400
        else:
            return await self.app(scope, replay, send)

        await send({"type": "http.response.start", "status": status, "headers": []})
        await send({"type": "http.response.body", "body": b""})
