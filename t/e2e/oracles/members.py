"""
members.py: prints every module that can be imported, by name, without
importing any.

members.py MODULE...: prints, for each, its attributes and submodules as
{name: the module that it is, or null}, and the names that "import *" brings.
"""

import importlib
import json
import pkgutil
import sys
from pathlib import Path
from types import ModuleType


def list_modules(paths, prefix=""):
    for found in pkgutil.iter_modules(paths):
        yield prefix + found.name
        if found.ispkg:
            folder = Path(found.module_finder.path, found.name)
            yield from list_modules([str(folder)], f"{prefix}{found.name}.")


def survey(name):
    module = importlib.import_module(name)
    starred = {}
    if name != "__future__":
        exec(f"from {name} import *", starred)
    members = {
        found.name: f"{name}.{found.name}"
        for found in pkgutil.iter_modules(getattr(module, "__path__", []))
    }
    for key, value in (vars(module) | starred).items():
        members[key] = value.__name__ if isinstance(value, ModuleType) else None
    return {"members": members, "starred": sorted(starred.keys() - {"__builtins__"})}


if sys.argv[1:]:
    json.dump({name: survey(name) for name in sys.argv[1:]}, sys.stdout)
else:
    # collections.abc is loaded, but has no file of its own.
    names = [*sys.builtin_module_names, *sys.modules, *list_modules(sys.path)]
    json.dump(names, sys.stdout)
