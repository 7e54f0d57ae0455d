"""JSON, by the json module's own C code."""

from __future__ import annotations

from _codecs import utf_8_decode
from _json import encode_basestring, encode_basestring_ascii, make_encoder, make_scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LARGE_BYTES = 1 << 20
_PART_BYTES = 1 << 16
_NOT_JSON = ("\0\\", "\\u000", "\\u001", "\\b", "\\f")


class _Decoding:
    strict = True
    object_hook = object_pairs_hook = None
    parse_constant = parse_float = float
    parse_int = int


def _refuse(value: object) -> None:
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


_scan = make_scanner(_Decoding)  # type: ignore[arg-type]
_encode = make_encoder(
    None, _refuse, encode_basestring, None, ":", ",", False, False, False
)


def dump_text(value: object) -> str:
    """On one line."""
    return "".join(_encode(value, 0))


def dump(value: object) -> bytes:
    """A lone surrogate comes out as its own escape."""
    return dump_text(value).encode("utf-8", "backslashreplace")


def dump_narrow(value: object, to_utf8: Callable[[str], bytes]) -> bytes:
    """Slower than dump_text(), but one emoji does not widen the whole text."""

    def quote(text: str) -> str:
        return to_utf8(encode_basestring(text)).decode("latin-1")

    encode = make_encoder(None, _refuse, quote, None, ":", ",", False, False, False)

    return "".join(encode(value, 0)).encode("latin-1")


def json_text(data: bytes) -> str:
    """UTF-8 JSON as text for load(), in little memory.

    Python stores every character of a string at the width of its widest, so
    one emoji would make a large text four times as large.  Escapes avoid that.
    """
    if len(data) < _LARGE_BYTES or data.isascii():
        return data.decode()

    sample = data[::251]

    if 2 * sum(byte > 127 for byte in sample) > len(sample):
        return data.decode()

    text, start = "", 0

    while start < len(data):
        end = start + _PART_BYTES
        part, size = utf_8_decode(data[start:end], "strict", end >= len(data))

        # An escape stays in one part.  The odd backslash has none to pair with.
        if end < len(data) and (len(part) - len(part.rstrip("\\"))) % 2:
            part, size = part[:-1], size - 1

        text += part if part.isascii() else _escape(part)
        start += size

    return text


def _escape(part: str) -> str:
    """Escapes all but ASCII.  NUL stands in for the text's own backslashes."""
    part = encode_basestring_ascii(part)[1:-1].replace("\\\\", "\0")

    for escape, character in ('\\"', '"'), ("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"):
        part = part.replace(escape, character)

    # The escapes must not make valid JSON of what was none.
    if any(map(part.replace("\0\0", "").__contains__, _NOT_JSON)):
        raise ValueError("Invalid escape or control character")

    return part.replace("\0", "\\")


def load(text: str) -> Any:
    """As json.loads()."""
    try:
        value, end = _scan(text, 0)
    except (StopIteration, SystemError, ValueError):
        pass
    else:
        if not text[end:].strip(" \t\r\n"):
            return value

        del value

    import json

    return json.loads(text)
