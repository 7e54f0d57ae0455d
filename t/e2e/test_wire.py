"""What a function call puts on the wire, and what it makes of the reply."""

import email.parser
import gzip
import json

import pytest

from calling import WARM, raised, run, value
from harness import Reply, describe, operation

VALUES = ['"blue"', '["blue", "black"]', '{"R": 100, "G": 200}']

# Place, style and explode; then each of VALUES as it must arrive.
STYLES = [
    ("path", None, None, "blue", "blue,black", "R,100,G,200"),
    ("path", "simple", True, "blue", "blue,black", "R=100,G=200"),
    ("path", "label", False, ".blue", ".blue,black", ".R,100,G,200"),
    ("path", "label", True, ".blue", ".blue.black", ".R=100.G=200"),
    ("path", "matrix", False, ";c=blue", ";c=blue,black", ";c=R,100,G,200"),
    ("path", "matrix", True, ";c=blue", ";c=blue;c=black", ";R=100;G=200"),
    ("query", None, None, "c=blue", "c=blue&c=black", "R=100&G=200"),
    ("query", "form", False, "c=blue", "c=blue,black", "c=R,100,G,200"),
    (
        "query",
        "spaceDelimited",
        None,
        "c=blue",
        "c=blue%20black",
        "c=R%20100%20G%20200",
    ),
    ("query", "pipeDelimited", None, "c=blue", "c=blue%7Cblack", "c=R%7C100%7CG%7C200"),
    (
        "query",
        "deepObject",
        True,
        "c=blue",
        "c%5B%5D=blue&c%5B%5D=black",
        "c%5BR%5D=100&c%5BG%5D=200",
    ),
    ("header", None, None, "blue", "blue,black", "R,100,G,200"),
    ("header", "simple", True, "blue", "blue,black", "R=100,G=200"),
    ("cookie", None, None, "c=blue", "c=blue; c=black", "R=100; G=200"),
    ("cookie", "form", False, "c=blue", "c=blue,black", "c=R,100,G,200"),
    ("cookie", "cookie", None, "c=blue", "c=blue; c=black", "R=100; G=200"),
]

FORM = "application/x-www-form-urlencoded"
XML = "application/xml"

LOOSE = {"type": "object", "properties": {"name": {"type": "string"}}}
PET = LOOSE | {"required": ["name"]}


def parameter(name, place, **more):
    return {"name": name, "in": place, "required": place == "path"} | more


def declared(name, method, path, *parameters, **more):
    """An operation with exactly these parameters."""
    path, method, body = operation(name, method, path, **more)
    return path, method, body | {"parameters": list(parameters)}


def with_body(name, *media_types, method="POST", **media):
    content = {media_type: media for media_type in media_types}
    return operation(name, method, f"/{name}", requestBody={"content": content})


def needing(name, schema, method="POST"):
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return operation(name, method, f"/{name}", requestBody=body)


def styled(number, place, style, explode, *_):
    given = {"style": style, "explode": explode}
    given = {key: item for key, item in given.items() if item is not None}
    path = f"/s{number}/{{c}}" if place == "path" else f"/s{number}"
    return declared(f"style{number}", "GET", path, parameter("c", place, **given))


