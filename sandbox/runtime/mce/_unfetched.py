"""Warns of a next page that a script never fetched: APIs cap "limit" silently."""

from __future__ import annotations

from mce import _words as words
from mce._wire import wire
from mce._words import POSITIONS, SIZES, fold
from mce._writes import listings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mce._api import Arguments, Operation
    from mce._page import Page
    from mce._reply import Reply

MAX_KEYS = 64
MAX_WRAPPER_KEYS = 4

_SIGNS = words.HOLDERS.union(
    words.NEXT_URLS,
    words.NEXT_TOKENS,
    words.LOOSE_TOKENS,
    words.MORE_FLAGS,
    words.LAST_FLAGS,
    words.TOTALS,
    words.PAGE_TOTALS,
    ("link", "truncated", "incompleteresults"),
)
_HEADER_SIGNS = ("link", "next", "total", "range", "continuation", "cursor", "more")


class _Signs(dict[str, bool]):
    """Whether a key or a header has to do with paging.  Replies repeat their keys."""

    def __missing__(self, key: str) -> bool:
        if len(self) > 4096:
            self.clear()

        name = fold(key)
        is_header = "-" in key and key != "accept-ranges"
        has_word = is_header and any(word in name for word in _HEADER_SIGNS)

        return self.setdefault(key, has_word or name in _SIGNS or name[:4] == "next")


_is_sign = _Signs().__getitem__


def _may_be_paged(reply: Reply, body: Any) -> bool:
    """A quick test, since every call comes through here."""
    if type(body) is dict and 0 < len(body) <= MAX_KEYS:
        if any(map(_is_sign, body)):
            return True

        for inner in body.values() if len(body) <= MAX_WRAPPER_KEYS else ():
            if type(inner) is dict and len(inner) <= MAX_KEYS:
                if any(map(_is_sign, inner)):
                    return True

    for name, _ in reply.headers:
        if _is_sign(name):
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
            from mce._items import best_paths, find_lists
            from mce._page import Page

            # With no list in the body, as in CSV, the headers may still tell.
            paths = best_paths(find_lists(body), "")[:MAX_KEYS]

            for path in paths if paths else (None,):
                page = Page(reply, None if path is None else body, path)

                if self._has_next(operation, arguments, page):
                    self.open(operation, arguments, page.next_url())
                    return

        self.close(operation, arguments)

    def _has_next(self, operation: Operation, arguments: Arguments, page: Page) -> bool:
        from mce._steps import Parameters, by_cursor, counted_more

        parameters = Parameters(operation, arguments)
        size = max(self._full_sizes.get(operation.title, 0), len(page.items))
        self._full_sizes[operation.title] = size

        if page.gave_up():
            return True

        # In a body that cannot be paged, "next" and "total" mean other things.
        if not parameters.find((*POSITIONS, *SIZES)):
            if page.next_url() or page.flag():
                return True

            page = page.headers_only()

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
        listings.clear()


unfetched = Unfetched()
