"""parallel(): many calls at once."""

from __future__ import annotations

from _collections_abc import Mapping
from _thread import allocate_lock, get_ident

from mce._api import Operation
from mce._wire import wire
from mce._writes import Withdrawn, senders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from mce._api import Arguments
    from mce._wire import Head

MAX_IN_FLIGHT = 128
MAX_THREADS = 32
MAX_SHOWN_CHARS = 200
THREAD_STACK_BYTES = 1 << 20


def parallel(
    fn: Callable[..., Any],
    calls: Iterable[Mapping[str, Any]],
    return_exceptions: bool = False,
) -> list[Any]:
    """Calls fn(**kwargs) for each entry, at once, and returns the values in order.

    After a failure the calls that have not left are withdrawn; the others finish,
    and the failure is raised.  With return_exceptions it takes its value's place.
    """
    entries = list(calls)

    if not callable(fn) or not all(isinstance(entry, Mapping) for entry in entries):
        raise TypeError(
            "parallel() takes a function and a list of keyword arguments: "
            'parallel(get_pet, [{"pet_id": 1}, {"pet_id": 2}])'
        )

    batch = _Batch(entries, return_exceptions)

    if isinstance(fn, Operation):
        batch.pipeline(fn)
    else:
        batch.spread(fn)

    if batch.failed:
        raise batch.failure()

    return batch.values


class _Batch:
    def __init__(self, entries: list[Mapping[str, Any]], tolerant: bool) -> None:
        self.values: list[Any] = [None] * len(entries)
        self.failed: list[int] = []
        self._done: list[int] = []
        self._entries = entries
        self._tolerant = tolerant
        self._lock = allocate_lock()

        # By entry: the id of the call that a failure withdraws.
        self._pending: dict[int, int] = {}

    def failure(self) -> BaseException:
        """The first entry's error, with a note of what has happened to the rest."""
        failed = [n for n in self.failed if type(self.values[n]) is not Withdrawn]
        first = min(failed or self.failed)
        error: BaseException = self.values[first]
        entry = repr(self._entries[first])

        if len(entry) > MAX_SHOWN_CHARS:
            entry = entry[:MAX_SHOWN_CHARS] + "..."

        error.add_note(
            f"parallel: entry {first} failed: {entry}. Counting from 0, succeeded: "
            f"{_ranges(self._done)}; failed: {_ranges(failed)}; any others were "
            "not sent"
        )

        return error

    def _succeed(self, index: int, value: Any) -> None:
        self.values[index] = value
        self._done.append(index)

    def _fail(self, index: int, error: BaseException) -> None:
        self.values[index] = error

        if self._tolerant and isinstance(error, Exception):
            return

        with self._lock:
            self.failed.append(index)

            # The newest first, or each would make way for the next in line.
            while self._pending:
                wire.send({"type": "withdraw", "id": self._pending.popitem()[1]})

    def pipeline(self, operation: Operation) -> None:
        """An API's function needs no thread: its frames go out ahead."""
        waiting: list[tuple[int, Arguments]] = []
        sent: dict[int, tuple[int, Arguments]] = {}
        window = MAX_IN_FLIGHT

        # A write queued in the helper would leave before a failure is read here.
        if not operation.reads and not self._tolerant:
            window = min(window, wire.max_parallel_calls)

        # A mistake in any entry is found before the first is sent.
        for index, entry in enumerate(self._entries):
            try:
                waiting.append((index, operation.bind((), entry)))
            except TypeError as error:
                self._fail(index, error)

        while sent or (waiting and not self.failed):
            try:
                if waiting and not self.failed and len(sent) < window:
                    index, arguments = waiting.pop(0)
                    number = self._pending[index] = operation.submit(arguments)
                    sent[number] = index, arguments
                else:
                    frame = wire.wait_any(sent)
                    index, arguments = sent.pop(frame[0]["id"])
                    self._pending.pop(index, None)
                    reply = operation.reply(frame)
                    del frame  # so that the reply can let go of its body
                    self._succeed(index, operation.value(arguments, reply))
            except MemoryError:
                raise
            except (Exception, Withdrawn) as error:
                self._fail(index, error)

    def _run(self, fn: Callable[..., Any], index: int) -> None:
        """An entry whose first write has left goes on, so as not to be half done."""
        thread = get_ident()
        outer = senders.pop(thread, None)

        def send_first(head: Head, blob: bytes) -> int:
            with self._lock:
                if self.failed:
                    raise Withdrawn

                number = self._pending[index] = wire.submit(head, blob)

            del senders[thread]

            return number

        senders[thread] = send_first

        try:
            self._succeed(index, settle(fn(**self._entries[index])))
        except BaseException as error:
            self._fail(index, error)

        with self._lock:
            self._pending.pop(index, None)

        senders.pop(thread, None)

        if outer is not None:
            senders[thread] = outer

    def spread(self, fn: Callable[..., Any]) -> None:
        """Any other function blocks in its calls, so each gets a thread."""
        import threading
        from contextvars import copy_context

        waiting = iter(range(len(self._entries)))

        def work() -> None:
            while not self.failed and (index := next(waiting, None)) is not None:
                self._run(fn, index)

        threads = []
        threading.stack_size(THREAD_STACK_BYTES)

        for _ in range(min(len(self._entries), MAX_THREADS) - 1):
            # The context has such settings as decimal's precision.
            thread = threading.Thread(
                target=copy_context().run, args=[work], daemon=True
            )

            try:
                thread.start()
            except RuntimeError:
                break  # at the sandbox's limit, fewer threads do the work

            threads.append(thread)

        work()

        for thread in threads:
            thread.join()


def _ranges(numbers: list[int]) -> str:
    """Such as "0-3, 7"."""
    members = set(numbers)
    starts = sorted(n for n in members if n - 1 not in members)
    ends = sorted(n for n in members if n + 1 not in members)
    pairs = zip(starts, ends, strict=True)

    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in pairs) or "none"


def settle(value: Any) -> Any:
    """Awaits a coroutine.  Calls block, so one needs no loop to finish."""
    if type(value).__name__ != "coroutine":
        return value

    try:
        while True:
            value.send(None)
    except StopIteration as stop:
        return stop.value
