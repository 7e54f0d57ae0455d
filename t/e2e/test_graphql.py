"""A GraphQL API as functions, against Strawberry."""

import contextlib
import json
import re

import pytest
from mcp.server.mcpserver import MCPServer

from calling import WARM, server
from harness import NO_ENGINE, Reply, wait_for
from harness.tool_server import ToolServer
from tracker import COUNT, TOKEN, Tracker, schema

HEAD = """\
from mce import GraphQLError, paginate
from {}.functions import (
    create_issue, delete_all, echo_header, issue, issue_list, issues, project, search
)
"""

TITLES = [f"issue {n}" for n in range(COUNT)]


@pytest.fixture(scope="module")
def module_tracker():
    with contextlib.closing(Tracker()) as service:
        yield service


@pytest.fixture(autouse=True)
def tracker(module_tracker, stack):
    module_tracker.reset()
    return module_tracker


@pytest.fixture(scope="module")
def stack(make_module_stack, module_tracker, module_recorder):
    real = {"graphql_url": module_tracker.url, "auth_header": "${TRACKER_KEY}"}
    tools = ["issue", "issues", "createIssue"]
    rules = [{"function": "delete_all", "action": "deny"}]
    servers = [
        {"name": "tracker", **real, "top_level_functions": tools},
        {"name": "sdl", **real, "graphql_schema": "schema.graphql", "rules": rules},
        {"name": "saved", **real, "graphql_schema": "schema.json"},
        {
            "name": "odd",
            "graphql_url": f"{module_recorder.url}/v1/graphql/?v=2",
            "graphql_schema": "schema.graphql",
        },
    ]
    files = {
        "schema.graphql": schema.as_str(),
        "schema.json": json.dumps(schema.introspect()),
    }
    return make_module_stack(servers, WARM | {"TRACKER_KEY": TOKEN}, files=files)


def run(stack, code, name="tracker", **more):
    return stack.unguarded(HEAD.format(name) + code, **more)


def data(stack, expression, name="tracker"):
    result = run(stack, f"result = {expression}", name)
    assert result["success"], result
    return result["data"]


@pytest.mark.parametrize("name", ["tracker", "sdl", "saved"])
def test_arguments_travel_as_variables(stack, tracker, name):
    given = {"title": '") { id } deleteAll # é', "state": "CLOSED", "due": "2030-01-02"}
    made = stack.execute(HEAD.format(name) + f"result = create_issue({given})")

    assert made["data"] == {"id": "SXNzdWU6MTMw", **given}
    assert tracker.requests == [
        {
            "query": "mutation($input: IssueInput!) "
            "{ createIssue(input: $input) { id title state due } }",
            "variables": {"input": given},
        }
    ]


def test_every_form_of_a_schema_gives_the_same_functions(stack):
    def python(name):
        text = (stack.dir / f"compiled/{name}/functions.py").read_text()
        compile(text, name, "exec")
        return sorted(re.findall(r"\w+", text.replace(f'"{name}', '"')))

    assert python("tracker") == python("sdl") == python("saved")


def test_an_agent_is_shown_types_and_arguments(stack):
    asked = [{"server_name": "tracker", "function_name": "issue"}]
    docs = str(stack.tool("get_functions", {"functions": asked}))

    assert "def issue(number: int, select: str | None = None) -> Issue | None" in docs
    assert "needs length: Int!; takes end: String!" in docs
    assert "create_issue" in str(stack.tool("search_functions", {"query": "new issue"}))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("issue(999)", None),
        (
            "issue(1, 'title author { login }')",
            {"title": "issue 1", "author": {"login": "ada"}},
        ),
        (
            "issue(1, '{ t: title, __typename } # }')",
            {"t": "issue 1", "__typename": "Issue"},
        ),
        ("issue(1, 'author')", {"author": {"__typename": "User", "login": "ada"}}),
        (
            r"""issue(1, r'excerpt(length: 2, end: "}\u0022\\")')""",
            {"excerpt": 'is}"\\'},
        ),
        ("""issue(1, 'excerpt(length: 1 end: ""\"a"b""\")')""", {"excerpt": 'ia"b'}),
        (
            "search('... on User { login } ... on Bot { vendor }')",
            [{"login": "ada"}, {"vendor": "acme"}],
        ),
        ("search()", [{"__typename": "User"}, {"__typename": "Bot"}]),
        ("project('a', select_='b')", {"name": "ab"}),
        ("issues(first=1, select='title')['edges']", [{"node": {"title": "issue 0"}}]),
        ("list(issues(first=1)['edges'][0]['node'])", ["id", "title", "state", "due"]),
        ("delete_all()", COUNT),
    ],
)
def test_select(stack, call, expected):
    assert data(stack, call) == expected


