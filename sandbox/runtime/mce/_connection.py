"""Goes through a Relay connection.  The helper marks it with the key PAGE."""

from __future__ import annotations

from mce._unfetched import unfetched
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from mce._api import Arguments, Operation

PAGE = "mcePage"
PAGE_SIZE = 50
MAX_EMPTY_PAGES = 100


def _find(value: Any) -> dict[str, Any] | None:
    if type(value) is not dict:
        return None

    return (
        value if PAGE in value else next(filter(None, map(_find, value.values())), None)
    )


def _items(connection: dict[str, Any]) -> list[Any] | None:
    """Its nodes; or its edges, if more than their nodes was selected."""
    for key in ("nodes", "edges"):
        if key in connection:
            items = connection[key] or []
            bare = key == "edges" and all(list(e) == ["node"] for e in items if e)

            return [edge and edge["node"] for edge in items] if bare else items

    return None


def pages(operation: Operation, start: Arguments, partial: bool) -> Iterator[list[Any]]:
    name = f"paginate({operation.__name__})"
    arguments = dict(start)
    cursor, empty_count = "", 0
    cursors: set[str] = set()

    if not operation.reads or ("last" in start and "before" in operation.names):
        raise TypeError(
            f'{name} walks only a query, and forward: use "first", not "last"'
        )

    # Many servers refuse a connection that is given no size.
    if "first" in operation.names and "after" in operation.names:
        arguments.setdefault("first", PAGE_SIZE)

    while True:
        reply = operation.receive(wire.submit(*operation.frame(arguments, cursor)))
        reply.check(operation.title)
        value = operation.decode(reply)

        if (connection := _find(value)) is None:
            raise RuntimeError(f"{name} got no connection, but {str(value)[:200]}")

        if (items := _items(connection)) is None:
            raise ValueError(
                f'{name} needs "nodes" or "edges" in select, with no alias'
            )

        info = connection[PAGE]

        if info["hasNextPage"] and not partial:
            unfetched.open(operation, start)

        yield items
        unfetched.close(operation, start)

        if not info["hasNextPage"]:
            return

        cursor = info["endCursor"]
        empty_count = 0 if items else empty_count + 1
        flaw = ""

        if not cursor or cursor in cursors:
            flaw = "it says that there is more, but gives no new cursor"
        elif empty_count > MAX_EMPTY_PAGES:
            flaw = f"it gave {MAX_EMPTY_PAGES} empty pages in a row"
        elif connection is value and "after" not in operation.names:
            flaw = 'it has no argument "after"'

        if flaw and partial:
            return

        if flaw:
            raise RuntimeError(
                f"{name} cannot give the whole list: {flaw}. If part of it will do, "
                "pass allow_partial=True"
            )

        cursors.add(cursor)

        if connection is value:
            arguments["after"] = cursor