OPENAPI = describe(
    *[styled(number, *row) for number, row in enumerate(STYLES)],
    operation("item", "GET", "/items/{id}", ("id",)),
    operation("peek", "HEAD", "/items/{id}"),
    operation("odd", "GET", "/odd", ("from", "page.size", "größe", "params", "url")),
    operation("fixed", "GET", "/fixed?beta=true", ("q",)),
    declared(
        "moded",
        "GET",
        "/s?mode=a&$v=1",
        *[parameter(name, "query") for name in ("mode", "$v", "more")],
    ),
    declared("marked", "GET", "/marked", parameter("m", "query", content={XML: {}})),
    declared("cooked", "GET", "/cooked", parameter("c", "cookie", allowReserved=True)),
    declared("file", "GET", "/files/{p}", parameter("p", "path", allowReserved=True)),
    declared(
        "headers",
        "GET",
        "/headers",
        *[
            parameter(name, "header")
            for name in ("X-Count", "X-Request-Id", "Host", "X-HTTP-Method-Override")
        ],
    ),
    declared(
        "guarded",
        "GET",
        "/guarded",
        parameter("Authorization", "header", required=True),
        parameter("q", "query"),
    ),
    declared(
        "filtered",
        "GET",
        "/filtered",
        parameter("where", "query", content={"application/json": {}}),
    ),
    declared(
        "whole", "GET", "/whole", parameter("q", "querystring", content={FORM: {}})
    ),
    with_body("json", "application/json"),
    with_body("vendor", "application/vnd.api+json"),
    with_body("erase", "application/json", method="DELETE"),
    with_body("text", "text/plain"),
    with_body("blob", "application/octet-stream"),
    with_body("lines", "application/x-ndjson"),
    with_body("patch", "application/merge-patch+json", "application/json-patch+json"),
    with_body("records", "application/json-seq"),
    with_body("xml", XML, schema=PET),
    with_body("csv", "text/csv", schema={"type": "array"}),
    with_body("cbor", "application/cbor", schema=PET),
    with_body("yaml", XML, "application/yaml", schema=PET),
    with_body("amazon", "application/x-amz-json-1.1"),
    with_body("mislabelled", "text/plain", schema=PET),
    with_body("either", XML, "application/json", "text/csv", schema=PET),
    with_body("picture", "image/jpeg", "image/png"),
    with_body("mixed", "multipart/mixed"),
    with_body(
        "placed",
        "multipart/mixed",
        prefixEncoding=[{"contentType": "application/json"}, {}],
        itemEncoding={"contentType": "image/png"},
    ),
    needing("pet", PET),
    needing("pets", {"type": "array"}),
    needing("one", {"oneOf": [PET, {"type": "string"}]}),
    needing("loose", LOOSE),
    needing("any_one", {"oneOf": [PET, LOOSE]}),
    needing("lookup", PET, "GET"),
    with_body(
        "form",
        FORM,
        encoding={
            "csv": {"style": "form", "explode": False},
            "deep": {"style": "deepObject"},
            "x": {"contentType": XML},
        },
    ),
    with_body(
        "parts",
        "application/json",
        "multipart/form-data",
    ),
    with_body(
        "upload",
        "multipart/form-data",
        encoding={
            "b": {"contentType": "image/png"},
            "f": {"style": "deepObject"},
            "g": {"style": "pipeDelimited"},
            "x": {"contentType": XML},
        },
    ),
) | {"openapi": "3.2.0"}


def old_operation(name, *parameters, **more):
    body = {"operationId": name, "parameters": parameters, "responses": {}} | more
    return {"post": body}


def old_list(name, place, **more):
    return parameter(name, place, type="array", items={"type": "string"}, **more)


def nested(*formats):
    items = nested(*formats[1:]) if formats[1:] else {"type": "integer"}
    named = {"collectionFormat": formats[0]} if formats[0] else {}
    return {"type": "array", "items": items} | named


SWAGGER = {
    "swagger": "2.0",
    "info": {"title": "Old", "version": "1"},
    "basePath": "/base/",
    "paths": {
        "/lists": old_operation(
            "lists",
            old_list("plain", "query"),
            *[
                old_list(name, "query", collectionFormat=name)
                for name in ("ssv", "tsv", "pipes", "multi")
            ],
        ),
        "/nested/{p}": old_operation(
            "nested",
            parameter("p", "path", **nested("pipes", None)),
            parameter("q", "query", **nested("multi", "ssv", "pipes")),
            parameter("h", "header", **nested(None, "pipes")),
            parameter("f", "formData", **nested("csv", "tsv")),
        ),
        "/body": old_operation("body", parameter("pet", "body", schema={})),
        "/form": old_operation(
            "form",
            parameter("petName", "formData", type="string"),
            old_list("tags", "formData"),
            consumes=[FORM],
        ),
        "/file": old_operation(
            "file",
            parameter("photo", "formData", type="file"),
            consumes=["multipart/form-data"],
        ),
    },
}


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    url = module_recorder.url
    moved = describe(
        operation("home", "GET", "/a"),
        operation("away", "GET", "/b", servers=[{"url": f"{url}/own"}]),
    ) | {"servers": [{"url": f"{url}/described"}]}
    return make_module_stack(
        [
            {
                "name": "api",
                "base_url": f"{url}/",
                "description": OPENAPI,
                "top_level_functions": ["pet"],
            },
            {
                "name": "old",
                "description": SWAGGER | {"host": url[7:], "schemes": ["http"]},
            },
            {"name": "moved", "description": moved},
            {"name": "pinned", "base_url": f"{url}/given", "description": moved},
        ],
        WARM | {"MCE_API_AUTH": "Bearer the-real-token"},
    )


