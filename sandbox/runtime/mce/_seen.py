"""Recognises the items that a listing has given before."""

from __future__ import annotations

from mce._words import fold, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mce._page import Page

_ID_KEYS = words("id uuid uid guid sid")


def _ids(page: Page) -> list[int] | None:
    """None unless each item has an id of its own."""
    if not all(type(item) is dict for item in page.items):
        return None

    keys = {fold(key): key for key in page.items[0]}
    own = fold(page.path[-1]).removesuffix("s") + "id" if page.path else "id"
    key = next((keys[name] for name in (*_ID_KEYS, own) if name in keys), None)

    if key is None or any(item.get(key) is None for item in page.items):
        return None

    ids = [hash(repr((i[key], i.get("type"), i.get("object")))) for i in page.items]

    return ids if len(set(ids)) == len(ids) else None


class Seen:
    """Keeps a hash of each item, its mark: of its id, or else of all of it."""

    def __init__(self) -> None:
        self.has_ids = True
        self.has_equal_items = False  # within one page, and so by right
        self.last: list[int] = []  # of the latest page
        self._marks: set[int] = set()
        self._pages: set[int] = set()
        self._expected: dict[int, int] = {}

    def marks(self, page: Page) -> list[int]:
        if page.items and self.has_ids and (ids := _ids(page)):
            return ids

        marks = [hash(repr(item)) for item in page.items]
        self.has_ids &= not marks
        self.has_equal_items |= len(set(marks)) < len(marks)

        return marks

    def __contains__(self, mark: int) -> bool:
        return mark in self._marks

    def is_repeat(self, marks: list[int]) -> bool:
        """Whether the page has items, and none that is new."""
        if self.has_ids:
            return bool(marks) and self._marks.issuperset(marks)

        return bool(marks) and hash(tuple(marks)) in self._pages

    def expect_again(self, marks: list[int]) -> None:
        """Our own guess has gone back over these."""
        for mark in marks:
            self._expected[mark] = self._expected.get(mark, 0) + 1

    def is_expected(self, mark: int, item: Any, cursor: object) -> bool:
        """A page may also start with the items that its cursor was made from."""
        if self._expected.get(mark):
            self._expected[mark] -= 1
            return True

        if cursor is None or mark not in self.last or type(item) is not dict:
            return False

        return str(cursor) in map(str, item.values())

    def add(self, marks: list[int]) -> None:
        self._marks.update(marks)
        self._pages.add(hash(tuple(marks)))
        self.last = marks or self.last
