"""
The guard against CPython, on generated programs.  For a longer search, set
FUZZ_SEED and FUZZ_CASES.
"""

import os

from guard_tools import guard, in_image

SEED = os.environ.get("FUZZ_SEED", 1)
CASES = int(os.environ.get("FUZZ_CASES", 4000))


def judge(program, count):
    """The dangerous programs that passed, and the share of the rest that did."""
    cases = in_image(program, SEED, count)
    verdicts = guard([source for source, _ in cases])
    passed = [
        case for case, v in zip(cases, verdicts, strict=True) if v["verdict"] == "ok"
    ]
    harmless = sum(not dangerous for _, dangerous in cases)

    assert count / 10 < harmless < count * 9 / 10
    return [source for source, dangerous in passed if dangerous], len(passed) / harmless


def test_the_guard_sees_all_that_cpython_parses(engine):
    missed, share = judge("snippets.py", CASES)
    assert missed == []
    assert share > 0.6


def test_no_binding_that_passes_reaches_the_builtin(engine):
    missed, share = judge("bindings.py", CASES // 3)
    assert missed == []
    assert share > 0.4
