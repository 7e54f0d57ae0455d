"""What paginate() returns."""

from __future__ import annotations

from _thread import allocate_lock
from _weakref import ref

from mce._walk import Walk
from mce._writes import listings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from mce._api import Arguments, Operation


def _pages(
    operation: Operation, arguments: Arguments, options: Mapping[str, Any]
) -> Iterator[list[Any]]:
    is_graphql = operation.wire_names.get("select") == "$select"

    if is_graphql and options.keys() <= {"allow_partial"}:
        from mce._connection import pages

        return pages(operation, arguments, bool(options.get("allow_partial")))

    return Walk(operation, arguments, options).pages()


class Listing:
    """An iterator with a length, which counts the items already taken too."""

    def __init__(
        self, operation: Operation, arguments: Arguments, options: Mapping[str, Any]
    ) -> None:
        self.server = operation.server
        self.used_up = False
        self._name = operation.__name__
        self._pages = _pages(operation, arguments, options)
        self._waiting: list[list[Any]] = []  # pages, each with its last item first
        self._count = 0
        self._error: BaseException | None = None
        self._lock = allocate_lock()
        self._reference = ref(self, lambda gone: listings.pop(gone, None))
        listings[self._reference] = None

    def __repr__(self) -> str:
        return f"<paginate({self._name})>"

    def __iter__(self) -> Listing:
        return self

    def __next__(self) -> Any:
        with self._lock:
            while not self._waiting or self._error:
                if not self._fetch():
                    self.used_up = True
                    raise StopIteration

            page = self._waiting[0]

            return (page if len(page) > 1 else self._waiting.pop(0)).pop()

    def __bool__(self) -> bool:
        with self._lock:
            while not self._count and self._fetch():
                pass

        return self._count > 0

    def __len__(self) -> int:
        self.fetch_rest()

        return self._count

    def fetch_rest(self) -> None:
        with self._lock:
            while self._fetch():
                pass

    def _fetch(self) -> bool:
        """False at the end.  A failure stays, so that it never passes for one."""
        if self._error is not None:
            raise self._error

        try:
            items = next(self._pages, None)
        except BaseException as error:
            self._error = error
            listings.pop(self._reference, None)
            raise

        if items is None:
            listings.pop(self._reference, None)
        elif items:
            self._count += len(items)
            self._waiting.append(items[::-1])

        return items is not None
