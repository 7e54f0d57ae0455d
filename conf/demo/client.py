"""Sends a script to MCE as an agent would, and prints the result object.

MCE_KEY=... python3 client.py URL FILE
"""

import json
import os
import sys
import urllib.request
from pathlib import Path


def main(url: str, script: str) -> int:
    arguments = {"code": Path(script).read_text(), "description": Path(script).stem}
    call = {"name": "execute_code", "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    headers = {
        "Authorization": f"Bearer {os.environ['MCE_KEY']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2025-11-25",
    }

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, json.dumps(message).encode(), headers)
    with direct.open(request) as response:
        # JSON is one line; so is the last event of a stream.
        last_line = response.read().strip().splitlines()[-1]

    result = json.loads(last_line.removeprefix(b"data:"))["result"]["structuredContent"]
    for name, value in result.items():
        print(f"{name}: {json.dumps(value)}")
    return 0 if result["success"] else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