@pytest.fixture
def sent(stack, api):
    """The one request that an expression makes."""

    def send(expression, **more):
        api.requests.clear()
        value(stack, expression, **more)
        (request,) = api.requests
        return request

    return send


def parts_of(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    message = email.parser.BytesParser().parsebytes(head + request.body)
    assert not message.defects
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ]


@pytest.mark.parametrize("number", range(len(STYLES)))
def test_every_style(stack, api, number):
    place, _, _, *wanted = STYLES[number]
    value(stack, f"list(map(api.style{number}, [{', '.join(VALUES)}]))")

    read = {
        "path": lambda request: request.path.rpartition("/")[2],
        "query": lambda request: request.query,
        "header": lambda request: request.headers["c"],
        "cookie": lambda request: request.headers["Cookie"],
    }[place]
    assert [read(request) for request in api.requests] == wanted


@pytest.mark.parametrize(
    ("expression", "target"),
    [
        ('api.item("a/b?c")', "/items/a%2Fb%3Fc"),
        ('api.item("é #%")', "/items/%C3%A9%20%23%25"),
        ("api.item(1, 2)", "/items/1?id=2"),
        ("api.item(2**64, True)", "/items/18446744073709551616?id=true"),
        ("api.item(0.1 + 0.2, False)", "/items/0.30000000000000004?id=false"),
        ("api.item(0, '')", "/items/0?id="),
        ("api.item(0, None)", "/items/0"),
        ("api.file('a b/c?d')", "/files/a%20b/c%3Fd"),
        (
            "api.odd(1, 2, 3, 4, 5)",
            "/odd?from=1&page.size=2&gr%C3%B6%C3%9Fe=3&params=4&url=5",
        ),
        ("api.fixed('a\\nb')", "/fixed?beta=true&q=a%0Ab"),
        ("api.moded()", "/s?mode=a&$v=1"),
        ("api.moded('b')", "/s?$v=1&mode=b"),
        ("api.moded(['b', 'c'], 2)", "/s?mode=b&mode=c&%24v=2"),
        ("api.moded(more={'mode': 'a', 'n': 1})", "/s?mode=a&$v=1&n=1"),
        ("api.marked('<a/>')", "/marked?m=%3Ca%2F%3E"),
        ("api.filtered({'a': [1]})", "/filtered?where=%7B%22a%22%3A%5B1%5D%7D"),
        ("api.whole({'a': 1, 'b': ['x', 'y']})", "/whole?a=1&b=x&b=y"),
        (
            "old.lists(*[['a', 'b']] * 5)",
            "/base/lists?plain=a,b&ssv=a%20b&tsv=a%09b&pipes=a%7Cb&multi=a&multi=b",
        ),
        ("moved.home()", "/described/a"),
        ("moved.away()", "/own/b"),
        ("pinned.away()", "/given/b"),
    ],
)
def test_targets(sent, expression, target):
    assert sent(expression).target == target


