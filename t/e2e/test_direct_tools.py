"""Direct tools, as real clients call them and as models' APIs read them."""

import asyncio
import json
import re

import pytest

from harness import NO_ENGINE, Reply, describe, operation
from harness.official import connect

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}
BINARY = {"type": "string", "format": "binary"}
LONG = [f"filter_{'very_' * 7}{word}_{'long_' * 7}name" for word in ("this", "that")]
PNG = {"$base64": "iVBORwD/"}


def record(**properties):
    return {"type": "object", "properties": properties}


def list_of(items):
    return {"type": "array", "items": items}


def query(**schemas):
    return [{"name": k, "in": "query", "schema": v} for k, v in schemas.items()]


def taking(name, media_type, schema):
    content = {media_type: {"schema": schema}}
    return operation(name, "POST", f"/{name}", requestBody={"content": content})


PATH_ID = {"name": "id", "in": "path", "required": True, "schema": INTEGER}
TODO = record(title=TEXT, owner=INTEGER, price={"type": "number"}, tags=list_of(TEXT))
ENUMS = query(
    state={"type": "string", "enum": ["open", "shut"]},
    level={"enum": [1, 2]},
    mixed={"enum": ["auto", 1]},
    sorts=list_of({"enum": ["up"]}),
)
OPERATIONS = [
    ("/one/{id}", "get", {"operationId": "one", "parameters": [PATH_ID]}),
    operation(
        "find",
        "GET",
        "/find",
        ("q", *LONG),
        parameters=query(ids=list_of(INTEGER), near={"type": "number"}) + ENUMS,
    ),
    operation("pages", "GET", "/pages", ("cursor",)),
    taking("todo", "application/json", TODO),
    taking("loose", "application/json", {}),
    taking("note", "application/json", TEXT),
    taking("lines", "application/x-ndjson", list_of(TODO)),
    taking("form", "application/x-www-form-urlencoded", TODO),
    taking("image", "image/png", BINARY),
    taking("attach", "multipart/form-data", record(file=BINARY)),
]


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    server = {
        "name": "api",
        "base_url": module_recorder.url,
        "description": describe(*OPERATIONS),
        "top_level_functions": [body["operationId"] for _, _, body in OPERATIONS],
    }
    return make_module_stack([server], NO_ENGINE)


def sent(stack, api, tool, arguments):
    result = stack.tool(tool, arguments)
    assert result["success"], result
    return api.requests[-1]


@pytest.mark.parametrize(
    ("tool", "arguments", "target"),
    [
        ("one", {"id": 31000000.0}, "/one/31000000"),
        ("one", {"id": 2**64}, f"/one/{2**64}"),
        ("find", {"ids": "[4, 5]"}, "/find?ids=4&ids=5"),
        ("find", {"ids": [4.0, -5.0], "level": 2.0}, "/find?ids=4&ids=-5&level=2"),
        ("find", {"q": "[4, 5]", "near": 1.5}, "/find?q=%5B4%2C%205%5D&near=1.5"),
    ],
)
def test_a_parameter_is_sent_as_its_type(stack, api, tool, arguments, target):
    assert sent(stack, api, tool, arguments).target == target


@pytest.mark.parametrize(
    ("tool", "body", "expected"),
    [
        ("todo", '{"title": "milk"}', b'{"title":"milk"}'),
        ("loose", ' [{"a": "[1]"}]', b'[{"a":"[1]"}]'),
        ("todo", {"title": "[1]", "tags": '["a"]'}, b'{"title":"[1]","tags":["a"]}'),
        ("todo", {"owner": 7.0, "price": 2.0}, b'{"owner":7,"price":2.0}'),
        ("todo", {"title": None, "other": PNG}, b'{"title":null,"other":"iVBORwD/"}'),
        ("note", '{"a": 1}', rb'"{\"a\": 1}"'),
        ("lines", '{"a": 1}\n{"a": 2}\n', b'{"a": 1}\n{"a": 2}\n'),
        ("form", '{"owner": 7.0}', b"owner=7"),
        ("image", PNG, b"\x89PNG\0\xff"),
        ("image", json.dumps(PNG), b"\x89PNG\0\xff"),
        ("image", '{"a": 1}', b'{"a": 1}'),
    ],
)
def test_a_body_is_encoded_once(stack, api, tool, body, expected):
    assert sent(stack, api, tool, {"json_body": body}).body == expected


def test_a_file_is_uploaded(stack, api):
    body = {"file": ["a.png", PNG, "image/png"]}
    part = b'filename="a.png"\r\nContent-Type: image/png\r\n\r\n\x89PNG\0\xff\r\n'

    assert part in sent(stack, api, "attach", {"json_body": body}).body


