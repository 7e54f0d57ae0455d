"""What a write gives when this run did not send it, and has no reply for it.

That happens in a dry run, and after a resume.  The script goes on for as long
as it does not look inside.  If it does, the helper ends the execution, so no
"except" can turn the gap into a wrong value.
"""

from __future__ import annotations

import sys

from mce._prints import prints
from mce._script import FILENAME
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, NoReturn

    import httpx

_USES = """add bool bytes contains eq float format ge getitem gt index int iter le
len lt mul ne radd rmul setitem str sub rsub or ror"""


def stop(write: int) -> NoReturn:
    """`write` is its number in the journal, or 0 in a plan."""
    frame: FrameType | None = sys._getframe()

    while frame is not None and frame.f_code.co_filename != FILENAME:
        frame = frame.f_back

    prints.drain()
    wire.send({"type": "stuck", "write": write, "line": frame and frame.f_lineno})

    while True:
        wire.wait(0)


class Absent:
    __slots__ = ("_write",)

    def __init__(self, write: int) -> None:
        self._write = write

    def __repr__(self) -> str:
        return stop(self._write) if self._write else "<no reply in a dry run>"

    def __getattr__(self, _name: str) -> NoReturn:
        stop(self._write)

    def _use(self, *_arguments: object) -> NoReturn:
        stop(self._write)

    def _as_result(self) -> None:
        """A dry run's result shows null, but a real one must not."""
        if self._write:
            stop(self._write)


for _use in _USES.split():
    setattr(Absent, f"__{_use}__", Absent._use)


def absent_response(write: int, request: httpx.Request) -> httpx.Response:
    """One that has succeeded, and has no body to look at."""
    import httpx

    def use(*_arguments: object, **_options: object) -> Any:
        stop(write)

    members = {"json": use, "text": property(use), "content": property(use)}
    kind: type[httpx.Response] = type("Response", (httpx.Response,), members)

    return kind(200, stream=httpx.ByteStream(b""), request=request)
