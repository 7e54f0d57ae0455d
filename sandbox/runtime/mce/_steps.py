"""Works out the call that fetches the next page."""

from __future__ import annotations

from mce._page import LOOSE_TOKENS, NEXT_TOKENS, PAGE_TOTALS, TOTALS, fold

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from mce._api import Arguments, Operation
    from mce._page import Page

# Names of parameters, as fold() gives them, in order of trust.
CURSORS = """cursor pagetoken nextpagetoken nexttoken continue continuationtoken
    paginationtoken startcursor pagecursor nextcursor marker scrollid bookmark
    """.split()
PAGES = "page pagenumber pageno pagenum pageindex currentpage".split()
OFFSETS = "offset pageoffset skip startat startindex".split()
VAGUE_OFFSETS = "start from first".split()
AFTER_IDS = "startingafter after afterid pageafter sinceid startafter marker".split()
BEFORE_IDS = "endingbefore before beforeid".split()
SIZES = """limit perpage pagesize pagelimit size count max maxresults top take rows
    """.split()

POSITIONS = frozenset(
    CURSORS + PAGES + OFFSETS + VAGUE_OFFSETS + AFTER_IDS + BEFORE_IDS
)


class Parameters:
    """The arguments of a call by folded name, those in its body included."""

    def __init__(self, operation: Operation, arguments: Arguments) -> None:
        self._arguments = arguments
        self._body = operation.body_name(arguments)
        self._names = {fold(name): name for name in operation.names}
        self._body_keys = {fold(key): key for key in operation.body_keys or ()}

    def find(self, names: Iterable[str]) -> str:
        known = self._names.keys() | self._body_keys.keys()

        return next((name for name in names if name in known), "")

    def get(self, name: str) -> Any:
        if name in self._names:
            return self._arguments.get(self._names[name])

        body = self._arguments.get(self._body)

        return body.get(self._body_keys.get(name)) if isinstance(body, dict) else None

    def number(self, name: str) -> int | None:
        value = self.get(name)

        return int(value) if str(value).isdecimal() else None

    def replace(self, name: str, value: object) -> Arguments:
        if name in self._names:
            return {**self._arguments, self._names[name]: value}

        body = {**self._arguments.get(self._body, {}), self._body_keys[name]: value}

        return {**self._arguments, self._body: body}

    def offset_name(self) -> str:
        # With an end, "start" and "from" are times.
        if self.find(("end", "to", "until")) or not self.find(SIZES):
            return self.find(OFFSETS)

        return self.find(OFFSETS + VAGUE_OFFSETS)


def identity(item: Any) -> Any:
    """An item's id, or None.  Discord's members have theirs in "user"."""
    if not isinstance(item, dict):
        return None

    return item["id"] if "id" in item else identity(item.get("user"))


def counted_more(page: Page, parameters: Parameters, full_size: int) -> bool | None:
    """Whether totals show more to come; None if there are none to go by."""
    total, pages = page.number(TOTALS), page.number(PAGE_TOTALS)
    number = page_number(page, parameters)
    offset = page_offset(page, parameters)

    if total is not None and offset is not None:
        return offset + len(page.items) < total

    if pages is not None and (number or total is None):
        return (1 if number is None else number) < pages

    if total is not None and number is not None and full_size > 0:
        return max(number - 1, 0) * full_size + len(page.items) < total

    return None if total is None else len(page.items) < total


def page_number(page: Page, parameters: Parameters) -> int | None:
    given = parameters.number(parameters.find(PAGES))

    return page.number((*PAGES, "number")) if given is None else given


def page_offset(page: Page, parameters: Parameters) -> int | None:
    name = parameters.offset_name()
    given = parameters.number(name)

    return page.number([name]) if given is None else given


def by_cursor(page: Page, parameters: Parameters) -> Arguments | None:
    found = page.token(NEXT_TOKENS)

    if found is None:
        found = page.token(LOOSE_TOKENS)

        # Some APIs repeat the cursor or the offset that they were given.
        if found is None or (found[0] == "offset" and str(found[1]).isdecimal()):
            return None

        if found[1] == parameters.get(found[0]):
            return None

    key, token = found
    own = [key, key.removeprefix("next")]

    # {"next": {"after": token}} names the parameter itself.
    for fact, value in page.facts.items():
        if value == token and fact.startswith("next"):
            own.append(fact.removeprefix("next"))

    if type(token) is int and key in ("next", "nextpage"):
        own += PAGES

    name = parameters.find([*own, *CURSORS, *AFTER_IDS, *PAGES, *OFFSETS, "start"])

    return parameters.replace(name, token) if name else None


def by_id(page: Page, parameters: Parameters) -> Arguments | None:
    """Stripe, OpenAI and Discord continue from the id of an item."""
    after, before = parameters.find(AFTER_IDS), parameters.find(BEFORE_IDS)
    ids = [identity(item) for item in page.items]

    if not (after or before) or not ids or None in ids:
        return None

    backwards = not after or (parameters.get(before) and not parameters.get(after))

    if page.says_more() or not all(str(each).isdecimal() for each in ids):
        if backwards and after:
            return parameters.replace(before, ids[0])

        return parameters.replace(after or before, page.facts.get("lastid") or ids[-1])

    # Numeric ids give the order.  A history that has "around" starts newest.
    newest_first = int(ids[0]) > int(ids[-1]) or parameters.find(["around"])

    if before and (backwards or (newest_first and not parameters.get(after))):
        return parameters.replace(before, min(ids, key=int))

    return parameters.replace(after, max(ids, key=int))


def by_offset(page: Page, parameters: Parameters) -> Arguments | None:
    name = parameters.offset_name()
    offset = (page_offset(page, parameters) or 0) + len(page.items)

    return parameters.replace(name, offset) if name else None


def by_number(page: Page, parameters: Parameters) -> Arguments | None:
    """If the first page's number is unknown it may be 0, so 1 is tried."""
    name = parameters.find(PAGES)
    number = page_number(page, parameters) or 0

    return parameters.replace(name, number + 1) if name else None
