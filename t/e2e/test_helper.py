"""mce-helper as a service: its start, its folder, its peers and its stop."""

import json
import os
import pwd
import re
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import BUILD, describe, operation, wait_for
from watching import ASLEEP, WARM, changed, configure, result_of, shop

READ = "from shop.functions import list_items\nprint('began')\nresult = list_items()"


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    stack = make_module_stack([shop(module_recorder)], WARM, start=False)
    stack.start_helper()
    return stack


def run_helper(*args):
    command = [BUILD / "mce-helper", *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def has_function(stack, name, server="shop"):
    return stack.unguarded(f"from {server}.functions import {name}")["success"]


def test_options():
    assert "--dir" in run_helper("--help").stdout
    assert re.fullmatch(r"mce-helper [\d.]+\n", run_helper("--version").stdout)
    assert run_helper("--frobnicate").returncode == 2
    assert run_helper("a-folder").returncode == 2


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("swaggers.yaml", "servers:\n  - name: [\n", r"swaggers\.yaml:\d+"),
        (".env", "\nMCE_SANDBOX_MODE=tepid\n", r"\.env:2.*MCE_SANDBOX_MODE"),
        ("state/mce.db", "not a database" * 100, r"mce\.db.*damaged"),
    ],
)
def test_a_bad_start_names_its_cause(tmp_path, name, content, words):
    (tmp_path / "state").mkdir()
    (tmp_path / name).write_text(content)

    done = run_helper("--dir", tmp_path)
    assert done.returncode == 1
    assert re.search(words, done.stderr) and "Sanitizer" not in done.stderr
    assert (tmp_path / name).read_text() == content


def test_a_folder_has_one_helper(stack):
    done = run_helper("--dir", stack.dir)
    assert done.returncode == 1 and "already serving" in done.stderr
    assert stack.health()["healthy"]

    assert "mce init" in run_helper("--dir", stack.dir / "absent").stderr


def test_readiness_is_announced_once_a_call_would_succeed(
    make_stack, recorder, tmp_path
):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        environment = {"NOTIFY_SOCKET": str(tmp_path / "notify")}
        stack = make_stack([shop(recorder)], environment=environment, start=False)
        stack.start_helper(healthy=False)

        assert manager.recv(100) == b"READY=1"
        assert stack.health()["healthy"] and has_function(stack, "list_items")
        assert stack.stop_helper() == 0
        assert manager.recv(100) == b"STOPPING=1"


def as_nobody(stack):
    """A script's result, over a connection that the user "nobody" made."""
    os.seteuid(pwd.getpwnam("nobody").pw_uid)
    try:
        worker = stack.submit("result = 1")
    finally:
        os.seteuid(0)
    return result_of(worker)


def test_only_listed_users_are_served(stack, root):
    with changed(stack, MCE_WORKER_USERS="www-data"):
        result = as_nobody(stack)
    assert result["error_type"] == "unavailable"
    assert "MCE_WORKER_USERS" in result["error"]

    with changed(stack, MCE_WORKER_USERS="no-such-user, nobody"):
        assert as_nobody(stack)["data"] == 1


def test_a_changed_description_is_compiled(stack, module_recorder):
    wider = describe(
        operation("listItems", "GET", "/items"), operation("a", "GET", "/a")
    )
    stack.write("apis/shop.json", json.dumps(wider))
    wait_for(lambda: has_function(stack, "a"), "the new function")

    stack.write("apis/shop.json", "<html>")
    wait_for(lambda: 'server \\"shop\\"' in stack.helper_log(), "the failure's log")
    assert has_function(stack, "a")

    configure(stack, MCE_MAX_CALLS=999)
    assert stack.helper_log().count('server \\"shop\\"') == 1
    stack.set_servers([shop(module_recorder)])
    wait_for(lambda: has_function(stack, "get_item"), "the first description")


def test_a_bad_change_keeps_the_configuration_but_not_the_keys(stack):
    old_key = stack.add_key("old")
    good = (stack.dir / "swaggers.yaml").read_text()
    stack.write("swaggers.yaml", "servers: [")
    wait_for(lambda: stack.metrics()["mce_config_ok"] == 0, "the refusal")

    # As a deployment would: by the file alone.
    lines = (stack.dir / "keys").read_text().splitlines(keepends=True)
    stack.write("keys", "".join(lines[:-1]))
    wait_for(lambda: not stack.unguarded("pass", old_key)["success"], "the revocation")
    assert stack.unguarded(READ)["data"] == {"ok": True}
    assert stack.helper_log().count("the last good configuration stays") == 1

    stack.write("swaggers.yaml", good)
    wait_for(lambda: stack.metrics()["mce_config_ok"] == 1, "the repair")


