"""A response's body is read by one rule, for scripts and for direct tools."""

import base64
import gzip
import json
import re
import zlib

import pytest

from calling import WARM, raised, run, value
from harness import Reply, describe, operation

MB = 1 << 20
JSON = "application/json"
PACKAGE = b'{"version": 1.10}'
DECLARED = ("OData-EntityId", "X-Message-Id", "Set-Cookie", "X-Auth-Token")


def returning(name, media_type, schema):
    content = {media_type: {"schema": schema} if schema else {}}
    responses = {"200": {"description": "It", "content": content}}
    return operation(name, "GET", f"/{name}", responses=responses)


def upload(name, media_type):
    return operation(name, "PUT", "/up", requestBody={"content": {media_type: {}}})


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    headers = {name: {"schema": {"type": "string"}} for name in DECLARED}
    created = {"201": {"description": "Made", "headers": headers}}
    description = describe(
        operation("anything", "GET", "/anything"),
        returning("file", "*/*", {"type": "string", "format": "binary"}),
        returning("archive", "application/zip", None),
        returning("text", "text/plain", {"type": "string"}),
        returning("record", JSON, {"type": "object"}),
        operation("create", "POST", "/create", responses=created),
        upload("put", "text/plain"),
    )
    server = {
        "name": "api",
        "base_url": module_recorder.url,
        "description": description,
        "top_level_functions": ["anything", "file", "archive", "text", "record"],
    }
    return make_module_stack([server], WARM)


def typed(body, media_type, status=200, **headers):
    headers = {name.replace("_", "-"): text for name, text in headers.items()}
    return Reply(body, status, {"Content-Type": media_type} | headers)


def packed(body, encoding="gzip", media_type=JSON):
    return typed(body, media_type, Content_Encoding=encoding)


def on_wire(head, body=b""):
    """For what the recorder would not send."""
    return lambda request: request.connection.sendall(
        b"HTTP/1.1 200 OK\r\nConnection: close\r\n%s\r\n%s" % (head, body)
    )


BYTES = object()  # the body, unchanged

VALUES = [
    ("file", typed(PACKAGE, "text/plain"), BYTES),
    ("file", typed(PACKAGE, JSON), BYTES),
    ("file", typed(b"", "text/plain"), BYTES),
    ("archive", typed(b"plain", "text/plain; charset=utf-8"), BYTES),
    ("file", Reply(status=204), None),
    ("text", typed(PACKAGE, "text/plain"), PACKAGE.decode()),
    ("anything", typed(b"%PDF-1.4", "application/pdf;charset=UTF-8"), BYTES),
    ("anything", typed(b"[1]", "image/png; charset=utf-8"), BYTES),
    ("anything", typed(PACKAGE, "application/octet-stream"), BYTES),
    ("anything", typed(b"Jos\xe9,1", "text/csv"), BYTES),
    ("anything", typed(b"Jos\xe9,1", "text/csv; charset=utf-8"), BYTES),
    ("anything", typed(b"Jos\xe9,1", "text/csv; charset=nonsense"), BYTES),
    ("anything", typed(b"\x81", "text/csv; charset=windows-1252"), BYTES),
    ("anything", typed(b"\xef\xbb\xbfid,n", "text/csv"), "id,n"),
    ("anything", typed(b"[1]", "text/csv"), "[1]"),
    ("anything", typed(b"[INFO] up", "text/plain"), "[INFO] up"),
    ("anything", typed(b"1.10", "text/plain"), "1.10"),
    ("anything", typed(b"{}\n{}\n", "application/x-ndjson"), "{}\n{}\n"),
    ("anything", typed(b'{"a": 1}', "text/plain"), {"a": 1}),
    ("record", typed(b'{"a": 1}', "application/octet-stream"), {"a": 1}),
    ("record", typed(b'\xef\xbb\xbf {"a": 1}', JSON), {"a": 1}),
    ("record", typed('{"a": "é"}'.encode("utf-16"), JSON), {"a": "é"}),
    ("record", typed(b'{"a": "\xe9"}', f"{JSON}; charset=ISO-8859-1"), {"a": "é"}),
    ("record", typed(b" \n", JSON), None),
    ("record", packed(gzip.compress(b'{"a": ') + gzip.compress(b"1}")), {"a": 1}),
    ("record", packed(zlib.compress(b"[1]"), "deflate"), [1]),
    ("record", packed(zlib.compress(b"[1]")[2:-4], "deflate"), [1]),
] + [
    ("text", typed(text.encode(codec), f'text/plain; charset="{name}"'), text)
    for text, codec, name in [
        ("José", "latin-1", "ISO-8859-1"),
        ("José", "latin-1", "latin-1"),
        ("5 €", "cp1252", "Windows-1252"),
        ("é😀", "utf-16", "UTF-16"),
        ("é😀", "utf-16-be", "utf-16be"),
        ("日本\\", "cp932", "Shift_JIS"),
        ("中文", "gbk", "GBK"),
        ("ไทย", "cp874", "windows-874"),
        ("한국", "cp949", "ks_c_5601-1987"),
        ("да", "koi8-r", "KOI8-R"),
    ]
]


