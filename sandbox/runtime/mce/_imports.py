"""The modules <server>.functions, filled as a script asks for their names."""

from __future__ import annotations

import builtins
import sys
from types import ModuleType

from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence
    from typing import Any

    from mce._wire import Frame

_standard_import = builtins.__import__


def _define(module: ModuleType, answer: Frame) -> None:
    head, source = answer

    if head["type"] == "fault":
        kind = ModuleNotFoundError if head["kind"] == "not_found" else ImportError
        raise kind(head["message"], name=module.__name__)

    sys.modules[module.__name__] = module
    exec(compile(source, "<functions>", "exec", dont_inherit=True), vars(module))

    if head.get("missing"):
        raise ImportError("\n".join(head["missing"].values()))


class Importer:
    """Stands in for __import__, which alone sees all the names of a statement.

    A server may be called "calendar" or "email", so it never takes the place
    of a real module in sys.modules.
    """

    def __init__(self) -> None:
        self.servers: Collection[str] = ()
        self._modules: dict[str, ModuleType] = {}

    def __call__(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level == 0 and globals and globals.get("__name__") == "__main__":
            module = self._import_server(name, fromlist or ())

            if module is not None:
                return module

        return _standard_import(name, globals, locals, fromlist or (), level)

    def forget(self) -> None:
        for module in self._modules.values():
            sys.modules.pop(module.__name__, None)

        self._modules.clear()

    def _import_server(self, name: str, names: Sequence[str]) -> ModuleType | None:
        server, _, rest = name.partition(".")

        if rest == "functions":
            module = self._functions(server)
            wanted = [each for each in names if each not in vars(module)]

            if wanted or server not in self.servers:
                self._fill(module, server, wanted)

            return module if names else self._package(server)

        if name in self.servers and ("functions" in names or not _exists(name)):
            return self._package(server)

        return None

    def _fill(self, module: ModuleType, server: str, names: list[str]) -> None:
        number = wire.submit({"type": "import", "server": server, "names": names})

        _define(module, wire.wait(number))

    def _functions(self, server: str) -> ModuleType:
        if server in self._modules:
            return self._modules[server]

        module = self._modules[server] = ModuleType(f"{server}.functions")

        def fetch(name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)

            self._fill(module, server, [name])

            return vars(module)[name]

        vars(module)["__getattr__"] = fetch

        return module

    def _package(self, server: str) -> ModuleType:
        package = ModuleType(server)

        def fall_back(name: str) -> Any:
            if _exists(server):
                return getattr(_standard_import(server), name)

            if name.startswith("_"):
                raise AttributeError(name)

            raise ImportError(f"write: from {server}.functions import {name}")

        vars(package).update(functions=self._functions(server), __getattr__=fall_back)

        return package


def _exists(name: str) -> bool:
    try:
        _standard_import(name)
    except ModuleNotFoundError:
        return False

    return True


importer = Importer()
