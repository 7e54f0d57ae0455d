"""A script: binding its parameters, running it, and finding its value."""

from __future__ import annotations

import _ast as ast
import builtins
import sys
from types import CoroutineType, FunctionType, ModuleType

from mce import _asyncio
from mce._api import nearest
from mce._parallel import settle
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
    from types import CodeType
    from typing import Any

FILENAME = "<script>"

# Names in the script's namespace that no source can spell.
_PARAMETER = "mce.params."
_WATCH = "mce.watch"
_AWAITABLE = "mce.awaitable"

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")

NO_VALUE = object()


class UnknownParameter(Exception):
    pass


def _compile(source: Any, flags: int = 0) -> Any:
    # The compiler's warnings are not the script's prints.
    stderr, sys.stderr = sys.stderr, None

    try:
        return compile(source, FILENAME, "exec", flags, dont_inherit=True)
    finally:
        sys.stderr = stderr


def parse(source: bytes) -> ast.Module:
    tree: ast.Module = _compile(source, ast.PyCF_ONLY_AST)

    return tree


def _walk(node: object) -> Iterator[ast.AST]:
    pending = [node]

    while pending:
        item = pending.pop()

        if isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, ast.AST):
            yield item
            pending += [getattr(item, field, None) for field in item._fields[::-1]]


def _names(node: object, context: type) -> list[str]:
    return [
        each.id
        for each in _walk(node)
        if isinstance(each, ast.Name) and isinstance(each.ctx, context)
    ]


def _place(node: Any, like: ast.stmt | ast.expr) -> Any:
    node.lineno = node.end_lineno = like.lineno
    node.col_offset = node.end_col_offset = like.col_offset

    return node


def _load(name: str, like: ast.stmt | ast.expr) -> Any:
    return _place(ast.Name(name, ast.Load()), like)


def _assign(name: str, value: ast.expr, like: ast.stmt) -> Any:
    return _place(ast.Assign([_place(ast.Name(name, ast.Store()), like)], value), like)


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and _names(node.test, ast.Load) == ["__name__"]


class _Binder:
    """Puts parameters in place of the values that top-level assignments give."""

    def __init__(self, wanted: Collection[str]) -> None:
        self.assigned: dict[str, None] = {}
        self._wanted = wanted
        self._earlier: list[ast.stmt] = []

    def bind(self, body: list[ast.stmt]) -> None:
        statements: list[ast.stmt] = []

        for node in body:
            statements.append(node)

            if isinstance(node, (ast.Assign, ast.AnnAssign)):
                statements += self._bind_assignment(node)
            elif isinstance(node, ast.If) and _is_main_guard(node):
                self.bind(node.body)

            self._earlier.append(node)

        body[:] = statements

    def _bind_assignment(self, node: ast.Assign | ast.AnnAssign) -> list[ast.stmt]:
        """Returns the statements that must follow it."""
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        stored = _names(targets, ast.Store)
        names = [name for name in stored if name in self._wanted]

        # "limit = min(limit, 100)" works on the parameter, and stays.
        names = [name for name in names if not self._derives(node.value, name)]

        self.assigned.update(dict.fromkeys(stored))

        if names and len(targets) == 1 and isinstance(targets[0], ast.Name):
            node.value = _load(_PARAMETER + names[0], node)
            return []

        return [_assign(name, _load(_PARAMETER + name, node), node) for name in names]

    def _derives(self, value: ast.expr | None, name: str) -> bool:
        """Whether the value comes from the name's, through any other names."""
        if name not in self.assigned:
            return False

        sources = {name}

        for node in self._earlier:
            if not sources.isdisjoint(_names(node, ast.Load)):
                sources.update(_names(node, ast.Store), [getattr(node, "name", name)])

        return not sources.isdisjoint(_names(value, ast.Load))


def _watch_main(body: list[ast.stmt]) -> None:
    """Follows each definition of main with: main = watch(main)."""
    statements: list[ast.stmt] = []

    for node in body:
        statements.append(node)

        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            defines = node.name == "main"
        elif isinstance(node, ast.Assign):
            defines = any(getattr(each, "id", "") == "main" for each in node.targets)
        else:
            defines = False

            for field in () if isinstance(node, ast.ClassDef) else _BLOCKS:
                if isinstance(block := getattr(node, field, None), list):
                    _watch_main(block)

        if defines:
            call = ast.Call(_load(_WATCH, node), [_load("main", node)], [])
            statements.append(_assign("main", _place(call, node), node))

    body[:] = statements


