"""The lint gate, with real ruff in a sandbox of its own."""

import pytest

from harness.recorder import describe
from harness.system import image_tag


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    server = {"name": "api", "description": describe(), "base_url": module_recorder.url}
    env = {"MCE_LINT_ENABLED": "true", "MCE_SANDBOX_MODE": "warm"}
    return make_module_stack([server], env)


def test_findings_come_back_and_nothing_runs(stack, module_recorder):
    code = """\
        from api.functions import create_item
        create_item({})
        print(totl)  # noqa
        result = "%s %s" % (1,)
    """
    result = stack.execute(code)
    assert result["error_type"] == "lint" and not module_recorder.requests
    assert "line 3: F821 Undefined name `totl`" in result["error"]
    assert "line 4: F507" in result["error"]


def test_style_is_no_finding(stack):
    code = """
        import json, math
        from api.functions import *
        city="a";l=f"x"
        def main():
            unused = list_items
            try: return city == None
            except: pass
        import re
        result=main()
    """
    assert stack.execute(code)["data"] is False


def test_a_syntax_error_has_its_line_without_the_guard(stack):
    result = stack.unguarded("x = 1\ndef (:")
    assert result["error_type"] == "lint" and "line 2: " in result["error"]


def test_a_missing_ruff_is_an_error_and_never_a_pass(make_stack, engine):
    env = {"MCE_LINT_ENABLED": "true", "MCE_LINT_IMAGE": f"mce-sandbox:{image_tag()}"}
    stack = make_stack(env=env, start=False)
    stack.start_helper(healthy=False)

    result = stack.unguarded("result = 1")
    assert result["error_type"] == "unavailable"
    assert "ruff is missing" in result["error"]
