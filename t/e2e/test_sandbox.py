"""Every limit of a cold container, seen from inside with the guard bypassed."""

import contextlib
import json
import os
import subprocess

import pytest

import confinement
from harness.recorder import describe
from harness.system import docker, wait_for

SECRET = "marker-7c1f0d3e9b2a"


def api_server(recorder):
    return {
        "name": "api",
        "description": describe(),
        "base_url": recorder.url + "/base-5e8a41",
        "auth_header": "Bearer ${TOKEN}",
    }


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    return make_module_stack(
        [api_server(module_recorder)],
        {"MCE_WARM_POOL_SIZE": 2},
        environment={"TOKEN": SECRET},
    )


def inside(stack, code):
    result = stack.unguarded(code)
    assert result["success"], result
    return result["data"]


def test_it_has_no_privileges_and_no_network(stack):
    assert inside(stack, confinement.PRIVILEGES) == confinement.UNPRIVILEGED


def test_beneath_the_filter_only_tmp_is_writable(stack):
    assert inside(stack, confinement.WRITABLE) == ["/tmp"]


def test_it_holds_the_output_but_not_the_input(stack):
    code = """
        import fcntl, os
        result = [[os.readlink(path).split(":")[0], fcntl.fcntl(n, fcntl.F_GETFL) & 3]
                  for n in range(3, 256)
                  if os.path.lexists(path := f"/proc/self/fd/{n}")]
    """
    assert inside(stack, code) == [["socket", os.O_RDWR]] + [["pipe", os.O_WRONLY]] * 2


def test_threads_are_limited(stack):
    assert 50 < inside(stack, confinement.COUNT_THREADS) < 64


def test_the_kernel_holds_memory_swap_and_processor(stack):
    code = """
        import os, pwd, sys
        def read(*names):
            paths = [f"/sys/fs/cgroup/{name}" for name in names]
            return [open(p).read().strip() for p in paths if os.path.exists(p)]
        result = {
            "memory": read("memory.max", "memory/memory.limit_in_bytes"),
            "swap": read("memory.swap.max", "memory/memory.memsw.limit_in_bytes"),
            "cpu": read("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"),
            "root": next(m for m in open("/proc/mounts") if " / " in m).split()[3],
            "tmp": next(m for m in open("/proc/mounts") if " /tmp " in m).split()[3],
            "user": pwd.getpwuid(os.getuid()).pw_name,
            "python": sys.version_info[:2],
        }
    """
    seen = inside(stack, code)
    assert seen["memory"] == [str(256 << 20)]
    assert seen["swap"] in (["0"], seen["memory"], [])
    assert " ".join(seen["cpu"]) == "50000 100000"
    assert seen["root"].startswith("ro,") and "noexec" in seen["tmp"]
    assert (seen["user"], seen["python"]) == ("executor", [3, 13])


def test_the_engine_holds_no_mount_log_or_secret(stack, module_recorder):
    module_recorder.reset()
    code = "from api.functions import *\nimport time\nlist_items()\ntime.sleep(30)"

    with stack.submit(code):
        wait_for(lambda: module_recorder.requests, "the call")
        text = wait_for(lambda: inspect(stack), "a quiet moment")

    assert SECRET not in text and "base-5e8a41" not in text
    for container in json.loads(text):
        assert container["Mounts"] == [] and not container["HostConfig"]["Binds"]
        assert container["HostConfig"]["LogConfig"]["Type"] == "none"


def inspect(stack):
    """None if a container went away meanwhile."""
    with contextlib.suppress(subprocess.CalledProcessError):
        return docker("inspect", *stack.containers())


def test_no_secret_or_base_url_is_anywhere_inside(stack, module_recorder):
    # The script has only the halves of each mark, so that it cannot find itself.
    code = """
        import ctypes, os, re
        from api.functions import list_items
        list_items.raw()
        marks = re.compile(rb"marker-7c1f(?=0d3e)|base-5e(?=8a41)|needle(?=-3)")
        planted = "-".join(["needle", "3"])
        texts = {"environ": repr(os.environ).encode()}
        for folder in ("/proc/self", "/proc/1", "/etc", "/tmp", "/run", "/"):
            for entry in os.scandir(folder):
                if os.path.isfile(entry) and entry.name not in ("mem", "pagemap"):
                    try:
                        texts[entry.path] = open(entry.path, "rb").read()
                    except OSError:
                        pass
        for line in open("/proc/self/maps").readlines():
            start, end = (int(n, 16) for n in line.split()[0].split("-"))
            if " rw" in line:
                texts[line] = ctypes.string_at(start, end - start)
        result = {m.decode() for text in texts.values() for m in marks.findall(text)}
    """
    module_recorder.reset()
    module_recorder.on("*", lambda request: dict(request.headers))
    assert inside(stack, code) == ["needle"]
    assert SECRET in module_recorder.requests[0].headers["Authorization"]


def test_an_oom_kill_is_memory_and_keeps_prints_and_calls(stack):
    # Shared memory escapes the runtime's own limit, so the kernel must act.
    code = """
        import mmap
        from api.functions import list_items
        list_items()
        print("before")
        mmap.mmap(-1, 1 << 30)[::4096] = bytes(1 << 18)
    """
    result = stack.unguarded(code)
    assert (result["error_type"], result["prints"]) == ("memory", "before\n")
    assert result["calls"] == [{"function": "api.list_items", "count": 1}]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import ctypes; ctypes.string_at(1)", "died: Segmentation fault"),
        ("os._exit(137)", "exited with status 137"),
        ("os.write(3, b'\\xff' * 8); os.read(3, 1)", "over the limit"),
        ("os.write(3, bytes(8)); os.read(3, 1)", "not JSON"),
    ],
)
def test_other_deaths_are_not_memory(stack, code, words):
    result = stack.unguarded("import os\n" + code)
    assert result["error_type"] == "execution" and words in result["error"]


def test_prints_survive_a_timeout_even_after_a_flood(make_stack):
    stack = make_stack(env={"MCE_EXECUTION_TIMEOUT_SECONDS": 2})
    code = "for n in range(5000): print(n)\nprint('last', end='')\nwhile True: pass"
    result = stack.execute(code)
    assert result["error_type"] == "timeout"
    assert result["prints"].startswith("0\n") and result["prints"].endswith("9\nlast")


def test_no_script_outlives_a_killed_helper(make_stack, recorder):
    stack = make_stack([api_server(recorder)], environment={"TOKEN": SECRET})

    with stack.submit(confinement.CLING):
        wait_for(lambda: recorder.requests, "the script")
        stack.kill_helper()

    # Well inside the time limit: it is the closed stream that ends it.
    running = ("ps", "-q", "-f", f"label=mce.dir={stack.dir}")
    wait_for(lambda: not docker(*running), "the containers to end", 20)

    # One that was created and not yet started is for the next helper's sweep.
    left = set(stack.containers())
    stack.start_helper()
    wait_for(lambda: not left & set(stack.containers()), "the sweep")