def _make_awaitable(tree: ast.Module) -> None:
    """Turns each f(x) that the script awaits into awaitable(f)(x)."""
    nodes = list(_walk(tree))
    own = _asyncio.own_names(nodes)
    calls = {
        node
        for function in nodes
        if isinstance(function, ast.AsyncFunctionDef)
        for node in _asyncio.awaited(list(_walk(function)), own)
        if isinstance(node, ast.Call)
    }

    for call in calls:
        call.func = _place(ast.Call(_load(_AWAITABLE, call), [call.func], []), call)


class _Main:
    """Notes the script's own call of main, so that it is never made again."""

    def __init__(self) -> None:
        self.called = False
        self.value: Any = None

    def watch(self, function: Any) -> Any:
        if not callable(function) or isinstance(function, type):
            return function

        def main(*args: Any, **kwargs: Any) -> Any:
            self.called = True
            value = function(*args, **kwargs)

            if isinstance(value, CoroutineType):
                value = self._await(value)

            self.value = value

            return value

        if isinstance(function, FunctionType):
            main.__doc__ = function.__doc__
            main.__dict__ = function.__dict__

        return main

    async def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        self.value = None
        self.value = await coroutine

        return self.value


class Script:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self._compiled: dict[frozenset[str], CodeType] = {}

    def compile(self, params: Collection[str]) -> CodeType:
        key = frozenset(params)

        if key not in self._compiled:
            self._compiled[key] = _compile(self._source_or_tree(params))

        return self._compiled[key]

    def _source_or_tree(self, params: Collection[str]) -> bytes | ast.Module:
        has_asyncio = b"asyncio" in self.source

        # A script that names main only once cannot both define and call it.
        if not params and not has_asyncio and self.source.count(b"main") < 2:
            return self.source

        tree = parse(self.source)

        if params:
            binder = _Binder(params)
            binder.bind(tree.body)
            _check_parameters(params, binder.assigned)

        if has_asyncio:
            _make_awaitable(tree)

        _watch_main(tree.body)

        return tree

    def run(self, code: CodeType, params: Mapping[str, Any]) -> Any:
        """The script's value, or NO_VALUE."""
        module = sys.modules["__main__"] = ModuleType("__main__")
        main = _Main()
        namespace = vars(module)
        namespace["__builtins__"] = builtins
        namespace[_WATCH] = main.watch
        namespace[_AWAITABLE] = _asyncio.awaitable

        for name, value in params.items():
            namespace[_PARAMETER + name] = value

        self._exec(code, namespace, main)

        if "result" not in namespace:
            return NO_VALUE if main.value is None else main.value

        if not main.called and isinstance(namespace.get("main"), FunctionType):
            wire.warn(
                "main() never ran, since the script sets result; write result = main()"
            )

        return self._settle(namespace["result"])

    def _exec(self, code: CodeType, namespace: dict[str, Any], main: _Main) -> None:
        """Must stay short, since a MemoryError passes through its handler.

        To leave a handler, CPython makes an int of the instruction's offset.  Past
        256 that needs memory, and if there is none it tries again for ever.
        """
        try:
            exec(code, namespace)

            if "result" not in namespace:
                self._finish_main(main, namespace.get("main"))
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise

    def _finish_main(self, main: _Main, function: Callable[[], Any] | None) -> None:
        if not main.called and callable(function):
            main.called = True
            main.value = function()

        main.value = self._settle(main.value)

    def _settle(self, value: Any) -> Any:
        if isinstance(value, CoroutineType) and b"asyncio" in self.source:
            import asyncio

            return asyncio.run(value)

        return settle(value)


def _check_parameters(params: Collection[str], assigned: Collection[str]) -> None:
    own = [name for name in assigned if name != "result"]

    for name in params:
        if name not in assigned:
            raise UnknownParameter(
                f"the script assigns no {name!r} at its top level{nearest(name, own)} "
                f"Its parameters: {', '.join(own) or 'none'}"
            )
