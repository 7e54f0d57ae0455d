"""asyncio over an API's functions, which block: a script may await them too."""

from __future__ import annotations

import _ast as ast

from mce._api import Operation
from mce._parallel import MAX_THREADS, THREAD_STACK_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import ModuleType
    from typing import Any

# asyncio's functions that take awaitables.
_TAKERS = ("as_completed", "create_task", "gather", "wait_for")


def adapt(module: ModuleType) -> None:
    """Threads as parallel() has them, whatever the machine's number of cores."""
    import threading
    from concurrent.futures import ThreadPoolExecutor

    start = module.BaseEventLoop.__init__

    def start_with_threads(loop: Any) -> None:
        start(loop)
        threading.stack_size(THREAD_STACK_BYTES)
        loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))

    module.BaseEventLoop.__init__ = start_with_threads


async def _ready(value: Any) -> Any:
    return value


def awaitable(function: Any) -> Callable[..., Any]:
    """The function, changed to give something that can be awaited."""
    import asyncio

    blocks = isinstance(getattr(function, "__self__", function), Operation) or (
        getattr(function, "__module__", None) == "mce._files"
    )

    def call(*args: Any, **kwargs: Any) -> Any:
        if blocks:
            return asyncio.to_thread(function, *args, **kwargs)

        value = function(*args, **kwargs)

        return value if hasattr(type(value), "__await__") else _ready(value)

    return call


def _items(node: ast.AST | None) -> list[ast.expr]:
    if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
        return [node.elt]

    return node.elts if isinstance(node, (ast.List, ast.Tuple)) else []


def _name(node: object) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def own_names(nodes: list[ast.AST]) -> set[str]:
    """The script's names for asyncio, its functions and its task groups."""
    names = set()

    for node in nodes:
        if isinstance(node, ast.alias) and node.name == "asyncio":
            names.add(node.asname or node.name)
        elif isinstance(node, ast.ImportFrom) and node.module == "asyncio":
            names.update(each.name for each in node.names)
        elif isinstance(node, ast.AsyncWith):
            names.update(_name(item.optional_vars) for item in node.items)

    return names - {""}


def _taker(node: ast.Call, own: set[str]) -> str:
    """Which of _TAKERS is called, if any.  An API may have a create_task too."""
    owner = node.func.value if isinstance(node.func, ast.Attribute) else node.func
    name = getattr(node.func, "attr", _name(owner))

    return name if name in _TAKERS and _name(owner) in own else ""


def awaited(nodes: list[ast.AST], own: set[str]) -> Iterator[ast.expr]:
    """Among the nodes of an async function, the expressions that it will await."""
    lists: list[ast.expr] = []

    for node in nodes:
        if isinstance(node, ast.Await):
            yield node.value
        elif isinstance(node, ast.Call) and (taker := _taker(node, own)):
            if taker == "as_completed":
                lists += node.args[:1]
            else:
                yield from node.args[: None if taker == "gather" else 1]
                lists += [a.value for a in node.args if isinstance(a, ast.Starred)]

    for each in lists:
        yield from _items(each)

    # tasks = [f(x) for x in xs], or tasks.append(f(x)), before gather(*tasks).
    names = {_name(each) for each in lists} - {""}

    for node in nodes:
        if isinstance(node, ast.Assign) and _name(node.targets[0]) in names:
            yield from _items(node.value)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if node.func.attr == "append" and _name(node.func.value) in names:
                yield from node.args
