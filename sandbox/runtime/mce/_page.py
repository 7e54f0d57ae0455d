"""Reads one page of a listing: its items, and what it says of the next."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from mce._reply import Reply


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# All names are as fold() gives them, and in order of trust.
NEXT_URLS = _words("""nextpageurl nextpageuri nexturl nexturi nextlink odatanextlink
    nextpagelink nexthref nextrecordsurl next nextpage""")
NEXT_TOKENS = _words("""nextcursor nextpagetoken nexttoken nextpagecursor continue
    continuationtoken nextcontinuationtoken continuation nextmarker nextpagekey
    paginationtoken aftercursor endcursor nextoffset nextpage next""")
LOOSE_TOKENS = _words("cursor after offset scrollid bookmark")
MORE_FLAGS = _words("hasmore hasnextpage hasnext hasmorepages more istruncated")
LAST_FLAGS = _words("islast islastpage last endofstream")
TOTALS = _words("""totalcount total totalresults totalitems totalelements
    totalentries totalrecords totalsize totalhits""")
PAGE_TOTALS = _words("totalpages pagecount pages lastpage numpages nbpages")

# Objects in which APIs keep these facts.
HOLDERS = frozenset(
    _words("""meta metadata responsemetadata pagination paging pageinfo links pages
    page cursor cursors next nextpage resultinfo info additionaldata""")
)

SIGNS = HOLDERS.union(NEXT_URLS, NEXT_TOKENS, MORE_FLAGS, LAST_FLAGS, TOTALS)
SIGNS |= {*PAGE_TOTALS, "link", "cursor", "offset"}

_PAGING_RELATIONS = ('"prev', '"first"', '"last"', '"next"', "=prev", "=first")
_ITEM_KEYS = _words("items data results value values records entries hits resources")
_NOT_ITEMS = frozenset(
    _words("errors warnings infos links link included includes schemas facets")
)


def fold(name: str) -> str:
    """One spelling for nextPageToken, next_page_token and page[next]."""
    return "".join(filter(str.isalnum, name)).lower()


def _is_url(value: object) -> bool:
    return isinstance(value, str) and (
        value.startswith(("http://", "https://", "?"))
        or (value.startswith("/") and ("?" in value or value.count("/") > 2))
    )


def _find_items(body: Any, depth: int = 0) -> tuple[str, ...] | None:
    """The keys that lead to the listing, if there is just one."""
    if isinstance(body, list):
        return ()

    if not isinstance(body, dict) or depth > 2:
        return None

    lists = {
        fold(key): key
        for key, value in body.items()
        if isinstance(value, list) and fold(key) not in _NOT_ITEMS
    }

    for name in _ITEM_KEYS:
        if name in lists:
            return (lists[name],)

    keys = list(lists.values())
    keys = [key for key in keys if body[key]] or keys
    keys = [key for key in keys if body[key] and type(body[key][0]) is dict] or keys

    if keys:
        return (keys[0],) if len(keys) == 1 or not body[keys[0]] else None

    paths = [
        (key, *path)
        for key, value in body.items()
        if isinstance(value, dict) and fold(key) not in HOLDERS
        if (path := _find_items(value, depth + 1)) is not None
    ]

    return paths[0] if len(paths) == 1 else None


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
    def __init__(self, reply: Reply, body: Any, path: tuple[str, ...] | None) -> None:
        """`path` is where earlier pages had their items, if that is known."""
        self.url = reply.url
        self.link = reply.header("link")
        self.path = _find_items(body) if path is None else path
        self.facts: dict[str, Any] = {}

        holder = body

        for key in self.path or ():
            self._gather(holder)
            holder = holder.get(key) if isinstance(holder, dict) else None

        if self.path is None:
            self._gather(body)

        self.items: list[Any] = holder if isinstance(holder, list) else []

        for name, value in reply.headers:
            if name.startswith("x-") and "limit" not in name:
                self.facts.setdefault(fold(name[2:]).removeprefix("pagination"), value)

    def _gather(self, holder: Any, depth: int = 0) -> None:
        if not isinstance(holder, dict) or depth > 2:
            return

        for key, value in holder.items():
            name = fold(key)

            if name in ("links", "link") and isinstance(value, list):
                self._gather_links(value)
            elif not isinstance(value, (dict, list)):
                if self.facts.get(name) is None:
                    self.facts[name] = value
            elif isinstance(value, dict) and name in ("next", "nextpage"):
                self._gather_next(value)
            elif name in HOLDERS:
                self._gather(value, depth + 1)

    def _gather_links(self, links: list[Any]) -> None:
        for link in links:
            if isinstance(link, dict) and "next" in (
                link.get("rel"),
                link.get("relation"),
            ):
                self._gather_next(link)

    def _gather_next(self, target: dict[str, Any]) -> None:
        for key, value in target.items():
            if _is_url(value):
                self.facts["nexturl"] = value
            elif isinstance(value, (str, int)):
                self.facts["next" + fold(key)] = self.facts["next"] = value

    def number(self, names: Iterable[str]) -> int | None:
        for name in names:
            value = self.facts.get(name)

            if type(value) is int or (isinstance(value, str) and value.isdecimal()):
                return int(value)

        return None

    def next_url(self) -> str:
        urls = [self.facts.get(name) for name in NEXT_URLS]

        return _next_link(self.link) or next((str(u) for u in urls if _is_url(u)), "")

    def token(self, names: Iterable[str]) -> tuple[str, str | int] | None:
        """The first of these facts that holds a cursor, and its name."""
        for name in names:
            value = self.facts.get(name)

            if value and type(value) in (str, int) and value not in (-1, "-1", "0"):
                if type(value) is str or name in NEXT_TOKENS:
                    return name, value

        return None

    def flag(self) -> bool | None:
        """What "has_more", or its like, says."""
        for name in MORE_FLAGS + LAST_FLAGS:
            if isinstance(flag := self.facts.get(name), bool):
                return flag == (name in MORE_FLAGS)

        return None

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
