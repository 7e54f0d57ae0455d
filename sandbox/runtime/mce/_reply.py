"""The helper's answer to a call: a reply, or a fault to raise."""

from __future__ import annotations

from mce._codec import json_text, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    import httpx

    from mce._wire import Frame, Head

ERROR_BODY_BYTES = 2048
QUOTED_BYTES = 200
MAX_SHOWN_ERRORS = 5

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

_BLANKS = " \t\r\n"
_BOM = b"\xef\xbb\xbf"


class ToolError(Exception):
    """A tool of an MCP server has failed.  The message is the server's."""

    __module__ = "mce"


class GraphQLError(Exception):
    """A GraphQL reply has `errors`.  `data` is as much of the value as came."""

    __module__ = "mce"
    errors: list[Any]
    data: Any
    status_code: int


def _graphql_error(function: str, status: int, body: Any) -> GraphQLError:
    errors = body["errors"] if type(body["errors"]) is list else [body["errors"]]
    messages = []

    for each in errors[:MAX_SHOWN_ERRORS]:
        facts = each if type(each) is dict else {}
        path = facts.get("path")
        place = f" (at {'.'.join(map(str, path))})" if type(path) is list else ""
        messages.append(f"{facts.get('message', each)}{place}")

    if len(errors) > MAX_SHOWN_ERRORS:
        messages.append(f"and {len(errors) - MAX_SHOWN_ERRORS} more")

    error = GraphQLError(f"{function}: {'; '.join(messages)}")
    error.errors, error.data, error.status_code = errors, body["data"], status

    return error


def fault_error(head: Head, method: str = "GET", url: str = "") -> Exception:
    kind, message = head["kind"], head["message"]

    if kind not in _TRANSPORT_FAULTS:
        return _FAULTS.get(kind, RuntimeError)(message)

    import httpx

    error: type[httpx.RequestError] = getattr(httpx, _TRANSPORT_FAULTS[kind])

    return error(message, request=httpx.Request(method, url))


def _part(part: Any) -> Any:
    from binascii import a2b_base64

    if type(part) is not dict or list(part) != ["$base64"]:
        return part

    try:
        return a2b_base64(part["$base64"], strict_mode=True)
    except ValueError:
        raise ValueError(
            "the tool has run, but bytes in its result cannot be read: they held a "
            "credential, which was masked, or they are not in Base64"
        ) from None


class Reply:
    """httpx is slow to import, so only `response` and `check` may need it."""

    __slots__ = (
        "absent",
        "body",
        "charset",
        "form",
        "headers",
        "method",
        "raises",
        "status",
        "url",
    )

    def __init__(self, frame: Frame, method: str) -> None:
        head, self.body = frame
        self.method = method
        self.status: int = head["status"]
        self.headers: list[list[str]] = head["headers"]
        self.url: str = head["url"]
        self.form: str = head.get("form", "")
        self.raises: str = head.get("raises", "")
        self.charset: str = head.get("charset", "")
        self.absent: int | None = head.get("absent")

    def header(self, wanted: str) -> str:
        return ", ".join([value for name, value in self.headers if name == wanted])

    def response(self) -> httpx.Response:
        import httpx

        if self.absent is not None:
            from mce._absent import absent_response

            return absent_response(self.absent, httpx.Request(self.method, self.url))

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
        if self.raises == "ToolError":
            raise ToolError(f"{function}: {self.body.decode('utf-8', 'replace')}")

        if self.raises == "GraphQLError":
            raise _graphql_error(function, self.status, self._take_json())

        if 200 <= self.status < 300:
            return

        import httpx

        response = self.read_response()
        status = f"{self.status} {response.reason_phrase}".rstrip()
        text = self.body[:ERROR_BODY_BYTES].decode("utf-8", "replace").strip()

        if wait := self.header("retry-after")[:40]:
            when = f"in {wait} seconds" if wait.isdecimal() else f"at {wait}"
            status += f" (try again {when})"

        raise httpx.HTTPStatusError(
            f"{function} returned {status}" + (f": {text}" if text else ""),
            request=response.request,
            response=response,
        )

    def take_value(self) -> Any:
        """The body in the form that the helper names.  It lets go of the bytes."""
        if self.form == "json":
            return self._take_json()

        if self.form == "parts":
            return [_part(part) for part in self._take_json()]

        body, self.body = self.body, b""

        if self.form == "bytes":
            return body

        if not body:
            return None

        try:
            if not self.form:
                return load(self._json_text(body))
        except (LookupError, ValueError, RecursionError):
            pass

        try:
            return body.decode(self.charset or "utf-8").removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            return body

    def _json_text(self, body: bytes) -> str:
        if self.charset:
            return body.decode(self.charset).removeprefix("\ufeff").lstrip(_BLANKS)

        return json_text(body.removeprefix(_BOM).lstrip(_BLANKS.encode()))

    def _take_json(self) -> Any:
        start = self.body[:QUOTED_BYTES]

        try:
            text = self._json_text(self.body)
            self.body = b""

            return load(text) if text else None
        except (LookupError, ValueError, RecursionError) as error:
            cause = str(error)

        import httpx

        raise httpx.DecodingError(
            f"{self.method} {self.url.partition('?')[0]} answered {self.status}, but "
            f"its JSON is cut off or invalid ({cause}). It starts with {start!r}; "
            "fn.raw(...).content has the bytes",
            request=httpx.Request(self.method, self.url),
        )
