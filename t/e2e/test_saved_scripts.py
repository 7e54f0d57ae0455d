"""Scripts that a caller saves by name, and files that are tools."""

import json

import pytest

from calling import WARM, server
from harness import Reply, wait_for
from watching import changed

DOUBLE = "n = 2\nresult = 2 * n"

NOTE = """\
\"\"\"Add notes.

One for each "line".\"\"\"

from api.functions import write

text: str  # What to note
times = 1

_made = []
for n in range(times):
    _made.append(write("notes", json_body={"text": text, "n": n})["id"])
result = _made
"""

LOOK = '"Look."\nimport api.functions as api\npath = "a"\nresult = api.read(path)\n'


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    servers = [
        server("api", module_recorder.url, top_level_functions=["read"]),
        server("held", module_recorder.url, writes="ask"),
    ]
    files = {"scripts/note.py": NOTE, "scripts/look.py": LOOK}
    env = WARM | {"MCE_APPROVAL_WAIT_SECONDS": 0}
    return make_module_stack(servers, env, files=files)


def save(stack, name, code=DOUBLE, key=None, **more):
    arguments = {"code": code, "description": 'Doubles "n"', "save_as": name}
    return stack.tool("execute_code", arguments | more, key)


def again(stack, name, key=None, **params):
    return stack.tool("run_cached_code", {"cache_id": name, "params": params}, key)


def tools(stack, key=None):
    return {tool["name"]: tool for tool in stack.rpc("tools/list", key=key)["tools"]}


def listed(stack, name):
    rows = stack.mce_json("script", "list")
    return next((row for row in rows if row["id"] == f"{name}.py"), None)


@pytest.fixture
def put(stack):
    """Writes a tool's file and waits until it has been read."""
    written = []
    before = tools(stack)

    def write(name, code):
        written.append((name, stack.write(f"scripts/{name}.py", code)))
        row = wait_for(lambda: listed(stack, name), name)
        if not row["error"]:
            wait_for(lambda: name in tools(stack), name)
        return row

    yield write
    for name, path in written:
        path.unlink(missing_ok=True)
        wait_for(lambda name=name: not listed(stack, name), f"{name} to go")
    wait_for(lambda: tools(stack) == before, "the tools to go")


def test_a_saved_script_outlasts_the_cache_and_is_its_callers_alone(stack):
    other = stack.add_key("other")
    assert save(stack, "double")["cache_id"] == "double"

    stack.mce("cache", "remove", "--all")
    assert stack.mce_json("cache", "list") == []
    with changed(stack, MCE_CACHE_ENABLED="false", MCE_CACHE_TTL_SECONDS=1):
        assert save(stack, "uncached")["cache_id"] == "uncached"
        result = again(stack, "double", n=21)
    assert (result["data"], result["cache_id"]) == (42, "double")
    assert again(stack, "double", other)["error_type"] == "cache_miss"

    entry = {"cache_id": "double", "description": 'Doubles "n"'}
    assert entry in stack.tool("get_execution")["saved_scripts"]
    assert stack.tool("get_execution", key=other)["saved_scripts"] == []


def test_only_a_success_is_saved_and_the_rest_is_said(stack):
    assert "not saved: it failed" in save(stack, "x", "1 / 0")["error"]
    assert "dry run" in save(stack, "x", dry_run=True)["warnings"][0]
    assert again(stack, "x")["error_type"] == "cache_miss"

    assert save(stack, "x")["warnings"] == save(stack, "x")["warnings"] == []
    assert "replaced" in save(stack, "x", "result = 7")["warnings"][0]
    assert again(stack, "x")["data"] == 7


@pytest.mark.parametrize("name", ["a b", "../x", "é", "x" * 41, "0123456789abcdef"])
def test_a_bad_name_is_refused_before_the_script_runs(stack, api, name):
    result = save(stack, name, "from api.functions import write\nwrite('a')")
    assert (result["error_type"], api.requests) == ("validation", [])
    assert "save_as" in result["error"]


def test_a_full_quota_is_said_before_the_script_runs_or_else_after(stack, api):
    key = stack.add_key("hoarder")
    for n in range(99):
        assert stack.unguarded("result = 1", key, save_as=f"s{n}")["success"]
    held = save(stack, "late", "from held.functions import write\nwrite('q')", key)
    assert save(stack, "last", key=key)["cache_id"] == "last"

    refused = save(stack, "more", "from api.functions import write\nwrite('a')", key)
    assert "may save 100" in refused["error"]
    assert api.requests == []
    assert save(stack, "s0", key=key)["cache_id"] == "s0"

    approve(stack)
    question = {"execution_id": held["execution_id"], "wait_seconds": 50}
    assert "not saved" in stack.tool("get_execution", question, key)["warnings"][-1]


