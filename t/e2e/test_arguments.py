"""An argument is sent as the API means it, or refused: never dropped."""

import pytest

from calling import WARM, raised, value
from harness import describe, operation

FORM = "application/x-www-form-urlencoded"
TOKEN = {"name": "token", "required": True, "description": "The authentication token"}


def taking(name, method, path, *parameters, **more):
    path, method, body = operation(name, method, path, **more)
    return path, method, body | {"parameters": list(parameters)}


def form(name, media_type):
    body = {"content": {media_type: {"schema": {"type": "object"}}}}
    return operation(name, "POST", f"/{name}", requestBody=body)


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    ids = {"name": "ids", "in": "query", "schema": {"type": "array"}}
    description = describe(
        taking("revoke", "DELETE", "/sessions", TOKEN | {"in": "query"}),
        taking("check", "GET", "/check", TOKEN | {"in": "header"}),
        taking("stray", "DELETE", "/stray", {"name": "id", "in": "path"}),
        taking("purge", "DELETE", "/purge", ids),
        taking("fixed", "GET", "/fixed?mode=a", {"name": "more", "in": "query"}),
        taking("deep", "GET", "/deep", ids | {"style": "deepObject"}),
        taking("dated", "GET", "/dated", {"name": "Version", "in": "header"}),
        taking("keyed", "GET", "/keyed", {"name": "key", "in": "query"}),
        form("post", FORM),
        form("upload", "multipart/form-data"),
    )
    common = {"description": description, "base_url": module_recorder.url}
    key = {"type": "api_key", "in": "query", "name": "key", "value": "k3y-0f-the-4pi"}
    return make_module_stack(
        [
            common | {"name": "api", "extra_headers": {"Version": "1"}},
            common | {"name": "locked", "auth": key},
        ],
        WARM | {"MCE_API_AUTH": "Bearer the-real-token"},
    )


@pytest.mark.parametrize(
    ("call", "query", "token"),
    [
        ("api.revoke(token='abc')", "token=abc", None),
        ("api.check(token='abc')", "", "abc"),
        ("api.check()", "", None),
        ("api.fixed({'mode': 'a', 'b': 1})", "mode=a&b=1", None),
    ],
)
def test_it_is_sent(stack, api, call, query, token):
    value(stack, call)
    (request,) = api.requests
    assert (request.query, request.headers["token"]) == (query, token)
    assert request.headers["Authorization"] == "Bearer the-real-token"


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("api.stray(id=7)", "id"),
        ("api.purge(ids=[])", "ids"),
        ("api.purge(ids=[None])", "ids"),
        ("api.deep(ids={'a': 1, 'b': []})", "ids"),
        ("api.fixed({'a': 1, 'b': []})", "more"),
        ("api.fixed({'mode': 'b'})", "mode"),
        ("api.dated(version='2')", "version"),
        ("api.post({'a': 1, 'tags': []})", "tags"),
        ("api.upload({'a': 1, 'tags': []})", "tags"),
        ("locked.keyed(key='mine')", "key"),
    ],
)
def test_it_is_refused_by_name(stack, api, call, name):
    message = raised(stack, call, "ValueError")
    assert f'"{name}"' in message and "leave it out" in message
    assert not api.requests
