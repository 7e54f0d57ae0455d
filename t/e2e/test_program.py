"""The frame of the mce program, and mce init, doctor and up."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import (
    BUILD,
    NO_ENGINE,
    ROOT,
    descendants,
    describe,
    make_certificate,
    wait_for,
)
from harness.system import NGINX, SANITIZED, clean_environment, listening, stop

# nginx can load a sanitized module only with the sanitizer preloaded.
plain_build = pytest.mark.skipif(SANITIZED, reason="needs the plain build")


def mce(*args, **options):
    return subprocess.run(
        [BUILD / "mce", *args],
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=60,
        **options,
    )


@pytest.mark.parametrize(
    ("args", "status", "text"),
    [
        ("--version", 0, "mce 0."),
        ("help", 0, "  compile  "),
        ("", 2, "Usage: mce COMMAND"),
        ("help key add", 0, "Usage: mce key add"),
        ("key --help", 0, "  key revoke  "),
        ("--nonsense up -h", 0, "--port N"),
        ("compil", 2, "did you mean compile?"),
        ("key revok x", 2, "did you mean key revoke"),
        ("compile --dryrun", 2, "did you mean --dry-run?"),
        ("compile --dry", 2, "unknown option --dry"),
        ("compile -x", 2, "unknown option -x"),
        ("compile --json=yes", 2, "--json takes no value"),
        ("up --port", 2, "--port needs a value"),
        ("--port=1 up --port 2", 2, "--port is given twice"),
        ("--port 70000 up", 2, "from 0 to 65535"),
        ("clean s3cret", 2, '"mce clean" takes only options'),
        ("compile --dir=", 2, "--dir is empty"),
        ("--dir DIR/none compile", 5, "mce init"),
        ("compile --dir DIR", 5, "/swaggers.yaml; name your folder"),
        ("compile --dir=DIR -- --json", 5, 'no server is named "--json"'),
        ("\x1b[2J", 2, "\\x1b[2J"),
    ],
)
def test_arguments(tmp_path, args, status, text):
    done = mce(*args.replace("DIR", str(tmp_path)).split())

    assert done.returncode == status
    assert text in (done.stderr if status else done.stdout)
    assert "s3cret" not in done.stderr


def test_every_command_has_help_that_fits_a_terminal():
    rows = [line.split("\t") for line in mce("__commands").stdout.splitlines()]
    commands = [row[1] for row in rows if row[0] == "command"]
    assert {"up", "compile", "key add"} <= set(commands)

    for command in commands:
        text = mce(*command.split(), "--help").stdout
        assert max(map(len, text.splitlines())) < 80
        for row in rows:
            assert row[:2] != ["option", command] or f"--{row[2]}" in text


def check_nginx(folder, load_module, site):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path temp;" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"{load_module} pid pid; events {{}} http {{ access_log off; {paths} {site} }}"
    )
    test = [NGINX, "-t", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    subprocess.run(test, check=True)


@plain_build
def test_init_writes_a_working_folder_and_overwrites_nothing(tmp_path):
    folder = tmp_path / 'a "new"' / "folder"
    advice = mce("init", "--dir", folder).stdout
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600

    # The example works once it is no longer a comment.
    text = (folder / "swaggers.yaml").read_text()
    example = "".join(re.findall(r"^#(  .*\n)", text, re.MULTILINE))
    (folder / "api.json").write_text(json.dumps(describe()))
    text += re.sub(r"https\S*json", "api.json", example)
    (folder / "swaggers.yaml").write_text(text)
    assert "tracker: 4 functions" in mce("compile", "--dir", folder).stdout

    again = mce("init", "--dir", folder)
    assert (again.stdout.count("kept"), again.stderr) == (4, "")
    assert (folder / "swaggers.yaml").read_text() == text

    (folder / ".gitignore").write_text("*.pyc\n")
    assert "does not list .env" in mce("init", "--dir", folder).stderr

    location = (folder / "nginx-location.conf").read_text()
    site = f"server {{ listen unix:{tmp_path}/s; {location} }}"
    check_nginx(tmp_path, re.search("load_module .*", advice)[0], site)


@plain_build
def test_the_examples_are_accepted(tmp_path):
    shutil.copy(ROOT / "conf/env.example", tmp_path / ".env")
    (tmp_path / ".env").chmod(0o600)
    (tmp_path / "apis").mkdir()
    (tmp_path / "apis/billing.yaml").write_text(json.dumps(describe()))
    swaggers = (ROOT / "conf/swaggers.yaml.example").read_text()
    swaggers = re.sub(r"https\S*json", "apis/billing.yaml", swaggers)
    (tmp_path / "swaggers.yaml").write_text(swaggers)
    done = mce("compile", "--dir", tmp_path)
    assert (done.stdout.splitlines()[-1], done.stderr) == (
        "6 functions in 2 servers.",
        "",
    )

    make_certificate(tmp_path, "mcp.example.com")
    site = (ROOT / "conf/nginx.conf.example").read_text()
    site = re.sub(r"/(etc/ssl/\w+|var/log/nginx)", str(tmp_path), site)
    site = site.replace("443", f"unix:{tmp_path}/s")
    check_nginx(tmp_path, f"load_module {BUILD}/ngx_http_mce_module.so;", site)


def findings(stack, status="failed"):
    done = stack.mce("doctor", "--json", check=False)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return [
        f"{check['check']}: {check['message']} -> {check.get('cure')}"
        for check in report["checks"]
        if check["status"] == status
    ]


def test_doctor_finds_each_fault_and_says_how_to_fix_it(make_stack, recorder):
    server = {"name": "api", "description": describe(), "base_url": recorder.url}
    stack = make_stack([server])
    assert findings(stack) == []
    assert "\n0 failed" in stack.mce("doctor").stdout

    stack.dir.chmod(0o700)
    (fault,) = findings(stack)
    assert f"sockets: nginx's user nobody is stopped by {stack.dir} -> open" in fault
    stack.dir.chmod(0o755)

    stack.stop_helper()
    assert "helper: not running" in findings(stack, "warning")[0]

    stack.set_env(MCE_DOCKER_IMAGE="mce-absent:1", MCE_DOCKER_RUNTIME="absent")
    stack.write("keys", "nonsense")
    broken = {"name": "b", "swagger_url": "b.yaml", "ca_file": "ca.pem"}
    stack.set_servers([server | {"auth_header": "${TOKEN}"}, broken])
    wanted = [
        "engine: it has no runtime named absent -> add it",
        "image: mce-absent:1: the engine does not have it -> build it",
        'keys: .*keys:1: expected "mce-keys 1" -> mend',
        "credentials: api: .*TOKEN is not set; set it",
        "description: b: .*b.yaml.* -> mend",
        "credentials: b: .*ca.pem.* -> put",
    ]
    for pattern, fault in zip(wanted, findings(stack), strict=True):
        assert re.match(pattern, fault)

    stack.set_env(MCE_DOCKER_HOST=f"unix://{stack.dir}/no.sock")
    assert re.match("engine: no engine answers .* -> start Docker", findings(stack)[0])

    stack.set_env(MCE_MAX_CALLS="many")
    assert re.match(r"configuration: .*\.env:\d", findings(stack)[0])
    assert recorder.requests == []


def test_doctor_knows_a_module_for_another_nginx(tmp_path):
    shutil.copy(BUILD / "mce", tmp_path)
    module = (BUILD / "ngx_http_mce_module.so").read_bytes()
    other = re.sub(rb"(mce-module .*? nginx=)1", rb"\g<1>9", module)
    (tmp_path / "ngx_http_mce_module.so").write_bytes(other)

    done = subprocess.run(
        [tmp_path / "mce", "doctor", "--dir", tmp_path / "none"],
        capture_output=True,
        text=True,
    )
    assert re.search(r"failed +module .* built for nginx 9\.", done.stdout)


def alive(pids):
    def runs(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return ") Z " not in Path(f"/proc/{pid}/stat").read_text()

    return [pid for pid in pids if runs(pid)]


@contextlib.contextmanager
def up(stack, program=BUILD / "mce", **options):
    """Runs mce up in place of the stack's own nginx and helper."""
    (stack.dir / "tmp").mkdir(exist_ok=True)
    with open(stack.dir / "helper.log", "ab") as log:
        process = subprocess.Popen(
            [program, "up", "--dir", stack.dir, "--port", "0"],
            env=stack.environment | {"TMPDIR": str(stack.dir / "tmp")},
            stdout=subprocess.PIPE,
            stderr=log,
            **options,
        )
    with process:
        try:
            line = process.stdout.readline().decode()
            assert line.startswith("ready http://127.0.0.1:"), stack.helper_log()
            stack.ready = line
            stack.url = line.split()[1]
            stack.port = int(re.search(r":(\d+)/", line)[1])
            yield process
        finally:
            stop(process)