def nested(value, depth):
    return nested([value], depth - 1) if depth else value


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("todo", {"json_body": '{"title": "milk"'}, "broken JSON"),
        ("find", {"ids": "[4, 5"}, "broken JSON"),
        ("one", {"id": 1.2345678901234567e19}, "send them in a string"),
        ("find", {"q": 7.0}, "send them in a string"),
        ("image", {"json_body": {"$base64": "not Base64"}}, "standard Base64"),
        ("image", {"json_body": {"$base64": 7}}, "standard Base64"),
        ("loose", {"json_body": nested("a" * 800_000, 100)}, "too large or too deep"),
    ],
)
def test_what_is_unclear_is_not_sent(stack, api, tool, arguments, words):
    result = stack.tool(tool, arguments)

    assert result.get("error_type") == "validation"
    assert words in result["error"]
    assert next(iter(arguments)) in result["error"]
    assert api.requests == []


def arguments_of(stack, name):
    (tool,) = (t for t in stack.rpc("tools/list")["tools"] if t["name"] == name)
    return tool["inputSchema"]["properties"]


def test_an_enum_has_its_type(stack):
    arguments = arguments_of(stack, "find")

    assert arguments["state"] == {"type": "string", "enum": ["open", "shut"]}
    assert arguments["level"] == {"type": "integer", "enum": [1, 2]}
    assert arguments["sorts"]["items"] == {"type": "string", "enum": ["up"]}
    assert arguments["mixed"]["anyOf"] == [
        {"type": "string", "enum": ["auto"]},
        {"type": "integer", "enum": [1]},
    ]


def test_the_schema_says_how_to_send_bytes(stack):
    assert "$base64" in arguments_of(stack, "image")["json_body"]["description"]


def test_a_long_name_is_shortened_and_still_sent(stack, api):
    arguments = arguments_of(stack, "find")
    assert all(re.fullmatch(r"\w{1,64}", name) for name in arguments)

    short = [name for name in arguments if name.startswith("filter")]
    for names in short, LONG:
        request = sent(stack, api, "find", dict(zip(names, "ab", strict=True)))
        assert request.params == {LONG[0]: ["a"], LONG[1]: ["b"]}


@pytest.mark.parametrize(
    ("tool", "body", "headers", "has_more"),
    [
        ("find", [1], {"Link": '</a?p=1>; rel="prev", </a?p=3>; rel="next"'}, True),
        ("find", [1], {"Link": '</next?p=1>; rel="prev"', "X-Total": "9"}, False),
        ("find", [1], {"Link": '</a>; rel="next"; results="false"'}, False),
        ("find", [1, 2, 3], {"Content-Range": "0-2/9"}, True),
        ("find", "a,b", {"Content-Range": "items 3-5/9"}, True),
        ("find", [1, 2, 3], {"Content-Range": "6-8/9"}, False),
        ("find", [1], {"X-Next-Page": "2"}, True),
        ("find", [1], {"X-Next-Page": "", "X-Total": "9"}, False),
        ("find", [1], {"x-ms-continuationtoken": "a"}, True),
        ("find", [1], {"X-Total-Count": "9"}, True),
        ("find", [1], {"X-Total-Count": "1", "X-RateLimit-Total": "60"}, False),
        ("find", {"value": [1], "@odata.nextLink": "a?at=3"}, {}, True),
        ("find", {"data": [1], "has_more": True}, {}, True),
        ("pages", {"data": [1], "has_more": False, "next_cursor": "a"}, {}, False),
        ("pages", {"data": [1], "meta": {"next_cursor": "a"}}, {}, True),
        ("pages", {"data": [1], "next": None, "total": 9}, {}, False),
        ("pages", {"items": [1], "total_count": 9}, {}, True),
        ("find", {"lines": [1], "total": 250, "next": "Monday"}, {}, False),
    ],
)
def test_one_page_of_several_says_so(stack, api, tool, body, headers, has_more):
    api.on("*", Reply(body, 200, headers))
    result = stack.tool(tool)

    assert result["data"] == body
    assert (f"paginate({tool}" in str(result.get("warnings"))) == has_more


def test_an_event_stays_on_one_line(stack, api):
    text = "a\u2028b\u2029c\x85d \u2026\xa0"
    api.on("*", Reply(text))
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    headers = {"Accept": "text/event-stream", "Authorization": f"Bearer {stack.key}"}
    stream = stack.http.post(
        stack.url, json=call | {"params": {"name": "find"}}, headers=headers
    )

    (data,) = (line for line in stream.iter_lines() if line.startswith("data: "))
    assert json.loads(data[6:])["result"]["structuredContent"]["data"] == text


def test_the_official_client_uploads_bytes(stack, api):
    async def upload():
        async with connect(stack.url, stack.key) as client:
            return await client.call_tool("image", {"json_body": PNG})

    assert asyncio.run(upload()).structured_content["success"]
    assert api.requests[0].body == b"\x89PNG\0\xff"
