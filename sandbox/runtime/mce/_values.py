"""Python values as JSON: exactly, or not at all."""

from __future__ import annotations

import sys
from _collections_abc import Iterator, Mapping, MappingView, Sequence, Set
from io import BytesIO, StringIO
from math import isfinite
from types import GeneratorType, SimpleNamespace

from mce._codec import dump

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from datetime import timedelta
    from typing import Any

MAX_DEPTH = 128

_SCALARS = frozenset((str, int, bool, type(None)))

# Types for which str() is the value's standard text.  They are known by name,
# so that their modules need not be imported.
_TEXTUAL = frozenset(
    """AnyUrl Decimal Fraction MultiHostUrl PurePath URL UUID Url UserString
    ZoneInfo _BaseUrl _IPAddressBase""".split()
)

_HINTS = {
    "Match": "use its group() or groups()",
    "Response": "use its json(), text or status_code",
    "async_generator": "write [item async for item in ...] in an async main",
    "coroutine": "await it in an async main",
}


def is_plain(value: Any, depth: int = 0) -> bool:
    """Whether the value is JSON as it stands, and so needs no copy."""
    kind = type(value)

    if kind is dict:
        for key in value:
            if type(key) is not str:
                return False

        value = value.values()
    elif kind is float:
        return isfinite(value)
    elif kind is not list and kind is not tuple:
        return kind in _SCALARS

    if depth >= MAX_DEPTH:
        return False

    for item in value:
        if type(item) not in _SCALARS and not is_plain(item, depth + 1):
            return False

    return True


def _duration(span: timedelta) -> str:
    """ISO 8601, as in appendix A of RFC 3339."""
    size = abs(span)
    minutes, seconds = divmod(size.seconds, 60)
    fraction = f".{size.microseconds:06}".rstrip("0").rstrip(".")
    clock = f"{minutes // 60}H" if minutes >= 60 else ""
    clock += f"{minutes % 60}M" if minutes % 60 else ""
    clock += f"{seconds}{fraction}S" if seconds or fraction or not size else ""

    return (
        ("-P" if span.days < 0 else "P")
        + (f"{size.days}D" if size.days else "")
        + (f"T{clock}" if clock else "")
    )


def _time_text(value: Any) -> str | None:
    module = sys.modules.get("datetime")

    if module is None:
        return None

    if isinstance(value, module.timedelta):
        return _duration(value)

    # RFC 3339 demands an offset, and a sandbox's local time is UTC.
    if isinstance(value, module.datetime) and value.utcoffset() is None:
        value = value.replace(tzinfo=module.timezone.utc)

    # Nor may an offset have seconds, as those of old local times do.
    if isinstance(value, module.datetime) and value.utcoffset().seconds % 60:
        value = value.astimezone(module.timezone.utc)

    if isinstance(value, (module.date, module.time)):
        return str(value.isoformat())

    return None


def _from_data_package(value: Any) -> Any:
    """A value of numpy or pandas in Python's own types, or else as it is."""
    name = type(value).__name__

    if name in ("NAType", "NaTType"):
        return None

    if name in ("Interval", "Period"):
        return str(value)

    if name == "DataFrame":
        # An index that only counts the rows is dropped.  Any other may be data.
        counts = value.index.name is None and list(value.index) == [*range(len(value))]
        frame = value if counts else value.reset_index()

        return [
            _Pairs(zip(frame.columns, row, strict=True))
            for row in frame.itertuples(False, None)
        ]

    if name == "Series":
        return _Pairs(value.items())

    # In nanoseconds, tolist() would give a bare number.
    if name in ("datetime64", "timedelta64", "ndarray") and value.dtype.kind in "Mm":
        value = value.astype(f"{value.dtype.kind}8[us]")

    return value.tolist() if hasattr(value, "tolist") else value


class _Pairs(list[tuple[object, object]]):
    """An object's members.  A dict would drop a repeated key in silence."""


def _is_textual(kind: type) -> bool:
    """The script's own class may have one of those names."""
    return any(
        base.__name__ in _TEXTUAL and base.__module__ != "__main__"
        for base in kind.__mro__
    )


