"""An HTTP server that records what reaches it, and answers as it is told."""

import json
import re
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs


@dataclass
class Request:
    method: str
    target: str  # as it was on the wire
    headers: Message
    body: bytes
    connection: socket.socket
    client_port: int  # tells connections apart

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def params(self) -> dict[str, list[str]]:
        return parse_qs(self.query, keep_blank_values=True)

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Reply:
    body: Any = b""  # bytes, text, or a value to be sent as JSON
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


# It returns a Reply, a value to be sent as JSON, or None to close the
# connection, perhaps after writing to request.connection itself.
Handler = Callable[[Request], Any]


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Recorder"

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        request = Request(
            self.command,
            self.requestline.split(" ")[1],
            self.headers,
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
            self.connection,
            self.client_address[1],
        )
        reply = self.server.answer(request)
        if reply is None:
            self.close_connection = True
        else:
            self._send(reply if isinstance(reply, Reply) else Reply(reply))

    def _send(self, reply: Reply) -> None:
        if isinstance(reply.body, bytes):
            body, media_type = reply.body, "application/octet-stream"
        elif isinstance(reply.body, str):
            body, media_type = reply.body.encode(), "text/plain; charset=utf-8"
        else:
            body, media_type = json.dumps(reply.body).encode(), "application/json"

        headers = {"Content-Type": media_type, "Content-Length": str(len(body))}
        self.send_response_only(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Recorder(ThreadingHTTPServer):
    """Answers {"ok": true}, but where on() has set something else."""

    request_queue_size = 1024

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.requests: list[Request] = []
        self._routes: dict[str, Any] = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def on(self, path: str, answer: Any) -> None:
        """Set a Handler, or a fixed answer, for a path or for "*"."""
        self._routes[path] = answer

    def reset(self) -> None:
        self.requests.clear()
        self._routes.clear()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: Request) -> Any:
        self.requests.append(request)
        answer = self._routes.get(request.path, self._routes.get("*", {"ok": True}))
        return answer(request) if callable(answer) else answer

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients that hang up are part of many tests."""
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


def operation(
    name: str, method: str, path: str, query: tuple[str, ...] = (), **more: Any
) -> tuple[str, str, dict[str, Any]]:
    """One operation for describe(): string parameters, and JSON for a write."""
    text = {"type": "string"}
    parameters = [
        {"name": part, "in": "path", "required": True, "schema": text}
        for part in re.findall(r"{(.*?)}", path)
    ] + [{"name": part, "in": "query", "schema": text} for part in query]
    body: dict[str, Any] = {
        "operationId": name,
        "parameters": parameters + more.pop("parameters", []),
        "responses": {"200": {"description": "Done"}},
    }
    if method.upper() in ("POST", "PUT", "PATCH"):
        media = {"application/json": {"schema": {"type": "object"}}}
        body["requestBody"] = {"content": media}
    return path, method.lower(), body | more


def describe(*operations: tuple[str, str, dict[str, Any]]) -> dict[str, Any]:
    """An OpenAPI description; without arguments, of a small API of items."""
    paths: dict[str, dict[str, Any]] = {}
    for path, method, body in operations or (
        operation("listItems", "GET", "/items", ("q",), summary="List items"),
        operation("createItem", "POST", "/items", summary="Create an item"),
        operation("getItem", "GET", "/items/{id}", summary="Get an item"),
        operation("deleteItem", "DELETE", "/items/{id}", summary="Delete an item"),
    ):
        paths.setdefault(path, {})[method] = body
    info = {"title": "Test API", "version": "1"}
    return {"openapi": "3.0.3", "info": info, "paths": paths}