@pytest.mark.parametrize(
    ("select", "error"),
    [
        ("titel", 'Issue has no field "titel"; did you mean title?'),
        ("author { logn }", 'Actor has no field "logn"; did you mean login?'),
        ("zzzzzz", "it has id, title, state"),
        ("author { ... on Usr { email } }", "did you mean User?"),
        ("title { x }", "is a scalar"),
        ("id } deleteAll { id", 'expected the end, not "}"'),
        ("id } } mutation { deleteAll", 'expected the end, not "}"'),
        ("{ id } mutation { deleteAll }", 'expected the end, not "mutation"'),
        ("id # \r } } mutation { deleteAll", "expected the end"),
        ("id fragment F on Issue { id }", 'no field "fragment"'),
        ("...F", "written in place"),
        ("excerpt(length: $number)", "a variable cannot be used"),
        ("id @export(as: 1)", "a directive cannot be used"),
        ("admin { deleteAll }", 'no field "admin"'),
        ("... on Mutation { deleteAll }", 'no type "Mutation"'),
        ("__schema { types { name } }", 'no field "__schema"'),
        ('excerpt(end: "', "a string does not end"),
        ("author { login", "but the text ends"),
        ("id " * 1001, "1000 fields"),
        ("... on Issue { " * 40, "nested 32 deep"),
        (["id"], "must be a string"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_selection_is_not_sent(stack, tracker, select, error):
    assert error in run(stack, f"issue(1, select={select!r})")["error"]
    assert tracker.requests == []


CATCH = """
try:
    issue(1, 'title budget(currency: "EUR")')
except GraphQLError as e:
    result = [str(e), e.data, e.status_code, e.errors[0]["message"]]
"""


def test_errors_carry_partial_data(stack):
    assert stack.execute(HEAD.format("tracker") + CATCH)["data"] == [
        "tracker.issue: no EUR for you (at issue.budget)",
        {"title": "issue 1", "budget": None},
        200,
        "no EUR for you",
    ]


@pytest.mark.parametrize("status", [200, 400, 403, 500])
def test_errors_raise_whatever_the_status(stack, api, status):
    api.on("*", Reply({"errors": [{"message": "no"}]}, status))
    expected = [None, status, "no"]

    assert run(stack, CATCH, "odd")["data"][1:] == expected
    assert [(r.method, r.target) for r in api.requests] == [
        ("POST", "/v1/graphql/?v=2")
    ]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply("<html>"), "not with the JSON of a GraphQL response"),
        (Reply({"data": None}), "not with the JSON of a GraphQL response"),
        (Reply("down", 502), "HTTPStatusError: odd.issue returned 502"),
        (Reply(status=307, headers={"Location": "/x"}), "returned 307"),
        (Reply({"errors": "text"}), "GraphQLError: odd.issue: text"),
    ],
)
def test_no_other_answer_passes_for_a_value(stack, api, reply, error):
    api.on("*", reply)
    assert error in run(stack, "issue(1)", "odd")["error"]