def approve(stack):
    (request,) = stack.mce_json("approvals")
    stack.mce("approve", str(request["id"]))


@pytest.mark.parametrize("name", ["joined", "collected"])
def test_sending_a_waiting_script_again_may_save_it(stack, api, name):
    code = f"from held.functions import write\nwrite('{name}')"
    stack.execute(code)
    if name == "joined":
        assert save(stack, name, code)["status"] == "waiting"
    approve(stack)
    wait_for(lambda: stack.mce_json("ps") == [], "the end")

    assert (stack.execute(code) if name == "joined" else save(stack, name, code))[
        "success"
    ]
    assert stack.mce_json("script", "show", name)["code"] == code
    assert len(api.requests) == 1


def test_a_file_is_a_tool(stack, api):
    api.on("*", {"id": 5})
    tool = tools(stack)["note"]
    schema = tool["inputSchema"]

    assert tool["description"] == 'Add notes.\n\nOne for each "line".'
    assert schema["required"] == ["text"]
    assert list(schema["properties"].items())[:3] == [
        ("text", {"type": "string", "description": "What to note"}),
        ("times", {"type": "integer", "default": 1}),
        ("timeout_seconds", {"type": "integer"}),
    ]

    result = stack.tool("note", {"text": "'\n", "times": "2"})
    assert result["data"] == [5, 5]
    assert api.requests[1].json() == {"text": "'\n", "n": 1}
    entry = stack.mce_json("audit", result["execution_id"])
    assert (entry["caller"], entry["description"]) == ("tester", "note: Add notes.")


@pytest.mark.parametrize(
    "arguments, words",
    [
        ({}, '"text" is missing'),
        ({"text": "a", "times": 1.5}, '"times" must be of the type "integer"'),
        ({"text": ["a"]}, '"text" must be of the type "string"'),
        ({"text": "a", "_made": [1]}, 'unknown argument "_made"'),
    ],
)
def test_wrong_arguments_run_nothing(stack, api, arguments, words):
    assert words in stack.tool("note", arguments)["error"]
    assert api.requests == []


def test_literals_become_the_schema(stack, put):
    defaults = {
        r'"a\n\\" "\x41é\""': 'a\n\\Aé"',
        "-1_000": -1000,
        "0x1F": 31,
        ".5": 0.5,
        "True": True,
        '[1, ("a", None), {"k": 2.}]': [1, ["a", None], {"k": 2.0}],
        "{}": {},
    }
    lines = [f"p{n} = {text}" for n, text in enumerate(defaults)]
    rest = """
any = None
ratio: float = 1
tags: list[str] | None = None
computed = len("a")
computed = 1
data = b"a"
total = 1 + 2
a = b = 1
def f():
    inner = 1
if __name__ == "__main__":
    dry_run = "own"
result = [p0, p1, p2, p3, p4, p5, p6, dry_run]
"""
    put("kinds", '"Kinds."\n' + "\n".join(lines) + rest)
    found = tools(stack)["kinds"]["inputSchema"]["properties"]
    numbered = [found.pop(f"p{n}") for n in range(len(defaults))]

    assert [each["default"] for each in numbered] == list(defaults.values())
    assert " ".join(each["type"] for each in numbered) == (
        "string integer integer number boolean array object"
    )
    assert {name: each.get("type") for name, each in found.items()} == {
        "any": None,
        "ratio": "number",
        "tags": "array",
        "dry_run": "string",
        "timeout_seconds": "integer",
        "background": "boolean",
        "resume": "string",
        "settle": "object",
    }
    data = stack.tool("kinds", {"dry_run": "", "p6": '{"a": 1}', "p1": None})["data"]
    assert data == [*list(defaults.values())[:6], {"a": 1}, ""]


def test_a_scope_must_cover_the_imports(stack, api):
    reader = stack.add_key("reader", "--servers", "api:read")
    stranger = stack.add_key("stranger", "--servers", "held")

    assert {"note", "look"} & tools(stack, reader).keys() == {"look"}
    assert {"note", "look"} & tools(stack, stranger).keys() == set()
    assert stack.tool("look", {}, reader)["success"]
    with pytest.raises(AssertionError, match="unknown tool"):
        stack.tool("note", {"text": "a"}, reader)


def test_a_failed_tool_is_resumed(stack, api):
    api.on("*", lambda r: Reply({"id": r.json()["n"]}, 422 if r.json()["n"] else 201))
    arguments = {"text": "a", "times": 2}
    assert len(stack.tool("note", arguments | {"dry_run": True})["plan"]) == 1
    failed = stack.tool("note", arguments)
    api.on("*", {"id": 9})

    resumed = stack.tool("note", arguments | {"resume": failed["execution_id"]})
    assert resumed["data"] == [0, 9]
    assert [request.json()["n"] for request in api.requests] == [0, 1, 1]


