"""Files that a script hands to the user, and files that it fetches."""

from __future__ import annotations

from _thread import allocate_lock
from io import BytesIO, StringIO

from mce._reply import Reply, fault_error
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mce._wire import Head

PART_BYTES = 255 * 1024

_OFFICE = "application/vnd.openxmlformats-officedocument"

# What Python's own table lacks.
_MEDIA_TYPES = {
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "pptx": f"{_OFFICE}.presentationml.presentation",
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    "gz": "application/gzip",
    "md": "text/markdown",
    "webp": "image/webp",
    "yaml": "application/yaml",
    "yml": "application/yaml",
}

_attaching = allocate_lock()


def _guess(name: str, is_text: bool) -> str:
    from mimetypes import types_map

    extension = name.rpartition(".")[2].lower() if "." in name else ""
    fallback = "text/plain" if is_text else "application/octet-stream"

    return _MEDIA_TYPES.get(extension) or types_map.get("." + extension, fallback)


def attach(name: str, data: Any, media_type: str | None = None) -> None:
    """Hands the user a file, of text or bytes.  The result's `files` lists it."""
    if isinstance(data, (BytesIO, StringIO)):
        data = data.getvalue()

    if not isinstance(name, str) or not isinstance(media_type, (str, type(None))):
        raise TypeError('attach() takes a name first: attach("report.csv", text)')

    if not isinstance(data, (str, bytes, bytearray, memoryview)):
        raise TypeError(
            f"attach() takes text or bytes, not {type(data).__name__}; write it out "
            "first, as json.dumps() does, or save it to a BytesIO"
        )

    media_type = media_type or _guess(name, isinstance(data, str))
    view = memoryview(data.encode() if isinstance(data, str) else data).cast("B")
    head: Head = {"name": name[-1024:], "media_type": media_type, "size": len(view)}

    with _attaching:
        for start in range(0, len(view) or 1, PART_BYTES):
            part = bytes(view[start : start + PART_BYTES])
            answer, _ = wire.ask({"type": "attach", **head}, part)
            head = {}

            if answer["type"] == "fault":
                answer["message"] = f"attach({name!r}): {answer['message']}"
                raise fault_error(answer)


def download(url: Any) -> bytes:
    """The file at a URL that an API gave, or at the end of a 3xx response."""
    response = getattr(url, "response", url)  # of an HTTPStatusError

    if redirected := hasattr(response, "status_code"):
        if response.is_success:
            return bytes(response.content)

        if not response.has_redirect_location:
            response.raise_for_status()

        url = response.url.join(response.headers["location"])

    frame = wire.ask({"type": "download", "url": str(url), "redirected": redirected})

    if frame[0]["type"] == "fault":
        raise fault_error(frame[0], "GET", str(url))

    reply = Reply(frame, "GET")
    reply.check("download")

    return reply.body