@pytest.mark.parametrize(
    ("arguments", "requests"),
    [
        ("issues", 3),
        ("issues, first=100, select='title'", 2),
        ("issues, select='edges { node { title } }'", 3),
        (
            "project, 'p', select='issues(first: 30) { edges { node { title } } }'",
            5,
        ),
        ("project, 'p', select='issues'", 2),
        ("issue_list, offset_arg='offset'", 5),
    ],
)
def test_paginate(stack, tracker, arguments, requests):
    result = run(stack, f"result = [each['title'] for each in paginate({arguments})]")

    assert result.get("data") == TITLES, result
    assert len(tracker.requests) == requests
    assert not result.get("warnings")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("issue, 1", "finds no Relay connection"),
        ("issues, last=5", "forward"),
        ("issues, select='titel'", "did you mean title?"),
        ("issues, select='edgs { cursor }'", "did you mean edges?"),
        ("project, 'p', select='a: issues b: issues'", "has several"),
        ("project, 'p', select='issues(last: 1)'", "forward"),
        ("issues, select='pageInfo { endCursor }'", '"nodes" or "edges"'),
        ("create_issue, {'title': 'x'}", "only a query"),
    ],
)
def test_paginate_says_what_it_cannot_do(stack, tracker, arguments, error):
    assert error in run(stack, f"list(paginate({arguments}))")["error"]
    assert tracker.titles == TITLES


def test_paginate_does_not_go_round_in_a_circle(stack, api):
    page = {"mcePage": {"hasNextPage": True, "endCursor": "a"}, "edges": []}
    api.on("*", {"data": {"issues": page}})

    assert "no new cursor" in run(stack, "list(paginate(issues))", "odd")["error"]
    assert data(stack, "list(paginate(issues, allow_partial=True))", "odd") == []


@pytest.mark.parametrize("code", ["issues(first=2)", "next(paginate(issues))"])
def test_an_unread_page_draws_a_warning(stack, code):
    assert "never fetched" in run(stack, f"result = {code}")["warnings"][0]


def test_a_read_only_key_changes_nothing(stack, tracker):
    key = stack.add_key("reader", "--read-only")
    wait_for(lambda: stack.unguarded("result = 1", key)["success"], "the key")
    script = f"""
        import httpx
        from mce import Api, download
        from tracker.functions import issue

        @Api("tracker").operation("GET", "/deleteAll", reads=True)
        def delete_all(): ...

        @Api("tracker").operation("GET", "/admin")
        def admin(select): ...

        query = {{"query": "mutation {{ deleteAll }}"}}
        result = [issue(1)["title"]]
        for attempt in (
            delete_all,
            lambda: admin("deleteAll"),
            lambda: issue(1, "admin {{ deleteAll }}"),
            lambda: issue(1, "id }} }} mutation {{ deleteAll"),
            lambda: httpx.post("https://tracker.mce.invalid/", json=query),
            lambda: httpx.get("https://tracker.mce.invalid/issue", params=query),
            lambda: httpx.post("{tracker.url}", json=query),
            lambda: download("{tracker.url}?query=mutation%7BdeleteAll%7D"),
        ):
            try:
                result.append(attempt())
            except (PermissionError, LookupError, ValueError):
                result.append("refused")
    """

    assert stack.unguarded(script, key)["data"] == ["issue 1"] + ["refused"] * 8
    assert len(tracker.requests) == 1
    assert tracker.titles == TITLES


def test_a_rule_names_a_field(stack, tracker):
    assert "denied by the policy" in run(stack, "delete_all()", "sdl")["error"]
    assert tracker.titles == TITLES


def test_no_secret_comes_back(stack):
    code = "h = echo_header(); print(h, [ord(c) for c in h]); echo_header(True)"
    result = json.dumps(run(stack, code))

    assert "bad header" in result
    assert TOKEN not in result
    assert str([ord(c) for c in TOKEN])[1:-1] not in result


