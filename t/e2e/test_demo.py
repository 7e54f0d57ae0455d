"""The README's first command."""

import json
import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT, docker, free_port


def run_demo(folder, **environment):
    port = str(free_port())
    done = subprocess.run(
        [ROOT / "scripts/demo", "--once", "--port", port, "--dir", folder],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    data = json.loads(re.search(r"^ +data: (.*)", done.stdout, re.M)[1])
    assert data["reordered"] == [
        "Moby-Dick",
        "On the Origin of Species",
        "Micrographia",
    ]

    pasted = json.loads(re.search(r'\{"mcpServers".*?\}{4}', done.stdout, re.S)[0])
    assert pasted["mcpServers"]["mce"]["url"] == f"http://127.0.0.1:{port}/mcp"

    left = subprocess.run(["pgrep", "-af", str(folder)], capture_output=True)
    assert left.stdout == b""
    return done.stdout, pasted["mcpServers"]["mce"]["headers"]


@pytest.mark.timeout(300)
def test_the_demo_runs_in_docker(engine, tmp_path):
    output, _ = run_demo(tmp_path)

    assert "bubblewrap" not in output
    assert docker("ps", "-aq", "-f", f"label=mce.dir={tmp_path}") == ""


def test_without_an_engine_it_says_so_and_can_be_repeated(tmp_path):
    nowhere = f"unix://{tmp_path}/no-engine.sock"
    hosts = {"DOCKER_HOST": nowhere, "MCE_DOCKER_HOST": nowhere}

    output, headers = run_demo(tmp_path, **hosts)
    assert "the demo uses bubblewrap" in output

    output, headers_again = run_demo(tmp_path, **hosts)
    assert "Installing" not in output
    assert headers_again == headers


def test_the_demo_and_the_doctor_name_apparmor(root, tmp_path):
    # What bwrap says on Ubuntu 24.04.
    fake = tmp_path / "bwrap"
    fake.write_text(
        "#!/bin/sh\n"
        "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2\n"
        "exit 1\n"
    )
    fake.chmod(0o755)

    def run(*command):
        script = 'mount --bind "$0" /usr/bin/bwrap && exec "$@"'
        done = subprocess.run(
            ["unshare", "--mount", "sh", "-c", script, fake, "timeout", "90", *command]
            + ["--dir", tmp_path / "demo"],
            env=os.environ | {"MCE_SANDBOX_BACKEND": "bubblewrap"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 1
        assert re.search("AppArmor.*bwrap-userns-restrict", done.stdout + done.stderr)

    run(ROOT / "scripts/demo", "--once", "--port", str(free_port()))
    run(BUILD / "mce", "doctor")
