"""What the broker's tests share: single expressions, run with no guard."""

import re

from harness import describe, operation

WARM = {"MCE_SANDBOX_MODE": "warm"}
MASK = "[REDACTED:mce7f3a9c]"

SCRIPT = """
from mce import parallel
{imports}
try:
    result = {{"value": ({expression})}}
except Exception as error:
    result = {{"raised": type(error).__name__, "message": str(error)}}
"""

# Sends a frame that the runtime would not, and gives the head of the answer.
FORGED = """
from mce._wire import wire
result = wire.ask({head!r})[0]
"""


def script(stack, expression):
    """In the expression, each server's name stands for its functions."""
    servers = [path.name for path in (stack.dir / "compiled").iterdir()]
    imports = [
        f"import {name}.functions as {name}"
        for name in servers
        if re.search(rf"(?<![\w/]){name}\.", expression)
    ]
    imports += ["import httpx"] * ("httpx" in expression)
    return SCRIPT.format(imports="\n".join(imports), expression=expression)


def run(stack, expression, **more):
    """The whole result object."""
    result = stack.unguarded(script(stack, expression), **more)
    assert result["success"], result
    return result


def value(stack, expression, **more):
    data = run(stack, expression, **more)["data"]
    assert "value" in data, data
    return data["value"]


def raised(stack, expression, kind="PermissionError", **more):
    """The message of the exception that the expression must raise."""
    data = run(stack, expression, **more)["data"]
    assert data.get("raised") == kind, data
    return data["message"]


def server(name, url, **more):
    """A server with read(path), write(path, json_body) and remove(path)."""
    path = {"name": "path", "in": "path", "required": True, "x-multi-segment": True}
    operations = [
        operation(function, method, "/{path}", ("q",))
        for function, method in (
            ("read", "GET"),
            ("write", "POST"),
            ("remove", "DELETE"),
        )
    ]
    for _, _, body in operations:
        body["parameters"][0] = path
    return {"name": name, "base_url": url, "description": describe(*operations)} | more


def audited(stack, result):
    """The audit trail's calls for one execution."""
    for row in stack.mce_json("audit", "--limit", "50"):
        if row["id"] == result["execution_id"]:
            return row["calls"]
    return []
