"""Lays out a warm sandbox's first process so that it is cheap to fork.

Most of a short execution is the kernel mapping and copying pages for the
child.  Nothing here changes what a script sees, and a step that this Python or
this kernel cannot take is left out.
"""

from __future__ import annotations

import ctypes
import gc
import mmap
import sys
from ctypes import c_int, c_long, c_size_t, c_ssize_t
from types import CodeType

from mce._system import libc

_HUGE_BYTES = 2 << 20
_MREMAP_TO_ADDRESS = 3

# Of Python's allocator: its classes of size, and the pools that serve each.
_SMALL_SIZES = range(16, 513, 16)
_POOL_BYTES = 16384
_MAX_PLUGS = 8192

# The hole that a move leaves in a mapping may be given to another.
_never_unmapped: list[mmap.mmap] = []


def settle() -> None:
    gc.collect()
    _map_code_by_huge_pages()
    _stop_counting_references()
    _plug_holes()


def _interpreter_span() -> tuple[int, int]:
    """The read-only mappings, with no gap, around the interpreter's code."""
    code = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p).value or 0
    start = end = 0
    file = ""

    with open("/proc/self/maps") as maps:
        for line in maps:
            span, rights, _, _, inode = line.split()[:5]
            low, high = (int(number, 16) for number in span.split("-"))

            if rights not in ("r--p", "r-xp"):
                continue

            if low != end or inode != file:
                if start <= code < end:
                    break

                start, file = low, inode

            end = high

    return (start, end) if start <= code < end else (0, 0)


def _has_huge_pages() -> bool:
    try:
        with open("/sys/kernel/mm/transparent_hugepage/enabled") as setting:
            return "[never]" not in setting.read()
    except OSError:
        return False


def _map_code_by_huge_pages() -> None:
    """A child maps a file's pages anew, one by one, but inherits these whole."""
    start, end = _interpreter_span()
    start += -start % _HUGE_BYTES
    size = (end - start) // _HUGE_BYTES * _HUGE_BYTES

    if size <= 0 or mmap.PAGESIZE != 4096 or not _has_huge_pages():
        return

    libc.mprotect.argtypes = (c_size_t, c_size_t, c_int)
    libc.mremap.argtypes = (c_size_t, c_size_t, c_size_t, c_int, c_size_t)
    libc.mremap.restype = c_long

    room = mmap.mmap(-1, size + _HUGE_BYTES, mmap.MAP_PRIVATE)
    copy = ctypes.addressof(ctypes.c_char.from_buffer(room))
    copy += -copy % _HUGE_BYTES
    libc.madvise(c_size_t(copy), c_size_t(size), mmap.MADV_HUGEPAGE)
    ctypes.memmove(copy, start, size)

    # The move is atomic, and the bytes are the same.
    if libc.mprotect(copy, size, mmap.PROT_READ | mmap.PROT_EXEC) == 0:
        _never_unmapped.append(room)
        libc.mremap(copy, size, size, _MREMAP_TO_ADDRESS, start)


def _stop_counting_references() -> None:
    """Merely using an object writes to its page, unless it is immortal (PEP 683).

    Python 3.13 has no call for this, so the count is set as None's is.
    """
    immortal = sys.getrefcount(None)
    count = c_ssize_t.from_address

    if sys.version_info[:2] != (3, 13) or sys.abiflags:
        return

    if count(id(None)).value != immortal:
        return

    pending = gc.get_objects()

    while pending:
        item = pending.pop()

        if item is pending or sys.getrefcount(item) == immortal:
            continue

        count(id(item)).value = immortal
        pending += gc.get_referents(item)

        # What can be in no cycle, the collector does not list.
        if type(item) is dict:
            pending += item.keys()
        elif type(item) is CodeType:
            pending += (item.co_consts, item.co_names, item.co_name)


def _plug_holes() -> None:
    """So that a child's objects stand together, and not on a page each."""
    allocate = ctypes.pythonapi.PyObject_Malloc
    allocate.argtypes, allocate.restype = (c_size_t,), c_size_t

    for size in _SMALL_SIZES:
        wanted = min(24, _POOL_BYTES // size // 2)
        last = in_a_row = 0

        for _ in range(_MAX_PLUGS):
            address = allocate(size)
            in_a_row = in_a_row + 1 if address == last + size else 0
            last = address

            if in_a_row == wanted:
                break
