"""Goes through a listing page by page, and makes sure that it is whole."""

from __future__ import annotations

from mce import _steps
from mce._fetch import Fetcher, Incomplete
from mce._items import dig, find_lists
from mce._page import is_cursor
from mce._reply import ERROR_BODY_BYTES
from mce._seen import Seen
from mce._steps import Parameters, Step
from mce._unfetched import unfetched
from mce._words import (
    AFTER_IDS,
    BEFORE_IDS,
    CURSORS,
    OFFSETS,
    PAGE_SIZES,
    PAGE_TOTALS,
    PAGES,
    SIZES,
    TOTALS,
    words,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from mce._api import Arguments, Operation
    from mce._page import Page

# Empty numbered pages in a row: if they say "more", and if only a total does.
MAX_EMPTY_PAGES = 100
MAX_EMPTY_PAGES_BY_TOTAL = 5

# How APIs answer a request for a page past the last.
_PAST_THE_END = (404, 416)
_NOT_UNDERSTOOD = (400, 422)

_CHANGED = "the list changed while it was read, or has no fixed order"
_HOW = (
    "pass cursor_path (where the reply has the cursor) and cursor_arg (the argument "
    "that takes it), or page_arg, or offset_arg"
)

# Text beside a list that is no cursor.
_LABELS = words("kind etag version link url uri object id status type time at name")


def _is_round(size: int) -> bool:
    return size in (10, 20, 25, 30, 40) or (size > 0 and size % 50 == 0)


class Walk:
    def __init__(
        self, operation: Operation, arguments: Arguments, options: Mapping[str, Any]
    ) -> None:
        self._operation = operation
        self._options = options
        self._start = Parameters(operation, arguments, options)
        self._step = Step("first", arguments)
        self._fetcher = Fetcher(operation, options.get("items_path"))
        self._partial = bool(options.get("allow_partial"))
        self._seen = Seen()
        self._asked: set[str] = set()

        self._sizes: list[int] = []  # of the pages so far
        self._count = 0  # of the items given out
        self._totals: list[int] = []  # as the pages state them
        self._page_total = 0
        self._empty_count = 0

        self._is_new_step = self._has_gained = True
        self._is_understood = False  # the API has taken a guess of ours
        self._dropped = self._kept_equal = False  # items that came twice

    def pages(self) -> Iterator[list[Any]]:
        """The new items of each page."""
        listing = self._operation, self._start.arguments

        try:
            page = self._fetch(self._step)

            while page is not None and (items := self._take(page)) is not None:
                # The script may stop at any item, and must then be warned.
                if self._has_more(page) and not self._partial:
                    unfetched.open(*listing)

                # The script may change the items, whose ids can name the next page.
                page.items = [{**i} if type(i) is dict else i for i in page.items]

                yield items
                unfetched.close(*listing)
                page = self._turn(page)

            self._check_count()
        except Incomplete as error:
            if not self._partial:
                raise RuntimeError(
                    f"paginate({self._operation.__name__}) cannot give the whole "
                    f"list: {error}. If part of it will do, pass allow_partial=True"
                ) from None

    def _parameters(self) -> Parameters:
        return Parameters(self._operation, self._step.arguments, self._options)

    # Fetching

    def _fetch(self, step: Step) -> Page | None:
        """None if a guess was refused in a way that marks the end."""
        reply = self._fetcher.request(step)
        status = reply.status

        if not step.sure and (
            status in _PAST_THE_END or (status == 500 and self._totals_agree())
        ):
            return None

        if not step.told and status in _PAST_THE_END + _NOT_UNDERSTOOD:
            text = reply.body[:200].decode("utf-8", "replace")
            self._check_refusal(step, f"{status}: {text}")
            return None

        reply.check(self._operation.title)
        body = self._operation.decode(reply)

        if _is_failure(body, step):
            if step.sure:
                raise RuntimeError(
                    f"{self._operation.title} returned no items for page "
                    f"{len(self._sizes) + 1}, but: {str(body)[:ERROR_BODY_BYTES]}"
                )

            if not self._totals_agree():
                raise Incomplete(f"a next page got {str(body)[:200]}; {_HOW}")

            return None

        page = self._fetcher.read(reply, body)

        if not page.items and isinstance(body, dict) and _has_errors(body):
            raise Incomplete(f"a page has no items, but {str(body)[:200]}")

        return page

    def _check_refusal(self, step: Step, answer: str) -> None:
        sizes = self._sizes

        if not step.sure:
            if self._totals_agree() or sizes[-1] < max(sizes):
                return

            # "after" and "start" may be filters, and then a limit can tell.
            is_vague = step.name not in PAGES + OFFSETS and self._start.find(SIZES)

            if len(sizes) == 1 and (self._is_understood or is_vague):
                self._check_single_page(sizes[0])
                return

        raise Incomplete(
            f"after {self._progress()}, the call for more got {answer}; narrow the "
            f"query, or {_HOW}"
        )

    def _probe(self, name: str, value: int) -> Page | None:
        """The first page again, with one argument changed."""
        step = self._start.step("first", name, value)
        reply = self._fetcher.request(step)

        if reply.status in _PAST_THE_END + _NOT_UNDERSTOOD:
            return None

        reply.check(self._operation.title)

        return self._fetcher.read(reply, self._operation.decode(reply))

    # Every item once

    def _take(self, page: Page) -> list[Any] | None:
        """The page's new items; None if it only shows that the list has ended."""
        seen, step = self._seen, self._step
        marks = seen.marks(page)
        is_first_again = step.unanchored and self._anchor(marks)
        has_moved = marks != seen.last or step.name == "maxid"
        cursor = step.position if step.kind in ("cursor", "id") and has_moved else None
        fresh = [
            (mark, item)
            for mark, item in zip(marks, page.items, strict=True)
            if not seen.is_expected(mark, item, cursor)
        ]

        if fresh and seen.is_repeat(marks) and self._ends_with_repeat(page, marks):
            return None

        self._note_totals(page)

        if any(mark in seen for mark, _ in fresh):
            if seen.has_ids:
                fresh = [(mark, item) for mark, item in fresh if mark not in seen]
                self._dropped = True
            else:
                self._kept_equal |= step.counts()

        # Only a total could show that nothing was lost.
        if self._dropped and not self._totals and not self._partial:
            raise Incomplete(f"its pages overlap, so {_CHANGED}; try again, or sort it")

        if not is_first_again:
            self._sizes.append(len(marks))

        self._empty_count = 0 if marks else self._empty_count + 1
        self._count += len(fresh)
        self._has_gained = bool(fresh)
        seen.add(marks)

        return [item for _, item in fresh]

    def _anchor(self, marks: list[int]) -> bool:
        """Sees if our first step went back.  True if it gave the same page."""
        seen, step = self._seen, self._step
        first = seen.last

        if not marks or not first:
            return False

        if step.kind == "offset":
            # Where offsets start at 1, the first step falls short by one.
            if marks[0] == first[-1] and (probe := self._probe(step.name, 1)):
                if seen.marks(probe) == first:
                    seen.expect_again(marks[:1])

            return False

        if seen.has_ids:
            goes_back = {*marks} <= {*first} or {*first} <= {*marks}
        else:
            goes_back = marks[: len(first)] == first[: len(marks)]

        # Xero gives everything at once, unless it is asked for a page.
        if goes_back and (step.position == 1 or len(marks) < len(first)):
            seen.expect_again(first)
            self._is_understood = True

        return self._is_understood and len(marks) == len(first)

    def _ends_with_repeat(self, page: Page, marks: list[int]) -> bool:
        """False if the page is right as it is."""
        step = self._step
        may_be_equal = len({*marks}) == 1 or type(page.items[0]) is not dict

        if step.told and self._is_new_step and not self._seen.has_ids and may_be_equal:
            return False

        if not step.sure and self._totals_agree():
            return True

        if not step.sure and step.kind == "id":
            # "since_id" gave the newer items, so there is no way to the older.
            if marks != self._seen.last and len(self._sizes) == 1:
                self._check_single_page(self._sizes[0])
                return True

        # Past the end, some APIs give the same page for any number.
        elif not step.sure and len(self._sizes) > 1:
            further = _steps.by_counting(page, self._parameters())
            again = self._fetch(further) if further else None

            if again and self._seen.marks(again) == marks:
                return True

        raise Incomplete(
            f"after {self._progress()}, the API gave the same items again; {_HOW}"
        )

    # Totals

    def _note_totals(self, page: Page) -> None:
        total = page.number(TOTALS)
        count = page.number(["count"]) or 0

        # "count" is as often the size of a page.
        if total is None and page.places.get("count") == "count":
            is_size = _is_round(count) or count == self._start.number("count")
            total = count if count > len(page.items) and not is_size else None

        self._page_total = page.number(PAGE_TOTALS) or self._page_total

        # An API that does not count, or only for the first page, may say 0.
        if not total:
            return

        if self._totals and total < self._totals[-1] > self._count:
            if self._step.counts() and not self._partial:
                raise Incomplete(
                    f"its total fell from {self._totals[-1]} to {total}, so items "
                    "may have moved to pages that were read; try again"
                )

        self._totals.append(total)

    def _skipped(self) -> int | None:
        """How many items lie before the script's own start; None if unknown."""
        start = self._start
        number = start.number(start.find(PAGES)) or 0

        for name in CURSORS + AFTER_IDS + BEFORE_IDS + PAGES + OFFSETS:
            value = str(start.get(name) or "")
            is_date = value[:4].isdecimal() and value[4:5] == "-"
            is_count = name in PAGES + OFFSETS and value.isdecimal()

            if value and not is_date and not is_count:
                return None

        if number > 1:
            return number * max(self._sizes, default=0)

        return start.number(start.offset_name()) or 0

    def _totals_agree(self) -> bool:
        if not self._totals:
            return 0 < self._page_total == len(self._sizes)

        return self._count + (self._skipped() or 0) == self._totals[-1]

    def _is_below_total(self, total_at: int) -> bool:
        skipped = self._skipped()

        if skipped is None:
            return False

        if self._totals:
            return self._count + skipped < self._totals[total_at]

        is_numbered = bool(self._start.find(PAGES)) and not skipped

        return is_numbered and len(self._sizes) < self._page_total

    def _progress(self) -> str:
        if self._totals and self._totals[0] > self._count:
            return f"{self._count} of {self._totals[0]} items"

        return f"{self._count} items"

    def _check_count(self) -> None:
        totals = self._totals

        # Items that came after the first page was read are not owed.
        if self._is_below_total(0):
            stated = (
                "" if totals else f" in {len(self._sizes)} of {self._page_total} pages"
            )
            raise Incomplete(
                f"it ended after {self._progress()}{stated}. The API may cap its "
                f"results, so narrow the query; or {_CHANGED}"
            )

        if self._dropped and self._count > max(totals, default=0):
            raise Incomplete(f"its pages overlap, so {_CHANGED}; try again, or sort it")

        if self._kept_equal and not self._seen.has_equal_items:
            if len({*totals}) != 1 or not self._totals_agree():
                raise Incomplete(f"two pages have the same item, so {_CHANGED}")

    # The next page

    def _has_more(self, page: Page) -> bool | None:
        """No total ends a list: some are capped, and some count one page."""
        more = page.says_more()

        return True if more is None and self._is_below_total(-1) else more

    def _turn(self, page: Page) -> Page | None:
        if (admission := page.gave_up()) and not self._partial:
            raise Incomplete(f"the API says {admission}; narrow the query")

        if (step := self._next_step(page)) is None:
            return None

        key = repr((step.position, step.arguments))
        self._is_new_step = key not in self._asked
        self._asked.add(key)

        # A cursor may stay the same while the items change, but not without any.
        if not self._is_new_step and not (self._has_gained and step.told):
            if page.flag():
                raise Incomplete(f"the API named the same next page again; {_HOW}")

            return None

        self._step = step

        return self._fetch(step)

    def _next_step(self, page: Page) -> Step | None:
        parameters = self._parameters()

        if self._options.get("cursor_path"):
            return self._by_given_cursor(page, parameters)

        if page.says_more() is False:
            return None

        if (url := page.next_url()) and self._operation.method == "GET":
            return Step("link", self._step.arguments, url)

        if step := _steps.by_cursor(page, parameters):
            return step

        # An API that has named each page so far names none after the last.
        if self._step.kind in ("link", "cursor"):
            if page.says_more():
                raise self._cannot_go_on(page)

            return None

        return self._count_on(page, parameters)

    def _by_given_cursor(self, page: Page, parameters: Parameters) -> Step | None:
        path = self._options["cursor_path"]
        cursor = dig(page.body, tuple(path.split("."))) or page.reply.header(
            path.lower()
        )
        name = parameters.find(CURSORS + AFTER_IDS)

        if page.flag() is False:
            return None

        if is_cursor(cursor) and name:
            return parameters.step("cursor", name, cursor)

        if is_cursor(cursor) or page.flag():
            raise self._cannot_go_on(page)

        if self._step.kind == "first":
            self._check_no_cursor(page, parameters)

        return None

    def _count_on(self, page: Page, parameters: Parameters) -> Step | None:
        """A short page is no end, since some APIs filter after they page."""
        more = self._has_more(page)
        step = _steps.by_counting(page, parameters)

        if step and step.kind == "id" and not more:
            step = step if parameters.find(CURSORS) in ("", "marker") else None

        if step is None:
            if page.says_more() or (more and page.items):
                raise self._cannot_go_on(page)

            if self._step.kind == "first":
                self._check_no_cursor(page, parameters)

            return None

        step.sure = bool(more)

        if not page.items:
            return step if self._passes_empty_page(page, step) else None

        is_named = self._options.keys() & _steps.ROLES.keys()

        # A write is repeated only on the word of the API, or of the script.
        if more or is_named or self._operation.reads:
            return step

        size = parameters.number(parameters.find(SIZES)) or max(self._sizes)

        if self._totals_agree() or (
            len(page.items) < size and not _is_round(self._count)
        ):
            return None

        raise Incomplete(
            f"the reply does not say whether there is more, and a "
            f"{self._operation.method} is not repeated on a guess; {_HOW}"
        )

    def _passes_empty_page(self, page: Page, step: Step) -> bool:
        if self._empty_count > MAX_EMPTY_PAGES:
            raise Incomplete(f"the API gave {MAX_EMPTY_PAGES} empty pages in a row")

        if page.says_more() or step.position <= self._page_total > 1:
            return True

        return step.sure and self._empty_count <= MAX_EMPTY_PAGES_BY_TOTAL

    def _cannot_go_on(self, page: Page) -> Incomplete:
        places = [repr(page.places[name]) for name in page.likely_cursors()]
        clue = f" (the reply has {', '.join(places)})" if places else ""
        names = ", ".join(self._operation.names) or "none"

        return Incomplete(
            f"it cannot tell how to ask for the next page after {self._progress()}"
            f"{clue}; {_HOW}. Its arguments: {names}"
        )

    def _check_no_cursor(self, page: Page, parameters: Parameters) -> None:
        """The first page shows no way on.  Is that because it is the only one?"""
        size = len(page.items)
        given = {str(parameters.get(name)) for name in parameters.paths}
        unused = [
            name
            for name in page.likely_cursors()
            if str(page.facts[name]) not in given and not name.endswith(("date", "at"))
        ]

        if unused and not self._totals_agree():
            raise self._cannot_go_on(page)

        if not size or self._totals_agree():
            return

        if not parameters.find(CURSORS):
            self._check_single_page(size, page.number(PAGE_SIZES))
            return

        # An API with cursors leaves the last out, but one may have an odd name.
        for name, value in page.facts.items() if _is_round(size) else ():
            if value and type(value) is str and not name.endswith(_LABELS):
                if page.places[name] in page.body and "sync" not in name:
                    raise self._cannot_go_on(page)

    def _check_single_page(self, size: int, stated_size: int | None = None) -> None:
        name = self._start.find(SIZES)
        limit = self._start.number(name)
        is_cut = _is_round(size) or size == stated_size

        if name and not is_cut and (limit is None or limit <= size):
            if not self._operation.reads:
                is_cut = size == limit
            elif probe := self._probe(name, size + 1):
                is_cut = len(probe.items) > size

        if is_cut:
            larger = f"raise {self._start.paths[name][-1]}, or " if name else ""
            raise Incomplete(
                f"{size} items look like a full page, and it cannot tell how to ask "
                f"for the next; {larger}{_HOW}"
            )


def _has_errors(body: dict[str, Any]) -> bool:
    return bool(body.get("error") or body.get("errors") or body.get("ok") is False)


def _is_failure(body: Any, step: Step) -> bool:
    """Slack, and proxies with a page of HTML, fail with the status 200."""
    if isinstance(body, dict):
        return _has_errors(body) and not any(find_lists(body).values())

    return step.kind != "first" and isinstance(body, (str, bytes))
