"""The guard runs inside nginx, so it must outlive any want of memory."""

import json
import resource
import subprocess

import pytest

from guard_tools import guard
from harness import BUILD
from harness.system import SANITIZED

DENSE = ["(" * 65000, "x=" + "-" * 65000 + "1", "a," * 32000, "[" * 65000, "1;" * 32000]


def test_the_densest_scripts_are_under_the_ceiling():
    for verdict in guard(DENSE):
        assert "memory" not in verdict["error"]


@pytest.mark.skipif(SANITIZED, reason="ASan needs a large address space")
def test_a_machine_without_memory_refuses_the_script():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 20, 8 << 20))

    scripts = ["a," * 100_000, "result = 1"]
    done = subprocess.run(
        [BUILD / "tools/guard_check"],
        input="".join(json.dumps(script) + "\n" for script in scripts),
        preexec_fn=limit,
        capture_output=True,
        text=True,
        check=True,
    )
    refused, after = map(json.loads, done.stdout.splitlines())

    assert "ran out of memory" in refused["error"]
    assert after["verdict"] == "ok"
