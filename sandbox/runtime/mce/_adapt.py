"""Changes to libraries as they are imported: a script has no network or files."""

from __future__ import annotations

import os
import sys
from io import BytesIO

from mce import _asyncio, _packages, _transport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _matplotlib(module: ModuleType) -> None:
    """It would take only a writable folder for its list of fonts."""
    vars(module)["get_cachedir"] = lambda: _packages.FONT_CACHE


def _numpy_random(module: ModuleType) -> None:
    """Or each script of a warm sandbox would draw the same numbers."""
    os.register_at_fork(after_in_child=module.seed)


def _openpyxl(module: ModuleType) -> None:
    """It writes each sheet to a temporary file, and copies that into the zip."""
    sheets = sys.modules["openpyxl.worksheet._writer"]
    books = sys.modules["openpyxl.writer.excel"]

    class Archive(books.ZipFile):  # type: ignore[misc,name-defined]
        def write(self, sheet: BytesIO, name: str) -> None:
            self.writestr(name, sheet.getvalue())

    vars(sheets)["create_temporary_file"] = BytesIO
    sheets.WorksheetWriter.cleanup = lambda writer: writer.out.close()
    vars(books)["ZipFile"] = Archive


def _xlsxwriter(module: ModuleType) -> None:
    """It has an option for doing without temporary files."""
    start = module.Workbook.__init__

    def start_in_memory(book: Any, filename: Any = None, options: Any = None) -> None:
        start(book, filename, {**(options or {}), "in_memory": True})

    module.Workbook.__init__ = start_in_memory


_ADAPTERS: dict[str, Callable[[ModuleType], None]] = {
    "asyncio": _asyncio.adapt,
    "httpx": _transport.replace_transports,
    "matplotlib": _matplotlib,
    "numpy.random": _numpy_random,
    "openpyxl": _openpyxl,
    "xlsxwriter": _xlsxwriter,
}


class Adapter:
    """For sys.meta_path."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _ADAPTERS:
            return None

        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)

        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                _ADAPTERS[name](module)

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]

        return spec