@plain_build
def test_up_serves_and_leaves_nothing_after_sigterm(make_stack, recorder):
    server = {"name": "api", "description": describe(), "base_url": recorder.url}
    stack = make_stack(
        [server], start=False, with_key=False, environment={"SECRET": "m4rker"}
    )
    stack.dir.chmod(0o700)

    # nginx overwrites its environment with its title, so look on the way in.
    spy = f"echo ${{SECRET-unset}} >> {stack.dir}/nginx.env"
    stack.write("bin/nginx", f'#!/bin/sh\n{spy}\nexec {NGINX} "$@"\n', 0o755)
    stack.environment["PATH"] = f"{stack.dir}/bin"
    script = "from api.functions import list_items\nresult = list_items()\n"

    with up(stack) as process, ThreadPoolExecutor() as pool:
        assert stack.execute(script)["data"] == {"ok": True}

        for origin, status in (("http://localhost:1", 202), ("https://a.example", 403)):
            notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
            reply = stack.http.post(stack.url, json=notice, headers={"Origin": origin})
            assert reply.status_code == status

        second = stack.mce("up", "--port", "0", check=False)
        assert "a helper is already running" in second.stderr

        stack.key = stack.add_key("first")
        wait_for(lambda: stack.post({}, key="").status_code == 401, "a 401")

        pool.submit(stack.execute, script + "while True: pass")
        wait_for(lambda: len(recorder.requests) == 2, "the endless script")
        children = descendants(process.pid)
        names = [Path(f"/proc/{pid}/comm").read_text() for pid in children]
        assert names.count("nginx\n") == 3
        assert set((stack.dir / "nginx.env").read_text().split()) == {"unset"}

        process.terminate()
        assert process.wait(20) == 0

    assert (alive(children), stack.containers()) == ([], [])
    assert not listening(stack.port)
    assert list((stack.dir / "tmp").iterdir()) == []


