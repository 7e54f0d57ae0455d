"""Kinds of fault in descriptions, each seen on the wire."""

import ast
import json

import pytest

NASTY = 'a """ b\nimport os # \\'

MAIN = """
openapi: 3.1.0
info: {title: NASTY, version: 1.10}
x-common: &common {in: query, schema: {type: string}}
x-rows: {properties: {rows: {type: array, items: {type: object}}}}
paths:
  /same/{id}:
    post:
      operationId: same
      parameters:
      - {name: id, in: path, required: true}
      - {name: id, in: query}
      - {name: json_body, in: query}
      - {name: params, in: query}
      - {name: client, in: query}
      - {name: url, in: query}
      - {name: self, in: query}
      requestBody: {content: {application/json: {}}}
  /first: {get: {operationId: get_user}}
  /second: {get: {operationId: getUser}}
  /odd:
    post:
      operationId: import
      parameters:
      - {name: from, in: query}
      - {name: page.size, in: query}
      - {name: 2fa, in: query}
      - {name: größe, in: query}
      - {name: grüße, in: query}
      requestBody:
        content:
          application/json:
            schema:
              properties:
                from: {properties: {größe: {}, 2fa: {}, __a: {}, page.size: {}}}
  /text:
    post:
      operationId: text
      summary: NASTY
      description: NASTY
      parameters:
      - name: NASTY
        in: query
        description: NASTY
        schema: {enum: [NASTY], default: NASTY}
      requestBody:
        content:
          NASTY:
            schema:
              description: NASTY
              properties: {NASTY: {description: NASTY}, a: {description: NASTY}}
  /cycle:
    post:
      operationId: cycle
      requestBody: {$ref: "#/components/requestBodies/Tree"}
      responses: {200: {$ref: "#/components/schemas/Tree"}}
  /item/{name}: {$ref: "parts/item.yaml"}
  /copy/{name}:
    get:
      operationId: copy
      parameters:
      - $ref: "#/paths/~1scalars~1%7Bname%7D/get/parameters/0"
      - $ref: "parts/more.json#/limit"
  /scalars/{name}:
    get:
      operationId: scalars
      parameters:
      - {name: name, in: path, required: true}
      - {<<: *common, name: on, schema: {enum: [NO, on, 1.10], type: string}}
      responses:
        200: {content: {application/json: {schema: {properties: {no: {}}}}}}
  /override:
    parameters: [{name: tags, in: query, schema: {type: array}}]
    get:
      operationId: override
      parameters: [{name: tags, in: query, explode: false, schema: {type: array}}]
  /list:
    get:
      operationId: list
      responses: {200: {content: {application/json: {schema: {$ref: "#/x-rows"}}}}}
  /dict: {get: {operationId: dict}}
  /fixed?mode=a#one: {get: {operationId: fixed}}
  /broken: {get: {operationId: broken, parameters: [$ref: "#/nowhere"]}}
components:
  requestBodies:
    Tree: {content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}}
  schemas:
    Tree:
      allOf: [$ref: "#/components/schemas/Tree"]
      properties:
        parent: {$ref: "#/components/schemas/Tree"}
        children: {type: array, items: {$ref: "#/components/schemas/Tree"}}
""".replace("NASTY", json.dumps(NASTY))

ITEM = """
get: {operationId: item, parameters: [$ref: "more.json#/limit"]}
"""

SERVERS = {
    "variables": """
openapi: 3.0.3
servers:
- url: "http://127.0.0.1:{port}/v{version}/"
  variables: {port: {default: PORT}, version: {default: 1.10}}
paths: {/a: {get: {}}}
""",
    "two": """
swagger: "2.0"
schemes: [http]
host: 127.0.0.1:PORT
basePath: /v1.10/
paths: {/a: {get: {}}}
""",
    "relative": """
openapi: 3.0.3
servers: [url: ../v1.10]
paths: {a: {get: {}}}
""",
}


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    files = {
        "apis/main.yaml": MAIN,
        "apis/parts/item.yaml": ITEM,
        "apis/parts/more.json": '{"limit": {"name": "limit", "in": "query"}}',
    }
    servers = [
        {
            "name": "odd",
            "swagger_url": "apis/main.yaml",
            "base_url": module_recorder.url,
        }
    ]
    for name, text in SERVERS.items():
        files[f"apis/{name}.yaml"] = text.replace("PORT", str(module_recorder.port))
        servers.append({"name": name, "swagger_url": f"apis/{name}.yaml"})
    module_recorder.on("/docs/api.yaml", SERVERS["relative"])
    servers[-1]["swagger_url"] = f"{module_recorder.url}/docs/api.yaml"

    env = {"MCE_SANDBOX_MODE": "warm", "MCE_ALLOWED_DOMAINS": "127.0.0.1"}
    return make_module_stack(servers, env, files=files)


