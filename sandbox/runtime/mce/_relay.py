"""Carries bytes between the helper and the process that runs a script.

The script never holds the sandbox's input, so it cannot keep that open
once the helper has gone.  The bytes pass only through memory that no child
inherits, so a later execution cannot find them.
"""

from __future__ import annotations

import os
import select
from select import POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDHUP
from time import monotonic

from mce._system import private_buffer
from mce._wire import PREFIX

STDIN, STDOUT = 0, 1
BUFFER_BYTES = 65536
GRACE_SECONDS = 2

# How a "run" frame's head begins, and enough of it to hold the number too.
_RUN = b'{"type":"run","timeout_ms":'
_RUN_BYTES = len(_RUN) + 20
_STOP = b'{"type":"stop"}'
_CLOSED = POLLHUP | POLLRDHUP | POLLERR


class TimeIsUp(Exception):
    """The helper has said "stop", or the script has used up its processor time."""


class Relay:
    """It exits when the helper's stream closes, or when time is up."""

    def __init__(self, hold_seconds: int) -> None:
        self._hold_seconds = hold_seconds
        self._down_buffer = private_buffer(BUFFER_BYTES)
        self._down = memoryview(self._down_buffer)
        self._up = memoryview(private_buffer(BUFFER_BYTES))

        # Of the helper's bytes: those in the buffer that are not yet passed
        # on, and how many more belong to the frame that they start in.
        self._start = self._end = self._frame_left = 0

        # When the script's time is up; None until it has come.
        self._limit: float | None = None
        self._timeout = 0.0
        self._jammed_since: float | None = None

        os.set_blocking(STDIN, False)
        os.set_blocking(STDOUT, False)

    def carry(self, greeting: memoryview, child: int, stack: int) -> None:
        """Sends the greeting, and returns when the child has closed its socket.

        Raises TimeIsUp on a "stop" frame, or when the pipe `stack` has data.
        """
        poller = select.poll()
        poller.register(STDIN, POLLIN | POLLRDHUP)
        poller.register(child, POLLIN)
        poller.register(stack, POLLIN)

        self._limit = self._jammed_since = None
        self._write_up(greeting)

        while True:
            jammed = self._start < self._end and not self._pass_down(child)

            if jammed != (self._jammed_since is not None):
                self._jammed_since = monotonic() if jammed else None
                poller.modify(STDIN, POLLRDHUP if jammed else POLLIN | POLLRDHUP)
                poller.modify(child, POLLIN | POLLOUT if jammed else POLLIN)

            for fd, events in poller.poll(self._milliseconds_left()):
                if fd == STDIN:
                    self._read_down(events)
                elif fd == stack:
                    raise TimeIsUp
                elif events != POLLOUT and not self._pass_up(child):
                    return

    def _milliseconds_left(self) -> float | None:
        """The helper keeps the real clock; this one is for when it has gone."""
        if self._limit is None:
            return None

        deadline = self._limit + self._hold_seconds

        # A script that takes no answers is not waiting for an admin, and may be
        # keeping the engine from passing on the end of the stream.
        if self._jammed_since is not None:
            deadline = min(deadline, max(self._limit, self._jammed_since))

        left = deadline + GRACE_SECONDS - monotonic()

        if left <= 0:
            os._exit(1)

        return left * 1000

    def _read_down(self, events: int) -> None:
        if events & _CLOSED:
            os._exit(0)

        # What is left, if anything, is the first few bytes of a frame.
        kept = self._end - self._start

        if kept:
            self._down_buffer.move(0, self._start, kept)

        size = os.readv(STDIN, [self._down[kept:]])

        if size == 0:
            os._exit(0)

        self._start, self._end = 0, kept + size

        # The helper is there, and may have stopped its clock meanwhile.
        if self._limit is not None:
            self._limit = monotonic() + self._timeout

    def _pass_down(self, child: int) -> bool:
        """False if the child takes no more for now.

        Answers to an earlier child are dropped: a new one starts at "run".
        """
        while self._start < self._end:
            if self._frame_left == 0 and not self._begin_frame():
                break

            size = min(self._frame_left, self._end - self._start)

            try:
                if self._limit is not None:
                    size = os.write(child, self._down[self._start : self._start + size])
            except BlockingIOError:
                return False
            except ConnectionError:
                pass

            self._start += size
            self._frame_left -= size

        return True

    def _begin_frame(self) -> bool:
        head = self._start + PREFIX.size

        if self._end < head:
            return False

        head_size, blob_size = PREFIX.unpack_from(self._down, self._start)

        if head_size == len(_STOP):
            if self._end < head + head_size:
                return False

            if self._down[head : head + head_size] == _STOP:
                raise TimeIsUp

        if self._limit is None and head_size >= _RUN_BYTES:
            if self._end < head + _RUN_BYTES:
                return False

            self._start_clock(head)

        self._frame_left = PREFIX.size + head_size + blob_size

        return True

    def _start_clock(self, head: int) -> None:
        """If this is the head of a "run"."""
        buffer, number = self._down_buffer, head + len(_RUN)

        if buffer.find(_RUN, head, number) != -1:
            timeout_ms = int(buffer[number : buffer.find(b",", number)])
            self._timeout = timeout_ms / 1000
            self._limit = monotonic() + self._timeout

    def _pass_up(self, child: int) -> bool:
        """False at the end of the child's stream."""
        try:
            size = os.readv(child, [self._up])
        except BlockingIOError:
            return True
        except ConnectionError:
            return False

        self._write_up(self._up[:size])

        return size > 0

    def _write_up(self, data: memoryview) -> None:
        while data:
            try:
                data = data[os.write(STDOUT, data) :]
            except BlockingIOError:
                poller = select.poll()
                poller.register(STDIN, POLLRDHUP)
                poller.register(STDOUT, POLLOUT)

                if STDIN in dict(poller.poll(self._milliseconds_left())):
                    os._exit(0)
            except ConnectionError:
                os._exit(0)
