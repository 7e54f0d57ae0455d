"""Sends plain httpx through the helper, since a sandbox has no network."""

from __future__ import annotations

import sys

from mce._reply import Reply, fault_error
from mce._unfetched import unfetched
from mce._wire import wire
from mce._writes import READ_METHODS, check_withdrawn, submit_write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    import httpx

# The helper's own connection decides these.
_CONNECTION_HEADERS = frozenset(
    ("accept-encoding", "connection", "content-length", "transfer-encoding")
)


def _exchange(request: httpx.Request, body: bytes) -> httpx.Response:
    url = str(request.url)
    own_host = ("host", request.url.netloc.decode())
    head: dict[str, object] = {
        "type": "request",
        "method": request.method,
        "url": url,
        "headers": [
            pair
            for pair in request.headers.multi_items()
            if pair[0] not in _CONNECTION_HEADERS and pair != own_host
        ],
        "follow_redirects": False,  # httpx follows them, a request at a time
    }

    if (seconds := request.extensions.get("timeout", {}).get("read")) is not None:
        head["timeout_ms"] = max(int(min(seconds, 86400) * 1000), 1)

    if request.method in READ_METHODS:
        frame = wire.ask(head, body)
    else:
        frame = wire.wait(submit_write(None, head, body))

    if frame[0]["type"] == "fault":
        check_withdrawn(frame[0])
        raise fault_error(frame[0], request.method, url)

    if "warning" in frame[0]:
        wire.warn(frame[0]["warning"])

    unfetched.fetched(url)

    return Reply(frame, request.method).response()


def _nothing(*_args: object, **_kwargs: object) -> None:
    pass


def replace_transports(module: ModuleType) -> None:
    """In place, so that a transport that the script makes is covered too."""

    def handle(_self: object, request: httpx.Request) -> httpx.Response:
        return _exchange(request, request.read())

    async def handle_async(_self: object, request: httpx.Request) -> httpx.Response:
        body = await request.aread()
        asyncio = sys.modules.get("asyncio")

        if asyncio is None or asyncio._get_running_loop() is None:
            return _exchange(request, body)

        response: httpx.Response = await asyncio.to_thread(_exchange, request, body)

        return response

    blocking, waiting = module.HTTPTransport, module.AsyncHTTPTransport
    blocking.__init__ = waiting.__init__ = _nothing
    blocking.handle_request = handle
    waiting.handle_async_request = handle_async

    del blocking.__enter__, blocking.__exit__, blocking.close
    del waiting.__aenter__, waiting.__aexit__, waiting.aclose
