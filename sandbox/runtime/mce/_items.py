"""Finds the list in a reply."""

from __future__ import annotations

from mce._words import HOLDERS, fold, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # The keys that lead to a value.  "*" stands for every key.
    Path = tuple[str, ...]

MAX_DEPTH = 3

_ITEM_KEYS = words(
    "items data results value values records entries hits resources rows"
)
_NOT_ITEMS = words("infos links link included includes schema schemas facets")


def dig(value: Any, path: Path) -> Any:
    """None if there is nothing there.  A number picks from a list."""
    for at, key in enumerate(path):
        if key == "*" and isinstance(value, dict):
            parts = [dig(each, path[at + 1 :]) for each in value.values()]
            return [item for part in parts if type(part) is list for item in part]

        if isinstance(value, list) and key.removeprefix("-").isdecimal():
            value = value[int(key)] if -len(value) <= int(key) < len(value) else None
        elif not isinstance(value, dict):
            return None
        elif key not in value:
            # A key may have dots of its own, as "@odata.nextLink" has.
            return value.get(".".join(path[at:]))
        else:
            value = value[key]

    return value


def _find_all(value: Any, path: Path) -> list[Path]:
    if isinstance(value, list):
        return [path]

    if not isinstance(value, dict) or len(path) == MAX_DEPTH:
        return []

    found = []

    for key, inner in value.items():
        if not isinstance(inner, (dict, list)):
            continue

        name = fold(key)

        if name in _NOT_ITEMS or "warning" in name or name in ("error", "errors"):
            continue

        if isinstance(inner, list) or name not in HOLDERS:
            # Google's aggregated lists have a group for each of "zones/a", ...
            is_group = bool(path) and "/" in key and "://" not in key
            found += _find_all(inner, (*path, "*" if is_group else key))
        else:
            found += [(*path, key, own) for own in _ITEM_KEYS if dig(inner, (own,))]

    return found


def find_lists(body: Any) -> dict[Path, list[Any]]:
    """Every list that could be the one."""
    found = {path: dig(body, path) for path in dict.fromkeys(_find_all(body, ()))}

    return {path: items for path, items in found.items() if type(items) is list}


def best_paths(lists: dict[Path, list[Any]], subject: str) -> list[Path]:
    """Several if they are as likely.  `subject` is the function's name and path."""
    for name in _ITEM_KEYS:
        for path in lists:
            if len(path) == 1 and fold(path[0]) == name:
                return [path]

    named: list[Path] = [p for p in lists if len(p) == 1 and fold(p[0]) in subject]
    paths = [path for path in lists if lists[path] and type(lists[path][0]) is dict]

    if len(named) == 1 and (lists[named[0]] or subject.endswith(fold(named[0][0]))):
        return named if named[0] in paths or not paths else named + paths

    paths = paths or list(lists)
    depth = min(map(len, paths), default=0)

    return [p for p in paths if len(p) == depth or fold(p[-1]) in _ITEM_KEYS]
