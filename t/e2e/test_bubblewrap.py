"""The backend for machines with no engine."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import confinement
from conftest import require
from harness import BUILD, descendants
from harness.recorder import describe
from harness.system import wait_for


def start(make, recorder, **env):
    require(shutil.which("bwrap"), "bubblewrap")
    server = {"name": "api", "description": describe(), "base_url": recorder.url}
    env["MCE_SANDBOX_BACKEND"] = "bubblewrap"
    return make([server], env, environment={"TOKEN": "of-the-helper"})


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    return start(make_module_stack, module_recorder)


def inside(stack, code):
    result = stack.unguarded(code)
    assert result["success"], result
    return result["data"]


def test_it_does_the_main_job(stack):
    code = """
        import datetime, zoneinfo
        from api.functions import get_item
        item = 1
        def main():
            zone = zoneinfo.ZoneInfo("Asia/Tokyo")
            return [get_item(item), item, datetime.datetime(2024, 1, 1, tzinfo=zone)]
    """
    cache_id = stack.execute(code)["cache_id"]
    again = stack.tool("run_cached_code", {"cache_id": cache_id, "params": {"item": 2}})
    assert again["data"] == [{"ok": True}, 2, "2024-01-01T00:00:00+09:00"]


def test_the_packages_are_there(stack):
    code = """
        import orjson, pydantic
        from api.functions import list_items
        result = orjson.loads(list_items.raw().content)
    """
    assert inside(stack, code) == {"ok": True}


def test_it_has_no_privileges_and_no_network(stack):
    assert inside(stack, confinement.PRIVILEGES) == confinement.UNPRIVILEGED


def test_beneath_the_filter_only_tmp_is_writable(stack):
    assert inside(stack, confinement.WRITABLE) == ["/tmp"]


def test_nothing_of_the_machine_or_the_helper_is_visible(stack):
    paths = [str(stack.dir), str(Path.home()), "/etc", "/home", "/run", "/var", "/sys"]
    code = f"""
        import os
        result = [path for path in {paths} if os.path.exists(path)]
        result += [name for name in os.environ if name == "TOKEN"]
    """
    assert inside(stack, code) == []


def test_it_has_no_descriptor_of_the_helper(stack):
    code = """
        import os
        from api.functions import list_items
        list_items()
        result = sorted(os.listdir("/proc/self/fd"))[:-1]
    """
    assert [inside(stack, code) for _ in range(3)] == [["0", "1", "2", "3", "4"]] * 3


def test_memory_and_threads_are_limited(stack):
    assert stack.execute("x = bytes(2**30)")["error_type"] == "memory"
    assert not stack.unguarded("import mmap\nmmap.mmap(-1, 1 << 32)")["success"]
    assert inside(stack, confinement.COUNT_THREADS) < 64


@pytest.fixture
def closed_build(tmp_path, monkeypatch):
    """MCE in a folder that only root may enter, as a clone in /root is."""
    if os.geteuid() != 0:
        pytest.skip("only root's sandboxes run as another user")

    for name in ("mce", "mce-helper", "ngx_http_mce_module.so"):
        shutil.copy(BUILD / name, tmp_path)
    shutil.copytree(BUILD / "runtime", tmp_path / "runtime")
    (tmp_path / "site-packages").symlink_to(BUILD / "site-packages")
    tmp_path.chmod(0o700)
    monkeypatch.setattr("harness.stack.BUILD", tmp_path)
    return tmp_path


def test_threads_are_limited_below_a_closed_folder(closed_build, make_stack, recorder):
    stack = start(make_stack, recorder)

    assert inside(stack, confinement.COUNT_THREADS) < 64
    assert inside(stack, confinement.PRIVILEGES) == confinement.UNPRIVILEGED


def test_files_that_only_root_can_read_are_refused(closed_build, tmp_path_factory):
    (closed_build / "runtime").chmod(0o700)
    done = subprocess.run(
        [closed_build / "mce-helper", "--dir", tmp_path_factory.mktemp("folder")],
        env={"MCE_SANDBOX_BACKEND": "bubblewrap"},
        capture_output=True,
        text=True,
        timeout=30,
    )

    assert done.returncode == 1
    assert "chmod -R o+rX" in done.stderr


def test_warm_mode_and_the_lint_gate(make_stack, recorder):
    env = {"MCE_SANDBOX_MODE": "warm", "MCE_LINT_ENABLED": "true"}
    stack = start(make_stack, recorder, **env)

    assert [stack.execute("result = 1")["data"] for _ in range(3)] == [1] * 3
    assert "F821" in stack.execute("result = nothing")["error"]


@pytest.mark.parametrize("end", ["hang_up", "kill_helper"])
def test_no_process_is_left(make_stack, recorder, end):
    stack = start(make_stack, recorder, MCE_POOL_MEMORY_MB=256)

    with stack.submit(confinement.CLING):
        wait_for(lambda: recorder.requests, "the script")
        processes = descendants(stack.helper.pid)
        assert len(processes) >= 3

        if end == "kill_helper":
            stack.kill_helper()

    wait_for(lambda: not any(map(confinement.is_running, processes)), "their end", 20)
