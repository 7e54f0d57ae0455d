"""Works out the call that fetches the next page."""

from __future__ import annotations

from mce._items import dig
from mce._words import (
    AFTER_IDS,
    BEFORE_IDS,
    CURSORS,
    LOOSE_TOKENS,
    NEXT_TOKENS,
    OFFSETS,
    PAGE_TOTALS,
    PAGES,
    POSITIONS,
    SIZES,
    TOTALS,
    VAGUE_NEXT,
    VAGUE_OFFSETS,
    fold,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from mce._api import Arguments, Operation
    from mce._items import Path
    from mce._page import Page

# paginate()'s arguments that name a parameter, and the name it then goes by.
ROLES = {"cursor_arg": "cursor", "page_arg": "page", "offset_arg": "offset"}


class Step:
    """The call for a page: of the kind first, link, cursor, number, offset or id."""

    def __init__(
        self, kind: str, arguments: Arguments, position: Any = None, name: str = ""
    ) -> None:
        self.kind = kind
        self.arguments = arguments
        self.position = position  # the URL, cursor, number, offset or id
        self.name = name  # of the parameter that takes it

        # Whether the API named this page; if not, whether it said there is one.
        self.told = self.sure = kind in ("first", "link", "cursor")

        # Whether the page before may have been number 0 or 1, for all we know.
        self.unanchored = False

    def counts(self) -> bool:
        """Whether items that come or go shift the rest from page to page."""
        if self.kind != "link":
            return self.kind != "id" and str(self.position).isdecimal()

        pairs = [p.partition("=") for p in self.position.partition("?")[2].split("&")]

        return any(fold(n) in POSITIONS and value.isdecimal() for n, _, value in pairs)


def _put(holder: Any, path: Path, value: object) -> dict[str, Any]:
    holder = holder if isinstance(holder, dict) else {}
    inner = _put(holder.get(path[0]), path[1:], value) if path[1:] else value

    return {**holder, path[0]: inner}


class Parameters:
    """The arguments of a call by folded name, those in its body included."""

    def __init__(
        self,
        operation: Operation,
        arguments: Arguments,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        body = operation.body_name(arguments)
        given = arguments.get(body)
        keys = [*(operation.body_keys or ()), *(given if type(given) is dict else ())]

        self.arguments = arguments
        self.paths: dict[str, Path] = {fold(str(key)): (body, key) for key in keys}
        self.paths |= {fold(name): (name,) for name in operation.names}

        for option, role in ROLES.items():
            if not (name := (options or {}).get(option)):
                continue

            if fold(name) not in self.paths and not operation.body:
                raise TypeError(
                    f"{option}: {operation.__name__}() has no argument {name!r}. "
                    f"Its arguments: {', '.join(operation.names)}"
                )

            path = self.paths.get(fold(name)) or (body, *name.split("."))
            self.paths = {n: p for n, p in self.paths.items() if n not in POSITIONS}
            self.paths[role] = path

    def find(self, names: Iterable[str]) -> str:
        return next((name for name in names if name in self.paths), "")

    def get(self, name: str) -> Any:
        return dig(self.arguments, self.paths[name]) if name in self.paths else None

    def number(self, name: str) -> int | None:
        value = self.get(name)

        return int(value) if str(value).isdecimal() else None

    def replace(self, name: str, value: object) -> Arguments:
        return _put(self.arguments, self.paths[name], value)

    def step(self, kind: str, name: str, value: object) -> Step:
        return Step(kind, self.replace(name, value), value, name)

    def offset_name(self) -> str:
        # With an end, "start" and "from" are times.
        if self.find(("end", "to", "until")) or not self.find(SIZES):
            return self.find(OFFSETS)

        name = self.find(OFFSETS + VAGUE_OFFSETS)
        is_time = self.get(name) is not None and self.number(name) is None

        return "" if is_time else name


def _identity(item: Any) -> Any:
    """An item's id, or None.  Discord's members have theirs in "user"."""
    if not isinstance(item, dict):
        return None

    return item["id"] if "id" in item else _identity(item.get("user"))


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

    return page.number((name, "rangestart")) if given is None else given


def _by_fields(fields: dict[str, Any], parameters: Parameters) -> Step | None:
    """Intercom gives a page's number beside the cursor, but only for show."""
    known = {fold(k): v for k, v in fields.items() if fold(k) in parameters.paths}
    cursors = {fold(k): v for k, v in fields.items() if fold(k) not in PAGES + SIZES}
    step = None

    if not known and cursors and (holder := parameters.find(("pagination", "paging"))):
        own = {key: value for key, value in fields.items() if fold(key) in cursors}
        known = {holder: {**(parameters.get(holder) or {}), **own}}
    elif len(cursors) == 1 and not known.keys() & cursors.keys():
        if name := parameters.find(CURSORS + AFTER_IDS):
            known = {name: next(iter(cursors.values()))}

    for name in known.keys() & cursors.keys() or known.keys() - {*SIZES}:
        step = parameters.step("cursor", name, known[name])
        parameters.arguments = step.arguments

    return step


def by_cursor(page: Page, parameters: Parameters) -> Step | None:
    if page.next_fields and (step := _by_fields(page.next_fields, parameters)):
        return step

    likely = page.likely_cursors()
    keys = [key for key in NEXT_TOKENS + LOOSE_TOKENS + CURSORS if page.token([key])]

    for key in dict.fromkeys(keys + likely):
        token = page.facts[key]
        stem = key.removeprefix("next")
        is_number = str(token).isdecimal()

        # Some APIs repeat the cursor or the offset that they were given.
        if stem == key and key not in NEXT_TOKENS:
            if str(token) == str(parameters.get(key)) and key != "scrollid":
                continue

            if key == "offset" and is_number:
                continue

        # A parameter called "token" or "key" is often a credential.
        names = [key] if key != "token" else []
        names += [stem] if stem not in ("token", "key") else []
        names += [prefix + stem for prefix in ("page", "start", "from", "pagination")]

        if key in keys and token is not page.next_fields:
            is_page = key == "nextpage" and is_number
            names += [*PAGES, *CURSORS] if is_page else [*CURSORS, *AFTER_IDS]
            names += [stem] if stem != key else []
            names += () if is_number else (*PAGES, *OFFSETS, "start")

            if is_number and key in (*VAGUE_NEXT, "nextoffset"):
                names.append(_number_or_offset(page, parameters, int(token)))

        if stem and key != "token" or key in keys:
            if name := parameters.find(names):
                return parameters.step("cursor", name, token)

    return None


def _number_or_offset(page: Page, parameters: Parameters, value: int) -> str:
    """The parameter for a bare "next": 2, going by where this page stands."""
    number = page_number(page, parameters)

    if value in ((1, 2) if number is None else (number + 1,)) and parameters.find(
        PAGES
    ):
        return parameters.find(PAGES)

    return parameters.find(OFFSETS + VAGUE_OFFSETS)


def by_id(page: Page, parameters: Parameters) -> Step | None:
    """Stripe, OpenAI and Discord continue from the id of an item."""
    after, before = parameters.find(AFTER_IDS), parameters.find(BEFORE_IDS)
    ids = [_identity(item) for item in page.items]

    # Without a limit, "before" is a filter.
    if not (after or (before and parameters.find(SIZES))) or not ids or None in ids:
        return None

    backwards = not after or (parameters.get(before) and not parameters.get(after))

    if page.says_more() or not all(str(each).isdecimal() for each in ids):
        if backwards and after:
            return parameters.step("id", before, ids[0])

        return parameters.step(
            "id", after or before, page.facts.get("lastid") or ids[-1]
        )

    # Numeric ids give the order.  A history that has "around" starts newest.
    newest_first = int(ids[0]) > int(ids[-1]) or parameters.find(["around"])

    if before and (backwards or (newest_first and not parameters.get(after))):
        return parameters.step("id", before, min(ids, key=int))

    return parameters.step("id", after, max(ids, key=int) if before else ids[-1])


def by_offset(page: Page, parameters: Parameters) -> Step | None:
    if not (name := parameters.offset_name()) or not page.items:
        return None

    offset = page_offset(page, parameters)
    step = parameters.step("offset", name, (offset or 0) + len(page.items))
    step.unanchored = not offset

    return step


def by_number(page: Page, parameters: Parameters) -> Step | None:
    """If the first page's number is unknown it may be 0, so 1 is tried."""
    if not (name := parameters.find(PAGES)):
        return None

    step = parameters.step("number", name, (page_number(page, parameters) or 0) + 1)
    step.unanchored = not parameters.number(name)

    return step


def by_counting(page: Page, parameters: Parameters) -> Step | None:
    """No cursor came, so the position is ours to work out."""
    ways = [by_offset, by_number, by_id]

    if parameters.get(parameters.find(PAGES)) is not None:
        ways.insert(0, by_number)
    elif parameters.find(["startingafter"]):
        ways.insert(0, by_id)
    elif parameters.get(parameters.offset_name()) is not None:
        ways = [by_offset]

    return next(filter(None, (way(page, parameters) for way in ways)), None)
