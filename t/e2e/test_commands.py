"""The commands that work through the admin socket, and the socket itself."""

import getpass
import grp
import json
import pwd
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, NO_ENGINE, Reply, describe, wait_for
from harness.frames import FrameSocket

USER = getpass.getuser()
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
READ = "from shop.functions import list_items\nresult = list_items()"
WRITE = "from shop.functions import create_item\nresult = create_item(json_body={})"

SWAGGERS = """\
# Our APIs.
servers:
  # The shop comes first.
  - name: shop
    swagger_url: shop.json  # a copy
    base_url: URL
    auth: {type: jwt, token: "${SHOP_TOKEN}"}
    extra_headers:
      X-Real: ${FROM_ENVIRONMENT}
      X-File: ${FROM_A_FILE}
      X-Key: literal-marker
    writes: ask
"""


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    stack = make_module_stack(
        env={"SHOP_TOKEN": "first-marker", "MCE_SANDBOX_MODE": "warm"},
        environment={"FROM_ENVIRONMENT": "environment-marker"},
        files={
            "swaggers.yaml": SWAGGERS.replace("URL", module_recorder.url),
            "shop.json": json.dumps(describe()),
            "secret.txt": "file-marker",
        },
        start=False,
    )
    stack.set_env(FROM_A_FILE_FILE=stack.dir / "secret.txt")
    return stack.start()


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def fails(stack, status, *args, stdin=""):
    done = stack.mce(*args, stdin=stdin, check=False)
    assert done.returncode == status, done
    return done.stderr


def first_row(stack, command):
    return wait_for(lambda: stack.mce_json(command), f"a row of mce {command}")[0]


def actions(stack):
    rows = stack.mce_json("audit", "--caller", USER)
    return [row["description"] for row in rows if row["kind"] == "admin"]


def connect(stack):
    admin = FrameSocket(stack.dir / "run/admin.sock")
    assert admin.receive()[0] == {"type": "welcome", "version": 1}
    return admin


def test_a_key_works_at_once_and_within_its_scope(stack):
    printed = stack.mce("key", "add", "reader", "--read-only", "--expires", "2h")
    assert re.fullmatch(r"mce_\w{64}\n", printed.stdout)
    key = printed.stdout.strip()
    assert "read-only" in stack.execute(WRITE, key)["error"]
    assert stack.execute(READ, key)["success"]

    row = next(k for k in stack.mce_json("key", "list") if k["name"] == "reader")
    assert (row["scope"], row["state"]) == ("*:read", "active")
    assert row["expires_ms"] - row["created_ms"] == pytest.approx(7_200_000, abs=2000)
    assert row["used_ms"] >= row["created_ms"]

    stack.mce("key", "scope", "reader", "--servers", "other")
    assert not stack.execute(READ, key)["success"]
    stack.mce("key", "revoke", "reader")
    wait_for(lambda: stack.post(LIST_TOOLS, key).status_code == 401, "a 401")
    assert "key.revoke reader: other:write" in actions(stack)


def test_keys_change_with_the_helper_down_and_are_audited_later(make_stack):
    stack = make_stack(env={"MCE_WARM_POOL_SIZE": 0})
    stack.stop_helper()
    key = stack.add_key("offline")
    assert stack.post(LIST_TOOLS, key).status_code == 200
    stack.mce("key", "revoke", "offline")
    wait_for(lambda: stack.post(LIST_TOOLS, key).status_code == 401, "a 401")
    assert re.search(r"offline +revoked", stack.mce("key", "list").stdout)
    assert "not running" in fails(stack, 3, "status")

    later = stack.write("state/spool/9-later.json", '{"version": 2}')
    stack.start_helper()
    assert actions(stack)[:2] == [
        "key.revoke offline: *:write",
        "key.add offline: *:write",
    ]
    assert later.exists()


@pytest.mark.parametrize(
    ("status", "args", "message"),
    [
        (1, "key add tester", "tester"),
        (1, "key add late --expires 2020-01-01", "in the past"),
        (1, "key add late --expires 2099-02-30", "neither a span"),
        (2, "key add late --expires=", "--expires takes"),
        (2, "key add wide --servers=", "names no server"),
        (2, "key scope tester", "--servers"),
        (5, "key revoke nobody", "nobody"),
        (5, "server test shpo", "did you mean shop"),
        (5, "server functions shop list_itmes", "list_items"),
        (2, "server edit shop", "what to change"),
        (1, "server edit shop --auth magic", "auth must be"),
        (5, "kill 0123", "0123"),
        (5, "approve 999", "999"),
        (5, "approvals 999", "999"),
        (5, "audit 0123", "0123"),
        (2, "audit --limit 0", "--limit"),
        (2, "cache remove", "--all"),
        (2, "run - --params [1]", "JSON object"),
        (1, "admin", "needs a terminal"),
    ],
)
def test_mistakes_get_a_status_and_a_hint(stack, status, args, message):
    assert message in fails(stack, status, *args.split())