@plain_build
def test_up_falls_back_to_bubblewrap_and_dies_whole(make_stack, root):
    stack = make_stack([], NO_ENGINE, start=False, with_key=False)
    no_engine = f"unix://{stack.dir}/no.sock"
    stack.set_env(MCE_SANDBOX_BACKEND=None, MCE_DOCKER_HOST=no_engine)

    # As nobody, from a copy of the programs that it cannot write to.
    (stack.dir / "tmp").mkdir()
    for path in (stack.dir, stack.dir / ".env", stack.dir / "tmp"):
        os.chown(path, 65534, 65534)
    shutil.copytree(BUILD / "runtime", stack.dir / "bin/runtime")
    for name in ("mce", "mce-helper", "ngx_http_mce_module.so"):
        shutil.copy(BUILD / name, stack.dir / "bin")
    nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}

    with up(stack, stack.dir / "bin/mce", **nobody) as process:
        stack.key = stack.add_key("root")
        assert stack.execute("result = 6 * 7")["data"] == 42
        assert "so scripts run under bubblewrap" in stack.helper_log()
        assert f"there is no {stack.dir}/swaggers.yaml" in stack.helper_log()

        children = descendants(process.pid)
        process.kill()
        wait_for(lambda: not alive(children), "its processes to end")


@plain_build
def test_up_as_root_has_unprivileged_workers(make_stack, root):
    gone = {"name": "gone", "swagger_url": "nowhere.yaml"}
    stack = make_stack([gone], NO_ENGINE, start=False, with_key=False)

    with up(stack) as process:
        assert "(0 servers; 1 did not compile," in stack.ready
        assert stack.execute("result = 1" + " " * 60000)["data"] == 1

        def owners():
            paths = [Path(f"/proc/{pid}") for pid in descendants(process.pid)]
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                return sorted(
                    re.search(r"Uid:\t(\d+)", (path / "status").read_text())[1]
                    for path in paths
                    if (path / "comm").read_text() == "nginx\n"
                )

        wait_for(lambda: owners() == ["0", "65534", "65534"], "the workers")


