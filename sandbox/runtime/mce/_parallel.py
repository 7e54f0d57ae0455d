"""parallel(): many calls at once."""

from __future__ import annotations

from _collections_abc import Mapping

from mce._api import Operation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from mce._api import Arguments

MAX_IN_FLIGHT = 128
MAX_THREADS = 32
THREAD_STACK_BYTES = 1 << 20


def parallel(
    fn: Callable[..., Any],
    calls: Iterable[Mapping[str, Any]],
    return_exceptions: bool = False,
) -> list[Any]:
    """Calls fn(**kwargs) for each entry, at once, and returns the values in order.

    After a failure no more calls start; those in flight finish, and the first
    failure is raised.  With return_exceptions it takes its value's place.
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
        raise batch.values[min(batch.failed)]

    return batch.values


class _Batch:
    def __init__(self, entries: list[Mapping[str, Any]], tolerant: bool) -> None:
        self.values: list[Any] = [None] * len(entries)
        self.failed: list[int] = []
        self._entries = entries
        self._tolerant = tolerant

    def _fail(self, index: int, error: BaseException) -> None:
        self.values[index] = error

        if not self._tolerant or not isinstance(error, Exception):
            self.failed.append(index)

    def pipeline(self, operation: Operation) -> None:
        """An API's function needs no thread: its frames go out ahead."""
        waiting: list[tuple[int, Arguments]] = []
        sent: list[tuple[int, Arguments, int]] = []

        # A mistake in any entry is found before the first is sent.
        for index, entry in enumerate(self._entries):
            try:
                waiting.append((index, operation.bind((), entry)))
            except TypeError as error:
                self._fail(index, error)

        while sent or (waiting and not self.failed):
            try:
                if waiting and not self.failed and len(sent) < MAX_IN_FLIGHT:
                    index, arguments = waiting.pop(0)
                    sent.append((index, arguments, operation.submit(arguments)))
                else:
                    index, arguments, number = sent.pop(0)
                    reply = operation.receive(number)
                    self.values[index] = operation.value(arguments, reply)
            except MemoryError:
                raise
            except Exception as error:
                self._fail(index, error)

    def spread(self, fn: Callable[..., Any]) -> None:
        """Any other function blocks in its calls, so each gets a thread."""
        import threading
        from contextvars import copy_context

        waiting = iter(list(enumerate(self._entries)))

        def work() -> None:
            while not self.failed and (job := next(waiting, None)):
                try:
                    self.values[job[0]] = settle(fn(**job[1]))
                except BaseException as error:
                    self._fail(job[0], error)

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


def settle(value: Any) -> Any:
    """Awaits a coroutine.  Calls block, so one needs no loop to finish."""
    if type(value).__name__ != "coroutine":
        return value

    try:
        while True:
            value.send(None)
    except StopIteration as stop:
        return stop.value
