"""Work done ahead, so that a script does not pay for it."""

from __future__ import annotations

import os
import select
import sys
from _socket import socketpair

from mce._execution import execute
from mce._imports import importer
from mce._wire import pack, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mce._packages import Packages
    from mce._wire import Frame

# What scripts import most, and is cheap to hold and to fork.
COMMON_MODULES = "collections enum re json datetime typing copy".split()

IDLE_SECONDS = 0.25

# The interpreter adapts code to its use only after a few runs.
_CALLS = 16

_SCRIPT = b"""\
from rehearsal.functions import get_thing
calls = 1
def main():
    things = [get_thing(name=f"a{n}")["items"][:1] for n in range(calls)]
    print(len(things))
    return {"things": things, "half": 0.5}
result = main()
"""

_MODULE = b"""\
from mce import Api as _Api
_api = _Api("rehearsal")
@_api.operation("GET", "/things/{name}", wire={"name": "Name"})
def get_thing(name, limit=None): ...
"""


def rehearse() -> None:
    """Runs a script against answers that are already waiting.

    This touches the pages and fills the caches that a real one will need.
    """
    ours, theirs = socketpair()
    reply = {
        "type": "reply",
        "status": 200,
        "headers": [["content-type", "application/json"]],
        "url": "https://rehearsal.mce.invalid/things/a",
    }
    run = {
        "type": "run",
        "servers": ["rehearsal"],
        "params": {"calls": _CALLS},
        "max_parallel_calls": 1,
        "max_print_bytes": 4096,
        "max_request_bytes": 4096,
        "max_result_bytes": 4096,
    }

    body = b'{"items": [{"id": 1.5}]}'

    os.write(
        theirs.fileno(),
        pack(run, _SCRIPT)
        + pack({"type": "module", "id": 1, "missing": {}}, _MODULE)
        + b"".join(pack({**reply, "id": 2 + n}, body) for n in range(_CALLS)),
    )

    wire.open(ours.fileno(), ours.fileno())
    execute(*wire.receive())
    importer.forget()
    ours.close()
    theirs.close()


def preload(packages: Packages) -> None:
    for name in COMMON_MODULES + packages.to_preload:
        __import__(name)


class _NotNeeded(BaseException):
    pass


class _Lookout:
    """For sys.meta_path: ends a slow import when a script comes with no use for it."""

    def __init__(self, fd: int, packages: Packages) -> None:
        self.run: Frame | None = None
        self._fd = fd
        self._packages = packages

    def has_run(self, wait: float = 0) -> bool:
        if self.run is None and select.select([self._fd], [], [], wait)[0]:
            self.run = wire.receive()

        return self.run is not None

    def find_spec(self, name: str, *_: object) -> None:
        # Only between a package's own modules, so that no other is left half made.
        if name.partition(".")[0] in self._packages.names and self.has_run():
            if self.run and not self._packages.may_be_used_by(self.run[1]):
                raise _NotNeeded


def preload_until_run(fd: int, packages: Packages) -> Frame:
    """Under load a script comes at once, and then no time is spent on this."""
    lookout = _Lookout(fd, packages)

    if not lookout.has_run(IDLE_SECONDS):
        sys.meta_path.insert(0, lookout)

        try:
            for name in COMMON_MODULES + packages.to_preload:
                if not lookout.has_run():
                    __import__(name)
        except (_NotNeeded, Exception):
            pass  # a script that imports it gets the error

        sys.meta_path.remove(lookout)

    return lookout.run or wire.receive()
