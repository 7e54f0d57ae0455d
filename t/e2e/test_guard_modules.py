"""The guard's table of modules, against the modules in the sandbox image."""

import pytest

from guard_tools import guard, in_image

# All that "import *" brings and the guard refuses, but for other modules.
WITHHELD = {
    "contextlib.chdir",
    "functools.update_wrapper",
    "functools.wraps",
    "operator.attrgetter",
    "operator.methodcaller",
    "pydantic.ImportString",
    "string.Formatter",
    "typing.ForwardRef",
}


def passing(scripts):
    verdicts = zip(scripts, guard(scripts), strict=True)
    return [script for script, found in verdicts if found["verdict"] == "ok"]


@pytest.fixture(scope="module")
def allowed(engine):
    """Each module of the image that the guard lets in, with its members."""
    names = in_image("members.py")
    assert len(names) > 500
    imports = passing([f"import {name}" for name in names if "-" not in name])
    modules = {line.split()[1] for line in imports} - {"mce"}
    return in_image("members.py", *sorted(modules))


def test_the_promised_modules_are_allowed(allowed):
    promised = """
        base64 collections copy csv datetime hashlib httpx itertools json math orjson
        pydantic random re statistics string time typing urllib.parse uuid zoneinfo
    """
    assert set(promised.split()) <= allowed.keys()


def test_no_allowed_module_leads_to_another(allowed):
    scripts = []
    for module, survey in allowed.items():
        for name, target in survey["members"].items():
            if target is None or f"{module}.{name}" in allowed or name == "mime":
                continue
            scripts += [
                f"from {module} import {name}",
                f"from {module} import {name} as x",
                f"import {module}.{name}",
                f"import {module}\n{module}.{name}",
                f"import {module} as m\nm.{name}",
                f"import {module}\ngetattr({module}, '{name}')",
                f"import {module}\n(lambda self: self.{name})({module})",
                f"import {module}\nmatch {module}:\n case object({name}=m): pass",
            ]
            if name in survey["starred"] and target not in allowed:
                scripts.append(f"from {module} import *\n{name}")

    assert "import random\nrandom._os" in scripts
    assert passing(scripts) == []


def test_the_public_members_of_open_modules_pass(allowed):
    whole = passing([f"from {module} import *" for module in allowed])
    uses = {
        f"import {module}\n{module}.{name}": f"{module}.{name}"
        for module in (line.split()[1] for line in whole)
        for name in allowed[module]["starred"]
        if allowed[module]["members"][name] is None and name[0] != "_"
    }

    assert len(uses) > 1000
    assert {uses[s] for s in uses.keys() - set(passing(list(uses)))} == WITHHELD
