"""The limit on a script's processor time, and the line at which time ran out.

SIGXCPU means that time is up: from the kernel for processor time, and from
process 1 for the helper's clock.  The script's process then writes its stack to
a pipe.  faulthandler does so in C, so a long call in C cannot put it off.
"""

from __future__ import annotations

import faulthandler
import os
import resource
import select
from _signal import SIGXCPU  # type: ignore[import-not-found]
from time import monotonic, process_time

from mce._script import FILENAME

STACK_FD = 4
STACK_WAIT_SECONDS = 0.4

_MAX_STACK_BYTES = 1 << 20
_SCRIPT_LINE = f'File "{FILENAME}", line '.encode()


def prepare() -> None:
    """Once in process 1; each child has a pipe of its own at STACK_FD."""
    faulthandler.register(SIGXCPU, STACK_FD)


def limit_processor_time(seconds: int) -> None:
    """A script that ignores the signal is killed a second later."""
    ceiling = resource.getrlimit(resource.RLIMIT_CPU)[1]
    hard = int(process_time()) + 1 + seconds + 1

    if ceiling != resource.RLIM_INFINITY:
        hard = min(hard, ceiling)

    resource.setrlimit(resource.RLIMIT_CPU, (hard - 1, hard))


def read_line_number(pipe: int) -> int | None:
    """The innermost line of the script, in the newest thread that runs it."""
    deadline = monotonic() + STACK_WAIT_SECONDS
    stack = b""

    while len(stack) < _MAX_STACK_BYTES and (left := deadline - monotonic()) > 0:
        if select.select([pipe], [], [], left)[0]:
            stack += os.read(pipe, 65536)

        number, complete, _ = stack.partition(_SCRIPT_LINE)[2][:10].partition(b" ")

        if complete:
            return int(number) if number.isdigit() else None

    return None
