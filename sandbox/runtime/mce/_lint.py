"""The lint gate: ruff's findings that would break a script, and no style."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping

from mce._wire import wire

MAX_FINDINGS = 20

# Pyflakes, Pylint's errors, and raising or catching what cannot be...
SELECTED = "F,PLE,B016,B029,B030"

# ...but for what is merely unused, repeated or odd to look at.
IGNORED = "F401,F402,F403,F405,F504,F522,F523,F541,F811,F841,F842,PLE25"


class Linter:
    def __init__(self) -> None:
        self._ruff = shutil.which("ruff") or sys.exit(
            "ruff is missing, and the lint gate (MCE_LINT_ENABLED) needs it: "
            'run "make image" or mce-image, or for bubblewrap install ruff'
        )

    def lint(self, _run: Mapping[str, object], source: bytes) -> None:
        done = subprocess.run(
            [
                *(self._ruff, "check", "--isolated", "--no-cache", "--ignore-noqa"),
                *("--target-version", "py313", "--output-format", "json"),
                *("--select", SELECTED, "--ignore", IGNORED),
                *("--stdin-filename", "script.py", "-"),
            ],
            input=source,
            capture_output=True,
            env={"RAYON_NUM_THREADS": "1"},
        )

        if done.returncode == 0:
            wire.send({"type": "outcome", "success": True}, b"null")
        else:
            failure = {"success": False, "error_type": "lint", "error": _report(done)}
            wire.send({"type": "outcome", **failure})


def _report(done: subprocess.CompletedProcess[bytes]) -> str:
    if done.returncode != 1 or not done.stdout.startswith(b"["):
        reason = done.stderr.decode("utf-8", "replace").strip()[:300]
        return f"ruff could not check the script (status {done.returncode}): {reason}"

    lines = [
        f"line {finding['location']['row']}: {finding['code'] or 'syntax'} "
        f"{finding['message'][:200]}"
        for finding in json.loads(done.stdout)
    ]

    if len(lines) > MAX_FINDINGS:
        lines[MAX_FINDINGS:] = [f"and {len(lines) - MAX_FINDINGS} more"]

    return "\n".join(lines)
