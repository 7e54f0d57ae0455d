"""Warns of a next page that a script never fetched: APIs cap "limit" silently."""

from __future__ import annotations

from functools import lru_cache

from mce._page import SIGNS, Page, fold
from mce._steps import POSITIONS, SIZES, Parameters, counted_more
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mce._api import Arguments, Operation
    from mce._reply import Reply

MAX_KEYS = 64

_PAGING_HEADERS = ("link", "x-next", "x-total")


@lru_cache(maxsize=1024)
def _is_sign(key: str) -> bool:
    return fold(key) in SIGNS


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

    def observe(
        self, operation: Operation, arguments: Arguments, reply: Reply, body: Any
    ) -> None:
        if _may_be_paged(reply, body):
            page = Page(reply, body, None)
            more = page.says_more()

            if more is None and page.items:
                parameters = Parameters(operation, arguments)
                size = parameters.number(parameters.find(SIZES)) or len(page.items)

                if parameters.find(POSITIONS) or parameters.find(SIZES):
                    more = counted_more(page, parameters, size)

            if more and page.path is not None:
                self.open(operation, arguments, page.next_url())
                return

        self.close(operation, arguments)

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


unfetched = Unfetched()
