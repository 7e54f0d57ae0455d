"""The peer: FastMCP's CodeMode over from_openapi.  It runs in a venv of its own.

peer_server.py PORT API_URL DESCRIPTION...
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml


def load(path: Path) -> Any:
    if path.suffix == ".json":
        return json.loads(path.read_bytes())
    # By way of JSON, which turns YAML's dates and numeric keys into text.
    document = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    return json.loads(json.dumps(document, default=str))


def main(port: str, api_url: str, *descriptions: str) -> None:
    fastmcp = import_module("fastmcp")
    code_mode = import_module("fastmcp.experimental.transforms.code_mode")
    client = import_module("httpx2").AsyncClient(base_url=api_url, trust_env=False)

    # By default it would expand every $ref again for each search: 20 s for Stripe.
    first, *others = (
        fastmcp.FastMCP.from_openapi(
            load(Path(path)), client, dereference_schemas=False
        )
        for path in descriptions
    )
    # Mounting would wrap every tool again for each search.
    for other in others:
        first.add_provider(other.providers[-1])
    first.add_transform(code_mode.CodeMode())

    # Its quickest settings: no sessions, no event streams, no access log.
    first.run(
        transport="http",
        host="127.0.0.1",
        port=int(port),
        stateless_http=True,
        json_response=True,
        log_level="error",
        show_banner=False,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
