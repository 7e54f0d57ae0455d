"""paginate(): the items of every page of a listing."""

from __future__ import annotations

from mce import _steps
from mce._api import Operation
from mce._codec import dump
from mce._page import PAGE_TOTALS, TOTALS, Page
from mce._reply import ERROR_BODY_BYTES
from mce._steps import CURSORS, PAGES, Parameters
from mce._unfetched import unfetched
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from mce._api import Arguments
    from mce._reply import Reply

# How APIs answer a request for a page past the last.
_PAST_THE_END = (404, 416)
_NOT_UNDERSTOOD = (400, 422)


def paginate(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Iterator[Any]:
    """Yields the items of all pages, fetching each page when it is needed."""
    if not isinstance(fn, Operation):
        raise TypeError(
            "paginate() takes an API's function itself, then its arguments: "
            'paginate(list_pets, status="sold")'
        )

    return _Walk(fn, fn.bind(args, kwargs)).items()


class _Walk:
    def __init__(self, operation: Operation, arguments: Arguments) -> None:
        self._operation = operation
        self._first = self._arguments = arguments
        self._url = ""  # where the next page is, if the API gave that
        self._page_url = ""
        self._path: tuple[str, ...] | None = None
        self._pages = self._count = self._full_size = 0
        self._seen: set[int] = set()
        self._asked: set[str] = set()

        # Whether the API named the next page, or we only suppose there is one.
        self._told = self._guessing = False

    def items(self) -> Iterator[Any]:
        while page := self._fetch():
            if self._is_repeat(page):
                if self._step_past_repeat():
                    continue

                break

            self._pages += 1
            self._count += len(page.items)
            self._full_size = max(self._full_size, len(page.items))
            more = self._advance(page)

            # The script may stop at any item, and must then be warned.
            if more and not self._guessing:
                unfetched.open(self._operation, self._first)
            else:
                unfetched.close(self._operation, self._first)

            yield from page.items

            if not more:
                break

        unfetched.close(self._operation, self._first)

    def _fetch(self) -> Page | None:
        reply = self._request()

        if self._guessing and reply.status in _PAST_THE_END:
            return None

        if self._guessing and reply.status in _NOT_UNDERSTOOD:
            self._warn(f"cannot tell how it pages: its guess got a {reply.status}")
            return None

        reply.check(self._operation.title)
        body = self._operation.decode(reply)
        page = Page(reply, body, self._path)
        self._page_url = reply.url

        if page.items:
            self._path = page.path

        if not page.items and _is_failure(body, self._pages):
            if self._guessing:
                self._warn(f"stopped, because its guess got {str(body)[:200]}")
                return None

            raise RuntimeError(
                f"{self._operation.title} returned no items for page "
                f"{self._pages + 1}, but: {str(body)[:ERROR_BODY_BYTES]}"
            )

        # Google leaves an empty list out, so a body without any list may be fine.
        if page.path is None and _holds_data(body):
            keys = (
                f" (keys: {', '.join(list(body)[:12])})" if type(body) is dict else ""
            )
            raise self._cannot_tell(f"which part of the reply is the list{keys}")

        return page

    def _request(self) -> Reply:
        operation = self._operation

        if not self._url:
            return operation.receive(operation.submit(self._arguments))

        from urllib.parse import urljoin, urlsplit

        url = urljoin(self._page_url, self._url)
        target, current = urlsplit(url), urlsplit(self._page_url)
        moved = not target.path.rstrip("/").endswith(current.path.rstrip("/"))

        # A relative address may start with a base path that is not known here.
        trusted = url == self._url or not target.query

        if moved and trusted and target.netloc == current.netloc:
            request = {"type": "request", "method": "GET", "url": url, "headers": []}
            return operation.receive(wire.submit({**request, "follow_redirects": True}))

        if not target.query:
            raise self._cannot_tell("how to reach the next page's address")

        return operation.reply(
            wire.ask(*operation.frame(self._arguments, target.query))
        )

    def _is_repeat(self, page: Page) -> bool:
        ids = [item.get("id") if type(item) is dict else None for item in page.items]
        mark = hash(dump(page.items if None in ids else ids))
        repeat = bool(page.items) and mark in self._seen
        self._seen.add(mark)

        # With no ids, equal pages prove nothing against the API's own word.
        return repeat and not (self._told and None in ids)

    def _step_past_repeat(self) -> bool:
        """Page 1 was tried after an unnumbered first page, and was that page."""
        parameters = Parameters(self._operation, self._arguments)
        name = parameters.find(PAGES)

        if self._pages == 1 and not self._told and parameters.number(name) == 1:
            self._arguments = parameters.replace(name, 2)
            return True

        # Past the end, some APIs give the last page again.
        if self._pages == 1 or not self._guessing:
            self._warn("stopped, because the API gave the same page again")

        return False

    def _advance(self, page: Page) -> bool:
        """Sets up the next call; false if this page is the last."""
        parameters = Parameters(self._operation, self._arguments)
        more = page.says_more()
        self._guessing = False

        if more is False:
            return False

        url = page.next_url() if self._operation.method == "GET" else ""
        arguments = None if url else _steps.by_cursor(page, parameters)

        if url or arguments:
            self._told = True
            self._url, self._arguments = url, arguments or self._arguments

            return self._note_step(page)

        if more is None and self._told:
            return False

        if more is None:
            more = self._counted_more(page)

        if more is False or (not page.items and not more):
            return False

        return self._count_on(page, parameters, more)

    def _counted_more(self, page: Page) -> bool | None:
        total, pages = page.number(TOTALS), page.number(PAGE_TOTALS)
        start = Parameters(self._operation, self._first)

        if any(start.get(name) for name in _steps.POSITIONS):
            # Where the script began is its own affair: go by the pages' sizes.
            return None if total is None or self._count < total else False

        if total is not None:
            return self._count < total

        return None if pages is None else self._pages < pages

    def _count_on(self, page: Page, parameters: Parameters, more: bool | None) -> bool:
        """No cursor came, so the position is ours to work out."""
        if not page.items:
            return False

        if more is None:
            short = len(page.items) < self._full_size
            has_cursor = parameters.find(CURSORS) not in ("", "marker")

            if short or (has_cursor and not parameters.find(PAGES + _steps.OFFSETS)):
                self._check_unused_cursor(page)
                return False

        arguments = None

        # A write is repeated only on the API's word that there is more.
        if more or self._operation.method == "GET":
            arguments = self._step(page, parameters)

        if arguments is None and more:
            raise self._cannot_tell("how to ask for the next page, though there is one")

        if arguments is None:
            self._warn("cannot tell how it pages, and gave the first page only")
            return False

        self._guessing = more is None
        self._url, self._arguments = "", arguments

        return self._note_step(page)

    def _step(self, page: Page, parameters: Parameters) -> Arguments | None:
        steps = [_steps.by_offset, _steps.by_number, _steps.by_id]

        if parameters.get(parameters.find(PAGES)) is not None:
            steps.insert(0, _steps.by_number)
        elif parameters.find(["startingafter"]):
            steps.insert(0, _steps.by_id)

        return next(filter(None, (step(page, parameters) for step in steps)), None)

    def _check_unused_cursor(self, page: Page) -> None:
        for name, value in page.facts.items() if self._pages == 1 else ():
            likely = any(word in name for word in ("next", "cursor", "token"))

            if likely and "sync" not in name and value and type(value) is str:
                self._warn(f"cannot tell whether {name!r} leads to more pages")

    def _note_step(self, page: Page) -> bool:
        step = self._url or repr(self._arguments)

        if step in self._asked:
            if page.items:
                self._warn("stopped, because the API named the same next page again")

            return False

        self._asked.add(step)

        return True

    def _warn(self, what: str) -> None:
        name = self._operation.__name__
        wire.warn(f"paginate({name}) {what}; to page by hand, use {name}.raw(...)")

    def _cannot_tell(self, what: str) -> RuntimeError:
        name = self._operation.__name__

        return RuntimeError(
            f"paginate({name}) cannot tell {what}; loop over {name}(...) or "
            f"{name}.raw(...) by hand"
        )


def _is_failure(body: Any, pages_so_far: int) -> bool:
    """Slack, and proxies with a page of HTML, fail with the status 200."""
    if isinstance(body, dict):
        return bool(body.get("error") or body.get("errors"))

    return pages_so_far > 0 and isinstance(body, (str, bytes))


def _holds_data(body: Any) -> bool:
    if not isinstance(body, dict):
        return body is not None

    return any(isinstance(value, list) and value for value in body.values()) or any(
        key in body for key in ("id", "name")
    )