def test_a_rotation_applies_to_the_next_call(stack, api):
    stack.mce("secret", "set", "SHOP_TOKEN", stdin="second-marker\r\n")
    assert stack.execute(READ)["success"]
    assert api.requests[0].headers["Authorization"] == "Bearer second-marker"

    stack.mce("secret", "remove", "SHOP_TOKEN")
    assert "SHOP_TOKEN" in stack.execute(READ)["error"]
    assert re.search(r"SHOP_TOKEN +missing .*shop", stack.mce("secret", "list").stdout)
    stack.mce("secret", "set", "SHOP_TOKEN", stdin="third-marker")


@pytest.mark.parametrize(
    ("status", "args", "hint"),
    [
        (1, ["FROM_ENVIRONMENT"], "unset it there"),
        (1, ["FROM_A_FILE"], "secret.txt"),
        (1, ["MCE_DOCKER_IMAGE"], "is a setting"),
        (1, ["OTHER_FILE"], "is a setting"),
        (2, ["SHOP_TOKEN", "new-marker"], "standard input"),
        (2, ["SHOP_TOKEN=new-marker"], "standard input"),
    ],
)
def test_secrets_that_cannot_be_set(stack, status, args, hint):
    before = (stack.dir / ".env").read_text()
    message = fails(stack, status, "secret", "set", *args, stdin="new-marker")
    assert hint in message and "marker" not in message
    assert (stack.dir / ".env").read_text() == before


def test_no_stored_secret_is_sent_back(stack):
    assert stack.execute(READ)["success"]
    operations = "status server.list server.show secret.list key.list audit.list"
    with connect(stack) as admin:
        for name in operations.split():
            request = {"type": name, "version": 1, "tag": 1, "full": True}
            admin.send(request | {"name": "shop"})
            head, blob = admin.receive()
            assert head["type"] == "answer" and len(blob) > 100
            assert b"marker" not in blob and stack.key.encode() not in blob


def test_servers_come_and_go_and_comments_stay(stack, api):
    original = (stack.dir / "swaggers.yaml").read_text()
    description = describe() | {"servers": [{"url": api.url}]}
    description["info"]["title"] = "The Stock REST API v2"
    scheme = {"type": "apiKey", "in": "header", "name": "X-Token"}
    description["components"] = {"securitySchemes": {"key": scheme}}
    path = stack.write("stock.json", json.dumps(description))

    added = stack.mce("server", "add", str(path)).stdout
    assert "now set STOCK_API_KEY" in added and "compiled 4 functions" in added
    stack.mce("secret", "set", "STOCK_API_KEY", stdin="stock-marker")
    assert "answered 200" in stack.mce("server", "test", "stock").stdout
    assert api.requests[0].headers["X-Token"] == "stock-marker"

    stack.mce("server", "edit", "stock", "--read-only", "--auth-name", "X-Other")
    api.on("*", Reply(status=401))
    assert "check its credentials" in fails(stack, 1, "server", "test", "stock")
    assert api.requests[-1].headers["X-Other"] == "stock-marker"

    functions = stack.mce_json("server", "functions", "stock")
    assert {function["name"] for function in functions} == {"list_items", "get_item"}
    best = stack.mce_json("server", "functions", "--search", "remove item")[0]
    assert best["id"] == "shop.delete_item"

    stack.write("stock.json", "<html>")
    assert "stock.json" in fails(stack, 1, "server", "compile", "stock")
    wait_for(lambda: "stale" in stack.mce("server", "list").stdout, "the old compile")

    fails(stack, 1, "server", "edit", "stock", "--swagger-url", f"{api.url}?url-marker")
    trail = stack.mce("audit", "--verdict", "admin", "--json").stdout
    assert "X-Other" in trail and "(hidden)" in trail and "url-marker" not in trail

    removed = stack.mce("server", "remove", "stock").stdout
    assert removed.endswith("; unused now, but still in .env: STOCK_API_KEY\n")
    assert "STOCK_API_KEY" in (stack.dir / ".env").read_text()
    assert (stack.dir / "swaggers.yaml").read_text() == original
    assert "stock" not in stack.tool("list_servers")


def test_a_variable_is_unused_once_no_server_has_it(make_stack, api):
    login = {"type": "basic", "username": "${NAME}", "password": "${WORD}"}
    server = {"description": describe(), "base_url": api.url}
    servers = [server | {"name": name, "auth": dict(login)} for name in "ab"]
    stack = make_stack(servers, {"NAME": "n", "WORD": "w", "MCE_WARM_POOL_SIZE": 0})

    assert stack.mce("server", "remove", "a").stdout == "server a is removed\n"
    changed = stack.mce("server", "edit", "b", "--auth", "jwt").stdout
    assert "now set B_TOKEN; unused now, but still in .env: NAME, WORD\n" in changed


