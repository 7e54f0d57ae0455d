"""What must happen before a write leaves the script."""

from __future__ import annotations

from _thread import get_ident

from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from weakref import ref

    from mce._listing import Listing
    from mce._wire import Head

READ_METHODS = ("GET", "HEAD")

# What paginate() has returned, until it is all fetched or the script drops it.
listings: dict[ref[Listing], None] = {}

# By thread: what sends its writes while it works on an entry of parallel().
senders: dict[int, Callable[[Head, bytes], int]] = {}


class Withdrawn(BaseException):
    """Ends an entry of parallel(), past any "except Exception" in it."""


def submit_write(server: str | None, head: Head, blob: bytes) -> int:
    """`server` is None for plain httpx, which may reach any."""
    # A write can move items from pages that are unread to pages that are read.
    for reference in list(listings):
        if (listing := reference()) is not None and server in (None, listing.server):
            listing.fetch_rest()

    return senders.get(get_ident(), wire.submit)(head, blob)


def check_withdrawn(fault: Head) -> None:
    if fault["kind"] == "cancelled":
        raise Withdrawn