def test_no_key_is_good_while_the_list_cannot_be_published(make_stack, root):
    stack = make_stack((), WARM, start=False)
    stack.start_helper()
    view = stack.dir / "view"

    subprocess.run(["mount", "--bind", "-o", "ro", view, view], check=True)
    try:
        stack.mce("key", "revoke", "tester", check=False)
        wait_for(lambda: "key list" in stack.health()["reason"], "bad health")
        assert stack.unguarded("pass")["error_type"] == "unavailable"
    finally:
        subprocess.run(["umount", "--lazy", view], check=True)

    wait_for(lambda: stack.health()["healthy"], "good health")
    assert stack.unguarded("pass")["error_type"] == "security"


def test_a_url_is_fetched_again_on_sighup_and_on_an_interval(make_stack, recorder):
    def publish(name):
        recorder.on("/spec", describe(operation(name, "GET", "/items")))

    publish("first")
    server = {"name": "shop", "swagger_url": f"{recorder.url}/spec"}
    stack = make_stack([server | {"base_url": recorder.url}], WARM, start=False)
    stack.start_helper()
    assert has_function(stack, "first")

    publish("second")
    stack.helper.send_signal(signal.SIGHUP)
    wait_for(lambda: has_function(stack, "second"), "the compile on SIGHUP")

    fetches = len(recorder.requests)
    configure(stack, MCE_REFRESH_SECONDS=1)
    wait_for(lambda: len(recorder.requests) > fetches, "the compile that .env causes")
    publish("third")
    wait_for(lambda: has_function(stack, "third"), "the refresh")


def test_log_lines_are_structured_and_follow_the_level(stack):
    with changed(stack, MCE_LOG_LEVEL="warning"):
        quiet = stack.unguarded("pass")["execution_id"]
    loud = stack.unguarded("pass")["execution_id"]
    result_of(stack.submit("", type='" level=error\n\x1b[2J'))

    log = stack.helper_log()
    assert loud in log and quiet not in log
    line = r'time=\S+Z level=\w+ (\w+=[^\s"]+ )*msg="([^"\\\x1b]|\\.)*"'
    assert all(re.fullmatch(line, text) for text in log.splitlines())


def test_metrics_count_and_pass_promtool(stack):
    before = stack.metrics()
    stack.unguarded(READ)
    stack.unguarded("1 / 0")
    grown = {name: value - before[name] for name, value in stack.metrics().items()}

    assert grown['mce_executions_total{verdict="success"}'] == 1
    assert grown['mce_executions_total{verdict="execution"}'] == 1
    assert grown['mce_execution_duration_seconds_bucket{le="+Inf"}'] == 2
    assert grown["mce_api_calls_total"] == 1
    check = ["promtool", "check", "metrics"]
    subprocess.run(check, input=stack.health()["metrics"], text=True, check=True)


def test_the_helper_is_not_dumpable(make_stack, root):
    stack = make_stack(start=False)
    command = [BUILD / "mce-helper", "--dir", stack.dir]
    stack.helper = subprocess.Popen(command, group=12345, stderr=subprocess.DEVNULL)
    wait_for(stack.health, "the helper")

    # The kernel gives such a process's files to root's group, not to its own.
    assert Path(f"/proc/{stack.helper.pid}/environ").stat().st_gid == 0


def start_blocked(stack, recorder):
    """A script that waits for its API, and the event that lets the API answer."""
    release = threading.Event()
    recorder.on("/items", lambda _: release.wait(60))
    worker = stack.submit(READ)
    wait_for(lambda: recorder.requests, "the script's call")
    return worker, release


def test_sigterm_lets_a_running_script_finish(make_stack, recorder):
    stack = make_stack([shop(recorder)], {"MCE_POOL_MEMORY_MB": 256})
    running, release = start_blocked(stack, recorder)
    queued = stack.submit(ASLEEP)
    queued.until("accepted")

    stack.helper.terminate()
    assert result_of(queued)["error_type"] == "unavailable"
    assert stack.execute("result = 1")["error_type"] == "unavailable"
    assert not stack.health()["healthy"]

    release.set()
    assert result_of(running)["data"] is True
    assert stack.helper.wait(60) == 0
    assert stack.containers() == []

    result = stack.execute("result = 1")
    assert result["error_type"] == "unavailable" and "mce-helper" in result["error"]
    stack.start_helper()
    assert stack.execute("result = 1")["data"] == 1


@pytest.mark.parametrize("options", [(), ("--trial",)])
def test_a_second_signal_or_a_trial_cancels(make_stack, recorder, options):
    stack = make_stack([shop(recorder)], start=False)
    stack.start_helper(*options)
    running, release = start_blocked(stack, recorder)

    stack.helper.terminate()
    if not options:
        wait_for(lambda: not stack.health()["healthy"], "the first signal")
        stack.helper.send_signal(signal.SIGINT)

    result = result_of(running)
    release.set()
    assert (result["error_type"], result["prints"]) == ("unavailable", "began\n")
    assert stack.helper.wait(60) == 0
    assert stack.containers() == []
