"""Reads what one page of a listing says of itself and of the next."""

from __future__ import annotations

from mce._items import dig
from mce._words import (
    HOLDERS,
    LAST_FLAGS,
    MORE_FLAGS,
    NEXT_TOKENS,
    NEXT_URLS,
    PAGE_TOTALS,
    TOTALS,
    VAGUE_NEXT,
    fold,
    words,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from mce._items import Path
    from mce._reply import Reply

_PAGING_RELATIONS = ('"prev', '"first"', '"last"', '"next"', "=prev", "=first")
_HEADER_FACTS = NEXT_URLS + NEXT_TOKENS + MORE_FLAGS + TOTALS + PAGE_TOTALS[:2]
_UNMISTAKABLE = frozenset(NEXT_URLS + NEXT_TOKENS + MORE_FLAGS) - {"next", "more"}
_FLAG_VALUES = {"true": True, "1": True, "false": False, "0": False}

# Each has this value when the API knows that it has left items out.
_GAVE_UP = {
    "incompleteresults": True,
    "incompletesearch": True,
    "timedout": True,
    "jobcomplete": False,
}

_CURSOR_WORDS = words("next cursor token marker continu resume scroll bookmark")
_NOT_FORWARD = words("prev before backward start first current sync delta csrf access")


def _is_url(value: object) -> bool:
    return isinstance(value, str) and (
        value.startswith(("http://", "https://", "?", "./", "../"))
        or "=" in value.partition("?")[2]
        or (value.startswith("/") and value.count("/") > 2)
    )


def is_cursor(value: object) -> bool:
    return (
        bool(value) and type(value) in (str, int, dict) and value not in (-1, "-1", "0")
    )


def _next_link(header: str) -> str:
    """The target with the relation "next" in a Link header (RFC 8288)."""
    for link in header.split("<")[1:]:
        target, _, rest = link.partition(">")
        pairs = [part.partition("=") for part in rest.lower().split(";")]
        params = {name.strip(): value.strip(" ,\"'") for name, _, value in pairs}

        # Sentry always gives the link, and says whether it leads anywhere.
        if "next" in params.get("rel", "").split():
            return "" if params.get("results") == "false" else target.strip()

    return ""


class Page:
    def __init__(self, reply: Reply, body: Any, path: Path | None) -> None:
        self.reply = reply
        self.body = body
        self.path = path
        self.link = reply.header("link")

        # By folded name: what stands beside the list, and where.
        self.facts: dict[str, Any] = {}
        self.places: dict[str, str] = {}

        # Of {"next": {"after": ...}}, which names the parameters itself.
        self.next_fields: dict[str, Any] = {}

        items = None if path is None else dig(body, path)
        self.items: list[Any] = items if isinstance(items, list) else []

        for depth in range(len(path or ("",))):
            above = (path or ())[:depth]
            self._gather(dig(body, above), above)

        for name, value in reply.headers:
            self._gather_header(name, value)

    def headers_only(self) -> Page:
        return Page(self.reply, self.items, ())

    def _note(self, name: str, value: Any, place: Path) -> None:
        if self.facts.get(name) is None:
            self.facts[name] = value
            self.places[name] = ".".join(place)

    def _gather(self, holder: Any, path: Path) -> None:
        if not isinstance(holder, dict) or len(path) > 4:
            return

        for key, value in holder.items():
            name, place = fold(key), (*path, key)

            if isinstance(value, list):
                for link in value if name in ("links", "link") else ():
                    if "next" in (dig(link, ("rel",)), dig(link, ("relation",))):
                        self._gather_next(link, place)
            elif not isinstance(value, dict):
                self._note(name, value, place)
            elif name in VAGUE_NEXT or name in NEXT_URLS:
                self._gather_next(value, place)
            elif name in NEXT_TOKENS:
                self._note(name, value, place)
            elif name in TOTALS:
                self._note(name, value.get("value"), place)
            elif name in HOLDERS or name.startswith("pagi") or name.endswith("meta"):
                self._gather(value, place)
            elif list not in map(type, value.values()):
                facts = {k: v for k, v in value.items() if fold(k) in _UNMISTAKABLE}
                self._gather(facts, place)

    def _gather_next(self, target: dict[str, Any], place: Path) -> None:
        for key, value in target.items():
            if _is_url(value) or (fold(key) in ("href", "url", "uri") and value):
                self._note("nexturl", value, (*place, key))
            elif is_cursor(value) and key not in ("rel", "relation", "method", "title"):
                self.next_fields[key] = value

        self._note("next", self.next_fields or None, place)

    def _gather_header(self, name: str, value: str) -> None:
        parts = name.removeprefix("x-").removeprefix("pagination-").split("-")

        if name == "content-range" and not value.startswith("bytes"):
            span, _, total = value.rpartition(" ")[2].partition("/")
            self._note("total", total, (name,))
            start, _, end = span.partition("-")
            self._note("rangestart", start, (name,))

            if end.isdecimal() and total.isdecimal() and int(end) + 1 < int(total):
                self._note("hasmore", True, (name,))
        elif "rate" not in name and "quota" not in name and "prev" not in name:
            # Vendors put their own name first, as in X-WP-Total.
            endings = [fold("".join(parts[at:])) for at in range(len(parts))]
            known = [ending for ending in endings if ending in _HEADER_FACTS]

            if known or name.startswith(("x-", "pagination-")) or "next" in parts:
                self._note((known or endings)[0], value, (name,))

    def number(self, names: Iterable[str]) -> int | None:
        for name in names:
            value = self.facts.get(name)

            if type(value) is int or (isinstance(value, str) and value.isdecimal()):
                return int(value)

        return None

    def next_url(self) -> str:
        urls = [self.facts.get(name) for name in NEXT_URLS]
        urls += filter(_is_url, map(self.facts.get, VAGUE_NEXT))

        return _next_link(self.link) or next(
            (u for u in urls if u and type(u) is str), ""
        )

    def token(self, names: Iterable[str]) -> str:
        """The first of these facts that holds a cursor."""
        for name in names:
            if is_cursor(value := self.facts.get(name)) and not _is_url(value):
                return name

        return ""

    def likely_cursors(self) -> list[str]:
        """The facts that look like a way to go on, by their names."""
        return [
            name
            for name, value in self.facts.items()
            if is_cursor(value) and any(word in name for word in _CURSOR_WORDS)
            if name.startswith("next") or type(value) is not int
            if not name.removeprefix("next").startswith(("sync", "delta"))
            if name.startswith("next") or not any(w in name for w in _NOT_FORWARD)
        ]

    def _truth(self, name: str) -> bool | None:
        value = self.facts.get(name)

        if type(value) is str or (type(value) is int and name.startswith("has")):
            is_count = str(value).isdecimal() and not name.startswith("has")
            return None if is_count else _FLAG_VALUES.get(str(value).lower())

        return value if type(value) is bool else None

    def flag(self) -> bool | None:
        """What "has_more", or its like, says."""
        for name in MORE_FLAGS + VAGUE_NEXT + LAST_FLAGS:
            if (flag := self._truth(name)) is not None:
                return flag != (name in LAST_FLAGS)

        # The other value of each of these can be about something else.
        if self._truth("truncated") or self._truth("done") is False:
            return True

        for name in self.facts:
            if name.startswith(("hasmore", "more")) and self._truth(name):
                return True

        return True if self.number(("remaining", "remainingitemcount")) else None

    def says_more(self) -> bool | None:
        """None if the page does not say, in so many words, either way."""
        if (flag := self.flag()) is not None:
            return flag

        if self.next_url() or self.token(NEXT_TOKENS):
            return True

        if "rel=" in self.link and any(rel in self.link for rel in _PAGING_RELATIONS):
            return False

        if any(name in self.facts for name in NEXT_URLS + NEXT_TOKENS):
            return False

        return None

    def gave_up(self) -> str:
        """The fact, if any, by which the API admits to a part of the list."""
        for name, value in _GAVE_UP.items():
            if self.facts.get(name) is value:
                return f"{self.places[name]}: {value}"

        for key in ("unreachable", "unreachables"):
            if dig(self.body, (key,)):
                return f"{key}: {str(self.body[key])[:200]}"

        return ""