@plain_build
def test_up_is_not_ready_while_every_call_would_fail(make_stack):
    stack = make_stack([], NO_ENGINE, start=False, with_key=False)
    stack.write("keys", "nonsense")

    def mend():
        try:
            wait_for(lambda: "waiting: the list of keys" in stack.helper_log(), "why")
        finally:
            stack.write("keys", "")

    stack.write("helper.log", "")
    with ThreadPoolExecutor() as pool:
        mended = pool.submit(mend)
        with up(stack):
            assert stack.execute("result = 1")["success"]
        mended.result()


@plain_build
def test_up_ends_when_a_part_does(make_stack):
    stack = make_stack([], NO_ENGINE, start=False, with_key=False)

    with up(stack) as process:
        children = descendants(process.pid)
        (pid_file,) = (stack.dir / "tmp").glob("*/nginx.pid")
        os.kill(int(pid_file.read_text()), signal.SIGKILL)

        assert process.wait(20) == 1
        wait_for(lambda: not alive(children), "its processes to end")
        assert "mce: nginx has stopped" in stack.helper_log()


def test_up_says_why_it_cannot_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = mce("up", "--dir", tmp_path, "--port", str(taken.getsockname()[1]))
    assert (done.returncode, done.stdout) == (1, "")
    assert "choose another with --port" in done.stderr

    (tmp_path / "swaggers.yaml").write_text("servers:\n- name: a\n")
    done = mce("up", "--dir", tmp_path, "--port", "0")
    assert (done.returncode, done.stdout) == (1, "")
    assert "swaggers.yaml:2" in done.stderr


@plain_build
def test_a_folder_of_the_python_mce_works_unchanged(make_stack, recorder):
    swaggers = """
        servers:
          - name: Hotel-Booking
            swagger_url: "./swaggers/hotel.json"
            base_url: "https://hotel.example.com/v2"
            auth_header: "${NEVER_SET}"
            is_read_only: false
            headers: "[X-Old:1]"
    """
    env = f"""
        MCE_HOST=0.0.0.0
        MCE_LOG_LEVEL=INFO
        MCE_SWAGGER_CONFIG_FILE=./config/swaggers.yaml
        MCE_LLM_API_KEY=
        MCE_MAX_OUTPUT_SIZE_BYTES=1048576
        MCE_NETWORK_MODE=mce_network
        MCE_ALLOWED_DOMAINS=["127.0.0.1"]
        MCE_HOTEL-BOOKING_BASE_URL={recorder.url}/v1
        MCE_HOTEL-BOOKING_AUTH=Authorization: Bearer h0tel
        MCE_HOTEL-BOOKING_EXTRA_HEADERS={{"X-Version":"v1"}}
    """
    files = {
        "config/swaggers.yaml": swaggers,
        "swaggers/hotel.json": json.dumps(describe()),
    }
    stack = make_stack(
        [], NO_ENGINE, start=False, with_key=False, files=files, environment=NO_ENGINE
    )
    stack.write(".env", env, 0o600)
    (stack.dir / "swaggers.yaml").symlink_to("config/swaggers.yaml")

    with up(stack):
        script = "from hotel_booking.functions import get_item\nresult = get_item(7)"
        assert stack.execute(script)["success"]

    (sent,) = recorder.requests
    headers = [sent.headers[name] for name in ("Authorization", "X-Old", "X-Version")]
    assert (sent.path, headers) == ("/v1/items/7", ["Bearer h0tel", "1", "v1"])
    assert "MCE_NETWORK_MODE does nothing: sandboxes" in stack.helper_log()
