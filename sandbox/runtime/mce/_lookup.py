"""For a KeyError: the keys that were there, so that the next try has the right one."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from mce._api import listing
from mce._script import FILENAME, parse


def _resolve(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """The value of a path such as reply["data"][0], with no script code run."""
    if isinstance(node, ast.Constant):
        return node.value

    if isinstance(node, ast.Name):
        return names.get(node.id)

    if isinstance(node, ast.Subscript):
        holder, key = _resolve(node.value, names), _resolve(node.slice, names)

        if type(holder) is dict and type(key) is str:
            return holder.get(key)

        if type(holder) is list and type(key) is int and 0 <= key < len(holder):
            return holder[key]

    return None


def keys_at_fault(error: KeyError, source: bytes) -> str:
    """What to add to the message, or nothing if the dictionary is not certain."""
    trace = error.__traceback__

    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next

    if trace is None or trace.tb_frame.f_code.co_filename != FILENAME:
        return ""

    names = {**trace.tb_frame.f_globals, **trace.tb_frame.f_locals}
    nodes = [
        node
        for node in ast.walk(parse(source))
        if getattr(node, "lineno", 0)
        <= trace.tb_lineno
        <= getattr(node, "end_lineno", 0)
    ]

    # A comprehension's variables are gone by now, and may have namesakes.
    for node in nodes:
        for generator in getattr(node, "generators", ()):
            for target in ast.walk(generator.target):
                names.pop(getattr(target, "id", ""), None)

    lookups = [
        node.value
        for node in nodes
        if isinstance(node, ast.Subscript)
        and isinstance(node.ctx, ast.Load)
        and isinstance(key := _resolve(node.slice, names), str)
        and (key,) == error.args
    ]

    if len(lookups) != 1 or type(holder := _resolve(lookups[0], names)) is not dict:
        return ""

    keys = [key[:40] for key in holder if type(key) is str]

    return f"; {ast.unparse(lookups[0])} has the keys: {listing(keys)}"