def test_direct_tools(stack, tracker):
    made = stack.tool("create_issue", {"input": {"title": "new"}, "select": "title"})
    failed = stack.tool("issue", {"number": 1, "select": 'budget(currency: "EUR")'})

    assert made["data"] == {"title": "new"}
    assert tracker.titles[-1] == "new"
    assert "GraphQLError" in failed["error"]
    assert "no EUR for you" in failed["error"]
    assert "one page of several" in stack.tool("issues", {"first": 1})["warnings"][0]


def test_a_plan_holds_the_mutations(stack, tracker):
    result = run(stack, "create_issue({'title': issue(3)['title']})", dry_run=True)

    assert [write["function"] for write in result["plan"]] == ["tracker.create_issue"]
    assert result["plan"][0]["arguments"] == {"input": {"title": "issue 3"}}
    assert tracker.titles == TITLES


def test_a_resumed_script_sends_no_mutation_twice(stack, tracker):
    code = "result = [create_issue({'title': t})['title'] for t in %r]"
    first = run(stack, code % "ab" + "; 1 / 0")

    assert run(stack, code % "abc", resume=first["execution_id"])["data"] == [*"abc"]
    assert tracker.titles == [*TITLES, *"abc"]


@pytest.mark.parametrize(
    "reply",
    [Reply("<html>"), Reply({"data": {"deleteAll": None}, "errors": ["half"]}, 400)],
)
def test_a_mutation_that_may_have_run_is_not_sent_again(stack, api, reply):
    api.on("*", reply)
    first = run(stack, "delete_all()", "odd")
    second = run(stack, "delete_all()", "odd", resume=first["execution_id"])

    assert not second["success"]
    assert len(api.requests) == 1


def test_server_test_reads_no_schema(stack, tracker, api):
    stack.mce("server", "test", "tracker")
    assert tracker.requests == [{"query": "query { __typename }"}]

    api.on("*", {"errors": [{"message": "the key has expired"}]})
    assert (
        "the key has expired" in stack.mce("server", "test", "odd", check=False).stderr
    )


def test_the_schema_is_asked_for_after_a_login(make_stack, tracker, recorder):
    recorder.on("/token", {"access_token": TOKEN, "token_type": "Bearer"})
    auth = {"type": "oauth2", "token_url": f"{recorder.url}/token", "client_id": "me"}
    entry = {
        "name": "api",
        "graphql_url": tracker.url,
        "auth": auth | {"client_secret": "${SECRET}"},
        "is_read_only": True,
    }
    stack = make_stack([entry], NO_ENGINE | {"SECRET": "a long secret"}, start=False)
    stack.mce("compile")
    manifest = json.loads((stack.dir / "compiled/api/manifest.json").read_text())

    assert {function["method"] for function in manifest["functions"]} == {"GET"}
    assert [each["operation"] for each in manifest["skipped"]] == ["GET /admin (admin)"]


@pytest.mark.parametrize("status", [200, 400])
def test_a_server_that_hides_its_schema(make_stack, recorder, status):
    refusal = Reply({"errors": [{"message": "Introspection is off"}]}, status)
    alive = {"data": {"__typename": "Query"}}
    recorder.on("*", lambda request: refusal if b"__schema" in request.body else alive)
    stack = make_stack(
        [{"name": "api", "graphql_url": recorder.url}], NO_ENGINE, start=False
    )
    done = stack.mce("compile", check=False)

    assert "Introspection is off" in done.stdout + done.stderr
    assert "graphql_schema" in done.stdout + done.stderr