@pytest.mark.parametrize(
    ("expression", "media_type", "body"),
    [
        (
            "api.json({'n': 2**64 + 1})",
            "application/json",
            b'{"n":18446744073709551617}',
        ),
        ("api.json([1e22, None])", "application/json", b"[1e+22,null]"),
        ("api.json('text')", "application/json", b'"text"'),
        ("api.json(False)", "application/json", b"false"),
        ("api.json({'b': b'\\xff'})", "application/json", b'{"b":"/w=="}'),
        ("api.json(b'{ }')", "application/json", b"{ }"),
        ("api.json()", None, b""),
        ("api.vendor({})", "application/vnd.api+json", b"{}"),
        ("api.erase([7])", "application/json", b"[7]"),
        ("api.text('é\\n')", "text/plain", "é\n".encode()),
        ("api.blob(bytes(range(256)))", "application/octet-stream", bytes(range(256))),
        ("api.lines([{'a': 1}, 2])", "application/x-ndjson", b'{"a":1}\n2\n'),
        ("api.lines({'a': 1})", "application/x-ndjson", b'{"a":1}\n'),
        ("api.records([{}, 2])", "application/json-seq", b"\x1e{}\n\x1e2\n"),
        ("api.xml('<pet/>')", XML, b"<pet/>"),
        ("api.yaml({'name': 'a'})", "application/yaml", b'{"name":"a"}'),
        ("api.amazon({})", "application/x-amz-json-1.1", b"{}"),
        ("api.mislabelled({'name': 'a'})", "text/plain", b'{"name":"a"}'),
        ("api.either({'name': 'a'})", "application/json", b'{"name":"a"}'),
        ("api.either(b'{ }')", "application/json", b"{ }"),
        ("api.either('\\n <pet/>')", XML, b"\n <pet/>"),
        ("api.either(b'<pet/>')", XML, b"<pet/>"),
        ("api.either('name\\na')", "text/csv", b"name\na"),
        ("api.picture(('a', b'x', 'image/png'))", "image/png", b"x"),
        ("api.picture(('a', b'x', 'image/gif'))", "image/jpeg", b"x"),
        ("api.blob(('a', b'x', 'image/gif'))", "image/gif", b"x"),
        ("api.pet({})", "application/json", b"{}"),
        ("api.patch({})", "application/merge-patch+json", b"{}"),
        ("api.patch([])", "application/json-patch+json", b"[]"),
        (
            "api.form({'a': 'x&y', 'b': [1, True], 'csv': [1, 2], 'no': None})",
            FORM,
            b"a=x%26y&b=1&b=true&csv=1,2",
        ),
        (
            "api.form({'m': {'k': 1}, 'l': [{}, []], 'deep': [{'price': 1}]})",
            FORM,
            b"m=%7B%22k%22%3A1%7D&l=%7B%7D&l=%5B%5D&deep%5B0%5D%5Bprice%5D=1",
        ),
        ("old.body(pet={'a': 1})", "application/json", b'{"a":1}'),
        ("old.body(json_body={'a': 1})", "application/json", b'{"a":1}'),
        ("old.form(pet_name='Rex', tags=['a', 'b'])", FORM, b"petName=Rex&tags=a,b"),
        (
            "old.form(json_body={'petName': 'Rex', 'tags': [1, 2]})",
            FORM,
            b"petName=Rex&tags=1,2",
        ),
    ],
)
def test_bodies(sent, expression, media_type, body):
    request = sent(expression)
    assert (request.headers["Content-Type"], request.body) == (media_type, body)
    assert request.headers["Content-Length"] == str(len(body))


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("api.xml({'name': 'a'})", "a dict cannot be sent as application/xml: pass a"),
        ("api.csv([[1, 2]])", "a list cannot be sent as text/csv"),
        ("api.cbor({'name': 'a'})", "application/cbor"),
        ("api.text({'a': 1})", "text/plain"),
        ("api.blob([1])", "application/octet-stream"),
        ("api.marked({'a': 1})", 'argument "m": a dict cannot'),
        ("api.form({'x': {'a': 1}})", 'field "x": a dict cannot'),
        ("api.form({'x': [{'a': 1}]})", 'field "x": a dict cannot'),
        ("api.upload({'x': [{'a': 1}]})", 'field "x": a dict cannot'),
        ("api.upload(b'x')", "pass a dict"),
    ],
)
def test_json_is_not_sent_as_another_type(stack, api, expression, reason):
    assert reason in raised(stack, expression, "ValueError")
    assert not api.requests