def sent(stack, recorder, server, call):
    name = call.partition("(")[0]
    recorder.requests.clear()
    result = stack.execute(f"from {server}.functions import {name}\nresult = {call}")
    assert result["success"], result["error"]
    # The helper may fetch a description again at any time.
    [request] = [each for each in recorder.requests if each.path != "/docs/api.yaml"]
    return request


@pytest.mark.parametrize(
    ("call", "target", "body"),
    [
        (
            "same('p', 'j', 'a', 'c', 'u', 's', [1], id_query='q')",
            "/same/p?json_body=j&params=a&client=c&url=u&self=s&id=q",
            [1],
        ),
        ("get_user()", "/first", None),
        ("get_user_2()", "/second", None),
        (
            "import_(from_=1, page_size=2, p_2fa=3, gr_e=4, gr_e_2=5,"
            " json_body={'from': {'größe': 6}})",
            "/odd?from=1&page.size=2&2fa=3&gr%C3%B6%C3%9Fe=4&gr%C3%BC%C3%9Fe=5",
            {"from": {"größe": 6}},
        ),
        (
            f"text('x', {{{NASTY!r}: 1}})",
            "/text?a%20%22%22%22%20b%0Aimport%20os%20%23%20%5C=x",
            {NASTY: 1},
        ),
        ("cycle({'children': [{}]})", "/cycle", {"children": [{}]}),
        ("item('a', limit=1)", "/item/a?limit=1", None),
        ("copy('a', 1)", "/copy/a?limit=1", None),
        ("scalars('a', on='NO')", "/scalars/a?on=NO", None),
        ("override(['a', 'b'])", "/override?tags=a,b", None),
        ("fixed()", "/fixed?mode=a", None),
    ],
    ids=lambda value: value.partition("(")[0] if "(" in str(value) else "",
)
def test_the_request_on_the_wire(stack, module_recorder, call, target, body):
    request = sent(stack, module_recorder, "odd", call)
    assert request.target == target
    assert json.loads(request.body or "null") == body


@pytest.mark.parametrize("server", SERVERS)
def test_the_base_url_comes_from_the_description(stack, module_recorder, server):
    assert sent(stack, module_recorder, server, "get_a()").target == "/v1.10/a"


def test_foreign_text_stays_text(stack):
    tree = ast.parse((stack.dir / "compiled/odd/functions.py").read_text())
    nodes = list(ast.walk(tree))
    [text] = [n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == "text"]

    assert NASTY in ast.get_docstring(text)
    assert NASTY in [node.value for node in nodes if isinstance(node, ast.Constant)]
    assert not [node for node in nodes if isinstance(node, ast.Import)]
    assert {ast.unparse(n.func) for n in nodes if isinstance(n, ast.Call)} == {
        "_Api",
        "_api.operation",
        "TypedDict",
    }


def test_types_can_be_imported_with_their_real_keys(stack):
    result = stack.unguarded("""
        from odd.functions import CycleResponse, ImportBodyFrom, ScalarsResponse
        types = CycleResponse, ImportBodyFrom, ScalarsResponse
        result = [list(each.__annotations__) for each in types]
    """)
    assert result["data"] == [
        ["parent", "children"],
        ["größe", "2fa", "__a", "page.size"],
        ["no"],
    ]


def test_a_function_may_be_named_like_a_builtin_type(stack):
    result = stack.unguarded("""
        from odd.functions import list as _, dict as _
        from odd.functions import ListResponse
        from typing import get_type_hints
        result = [str(get_type_hints(ListResponse)["rows"])]
        from odd.functions import *
        result.append(CycleResponse(a=1))
    """)
    assert result["data"] == ["list[dict[str, typing.Any]]", {"a": 1}]


