"""The helper's answer to a call: a reply, or a fault to raise."""

from __future__ import annotations

from mce._codec import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    import httpx

    from mce._wire import Frame, Head

ERROR_BODY_BYTES = 2048

_FAULTS = {
    "denied": PermissionError,
    "invalid": ValueError,
    "not_found": LookupError,
    "limit": RuntimeError,
    "memory": MemoryError,  # the runtime's own, for a body that did not fit
}

_TRANSPORT_FAULTS = {
    "connect": "ConnectError",
    "connect_timeout": "ConnectTimeout",
    "timeout": "ReadTimeout",
    "transport": "ReadError",
    "redirects": "TooManyRedirects",
}

_TEXT_MARKS = ("text/", "json", "+xml", "/xml", "yaml", "script", "urlencoded")


def fault_error(head: Head, method: str = "GET", url: str = "") -> Exception:
    kind, message = head["kind"], head["message"]

    if kind not in _TRANSPORT_FAULTS:
        return _FAULTS.get(kind, RuntimeError)(message)

    import httpx

    error: type[httpx.RequestError] = getattr(httpx, _TRANSPORT_FAULTS[kind])

    return error(message, request=httpx.Request(method, url))


class Reply:
    """httpx is slow to import, so only `response` and `check` may need it."""

    __slots__ = ("body", "headers", "method", "status", "url")

    def __init__(self, frame: Frame, method: str) -> None:
        head, self.body = frame
        self.method = method
        self.status: int = head["status"]
        self.headers: list[list[str]] = head["headers"]
        self.url: str = head["url"]

    def header(self, wanted: str) -> str:
        return ", ".join([value for name, value in self.headers if name == wanted])

    def response(self) -> httpx.Response:
        import httpx

        # The helper has undone any compression.
        headers = [
            (name.encode(), value.encode())
            for name, value in self.headers
            if name != "content-encoding"
        ]

        return httpx.Response(
            self.status,
            headers=headers,
            stream=httpx.ByteStream(self.body),
            request=httpx.Request(self.method, self.url),
        )

    def read_response(self) -> httpx.Response:
        response = self.response()
        response.read()

        return response

    def check(self, function: str) -> None:
        if 200 <= self.status < 300:
            return

        import httpx

        response = self.read_response()
        status = f"{self.status} {response.reason_phrase}".rstrip()
        text = self.body[:ERROR_BODY_BYTES].decode("utf-8", "replace").strip()

        raise httpx.HTTPStatusError(
            f"{function} returned {status}" + (f": {text}" if text else ""),
            request=response.request,
            response=response,
        )

    def take_value(self) -> Any:
        """Parsed JSON, else text, else bytes.  It lets go of the body."""
        body, self.body = self.body, b""

        if not body:
            return None

        media = self.header("content-type").lower()
        textual = not media or "json" in media

        try:
            text = body.decode(_charset(media))
        except (LookupError, UnicodeError):
            return body.decode("utf-8", "replace") if _is_text(media) else body

        # Many APIs give their JSON the wrong media type.
        if textual or text[:64].lstrip("\ufeff \t\r\n")[:1] in ("{", "["):
            kept = None if textual or _is_text(media) else body
            del body

            try:
                return load(text.lstrip("\ufeff \t\r\n"))
            except (ValueError, RecursionError):
                return text if kept is None else kept

        return text if _is_text(media) else body


def _charset(media: str) -> str:
    return media.partition("charset=")[2].partition(";")[0].strip('" ') or "utf-8"


def _is_text(media: str) -> bool:
    return "charset=" in media or any(mark in media for mark in _TEXT_MARKS)
