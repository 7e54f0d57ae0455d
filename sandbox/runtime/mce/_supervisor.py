"""Process 1 of a sandbox.  It runs no script itself, but forks a child to.

From inside, process 1 can be neither killed nor stopped, and this one cannot
be traced.  When it exits, the kernel ends everything else in the sandbox.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import gc
import os
import resource
import sys
from _socket import socketpair

from mce import _execution, _warmup
from mce._prints import prints
from mce._relay import Relay
from mce._system import OomCounter, forbid_tracing, private_buffer
from mce._wire import PROTOCOL, pack, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from mce._wire import Head

STREAM_FD = 3
OUTPUT_FD = 4
MAX_FILES = 256
PROOF_BYTES = 16

# A child's exit status when it has sent its last outcome.
FINISHED = 64

# And when it had no memory left even to say so.
EXHAUSTED = 65

# The backend looks for these last words on standard error.
OUT_OF_MEMORY = "out of memory"


def _limit(kind: int, value: int) -> None:
    ceiling = resource.getrlimit(kind)[1]

    if ceiling != resource.RLIM_INFINITY:
        value = min(value, ceiling)

    resource.setrlimit(kind, (value, value))


def _fork() -> int:
    """os.fork() counts threads in /proc, unless it can get no descriptor.

    That costs a twentieth of a short execution, and we have no threads.
    """
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))

    try:
        return os.fork()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def _kill_all_others() -> None:
    try:
        os.kill(-1, signal.SIGKILL)
    except ProcessLookupError:
        pass


def _leave(last_words: str) -> NoReturn:
    os.write(2, last_words.encode() + b"\n")
    os._exit(1)


def _reopen_output() -> int:
    """The sandbox's output if it is a pipe, else -1.

    A sandbox's only script can write there itself, which spares each frame the
    relay.  Opened anew, it shares no flags with process 1's.
    """
    try:
        return os.open("/proc/self/fd/1", os.O_WRONLY)
    except OSError:
        return -1


def _ready_frame() -> memoryview:
    """Its blob is a secret that children lack, so none can forge the frame."""
    python = sys.version.partition(" ")[0]
    head = {"type": "ready", "version": PROTOCOL, "python": python}
    blank = pack(head, bytes(PROOF_BYTES))
    frame = memoryview(private_buffer(len(blank)))
    frame[:] = blank

    with open("/dev/urandom", "rb", buffering=0) as source:
        source.readinto(frame[-PROOF_BYTES:])

    return frame


class Supervisor:
    def __init__(
        self, kind: str, memory_mb: int, processes: int, hold_seconds: int
    ) -> None:
        # Anywhere else, kill(-1) would reach the user's other processes.
        if os.getpid() != 1:
            sys.exit("the runtime must be process 1 of its own namespace")

        # Under bubblewrap, a socket that the helper failed to mark would be here.
        for fd in map(int, os.listdir("/proc/self/fd")):
            os.closerange(max(fd, 3), fd + 1)

        forbid_tracing()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

        _limit(resource.RLIMIT_CORE, 0)
        _limit(resource.RLIMIT_MSGQUEUE, 0)
        _limit(resource.RLIMIT_NOFILE, MAX_FILES)

        # Without a control group, as under bubblewrap, these must do.
        if processes:
            _limit(resource.RLIMIT_NPROC, processes)
            _limit(resource.RLIMIT_AS, (memory_mb << 22) + (256 << 20))

        # A little under the container's limit, so that most scripts get a
        # MemoryError, with its line, before the kernel kills them.
        _limit(resource.RLIMIT_DATA, (memory_mb << 20) * 15 // 16)
        self._nearly_full_kb = (memory_mb << 10) * 7 // 8

        # A walk from the root can cost a trip to the engine's file system.
        self._dev = os.open("/dev", os.O_PATH)
        self._kind = kind
        self._relay = Relay(hold_seconds)
        self._oom = OomCounter()
        self._ready = _ready_frame()
        self._answer: Callable[[Head, bytes], None] = _execution.execute

    def serve(self) -> NoReturn:
        if self._kind == "lint":
            from mce._lint import Linter

            self._answer = Linter().lint
        else:
            _execution.prepare()

        if self._kind == "warm":
            self._serve_many()

        gc.freeze()
        self._serve_one()
        os._exit(0)

    def _serve_many(self) -> NoReturn:
        from mce import _template
        from mce._janitor import Janitor

        _warmup.preload()

        # Each child inherits code that the interpreter has adapted to its use.
        for _ in range(8):
            _warmup.rehearse()

        janitor = Janitor()
        _template.settle()
        gc.freeze()

        while True:
            self._serve_one()

            if not janitor.tidy():
                _leave("the script left something that could not be cleared")

    def _serve_one(self) -> None:
        """Returns only if the script finished, and every process has ended."""
        ours, theirs = socketpair()
        pid = _fork()

        if pid == 0:
            self._be_child(theirs.fileno())

        theirs.close()

        # A cold child says when it has warmed up; a warm one is born so.
        if self._kind == "cold":
            ours.recv(1)

        ours.setblocking(False)
        self._relay.carry(self._ready, ours.fileno())
        ours.close()

        _kill_all_others()
        _, ending, usage = os.wait4(pid, 0)
        status = os.waitstatus_to_exitcode(ending)

        try:
            while True:
                os.waitpid(-1, 0)
        except ChildProcessError:
            pass

        # Native code aborts or crashes when it is refused memory.
        crashed_full = status < 0 and usage.ru_maxrss > self._nearly_full_kb

        if status == EXHAUSTED or crashed_full or self._oom.read() > 0:
            _leave(OUT_OF_MEMORY)

        if status < 0:
            _leave(f"the script's process died: {signal.strsignal(-status)}")

        if status != FINISHED:
            _leave(f"the script's process exited with status {status}")

    def _be_child(self, stream: int) -> NoReturn:
        status = 1

        try:
            self._run(self._isolate(stream))
            status = FINISHED
        except BaseException as error:
            # The question itself may find no memory.
            status = EXHAUSTED
            status = status if _execution.is_out_of_memory(error) else 1
        finally:
            # Processes that the script left would hold the socket open.
            _kill_all_others()
            os._exit(status)

    def _isolate(self, stream: int) -> int:
        """Returns the descriptor to write frames to."""
        null = os.open("null", os.O_RDWR, dir_fd=self._dev)
        output = _reopen_output() if self._kind == "cold" else -1

        for fd in (0, 1, 2):
            os.dup2(null, fd)

        os.dup2(stream, STREAM_FD, inheritable=False)
        last = STREAM_FD if output == -1 else os.dup2(output, OUTPUT_FD, False)
        os.closerange(last + 1, MAX_FILES)
        prints.install()

        return last

    def _run(self, output: int) -> None:
        if self._kind == "cold":
            _warmup.rehearse()
            os.write(STREAM_FD, b"!")
            _warmup.preload_if_idle(STREAM_FD)

        wire.open(STREAM_FD, output)
        run, source = wire.receive()
        self._answer(run, source)

        # Exiting now would set the engine to work while the reply is on its way.
        while self._kind != "warm":
            wire.receive()