@pytest.mark.parametrize(("function", "reply", "expected"), VALUES)
def test_a_body_is_read_alike(stack, api, function, reply, expected):
    api.on("*", reply)
    if expected is BYTES:
        expected = {"$base64": base64.b64encode(reply.body).decode()}

    assert value(stack, f"api.{function}()") == expected
    direct = stack.tool(function)
    assert (direct["success"], direct.get("data")) == (True, expected), direct


NUMBERS = gzip.compress(json.dumps(list(range(5000))).encode())

FAILURES = [
    ("anything", typed(b'{"items": [1, 2', JSON, 201), "201.*cut off or invalid"),
    ("anything", typed(b'["Jos\xe9"]', JSON), "200.*cut off or invalid"),
    ("anything", typed(b"<html>", "application/hal+json"), "200.*cut off or invalid"),
    ("record", typed(b'{"items": [1, 2', "text/plain"), "200.*cut off or invalid"),
    ("record", packed(NUMBERS[: len(NUMBERS) // 2]), "200.*cut off.*gzip"),
    ("text", packed(NUMBERS[:-4], "gzip", "text/plain"), "200.*cut off.*gzip"),
    ("file", packed(NUMBERS + NUMBERS[:20]), "200.*cut off.*gzip"),
    ("record", packed(NUMBERS[:-8] + bytes(8)), "200.*damaged gzip"),
    ("record", packed(b"abc", "br"), "200.*Content-Encoding"),
    ("text", on_wire(b"Content-Length: 9\r\n", b"half"), "200.*cut off"),
    ("text", on_wire(b"X-Next: 2\r\n" * 1100), "headers are over 1024 lines"),
]


@pytest.mark.parametrize(("function", "reply", "words"), FAILURES)
def test_a_broken_body_fails_alike(stack, api, function, reply, words):
    api.on("*", reply)

    assert re.search(words, run(stack, f"api.{function}()")["data"].get("message", ""))
    assert re.search(words, stack.tool(function).get("error", ""))


def test_the_bytes_of_broken_json_can_be_had(stack, api):
    api.on("*", typed(b"[1, 2", JSON))

    assert ".raw(" in raised(stack, "api.record()", "DecodingError")
    assert value(stack, "api.record.raw().text") == "[1, 2"


def test_declared_headers_reach_the_script(stack, api):
    sent = dict.fromkeys((*DECLARED, "X-Backend"), "7")
    sent["OData-EntityId"] = f"{api.url}/accounts(7)"
    api.on("*", Reply({}, 201, sent))

    assert value(stack, "dict(api.create.raw().headers)") == {
        "content-type": JSON,
        "odata-entityid": "https://api.mce.invalid/accounts(7)",
        "x-message-id": "7",
    }


def test_a_header_is_whole_wherever_it_stands(stack, api):
    filler = b"".join(b"X-%d: a\r\n" % n for n in range(1000))
    api.on("*", on_wire(filler + b"X-Message-Id: caf\xe9\r\n  au lait\r\n"))

    assert value(stack, "api.create.raw().headers['x-message-id']") == "café au lait"


def rows(name):
    return [{"id": n, "name": name, "text": "word " * 50} for n in range(105_000)]


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (lambda: [*rows("plain"), {"name": "😀"}], "[-1]['name']"),
        (lambda: rows("😀"), "[-1]['name']"),
        (lambda: {"text": "a" * 30 * MB + "😀"}, "['text'][-1]"),
    ],
)
def test_a_30_mb_reply_fits_a_default_sandbox(stack, api, make, path):
    body = json.dumps(make(), ensure_ascii=False).encode()
    assert len(body) > 30_000_000
    api.on("*", typed(body, JSON))

    assert value(stack, f"api.record(){path}") == "😀"


def test_a_30_mb_value_is_stored_and_loaded_whole(stack):
    code = "result = [f'{n} ' + 'é' * 9 + 'a' * 975 for n in range(30_000)] + ['😀']"
    stored = stack.execute(code)
    assert stored["success"], stored

    loaded = f"load_result({stored['data']['result_id']!r})"
    check = f"from mce import load_result\n{code}\nresult = result == {loaded}"
    assert stack.execute(check).get("data") is True


def test_large_json_is_read_as_the_json_module_reads_it(stack):
    code = r"""
        import json, random
        from mce import _codec

        _codec._LARGE_BYTES, _codec._PART_BYTES = 0, 8
        pieces = ['é', '😀', 'a', 'u00e9', 'n', '\\', '\\\\', '\\"', '\\ud83d', '\n',
                  '\x01', '\x7f', '\0', '", "', '",\t"']
        chance = random.Random(1)

        def outcome(read, data):
            try:
                return read(data)
            except ValueError:
                return None

        result = []
        for _ in range(10_000):
            inner = "".join(chance.choices(pieces, k=chance.randrange(7)))
            data = f'["{inner}"]'.encode()
            ours = outcome(lambda data: _codec.load(_codec.json_text(data)), data)
            if ours != outcome(json.loads, data):
                result.append(inner)
    """
    assert stack.unguarded(code)["data"] == []


FILL = """
held = []
def fill(size):
    try:
        while True:
            held.append(bytearray(size))
    except MemoryError:
        pass
"""


@pytest.mark.parametrize(
    "code",
    [
        "held = []\nwhile True: held.append({'a': [len(held)]})",
        "held = [None] * 9_000_000\nfor n in range(len(held)): held[n] = n",
        "def main():\n  held = None\n  while True: held = (held, str(id(held)))",
        "result = ['a' * 1000] * 300_000",
        FILL + "fill(1 << 20); fill(4096); fill(64)\nimport decimal, sqlite3",
        "try: bytes(1 << 30)\nexcept MemoryError as e: raise ValueError('no') from e",
        "import orjson\nresult = len(orjson.loads(b'[' + b'{},' * 9_000_000 + b'1]'))",
    ],
)
def test_running_out_of_memory_is_called_so(stack, code):
    result = stack.unguarded(code)
    assert result.get("error_type") == "memory", result


@pytest.mark.parametrize("unit", ["b'ab'", r"'a\n'"])
def test_a_request_of_exactly_the_limit_is_sent(stack, api, unit):
    body = f"{unit} * {16 * MB}"

    assert value(stack, f"api.put({body})") == {"ok": True}
    message = raised(stack, f"api.put({body} + {unit}[:1])", "RuntimeError")
    assert "MCE_MAX_REQUEST_SIZE_BYTES" in message
    assert [len(request.body) for request in api.requests] == [32 * MB]


@pytest.mark.parametrize(
    "code",
    [
        "result = await anything()",
        "async def main():\n    return await anything()",
        "def main():\n    return await anything()",
    ],
)
def test_await_is_explained(stack, api, code):
    result = stack.execute(f"from api.functions import anything\n{code}")
    assert "functions are not async" in result["error"]