def test_a_description_s_url_is_on_no_command_line(stack, api):
    def note_commands(_):
        pid = stack.helper.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            commands.append(Path(f"/proc/{child}/cmdline").read_text())
        return describe()

    commands = []
    api.on("/api.json", note_commands)
    file = stack.write("url.txt", f"{api.url}/api.json?token=url-marker\n")

    # The name is taken, so it goes no further than the inspection.
    assert "already" in fails(stack, 1, "server", "add", f"@{file}", "--name", "shop")
    assert api.requests[0].query == "token=url-marker"
    assert ["--inspect" in c and "marker" not in c for c in commands] == [True]
    assert list(stack.dir.glob("state/inspect-*")) == []
    assert "@nowhere" in fails(stack, 1, "server", "add", "@nowhere")


def test_run_is_guarded_and_audited(stack):
    code = "count = 1\nprint('\\x1b[2J')\nresult = [count, 2**64, '\\x9b']"
    done = stack.mce("run", "-", "--params", '{"count": 3}', stdin=code)
    assert json.loads(done.stdout) == [3, 2**64, "\x9b"] and done.stdout.isascii()
    assert done.stderr == "\\x1b[2J\n"

    assert "security: line 1" in fails(stack, 1, "run", "-", stdin="import os")
    rows = stack.mce_json("audit", "--caller", f"admin:{USER}")
    assert [(row["verdict"], row["code"]) for row in rows] == [
        ("security", "import os"),
        ("success", code + '\n# params: {"count":3}'),
    ]


def test_approve_and_deny(stack, api, background):
    for command, sent in ("deny", 0), ("approve", 1):
        write = background(stack.execute, WRITE)
        waiting = first_row(stack, "approvals")
        assert (waiting["method"], waiting["code"]) == ("POST", WRITE)
        shown = stack.mce("approvals", str(waiting["id"])).stdout
        assert f"POST {api.url}/items" in shown
        shown = stack.mce("ps", waiting["execution_id"]).stdout
        assert f"waiting  POST {api.url}/items  approval {waiting['id']}\n" in shown

        stack.mce(command, str(waiting["id"]), "--reason", "my reason")
        assert sent or "my reason" in write.result()["error"]
        assert (write.result()["success"], len(api.requests)) == (bool(sent), sent)

    entry = stack.mce_json("audit", "--server", "shop", "--limit", "1")[0]
    assert entry["calls"][0]["approved_by"] == USER


def test_ps_and_kill(stack, background):
    arguments = {"code": "while True: pass", "description": "spin\x1b[2J"}
    loop = background(stack.tool, "execute_code", arguments)
    running = first_row(stack, "ps")
    assert re.search(r"tester .* spin\\x1b\[2J\n", stack.mce("ps").stdout)

    stack.mce("kill", running["id"])
    assert USER in loop.result()["error"]
    assert stack.mce_json("ps") == []
    assert f"execution.kill {running['id']}" in actions(stack)


def test_the_cache_can_be_read_and_emptied(stack):
    cache_id = stack.execute("result = 'kept'")["cache_id"]
    assert "'kept'" in stack.mce("cache", "list", cache_id).stdout
    stack.mce("cache", "remove", cache_id)
    again = stack.tool("run_cached_code", {"cache_id": cache_id})
    assert again["error_type"] == "cache_miss"

    stack.execute("result = 'another'")
    stack.mce("cache", "remove", "--all")
    assert stack.mce_json("cache", "list") == []


def test_only_admins_are_served(stack, root):
    program = shutil.copy(BUILD / "mce", stack.dir)
    nobody = pwd.getpwnam("nobody")

    def as_nobody(*args):
        return subprocess.run(
            [program, *args, "--dir", stack.dir],
            user=nobody.pw_uid,
            group=nobody.pw_gid,
            extra_groups=[],
            capture_output=True,
            text=True,
        )

    for command in "admin", "status", "key add intruder":
        done = as_nobody(*command.split())
        assert (done.returncode, done.stdout) == (4, "")
        assert "usermod -aG mce-admin nobody" in done.stderr

    with open(stack.dir / ".env", "a") as env:
        env.write(f"MCE_ADMIN_GROUP={grp.getgrgid(nobody.pw_gid).gr_name}\n")
    wait_for(lambda: as_nobody("key", "add", "member").returncode == 0, "the group")
    assert stack.mce_json("audit", "--text", "member")[0]["caller"] == "nobody"