def test_a_tool_waits_for_an_admin(stack, api, put):
    put("ask", '"Ask."\nfrom held.functions import write\nwrite("t")\nresult = 1')
    assert (stack.tool("ask")["status"], api.requests) == ("waiting", [])
    approve(stack)
    assert (stack.tool("ask")["data"], len(api.requests)) == (1, 1)


@pytest.mark.parametrize(
    "name, code, words",
    [
        ("bad", '"Doc."\nimport os', "line 2: SecurityViolationError"),
        ("bad", '"Doc."\nx = (', "SyntaxError"),
        ("bad", "", "docstring"),
        ("bad", "# nothing\n", "docstring"),
        ("bad", b'"Caf\xe9."', "line 1"),
        ("bad", '"Doc."\nresume = 1', "line 2: resume cannot be a parameter"),
        ("bad", '"Doc."\nfrom api.functions import reed', "cannot import name 'reed'"),
        ("bad", '"Doc."\nfrom apy.functions import read', "no server named apy"),
        ("a b", '"Doc."', "a script's name"),
        ("read", '"Doc."', "another tool has this name"),
        ("execute_code", '"Doc."', "another tool has this name"),
    ],
)
def test_a_faulty_file_is_reported_and_hurts_no_other(stack, put, name, code, words):
    before = tools(stack)
    assert words in put(name, code)["error"]
    assert tools(stack) == before

    compiled = stack.mce("compile", check=False)
    assert compiled.returncode == 1
    assert f"scripts/{name}.py: " in compiled.stderr
    assert words in compiled.stderr
    assert words in stack.helper_log()


def test_doctor_and_the_list_name_a_faulty_file(stack, put):
    put("bad", '"Doc."\nimport os')
    checks = json.loads(stack.mce("doctor", "--json", check=False).stdout)["checks"]
    found = [each["status"] for each in checks if each["check"] == "script"]

    assert found == ["failed", "ok", "ok"]
    assert "faulty" in stack.mce("script", "list").stdout


def test_a_file_is_read_only_once_it_is_closed(stack, put):
    put("slow", '"Slow."\nresult = 1')
    with open(stack.dir / "scripts/slow.py", "w") as file:
        file.write('"Slow."\nresult = 2')
        file.flush()
        put("marker", '"Shows that the folder was read."')
        assert stack.tool("slow")["data"] == 1
    wait_for(lambda: stack.tool("slow")["data"] == 2, "the new version")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(stack, put, encoding):
    put("windows", NOTE.replace("\n", "\r\n").encode(encoding))
    assert tools(stack)["windows"] == tools(stack)["note"] | {"name": "windows"}


def test_a_tool_follows_its_server(make_stack, recorder):
    stack = make_stack(
        [server("api", recorder.url)], files={"scripts/note.py": NOTE}, start=False
    )
    assert "not compiled" in stack.mce("compile", "--dry-run").stderr
    assert "note.py: a tool" in stack.mce("compile").stdout
    stack.start_nginx()
    assert "note" in tools(stack)

    stack.set_servers([server("api", recorder.url, is_read_only=True)])
    assert "read-only" in stack.mce("compile", check=False).stderr
    wait_for(lambda: "note" not in tools(stack), "the tool to go")


def test_an_admin_publishes_what_was_shown_and_removes_it(stack):
    def fails(*args):
        done = stack.mce("script", *args, check=False)
        assert done.returncode != 0
        return done.stderr

    save(stack, "twice", "n = 1\nresult = 0")
    seen = stack.mce_json("script", "show", "twice")["id"]
    save(stack, "twice")
    assert "no script" in fails("publish", seen)

    stack.mce("script", "publish", "twice")
    wait_for(lambda: "twice" in tools(stack), "the tool")
    assert tools(stack)["twice"]["description"] == 'Doubles "n"'
    assert stack.tool("twice", {"n": 4}, stack.add_key("user"))["data"] == 8
    assert "Parameter" in stack.mce("script", "show", "twice.py").stdout
    assert "exists" in fails("publish", "twice")
    assert "a script's name" in fails("publish", "twice", "--as", "../x")
    assert "another tool" in fails("publish", "twice", "--as", "read")
    assert "twice.py (a tool)" in fails("remove", "twice")

    for name in ("twice.py", "read.py", "twice"):
        stack.mce("script", "remove", name)
    assert not (stack.dir / "scripts/twice.py").exists()
    assert again(stack, "twice")["error_type"] == "cache_miss"
    wait_for(lambda: "twice" not in tools(stack), "the tool to go")
    assert len(stack.mce_json("audit", "--text", "script.publish")) == 2
