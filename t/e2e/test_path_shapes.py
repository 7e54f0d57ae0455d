"""A path parameter keeps its slashes where the description asks for them."""

import pytest

from calling import WARM, raised, value
from harness import describe, operation

TOPIC = "^projects/[^/]+/topics/[^/]+$"

# By function: the placeholder, the pattern, and whether it is marked as reserved.
DECLARED = {
    "topic": ("{name}", TOPIC, False),
    "both": ("{+name}", TOPIC, True),
    "marked": ("{name}", None, True),
    "single": ("{name}", "^[^/]+$", True),
    "inline": ("{name=shelves/*/books/**}", None, False),
    "either": ("{name}", r"^(projects|folders)\/[\w-]{1,9}(/zones/[^/]+)?$", False),
    "rest": ("{name}", "^projects/[^/]+/operations/.*$", False),
    "repeated": ("{name}", "^[a-z]+(/[a-z]+)+$", False),
    "allowed": ("{name}", "^[a-z/]+$", False),
    "maybe": ("{name}", "^[a-z]+(/[a-z]+)?$", False),
    "amazon": ("{name}", "^arn:aws:[a-z]+:role/.+$", False),
    "broken": ("{name}", "^(a/[b$", False),
}


def declare(function, placeholder, pattern, reserved):
    path, method, body = operation(function, "DELETE", f"/{function}/{placeholder}")
    schema = {"type": "string"} | ({"pattern": pattern} if pattern else {})
    parameter = {"name": "name", "in": "path", "schema": schema}
    body["parameters"] = [parameter | {"x-reservedExpansion": reserved}]
    return path, method, body


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    server = {
        "name": "api",
        "base_url": module_recorder.url,
        "description": describe(*(declare(f, *how) for f, how in DECLARED.items())),
        "rules": [{"action": "deny", "path": "/topic/projects/live/*"}],
    }
    return make_module_stack([server], WARM)


@pytest.mark.parametrize(
    ("function", "given", "sent"),
    [
        ("topic", "projects/p/topics/t", None),
        ("topic", "projects/p/topics/t:purge", "projects/p/topics/t%3Apurge"),
        ("both", "projects/p/topics/a b?c#", "projects/p/topics/a%20b%3Fc%23"),
        ("marked", "a/b/c", None),
        ("inline", "shelves/1/books/a/b", None),
        ("either", "folders/f", None),
        ("either", "projects/p/zones/z", None),
        ("rest", "projects/p/operations/a/b", None),
        ("repeated", "a/b/c", None),
        ("allowed", "a/b", "a%2Fb"),
        ("maybe", "a/b", "a%2Fb"),
        ("amazon", "arn:aws:iam:role/r", "arn%3Aaws%3Aiam%3Arole%2Fr"),
        ("broken", "a/b", "a%2Fb"),
    ],
)
def test_what_is_sent(stack, api, function, given, sent):
    value(stack, f"api.{function}({given!r})")
    assert [r.path for r in api.requests] == [f"/{function}/{sent or given}"]


@pytest.mark.parametrize(
    ("function", "given", "kind", "words"),
    [
        ("topic", "projects/p", "ValueError", "projects/{}/topics/{}"),
        ("topic", "projects/p/snapshots/s", "ValueError", "form"),
        ("topic", "projects/p/topics/t/subscriptions", "ValueError", "form"),
        ("topic", "projects%2Fp%2Ftopics%2Ft", "ValueError", "form"),
        ("both", "projects/p/topics/", "ValueError", "form"),
        ("marked", "a//b", "ValueError", "empty"),
        ("single", "a/b", "ValueError", "form"),
        ("inline", "shelves/1", "ValueError", "shelves/{}/books/*"),
        ("either", "users/u", "ValueError", "form"),
        ("repeated", "a", "ValueError", "form"),
        ("topic", "projects/../topics/t", "PermissionError", "dot segment"),
        ("marked", "a/%2e%2e/b", "PermissionError", "dot segment"),
        ("topic", "projects/live/topics/t", "PermissionError", "rule 1"),
    ],
)
def test_what_is_refused(stack, api, function, given, kind, words):
    assert words in raised(stack, f"api.{function}({given!r})", kind)
    assert not api.requests
