"""The guard without a stack, and the sandbox's own Python as its oracle."""

import json
import subprocess
from pathlib import Path

from harness import BUILD, image_tag


def guard(scripts):
    """For each script, a dict with "verdict" and "error"."""
    lines = "".join(json.dumps(script) + "\n" for script in scripts)
    output = subprocess.check_output(
        [BUILD / "tools/guard_check"], input=lines.encode()
    )
    verdicts = [json.loads(line) for line in output.splitlines()]
    assert len(verdicts) == len(scripts)
    return verdicts


def in_image(program, *args):
    """The JSON that a program of t/e2e/oracles/ prints in the sandbox image."""
    source = Path(__file__).parent / "oracles" / program
    command = ["docker", "run", "--rm", "--interactive", "--network", "none"]
    command += ["--env", "PYTHONPATH=/opt/mce/site-packages"]
    command += ["--entrypoint", "python", f"mce-sandbox:{image_tag()}"]
    command += ["-W", "ignore", "-", *map(str, args)]
    return json.loads(subprocess.check_output(command, input=source.read_bytes()))
