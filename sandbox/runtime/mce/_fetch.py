"""Sends the call for a page, and finds the list in its reply."""

from __future__ import annotations

from mce._items import best_paths, dig, find_lists
from mce._page import Page
from mce._wire import wire
from mce._words import HOLDERS, TOTALS, fold

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mce._api import Operation
    from mce._items import Path
    from mce._reply import Reply
    from mce._steps import Step

# An expression of a URI template (RFC 6570), which is empty without values.
_TEMPLATE = r"(?i)\{[?&#+./;]?[\w,.*:-]+\}|%7B[?&][\w,.*:-]+%7D"


class Incomplete(Exception):
    """Why the list would not be whole, or not be right."""


class Fetcher:
    def __init__(self, operation: Operation, items_path: str | None) -> None:
        self._operation = operation
        self._subject = f"{fold(operation.__name__)} {fold(operation.path)}"
        self._first_url = self._url = ""
        self._is_given = items_path is not None
        self._path: Path | None = None
        self._keys: set[str] = set()  # of an item
        self._side_lists: set[Path] = set()

        if items_path is not None:
            self._path = tuple(items_path.split(".")) if items_path else ()

    def request(self, step: Step) -> Reply:
        """Even a search by POST goes straight out: it changes no list."""
        reply = self._follow(step) if step.kind == "link" else self._call(step)
        self._first_url = self._first_url or reply.url
        self._url = reply.url

        return reply

    def _call(self, step: Step, query: str | None = None) -> Reply:
        frame = self._operation.frame(step.arguments, query)

        return self._operation.reply(wire.ask(*frame))

    def _follow(self, step: Step) -> Reply:
        """Only a link's path and query are used: the server stays the same."""
        import re
        from urllib.parse import urljoin, urlsplit

        target = urlsplit(urljoin(self._url, re.sub(_TEMPLATE, "", step.position)))
        first = urlsplit(self._first_url)
        own_path = first.path.rstrip("/")

        # The link's path may start with a base path that is not known here.
        if target.query and target.path.rstrip("/").endswith(own_path):
            return self._call(step, target.query)

        url = first._replace(path=target.path, query=target.query).geturl()
        head = {"type": "request", "method": "GET", "url": url, "headers": []}

        try:
            return self._operation.reply(wire.ask({**head, "follow_redirects": True}))
        except PermissionError as error:
            if "neither a link" not in str(error):
                raise

        if not target.query:
            raise Incomplete(f"no function of the server reads {target.path[:200]}")

        # GitHub, for one, names the same listing by another path.
        return self._call(step, target.query)

    def read(self, reply: Reply, body: Any) -> Page:
        if self._is_given:
            page = Page(reply, body, self._path)

            if not isinstance(dig(body, self._path or ()), list):
                self._check_empty(page, find_lists(body))

            return page

        lists = find_lists(body)
        path = self._find_again(lists) if self._keys else self._find(reply, body, lists)
        page = Page(reply, body, path)

        if path not in lists:
            self._check_empty(page, lists)

        if page.items:
            first = page.items[0]
            self._path = path
            self._keys = {*first} if type(first) is dict and first else {""}
            self._side_lists |= {p for p in lists if lists[p] and p != path}

        return page

    def _find(
        self, reply: Reply, body: Any, lists: dict[Path, list[Any]]
    ) -> Path | None:
        paths = best_paths(lists, self._subject)

        # A list may have a next page of its own, even if it is empty so far.
        if len(lists) > 1 and not Page(reply, body, None).says_more():
            paged = [path for path in lists if Page(reply, body, path).says_more()]
            holders = [path[:-1] for path in paths if lists[path]]
            paths = [path for path in paths if lists[path] or not paged]
            paths += [path for path in paged if path[:-1] not in holders]

        if len(paths) > 1 and any(lists[path] for path in paths):
            raise self._ambiguous(paths)

        return paths[0] if paths else None

    def _find_again(self, lists: dict[Path, list[Any]]) -> Path | None:
        """The items may have moved, or now be in two places."""
        own = self._path or ()
        new = [p for p in lists if lists[p] and p != own and p not in self._side_lists]
        alike = [
            path
            for path in new
            if type(item := lists[path][0]) is dict
            if 2 * len(self._keys.intersection(item)) > len(self._keys.union(item))
        ]

        if not (alike if lists.get(own) else new):
            return self._path

        if len(alike) == 1 and own not in lists:
            return alike[0]

        raise self._ambiguous([own, *new])

    def _check_empty(self, page: Page, lists: dict[Path, list[Any]]) -> None:
        """Google leaves an empty list out, so a body without one may be fine."""
        body = page.body

        if not isinstance(body, dict):
            holds_data = body is not None
        elif self._keys or page.number(TOTALS) == 0 or page.says_more():
            holds_data = self._is_given and any(lists.values())
        else:
            objects = [v for k, v in body.items() if fold(k) not in HOLDERS]
            holds_data = (
                any(lists.values())
                or any(key in body for key in ("id", "name"))
                or any(type(v) is dict and v and not _is_groups(v) for v in objects)
            )

        if holds_data and not (self._is_given and _leaves_out(body, self._path)):
            raise self._ambiguous([path for path in lists if lists[path]])

    def _ambiguous(self, paths: list[Path]) -> RuntimeError:
        name = self._operation.__name__
        choices = " or ".join(f'items_path="{".".join(path)}"' for path in paths[:8])

        return RuntimeError(
            f"paginate({name}) cannot tell which part of the reply is the list; pass "
            + (choices or f"items_path, or call {name}(...) if there is no list")
        )


def _is_groups(value: dict[str, Any]) -> bool:
    """An aggregated list in which no zone has items."""
    return all("/" in key or key == "global" for key in value)


def _leaves_out(body: Any, path: Path | None) -> bool:
    """Whether the list's place is there, and holds null."""
    holder = dig(body, path[:-1]) if path else None

    return bool(path and type(holder) is dict and holder.get(path[-1], 0) is None)
