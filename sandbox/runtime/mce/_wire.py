"""An execution's end of the stream to the helper (docs/protocols.md)."""

from __future__ import annotations

import os
import struct
from _thread import allocate_lock

from mce._codec import dump, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _thread import LockType
    from collections.abc import Container
    from typing import Any, BinaryIO

    Head = dict[str, Any]
    Frame = tuple[Head, bytes]

PROTOCOL = 2
PREFIX = struct.Struct(">II")

# What the helper allows a frame beyond its body.
HEAD_BYTES = 65536


def pack(head: Head, blob: bytes = b"") -> bytes:
    text = dump(head)
    return b"".join((PREFIX.pack(len(text), len(blob)), text, blob))


class Wire:
    """Questions and their answers.  The threads of parallel() share it."""

    _reader: BinaryIO

    def __init__(self) -> None:
        self.writing = allocate_lock()
        self.max_request_bytes = 0
        self.max_parallel_calls = 1
        self._fd = -1
        self._state = allocate_lock()
        self._last_id = 0
        self._answers: dict[int, Frame] = {}
        self._reading = False
        self._waiters: list[LockType] = []

    def open(self, read_fd: int, write_fd: int) -> None:
        self._fd = write_fd
        self._last_id = 0
        self._reader = open(read_fd, "rb", buffering=16384, closefd=False)

    def write(self, frames: bytes) -> None:
        """The caller holds `writing`."""
        done = os.write(self._fd, frames)

        while done < len(frames):
            done += os.write(self._fd, memoryview(frames)[done:])

    def send(self, head: Head, blob: bytes = b"") -> None:
        frame = pack(head, blob)

        with self.writing:
            self.write(frame)

    def warn(self, message: str) -> None:
        self.send({"type": "warning", "message": message})

    def receive(self) -> Frame:
        read = self._reader.read
        prefix = read(PREFIX.size)

        if len(prefix) < PREFIX.size:
            os._exit(0)

        head_size, blob_size = PREFIX.unpack(prefix)
        head = load(read(head_size).decode())

        try:
            return head, read(blob_size)
        except MemoryError:
            # The script may catch this, so the stream must stay in step.
            while blob_size > 0 and (part := read(min(blob_size, 16384))):
                blob_size -= len(part)

        return {**head, "type": "fault", "kind": "memory", "message": ""}, b""

    def submit(self, head: Head, blob: bytes = b"") -> int:
        """Sends a question, and returns the id to wait for."""
        with self.writing:
            head["id"] = number = self._last_id = self._last_id + 1
            frame = pack(head, blob)
            limit = self.max_request_bytes

            # The helper measures the body itself.  Here text is a JSON string,
            # which its escapes may make twice as long.
            if len(frame) > 2 * limit + HEAD_BYTES and head["type"] != "attach":
                raise RuntimeError(
                    f"a request of {len(frame)} bytes is over the limit of "
                    f"{limit} (MCE_MAX_REQUEST_SIZE_BYTES)"
                )

            self.write(frame)

        return number

    def wait(self, number: int) -> Frame:
        return self.wait_any((number,))

    def wait_any(self, numbers: Container[int]) -> Frame:
        """One thread reads for all; the others sleep until it has a frame."""
        while True:
            with self._state:
                # A copy, since the reader adds to them without the lock.
                for number in [*self._answers]:
                    if number in numbers:
                        return self._answers.pop(number)

                gate = None

                if self._reading:
                    gate = allocate_lock()
                    gate.acquire()
                    self._waiters.append(gate)

                self._reading = True

            if gate is None:
                self._read_answer()
            else:
                gate.acquire()

    def ask(self, head: Head, blob: bytes = b"") -> Frame:
        return self.wait(self.submit(head, blob))

    def _read_answer(self) -> None:
        try:
            frame = self.receive()
            self._answers[frame[0]["id"]] = frame
        finally:
            with self._state:
                self._reading = False

                while self._waiters:
                    self._waiters.pop().release()


wire = Wire()
