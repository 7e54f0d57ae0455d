"""Ordinary scripts pass the guard and run; refused ones never start."""

import json
from pathlib import Path

import pytest

from harness import describe


def read_scripts():
    """Each is "## name", its code, and "=> " with what plain CPython gave."""
    for path in sorted(Path(__file__).parent.glob("data/scripts/*.txt")):
        for section in f"\n{path.read_text()}".split("\n## ")[1:]:
            name, _, rest = section.partition("\n")
            code, _, expected = rest.rpartition("=> ")
            yield pytest.param(code, json.loads(expected), id=name)


SCRIPTS = list(read_scripts())


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    server = {"name": "shop", "description": describe()}
    return make_module_stack(
        [server | {"base_url": module_recorder.url}],
        {"MCE_SANDBOX_MODE": "warm", "MCE_SANDBOX_CPU_PERCENT": 100},
    )


def test_there_are_enough_scripts():
    assert len({script.values[0] for script in SCRIPTS}) >= 200


@pytest.mark.parametrize(("code", "expected"), SCRIPTS)
def test_an_ordinary_script_runs(stack, code, expected):
    reply = stack.execute(code)
    assert reply["success"], reply
    assert reply["data"] == expected


@pytest.mark.parametrize(
    ("line", "error_type", "words"),
    [
        ("import io", "security", "from mce import StringIO, BytesIO"),
        ("().__class__.__base__", "security", "SecurityViolationError"),
        ("x = = 1", "syntax", "SyntaxError"),
        ("from shop.functions import list_item", "execution", "list_items"),
        ("from shopp.functions import list_items", "execution", "did you mean shop"),
    ],
)
def test_nothing_runs_before_a_refusal(stack, module_recorder, line, error_type, words):
    reply = stack.execute(f"from shop.functions import *\ncreate_item({{}})\n{line}")

    assert reply["error_type"] == error_type
    assert "line 3" in reply["error"] and words in reply["error"]
    assert module_recorder.requests == []