def docs(stack, name):
    wanted = [{"server_name": "odd", "function_name": name}]
    return stack.tool("get_functions", {"functions": wanted})


def test_docs_of_a_cycle_end_and_yaml_scalars_are_strings(stack):
    assert docs(stack, "cycle").count("children: list[Tree]") == 1
    assert "parent: Tree" in docs(stack, "Tree")
    assert 'Literal["NO", "on", "1.10"]' in docs(stack, "scalars")


def test_a_flawed_operation_costs_only_itself(stack):
    [report] = stack.mce_json("compile", "odd")["servers"]
    [skipped] = report["skipped"]
    assert report["functions"] == report["operations"] - 1
    assert skipped["operation"] == "GET /broken (broken)"
    line = MAIN[: MAIN.index("/broken")].count("\n") + 1
    assert f'main.yaml: line {line}: $ref "#/nowhere" leads' in skipped["reason"]


GOOD = "openapi: 3.0.3\npaths:\n  /a: {get: {}}\n"
BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)
)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (GOOD + BOMB, "line 10: with this alias"),
        (GOOD + "  /b: {$ref: '#/paths/~1b'}\n", 'line 4: $ref "#/paths/~1b": a loop'),
        (GOOD + "  /b: {$ref: ../swaggers.yaml}\n", 'line 4: $ref "../swaggers.yaml"'),
        ('{"openapi": "3.0.3",\n "paths": {"/a": {"g', "line 2, column 21: the text"),
        ("<!DOCTYPE html>\n<h1>502 Bad Gateway</h1>", "line 1: this is an HTML"),
    ],
    ids=["bomb", "loop", "outside", "truncated", "html"],
)
def test_a_bad_description_is_refused_and_the_last_one_serves(
    stack, module_recorder, text, error
):
    stack.write("apis/two.yaml", text)
    done = stack.mce("compile", check=False)
    assert done.returncode != 0
    assert f"two.yaml: {error}" in done.stdout + done.stderr
    assert sent(stack, module_recorder, "two", "get_a()").target == "/v1.10/a"


def test_a_damaged_description_serves_where_there_is_no_whole_one(make_stack):
    damaged = GOOD + "  /b: {$ref: ../swaggers.yaml}\n"
    server = {"name": "api", "swagger_url": "api/a.yaml", "base_url": "http://[::1]:1"}
    stack = make_stack([server], files={"api/a.yaml": damaged}, start=False)

    done = stack.mce("compile")
    assert "1 function from 2 operations" in done.stdout
    assert "set the server's ref_root" in done.stdout + done.stderr

    stack.write("api/a.yaml", damaged + "  /c: {get: {}}\n")
    assert "2 functions from 3 operations" in stack.mce("compile").stdout

    stack.write("api/a.yaml", GOOD)
    stack.mce("compile")
    stack.write("api/a.yaml", damaged)
    assert stack.mce("compile", check=False).returncode != 0
    assert "1 function from 2 operations" in stack.mce("compile", "--force").stdout


@pytest.mark.parametrize(
    "text", [MAIN, json.dumps({"paths": {"/é": {"get": {}}}})], ids=["yaml", "json"]
)
def test_the_way_a_file_was_saved_makes_no_difference(make_stack, text):
    saved = {
        "plain": text.encode(),
        "marked": ("\n\n" + text + "  \n").encode("utf-8-sig"),
        "windows": text.replace("\n", "\r\n").encode("utf-16"),
        "big": ("\ufeff" + text).encode("utf-16-be"),
    }
    stack = make_stack(
        [
            {"name": name, "swagger_url": name, "base_url": "http://127.0.0.1:1"}
            for name in saved
        ],
        files=saved,
        start=False,
    )
    stack.mce("compile")
    results = {
        (stack.dir / "compiled" / name / "functions.py")
        .read_text()
        .replace(f'_Api("{name}")', "")
        .partition("\n")[2]
        for name in saved
    }
    assert len(results) == 1
