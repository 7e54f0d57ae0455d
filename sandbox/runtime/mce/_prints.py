"""sys.stdout and sys.stderr of a script.

A line is sent at once, so that it outlives a kill.  In a flood, lines are
gathered and a timer sends them, leaving out what the helper would not keep.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import io

from mce._wire import pack, wire

BURST_LINES = 256
BATCH_CHARS = 262144
DELAY_SECONDS = 0.02


class Prints(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._armed = True  # so that no timer is set before it has a handler
        self.begin(0)

    def install(self) -> None:
        signal.signal(signal.SIGALRM, self._on_timer)
        self._armed = False

    def begin(self, max_bytes: int) -> None:
        """Starts the prints of an outcome."""
        self._max_bytes = max_bytes
        self._head_left = max_bytes
        self._burst_left = BURST_LINES
        self._held = 0

    def is_empty(self) -> bool:
        return not self._parts and self._head_left == self._max_bytes

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")

        size = len(text)
        self._parts.append(text)
        self._held += size

        if self._burst_left > 0 and "\n" in text:
            self.flush()
        elif self._held > self._max_bytes + BATCH_CHARS:
            self._send_soon()
        elif not self._armed:
            self._arm()

        return size

    def flush(self) -> None:
        if self._burst_left > 0 and self._parts:
            self._burst_left -= 1
            self._send_soon()

    def close(self) -> None:
        """The runtime needs the stream after the script."""

    def drain(self) -> None:
        if self._parts:
            with wire.writing:
                self._send()

    def _arm(self) -> None:
        self._armed = True
        signal.setitimer(signal.ITIMER_REAL, DELAY_SECONDS)

    def _on_timer(self, _number: int, _frame: object) -> None:
        self._armed = False

        # A flood has slowed to a trickle, whose lines can go at once again.
        if len(self._parts) < BURST_LINES // 8:
            self._burst_left = max(self._burst_left, BURST_LINES // 8)

        if self._parts:
            self._send_soon()

    def _send_soon(self) -> None:
        """A signal or a finalizer may come in the middle of another frame."""
        if wire.writing.acquire(blocking=False):
            try:
                self._send()
            finally:
                wire.writing.release()
        elif not self._armed:
            self._arm()

    def _send(self) -> None:
        count = len(self._parts)
        text = "".join(self._parts[:count]).encode("utf-8", "backslashreplace")
        del self._parts[:count]
        self._held = 0

        head_end = _boundary(text, self._head_left)
        tail_start = _boundary(text, max(len(text) - self._max_bytes - 3, 0))
        self._head_left = max(self._head_left - len(text), 0)

        if tail_start <= head_end:
            wire.write(pack({"type": "print"}, text))
            return

        gap = {"type": "print", "skipped": tail_start - head_end}
        wire.write(
            pack({"type": "print"}, text[:head_end]) + pack(gap, text[tail_start:])
        )


def _boundary(text: bytes, offset: int) -> int:
    """The first offset from this one on that is not inside a character."""
    while offset < len(text) and text[offset] & 0xC0 == 0x80:
        offset += 1

    return offset


prints = Prints()
