"""Warns of a next page that a script never fetched: APIs cap "limit" silently."""

from __future__ import annotations

from mce._page import SIGNS, Page, fold
from mce._steps import POSITIONS, SIZES, Parameters, by_cursor, counted_more
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mce._api import Arguments, Operation
    from mce._reply import Reply

MAX_KEYS = 64

_PAGING_HEADERS = ("link", "x-next", "x-total")


class _Signs(dict[str, bool]):
    """Whether a key has to do with paging.  Replies repeat their keys."""

    def __missing__(self, key: str) -> bool:
        if len(self) > 4096:
            self.clear()

        return self.setdefault(key, fold(key) in SIGNS)


_is_sign = _Signs().__getitem__


def _may_be_paged(reply: Reply, body: Any) -> bool:
    """A quick test, since every call comes through here."""
    if type(body) is dict and 0 < len(body) <= MAX_KEYS:
        only = next(iter(body.values())) if len(body) == 1 else None
        keys = only if type(only) is dict and len(only) <= MAX_KEYS else body

        if any(map(_is_sign, keys)):
            return True

    for name, _ in reply.headers:
        if name.startswith(_PAGING_HEADERS):
            return True

    return False


def _listing_key(operation: Operation, arguments: Arguments) -> tuple[str, str]:
    """The same for every page of one listing."""
    body = arguments.get(operation.body_name(arguments))
    values = {**arguments, **body} if isinstance(body, dict) else arguments
    filters = [
        f"{name}={value}"
        for name, value in values.items()
        if value is not body and fold(str(name)) not in (*POSITIONS, *SIZES)
    ]

    return operation.title, " ".join(sorted(filters))


class Unfetched:
    def __init__(self) -> None:
        # For each listing whose latest page had a next: that page's URL, if any.
        self._open: dict[tuple[str, str], str] = {}
        self._full_sizes: dict[str, int] = {}

    def observe(
        self, operation: Operation, arguments: Arguments, reply: Reply, body: Any
    ) -> None:
        if _may_be_paged(reply, body):
            page = Page(reply, body, None)

            if page.path is not None and self._has_next(operation, arguments, page):
                self.open(operation, arguments, page.next_url())
                return

        self.close(operation, arguments)

    def _has_next(self, operation: Operation, arguments: Arguments, page: Page) -> bool:
        parameters = Parameters(operation, arguments)
        size = max(self._full_sizes.get(operation.title, 0), len(page.items))
        self._full_sizes[operation.title] = size

        # In a reply that cannot be paged, "next" and "total" mean other things.
        if not parameters.find((*POSITIONS, *SIZES)):
            return bool(page.next_url() or page.flag())

        more = page.says_more()

        if more is not None or not page.items:
            return bool(more)

        return bool(by_cursor(page, parameters) or counted_more(page, parameters, size))

    def open(self, operation: Operation, arguments: Arguments, url: str = "") -> None:
        self._open[_listing_key(operation, arguments)] = url

    def close(self, operation: Operation, arguments: Arguments) -> None:
        if self._open:
            self._open.pop(_listing_key(operation, arguments), None)

    def fetched(self, url: str) -> None:
        for key, next_url in list(self._open.items()):
            if next_url == url:
                self._open.pop(key, None)

    def report(self) -> None:
        for title in dict.fromkeys(title for title, _ in self._open):
            wire.warn(
                f"{title} has a next page that was never fetched, so the data may be "
                f"incomplete; for every item, use paginate({title.partition('.')[2]}, "
                "...), from mce"
            )

        self._open.clear()
        self._full_sizes.clear()


unfetched = Unfetched()