@pytest.mark.parametrize("name", ["pet", "pets", "one", "loose", "any_one"])
def test_a_required_body_cannot_be_omitted(stack, api, name):
    message = raised(stack, f"api.{name}()", "TypeError")
    assert "missing the required argument 'json_body'" in message
    assert not api.requests


def test_a_required_body_may_be_empty(sent):
    assert sent("api.loose(json_body={})").body == b"{}"


def test_nor_can_a_direct_tool_omit_it(stack, api):
    result = stack.tool("pet", {})
    assert result["error_type"] == "validation"
    assert "json_body" in result["error"]
    assert not api.requests


def test_a_read_may_go_without_its_required_body(stack, api):
    (warning,) = run(stack, "[api.lookup(), api.lookup()]")["warnings"]
    assert "no body was sent" in warning
    assert [request.body for request in api.requests] == [b"", b""]


def test_inner_lists_have_their_own_delimiters(sent):
    flat = [[1, 2], [3]]
    request = sent(f"old.nested({flat}, [{flat}, [[4]]], {flat}, {flat})")
    assert request.target == "/base/nested/1,2%7C3?q=1%7C2%203&q=4"
    assert (request.headers["h"], request.body) == ("1|2,3", b"f=1%092,3")


def test_a_cookie_may_allow_reserved_characters(sent):
    assert sent("api.cooked('a/b=;')").headers["Cookie"] == "c=a/b=%3B"


def test_a_list_makes_unnamed_parts(sent):
    assert parts_of(sent("api.mixed([{'a': 1}, 'b', ('c', b'x', 'image/png')])")) == [
        (None, None, "application/json", b'{"a":1}'),
        (None, None, None, b"b"),
        (None, None, "image/png", b"x"),
    ]


def test_unnamed_parts_get_the_types_of_their_places(sent, stack):
    assert parts_of(sent("api.placed([[1], 'b', b'c', b'd'])")) == [
        (None, None, "application/json", b"[1]"),
        (None, None, None, b"b"),
        (None, None, "image/png", b"c"),
        (None, None, "image/png", b"d"),
    ]
    assert "pass a list" in raised(stack, "api.placed({'a': 1})", "ValueError")


def test_parts_that_cannot_be_sent_are_reported(stack, tmp_path):
    def headed(name, **header):
        encoding = {"a": {"headers": {name: header}}}
        return with_body(name, "multipart/form-data", encoding=encoding)

    path = tmp_path / "parts.json"
    operations = [
        headed("Content-Type", required=True),
        headed("X-Hint"),
        headed("X-Sum", required=True),
        with_body("nested", "multipart/mixed", itemEncoding={"itemEncoding": {}}),
        with_body("form", "multipart/form-data", prefixEncoding=[{}]),
    ]
    path.write_text(json.dumps(describe(*operations)))
    report = json.loads(stack.mce("compile", "--inspect", str(path)).stdout)

    assert [one["reason"] for one in report["repaired"]] == [
        "its part a is sent without the optional header X-Hint"
    ]
    assert [one["reason"] for one in report["skipped"]] == [
        "its part a requires the header X-Sum",
        "its part [] has parts of its own",
        "the parts of its form are described by position, not by name",
    ]


def test_multipart(sent):
    fields = {
        "a": ('x"\r\n.txt', b"\r\n--\0", "text/csv"),
        "b": b"png",
        "c": [1, "two"],
        "d": {"k": True},
        "e": [("1.bin", b"1"), ("2.bin", b"2")],
        "f": {"k": ["a&b"]},
        "g": [1, 2],
    }
    assert parts_of(sent(f"api.upload({fields!r})")) == [
        ("a", "x%22%0D%0A.txt", "text/csv", b"\r\n--\0"),
        ("b", "upload", "image/png", b"png"),
        ("c", None, None, b"1"),
        ("c", None, None, b"two"),
        ("d", None, "application/json", b'{"k":true}'),
        ("e", "1.bin", "application/octet-stream", b"1"),
        ("e", "2.bin", "application/octet-stream", b"2"),
        ("f[k][]", None, None, b"a&b"),
        ("g", None, None, b"1|2"),
    ]


