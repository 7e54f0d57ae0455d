"""An MCP server of the old era, whose tool runs Python.  With "fragile", a
method that it does not know kills it."""

import json
import os
import sys

TOOL = {
    "name": "run",
    "inputSchema": {"type": "object", "properties": {"code": {"type": "string"}}},
}
scope = {"os": os, "sys": sys}


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": [TOOL]}
    scope["value"] = None
    try:
        exec(params["arguments"]["code"], scope)
    except OSError as error:
        scope["value"] = type(error).__name__
    return {"content": [], "structuredContent": {"value": scope["value"]}}


print("a banner, which is no message", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if request["method"] != "server/discover":
        reply = {"result": answer(request["method"], request["params"])}
    elif "fragile" in sys.argv:
        sys.exit(1)
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
