"""JSON, by the json module's own C code."""

from __future__ import annotations

from _json import encode_basestring, make_encoder, make_scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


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
