"""Carries bytes between the helper and the process that runs a script.

The script never holds the sandbox's own stream, so it cannot keep that open
once the helper has gone.  The bytes pass only through memory that no child
inherits, so a later execution cannot find them.
"""

from __future__ import annotations

import os
import select
import struct
from select import POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDHUP
from time import monotonic

from mce._system import private_buffer
from mce._wire import PREFIX

STDIN, STDOUT = 0, 1
BUFFER_BYTES = 65536
GRACE_SECONDS = 2

# A child's first bytes, sent before any of the script runs: its time limit.
CLOCK = struct.Struct("d")

_RUN = b'{"type":"run"'
_CLOSED = POLLHUP | POLLRDHUP | POLLERR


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
        self._running = False

        os.set_blocking(STDIN, False)
        os.set_blocking(STDOUT, False)

    def announce(self, frame: memoryview) -> None:
        self._write_up(frame, monotonic() + 60)

    def carry(self, child: int) -> None:
        """Returns when the child has closed its socket."""
        poller = select.poll()
        poller.register(STDIN, POLLIN | POLLRDHUP)
        poller.register(child, POLLIN)

        self._running = False
        jammed_since = 0.0
        limit = deadline = 0.0

        while True:
            # A script that takes no replies is not waiting for an admin.
            until = max(limit, jammed_since + GRACE_SECONDS) if jammed_since else 1e18
            left = min(deadline, until) - monotonic() if deadline else None

            if left is not None and left <= 0:
                os._exit(1)

            for fd, events in poller.poll(left and left * 1000):
                if fd == STDIN:
                    self._read_down(events)
                elif events == POLLOUT:
                    pass
                elif not deadline:
                    clock = os.read(child, CLOCK.size)

                    if len(clock) < CLOCK.size:
                        return

                    limit = monotonic() + CLOCK.unpack(clock)[0]
                    deadline = limit + self._hold_seconds + GRACE_SECONDS
                elif not self._pass_up(child, deadline):
                    return

            jammed = self._start < self._end and not self._pass_down(child)

            if jammed != bool(jammed_since):
                jammed_since = monotonic() if jammed else 0.0
                poller.modify(STDIN, POLLRDHUP if jammed else POLLIN | POLLRDHUP)
                poller.modify(child, POLLIN | POLLOUT if jammed else POLLIN)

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

    def _pass_down(self, child: int) -> bool:
        """False if the child takes no more for now.

        Answers to an earlier child are dropped: a new one starts at "run".
        """
        while self._start < self._end:
            if self._frame_left == 0 and not self._begin_frame():
                break

            size = min(self._frame_left, self._end - self._start)

            try:
                if self._running:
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

        if self._end < head + len(_RUN):
            return False

        head_size, blob_size = PREFIX.unpack_from(self._down, self._start)
        self._frame_left = PREFIX.size + head_size + blob_size

        if self._down_buffer.find(_RUN, head, head + len(_RUN)) != -1:
            self._running = True

        return True

    def _pass_up(self, child: int, deadline: float) -> bool:
        try:
            size = os.readv(child, [self._up])
        except BlockingIOError:
            return True
        except ConnectionError:
            return False

        self._write_up(self._up[:size], deadline)

        return size > 0

    def _write_up(self, data: memoryview, deadline: float) -> None:
        while data:
            try:
                data = data[os.write(STDOUT, data) :]
            except BlockingIOError:
                left = deadline - monotonic()

                if left <= 0 or not select.select([], [STDOUT], [], left)[1]:
                    os._exit(1)
            except ConnectionError:
                os._exit(0)
