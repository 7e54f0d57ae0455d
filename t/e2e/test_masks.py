"""Masks hide credentials and nothing else, and never reach an API."""

import base64

import pytest

from calling import MASK, WARM, audited, raised, run, server, value
from harness import Reply

ENV = {
    "TOKEN": "s3cret-t0ken",
    "DB_PASSWORD": "postgres",
    "SHORT": "ab12c",
    "PIN": "48151623",
    "REGION": "ap-southeast-2",
    "TENANT": "9f8a7b6c5d4e3f2a",
    "APP_SECRET": "open-sesame",
    "ID_KEY": "xy9",
    "MCE_ALLOWED_DOMAINS": "127.0.0.1",
}


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    key = {"type": "api_key", "in": "header", "name": "X-Key"}
    login = {"type": "basic", "username": "app", "password": "${DB_PASSWORD}"}
    headers = {
        "X-Region": "${REGION}",
        "X-Tenant": "${TENANT}",
        "X-App": "${APP_SECRET}",
        "X-Request-Id": "${ID_KEY}",
    }
    settings = {
        "api": {"auth_header": "Bearer ${TOKEN}"},
        "db": {"auth": login},
        "short": {"auth": key | {"value": "${SHORT}"}},
        "query": {"auth": key | {"in": "query", "name": "k", "value": "${SHORT}"}},
        "pin": {"auth": key | {"value": "${PIN}"}},
        "extra": {"extra_headers": headers},
    }
    servers = [
        server(name, module_recorder.url, **more) for name, more in settings.items()
    ]
    return make_module_stack(servers, WARM | ENV)


def test_ordinary_words_are_left_alone(stack, api):
    record = {"engine": "postgres", "X-Region": "ap-southeast-2", "commit": "ab12c"}
    api.on("*", record)
    assert value(stack, "api.read('a'), db.read('a'), extra.read('a')") == [record] * 3


def test_a_header_is_a_credential_by_a_name_or_by_its_looks(stack, api):
    api.on("*", [ENV["TENANT"], ENV["APP_SECRET"]])
    assert value(stack, "api.read('a')") == [MASK, MASK]


def test_a_short_or_plain_credential_is_masked_where_it_was_sent(stack, api):
    def basic(request):
        sent = request.headers["Authorization"]
        return [sent, base64.b64decode(sent.split()[1]).decode()]

    api.on("/header", lambda request: {"x-key": request.headers["X-Key"]})
    api.on("/query", lambda request: [request.target, request.params])
    api.on("/basic", basic)

    assert value(stack, "short.read('header')") == {"x-key": MASK}
    assert value(stack, "query.read('query')") == [f"/query?k={MASK}", {"k": [MASK]}]
    assert value(stack, "db.read('basic')") == [f"Basic {MASK}", MASK]


def test_a_short_credential_is_masked_in_its_own_header(stack, api):
    api.on("*", Reply({}, 200, {"X-Request-Id": "xy9", "ETag": "xy9"}))
    headers = value(stack, "dict(extra.read.raw('a').headers)")
    assert (headers["x-request-id"], headers["etag"]) == (MASK, "xy9")


def test_a_masked_number_leaves_json(stack, api):
    api.on("/record", {"pin": 48151623, "more": [-948151623.5, 7]})
    api.on("/number", 48151623)
    assert value(stack, "pin.read('record'), pin.read('number')") == [
        {"pin": MASK, "more": [MASK, 7]},
        MASK,
    ]


def test_a_record_cannot_be_put_back_with_its_mask(stack, api):
    api.on("*", {"name": "a", "hooks": [{}, {"token": ENV["TOKEN"]}]})
    result = run(stack, "api.write('a', json_body=api.read('a') | {'name': 'b'})")

    assert result["data"]["raised"] == "ValueError"
    assert 'field "hooks[1].token" holds' in result["data"]["message"]
    assert [request.method for request in api.requests] == ["GET"]
    assert len(audited(stack, result)) == 2


@pytest.mark.parametrize(
    ("call", "field"),
    [
        ("api.read(m)", 'path parameter "path"'),
        ("api.remove('a', q='x ' + m)", 'query parameter "q"'),
        ("api.write('a', json_body={'a': 'x' * 900_000, 'b': m})", 'field "b"'),
        ("api.write('a', json_body={'b': b64(b'-' + m.encode())})", 'field "b"'),
        ("httpx.get(url, headers={'X-Old': m})", 'header "x-old"'),
        ("httpx.post(url, data={'a': 1, 'b c': m})", 'field "b'),
        ("httpx.post(url, files={'a': b'', 'f': m.encode()})", 'field "f"'),
        ("httpx.post(url, content=m.encode('utf-16'))", "the body holds"),
    ],
)
def test_no_part_of_a_request_may_carry_a_mask(stack, api, call, field):
    api.on("*", [ENV["TOKEN"]])
    b64 = "lambda data: __import__('base64').b64encode(data).decode()"
    expression = f"(lambda m, url, b64: {call})(api.read('a')[0], {api.url!r}, {b64})"

    assert field in raised(stack, expression, "ValueError")
    assert len(api.requests) == 1


def test_text_that_says_redacted_is_sent(stack, api):
    note = {"note": "The name was [REDACTED] by the court"}
    value(stack, f"api.write('a', json_body={note})")
    assert api.requests[0].json() == note