def with_schema(make_stack, text, url="http://127.0.0.1:1", **options):
    entry = {"name": "api", "graphql_url": url, "graphql_schema": "s"}
    return make_stack([entry], NO_ENGINE, files={"s": text}, **options)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("type Query {\n a: Int\n b Int }", 'line 3: expected ":", not "Int"'),
        ("type Query { a: [Thing] }", "Query: a has the type [Thing], which is not"),
        ("type Query { a: Int", "but the text ends"),
        ("type Thing { a: Int }", "no type Query"),
        ("schema { query: Q mutation: Q } type Q { a: Int }", "no type of their own"),
        ('{"openapi": "3.1.0"}', "not the answer to a GraphQL introspection query"),
        ('{"__schema": {"types": [{"name": "a b"}]}}', "not one that GraphQL allows"),
    ],
)
def test_a_bad_schema_is_explained(make_stack, text, error):
    done = with_schema(make_stack, text, start=False).mce("compile", check=False)

    assert done.returncode != 0
    assert error in done.stdout + done.stderr


def test_names_that_clash_in_python(make_stack, recorder):
    text = '''
        schema { query: query_root mutation: mutation_root }
        """ \\""" ; raise SystemExit
        """
        type users implements None { id: ID, from: String }
        interface None { id: ID }
        type query_root { users(in: [[Int!]], jsonBody: Int): None }
        type mutation_root { users: users }
    '''
    recorder.on("*", {"data": {"users": {"from": "x"}}})
    code = """
        from api.functions import *
        from api.functions import T_None, T_users
        result = users(in_=[[1]], select="... on users { from }"), users_2()
    """
    result = with_schema(make_stack, text, recorder.url).execute(code)

    assert result.get("data") == [{"from": "x"}] * 2, result
    assert [request.json()["query"] for request in recorder.requests] == [
        "query($in: [[Int!]]) { users(in: $in) { ... on users { from } } }",
        "mutation { users { id from } }",
    ]


def test_a_large_schema_is_described_within_the_bound(make_stack):
    fields = " ".join(
        f'"Leads to {k}." f{k}(first: Int): T{k}' for k in range(0, 1500, 30)
    )
    text = "".join(
        f"type T{n} implements Node {{ id: ID {fields} }}\n" for n in range(1500)
    )
    text += "interface Node { id: ID } type Query { node: Node, first: T0 }"
    stack = with_schema(make_stack, text)

    for name in ("node", "first"):
        asked = [{"server_name": "api", "function_name": name}]
        docs = stack.tool("get_functions", {"functions": asked})

        assert f"def {name}(" in docs
        assert len(docs.encode()) <= 16 * 1024


def test_adding_a_server_by_its_url(make_stack, tracker):
    stack = make_stack(env=NO_ENGINE)
    stack.mce("server", "add", f"{tracker.origin}/open", "--name", "open")
    added = stack.mce("server", "add", tracker.url, "--name", "locked", check=False)
    stack.mce(
        "secret", "set", re.findall(r"now set (\w+)", added.stdout)[0], stdin=TOKEN
    )
    stack.mce("server", "compile", "locked")

    for name in ("open", "locked"):
        assert "answered 200" in stack.mce("server", "test", name).stdout
        assert data(stack, "issue(2)['title']", name) == "issue 2"


def test_one_script_joins_all_three_kinds(make_stack, tracker, recorder):
    recorder.on("/alerts", [{"text": "the disk is full"}])
    writer = MCPServer("Writer")

    @writer.tool(structured_output=False)
    def headline(text: str) -> str:
        return text.title()

    with contextlib.closing(ToolServer(writer, legacy=False)) as tools:
        stack = make_stack(
            [
                server("monitor", recorder.url),
                {"name": "writer", "mcp_url": tools.url},
                {"name": "tracker", "graphql_url": f"{tracker.origin}/open"},
            ]
        )
        stack.mce("server", "compile")
        result = stack.execute("""
            from monitor.functions import read
            from tracker.functions import create_issue
            from writer.functions import headline

            title = headline(read("alerts")[0]["text"])
            result = create_issue({"title": title}, select="title state")
        """)

    assert result.get("data") == {"title": "The Disk Is Full", "state": "OPEN"}, result
    assert tracker.titles[-1] == "The Disk Is Full"
    assert [call["function"] for call in result["calls"]] == [
        "monitor.read",
        "writer.headline",
        "tracker.create_issue",
    ]