@pytest.mark.parametrize(
    ("head", "blob"),
    [
        ({"type": "status", "version": 2}, b""),
        ({"type": "format.disk"}, b""),
        ({"type": "status"}, b"trailing"),
        ({"type": "key.revoke", "name": "tester\0x"}, b""),
        ({"type": "key.revoke", "name": 7}, b""),
        ({"type": "key.add", "name": "wide", "servers": ["shop"]}, b""),
        ({"type": "key.add", "name": "wide", "read_only": "true"}, b""),
        ({"type": "key.add", "name": "wide", "expires": 30}, b""),
        ({"type": "approval.list", "id": ""}, b""),
        ({"type": "cache.list", "id": ""}, b""),
        ({"type": "audit.list", "limit": -1}, b""),
        ({"type": "run", "params": [1]}, b"1"),
    ],
)
def test_a_bad_request_is_refused(stack, head, blob):
    with connect(stack) as admin:
        admin.send({"version": 1, "tag": 5} | head, blob)
        answer = admin.receive()[0]
        assert (answer["tag"], answer["code"]) == (5, "validation")


def test_a_client_that_never_reads_is_dropped(stack):
    with connect(stack) as admin, pytest.raises(OSError):
        for _ in range(100_000):
            admin.send({"type": "status", "version": 1, "tag": 1})

    assert "is not being read" in stack.helper_log()
    assert stack.execute("result = 1")["data"] == 1


DELETE_EACH = """
from shop.functions import delete_item
for n in "123": delete_item(id=n)
result = "deleted"
"""


def test_several_are_decided_at_once(stack, api, background):
    code = """
        from mce import parallel
        from shop.functions import delete_item
        parallel(delete_item, [{"id": n} for n in "abcd"], return_exceptions=True)
    """
    writes = background(stack.execute, code)
    wait_for(lambda: len(stack.mce_json("approvals")) == 4, "four requests")
    ids = {row["url"][-1]: str(row["id"]) for row in stack.mce_json("approvals")}

    stack.mce("deny", ids["a"], ids["b"])
    assert "999" in fails(stack, 5, "approve", ids["c"], "999", ids["d"])
    assert writes.result()["success"]
    assert sorted(request.path for request in api.requests) == ["/items/c", "/items/d"]


@pytest.fixture
def impatient(make_stack, recorder):
    """An agent's call would return as soon as its script waited."""
    shop = {"name": "shop", "description": describe(), "base_url": recorder.url}
    env = NO_ENGINE | {"MCE_APPROVAL_WAIT_SECONDS": 0}
    return make_stack([shop | {"writes": "ask"}], env)


def start_run(stack, *options):
    script = stack.write("script.py", DELETE_EACH)
    return subprocess.Popen(
        [BUILD / "mce", "run", script, "--dir", stack.dir, *options],
        env=stack.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def awaited_id(run):
    said = run.stderr.readline()
    assert "shop.delete_item waits for an admin's approval" in said
    return re.search(r"id (\d+)", said)[1]


def test_run_waits_to_the_end_and_says_for_what(impatient, recorder):
    with start_run(impatient, "--timeout", "100") as run:
        assert re.search(r"mce ps \w{16}", run.stderr.readline())
        impatient.mce("approve", awaited_id(run), "--rest")
        assert run.communicate() == ('"deleted"\n', "")
    assert len(recorder.requests) == 3


def test_run_resumes_after_the_helper_died(impatient, recorder):
    with start_run(impatient) as run:
        impatient.mce("approve", awaited_id(run))
        second = awaited_id(run)
        impatient.kill_helper()
        execution = re.search(r"--resume (\w+)", run.communicate()[1])[1]
    assert run.returncode == 3

    impatient.start_helper()
    assert "The script is gone" in impatient.mce("approvals", second).stdout
    with start_run(
        impatient, "--resume", execution, "--settle", '{"1": "again"}'
    ) as run:
        impatient.mce("approve", awaited_id(run), "--rest")
        assert run.communicate()[0] == '"deleted"\n'
    assert [request.path[-1] for request in recorder.requests] == list("1123")


def test_a_dry_run_prints_its_plan(impatient, recorder):
    done = impatient.mce("run", "-", "--dry-run", stdin=DELETE_EACH)
    assert [write["path_args"]["id"] for write in json.loads(done.stdout)] == list(
        "123"
    )
    assert not recorder.requests

    plan = re.search(r"id (\d+)", done.stderr)[1]
    assert "3. shop.delete_item: DELETE" in impatient.mce("approvals", plan).stdout
    impatient.mce("approve", plan)
    assert impatient.mce("run", "-", stdin=DELETE_EACH).stdout == '"deleted"\n'


@pytest.mark.parametrize("option", ["--timeout=0", "--settle=[]", "--resume="])
def test_run_refuses_a_bad_option(stack, option):
    assert f"{option.partition('=')[0]} takes" in fails(stack, 2, "run", "-", option)
