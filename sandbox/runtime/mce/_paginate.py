"""paginate(): the items of every page of a listing."""

from __future__ import annotations

from mce._api import Operation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from mce._listing import Listing

_OPTIONS = {
    "items_path": str,
    "cursor_path": str,
    "cursor_arg": str,
    "page_arg": str,
    "offset_arg": str,
    "allow_partial": bool,
}


def paginate(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Listing:
    """Yields every item of every page once, or raises RuntimeError."""
    if not isinstance(fn, Operation):
        raise TypeError(
            "paginate() takes an API's function itself, then its arguments: "
            'paginate(list_pets, status="sold")'
        )

    from mce._listing import Listing

    options = {}

    for name, kind in _OPTIONS.items():
        if name not in fn.names and (value := kwargs.pop(name, None)) is not None:
            if not isinstance(value, kind):
                raise TypeError(f"paginate()'s {name} must be a {kind.__name__}")

            options[name] = value

    return Listing(fn, fn.bind(args, kwargs), options)
