"""What the machine's other users can call and read."""

import contextlib
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess

import pytest

from harness import BUILD, NO_ENGINE, descendants, describe, wait_for
from test_program import plain_build, up

pytestmark = [plain_build, pytest.mark.usefixtures("root")]

WRITE = "from api.functions import create_item\nresult = create_item({})"
CALL = json.dumps(
    {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {
            "name": "execute_code",
            "arguments": {"code": WRITE, "description": "a test"},
        },
    }
)


def account(name):
    user = pwd.getpwnam(name)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "cwd": "/"}


def run_as(name, *command):
    return subprocess.run(command, capture_output=True, text=True, **account(name))


@contextlib.contextmanager
def acting_as(name):
    os.seteuid(pwd.getpwnam(name).pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


def status(name, url, *options):
    """The HTTP status that this user gets for a write."""
    curl = ["curl", "-qs", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}"]
    return int(run_as(name, *curl, "--json", CALL, *options, url).stdout)


def readable(name, folder):
    """The files below the folder that this user can read, knowing their names."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    found = run_as(name, "find", *files, "-readable").stdout.splitlines()
    return {os.path.relpath(path, folder) for path in found}


@pytest.fixture
def stack(make_stack, recorder):
    server = {"name": "api", "description": describe(), "base_url": recorder.url}
    return make_stack([server], NO_ENGINE, start=False, with_key=False)


def hand_over(stack, name):
    """Give the folder to a user, with a copy of the programs; return mce's path."""
    (stack.dir / "tmp").mkdir()
    shutil.copytree(BUILD / "runtime", stack.dir / "bin/runtime")
    for program in ("mce", "mce-helper", "ngx_http_mce_module.so"):
        shutil.copy(BUILD / program, stack.dir / "bin")
    subprocess.run(["chown", "-R", f"{name}:", stack.dir], check=True)
    return stack.dir / "bin/mce"


@pytest.mark.parametrize("owner", ["root", "daemon"])
def test_only_the_user_who_ran_mce_up_needs_no_key(stack, recorder, owner):
    others = {"root", "daemon", "nobody"} - {owner}

    with up(stack, hand_over(stack, owner), **account(owner)):
        assert {status(name, stack.url) for name in others} == {401}

        # Nor can another program of the workers' user go round nginx.
        with acting_as("nobody"):
            worker = stack.submit(WRITE, "")
        with worker:
            assert b"only the user who started it" in worker.until("result")[1]
        assert not recorder.requests

        # From an IPv6 socket too, which has the same address in another form.
        mapped = stack.url.replace("127.0.0.1", "[::ffff:127.0.0.1]")
        host = ("-H", "Host: localhost")
        assert status("nobody", mapped, *host) == 401
        assert (status(owner, stack.url), status(owner, mapped, *host)) == (200, 200)
        wait_for(lambda: len(recorder.requests) == 2, "the writes")

        key = ("--oauth2-bearer", stack.add_key("first"))
        wait_for(lambda: status("nobody", stack.url, *key) == 200, "the key")
        wait_for(lambda: status(owner, stack.url) == 401, "a 401")


def test_a_client_that_has_closed_its_socket_is_not_taken_for_root(stack):
    request = "POST /mcp HTTP/1.0\r\nHost: localhost\r\n\r\n"

    # Such a client cannot read its answer, so nginx logs the status.
    log = stack.dir / "statuses"
    edit = f"s|access_log off;|log_format s $status; access_log {log} s;|"
    wrapper = f"[ $1 = -V ] || sed -i '{edit}' $2/nginx.conf; exec /usr/sbin/nginx $@"
    stack.write("bin/nginx", f"#!/bin/sh\n{wrapper}\n", 0o755)
    stack.environment["PATH"] = f"{stack.dir}/bin"

    with up(stack) as process:
        frozen = descendants(process.pid)
        try:
            for pid in frozen:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            with acting_as("daemon"), socket.socket() as client:
                client.connect(("127.0.0.1", stack.port))
                client.sendall(request.encode())
        finally:
            for pid in frozen:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

        # The others are the health checks of "mce up".
        seen = wait_for(lambda: set(log.read_text().split()) - {"200", "503"}, "nginx")
        assert seen == {"401"}


def test_a_scope_for_callers_without_a_key_is_for_every_user(stack):
    stack.set_env(MCE_ANONYMOUS_SCOPE="*:write")

    with up(stack):
        assert status("daemon", stack.url) == 200


def test_mce_stdio_serves_no_other_user(stack, recorder):
    (stack.dir / "tmp").mkdir()

    with subprocess.Popen(
        [BUILD / "mce", "stdio", "--dir", stack.dir],
        env=stack.environment | {"TMPDIR": str(stack.dir / "tmp")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdin.write(CALL.encode() + b"\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["result"]["isError"] is False

        [path] = (stack.dir / "tmp").rglob("mcp.sock")
        target = ("http://localhost/mcp", "--unix-socket", path)
        assert status("daemon", *target) == 0
        path.parent.chmod(0o755)
        assert status("daemon", *target) == 401

    assert len(recorder.requests) == 1


def test_only_workers_and_admins_read_what_is_compiled(stack):
    stack.set_env(MCE_ADMIN_GROUP="daemon")
    stack.key = stack.add_key("tester")
    stack.mce("compile")

    def check():
        own = {"swaggers.yaml", "apis/api.json", "nginx/nginx.conf"}
        own |= {"helper.log", "nginx/error.log", "nginx/pid"}
        assert readable("www-data", stack.dir) - own == set()

        for name, folders in ("nobody", {"view"}), ("daemon", {"view", "compiled"}):
            found = readable(name, stack.dir) - own
            assert {path.split("/")[0] for path in found} == folders

    check()

    # As the last release left them.
    for name in ("view", "compiled"):
        os.removexattr(stack.dir / name, "system.posix_acl_access")
        (stack.dir / name).chmod(0o755)

    stack.start()
    assert stack.execute(WRITE)["success"]
    check()

    stack.set_env(MCE_WORKER_USERS="www-data")
    wait_for(lambda: not readable("nobody", stack.dir / "view"), "the change")
    assert "current" in readable("www-data", stack.dir / "view")


def test_without_access_control_lists_the_view_is_closed_or_a_groups(stack):
    script = """
        mount -t ramfs -o mode=755 none "$1/view"
        for group in root nogroup; do
            chgrp $group "$1/view"
            "$0" compile --dir "$1" > /dev/null
            stat -c %a "$1/view"
        done
    """
    (stack.dir / "view").mkdir()
    command = ["unshare", "--mount", "sh", "-ec", script, BUILD / "mce", stack.dir]
    assert subprocess.check_output(command, text=True).split() == ["700", "750"]