class Converter:
    """Copies a value into JSON's own types.  Errors name the path."""

    by_alias = False

    def __init__(self, root: str) -> None:
        self._root = root
        self._path: list[str | int] = []
        self._open: set[int] = set()

    def binary(self, value: bytes) -> object:
        raise NotImplementedError

    def not_finite(self, value: float) -> object:
        raise NotImplementedError

    def absent(self, value: Any) -> object:
        """The reply of a write that this run did not send."""
        return value._use()

    def where(self) -> str:
        steps = [f"[{step!r}]" for step in self._path]

        if len(steps) > 12:
            steps[8:-2] = ["..."]

        return self._root + "".join(steps)

    def convert(self, value: Any) -> object:
        if type(value) in _SCALARS:
            return value

        if type(value).__module__ == "mce._absent":
            return self.absent(value)

        if "enum" in sys.modules and isinstance(value, sys.modules["enum"].Enum):
            return self.convert(value.value)

        if isinstance(value, (str, int)):
            return value

        if isinstance(value, float):
            return value if isfinite(value) else self.not_finite(value)

        if isinstance(value, (bytes, bytearray, memoryview)):
            return self.binary(bytes(value))

        if id(value) in self._open:
            raise ValueError(f"{self.where()} contains itself; break the cycle")

        if len(self._open) >= MAX_DEPTH:
            raise ValueError(f"{self.where()} is nested over {MAX_DEPTH} deep")

        self._open.add(id(value))
        converted = self._compound(value)
        self._open.remove(id(value))

        return converted

    def _compound(self, value: Any) -> object:
        if isinstance(value, _Pairs):
            return self._object(value)

        if isinstance(value, (list, tuple)):
            return self._array(value)

        if isinstance(value, Mapping):
            return self._object(value.items())

        if isinstance(value, (set, frozenset)):
            return self._array(_in_order(value))

        if isinstance(value, (BytesIO, StringIO)):
            return self.convert(value.getvalue())

        if type(value).__module__.partition(".")[0] in ("numpy", "pandas"):
            if (plain := _from_data_package(value)) is not value:
                return self.convert(plain)

        if (text := _time_text(value)) is not None:
            return text

        kind = type(value)

        if _is_textual(kind):
            return str(value)

        if hasattr(kind, "model_dump"):
            return self.convert(value.model_dump(by_alias=self.by_alias))

        if hasattr(kind, "__dataclass_fields__"):
            names = [field.name for field in sys.modules["dataclasses"].fields(value)]
            return self._object((name, getattr(value, name)) for name in names)

        if isinstance(value, SimpleNamespace):
            return self._object(vars(value).items())

        if isinstance(value, BaseException):
            return {"error": f"{kind.__name__}: {value}"}

        if isinstance(value, (Iterator, Sequence, Set, MappingView)):
            return self._array(value)  # type: ignore[arg-type]

        hint = "call it" if callable(value) else "use its fields, or a dataclass"
        raise TypeError(
            f"{self.where()} is of type {kind.__name__}, which has no JSON form; "
            + _HINTS.get(kind.__name__, hint)
        )

    def _array(self, items: Iterable[object]) -> list[object]:
        array = []
        self._path.append(0)

        for index, item in enumerate(items):
            self._path[-1] = index
            array.append(self.convert(item))

        self._path.pop()

        return array

    def _object(self, pairs: Iterable[tuple[object, object]]) -> dict[str, object]:
        members: dict[str, object] = {}

        for key, item in pairs:
            name = key if type(key) is str else self._key(key)

            if name in members:
                raise ValueError(
                    f"{self.where()} has two keys that are both {name!r} in JSON; "
                    "rename one"
                )

            self._path.append(name)
            members[name] = self.convert(item)
            self._path.pop()

        return members

    def _key(self, key: object) -> str:
        if isinstance(key, float) and not isfinite(key):
            return str(key)

        if isinstance(key, bytes):
            return key.decode("utf-8", "backslashreplace")

        plain = self.convert(key)

        return str.__str__(plain) if isinstance(plain, str) else dump(plain).decode()


def _in_order(items: Set[Any]) -> Iterable[object]:
    try:
        return sorted(items)
    except TypeError:
        return items


class ResultConverter(Converter):
    def __init__(self) -> None:
        super().__init__("result")
        self.warnings: dict[str, str] = {}  # the first of each kind

    def binary(self, value: bytes) -> object:
        from binascii import b2a_base64

        return {"$base64": b2a_base64(value, newline=False).decode()}

    def absent(self, value: Any) -> object:
        return value._as_result()

    def not_finite(self, value: float) -> object:
        self._warn(f"is {value}: JSON has no NaN or infinity, so each became null")

        return None

    def _compound(self, value: Any) -> object:
        is_listing = type(value).__module__ == "mce._listing"

        if (is_listing and value.used_up) or (
            isinstance(value, GeneratorType) and value.gi_frame is None
        ):
            self._warn("is a generator that was already used up; keep list(...) of it")

        return super()._compound(value)

    def _warn(self, what: str) -> None:
        if what not in self.warnings:
            self.warnings[what] = f"{self.where()} {what}"


class ArgumentConverter(Converter):
    """Bytes go to `blob`, and leave their place in it behind."""

    by_alias = True

    def __init__(self, function: str) -> None:
        super().__init__(f"{function}(): arguments")
        self.blob = bytearray()

    def binary(self, value: bytes) -> object:
        self.blob += value

        return {"$mce.bytes": [len(self.blob) - len(value), len(value)]}

    def not_finite(self, value: float) -> object:
        raise ValueError(f"{self.where()} is {value}, which JSON cannot carry")