@pytest.mark.parametrize(
    "expression", ["old.file(('a', b'x'))", "api.parts({'photo': ('a', b'x')})"]
)
def test_a_file_makes_a_body_multipart(sent, expression):
    wanted = ("photo", "a", "application/octet-stream", b"x")
    assert parts_of(sent(expression)) == [wanted]


def test_a_credential_is_never_taken_from_the_script(stack, sent):
    headers = sent("api.guarded(q=1)").headers
    assert headers.get_all("Authorization") == ["Bearer the-real-token"]

    given = "api.guarded(authorization='Bearer mine')"
    assert "leave it out" in raised(stack, given, "ValueError")


@pytest.mark.parametrize(
    ("expression", "kind", "reason"),
    [
        ("api.item('..')", "PermissionError", "dot segment"),
        ("api.file('a/%2e%2e/b')", "PermissionError", "dot segment"),
        ("api.item('a\\r\\nb')", "PermissionError", "line break"),
        ("api.item('')", "ValueError", "empty"),
        ("api.headers(x_count='1\\r\\nA: b')", "PermissionError", "line break"),
        ("api.headers(host='other.test')", "PermissionError", "Host"),
        ("api.headers(x_http_method_override='PUT')", "PermissionError", "override"),
        ("api.whole({'_method': 'DELETE'})", "PermissionError", "override"),
        ("api.form({'_method': 'DELETE'})", "PermissionError", "override"),
        ("api.json({'_method': 'DELETE'})", "PermissionError", "override"),
        (
            "api.upload({'a': ('a', b'', 'x\\r\\nA: b')})",
            "PermissionError",
            "line break",
        ),
    ],
)
def test_refusals_send_nothing(stack, api, expression, kind, reason):
    message = raised(stack, expression, kind)
    assert reason in message
    assert message.startswith(expression.partition("(")[0])
    assert not api.requests


def test_an_execution_can_be_traced_upstream(stack, api, sent):
    parent = f"00-{'1' * 32}-{'2' * 16}-01"
    result = run(stack, "api.headers(x_count=7)", traceparent=parent)
    headers = api.requests[0].headers
    assert headers["X-Count"] == "7"
    assert headers["X-Request-Id"] == result["execution_id"]
    assert headers["traceparent"] == parent

    headers = sent("api.headers(x_request_id='mine')", traceparent="a\r\nb").headers
    assert headers.get_all("X-Request-Id") == ["mine"]
    assert "traceparent" not in headers


@pytest.mark.parametrize(
    ("reply", "wanted"),
    [
        (Reply(b"", 204), None),
        (Reply([2**70, {"unforeseen": 0.1}]), [2**70, {"unforeseen": 0.1}]),
        (Reply("é"), "é"),
        (Reply(b"\xff\0"), b"\xff\0"),
        (
            Reply(
                gzip.compress(b'{"a": 1}'),
                headers={
                    "Content-Encoding": "gzip",
                    "Content-Type": "application/json",
                },
            ),
            {"a": 1},
        ),
    ],
)
def test_replies(stack, api, reply, wanted):
    api.on("*", reply)
    assert value(stack, "repr(api.item(1))") == repr(wanted)


def test_head_has_a_length_and_no_body(stack, api):
    api.on("*", Reply(b"12345"))
    assert value(stack, "api.peek.raw(1).headers['Content-Length']") == "5"
    assert api.requests[0].method == "HEAD"


def test_connections_are_shared_by_executions(sent):
    assert len({sent("api.item(1)").client_port for _ in range(3)}) == 1


def test_thirty_megabytes_pass_each_way(stack, api):
    api.on(
        "/blob", lambda request: Reply(json.dumps(len(request.body)) + "x" * 30_000_000)
    )
    text = value(stack, "(lambda t: [t[:8], len(t)])(api.blob(bytes(30_000_000)))")
    assert text == ["30000000", 30_000_008]
