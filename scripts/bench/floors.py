"""What the machine can do with no MCE in the way."""

import json
import re
import socket
import subprocess
import tempfile
from typing import Any, BinaryIO

from harness import docker
from measure import check

ENGINE_SOCKET = "/var/run/docker.sock"

# wrk checks the status and size of every answer.
WRK_SCRIPT = """
wrk.method, wrk.body = "{method}", {body}
wrk.headers["Content-Type"] = "application/json"
wrk.headers["MCP-Protocol-Version"] = "2025-11-25"
wrk.headers["Authorization"] = "Bearer {key}"
function response(status, headers, body)
    if status ~= 200 or #body ~= {size} then print("wrong", status) os.exit(1) end
end
function done(summary, latency) print("p99 " .. latency:percentile(99)) end
"""


def docker_run(image: str) -> None:
    code = "result = 1; print(result)"
    output = docker("run", "--rm", "--entrypoint", "python3", image, "-c", code)
    check(output == "1\n", output)


def engine_open(method: str, path: str, body: Any = None) -> BinaryIO:
    """One request to the Engine API; the stream, behind the reply's headers."""
    text = "" if body is None else json.dumps(body)
    with socket.socket(socket.AF_UNIX) as engine:
        engine.connect(ENGINE_SOCKET)
        engine.sendall(
            f"{method} {path} HTTP/1.0\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(text)}\r\n\r\n{text}".encode()
        )
        stream = engine.makefile("rb")

    status = stream.readline()
    check(b" 20" in status, (path, status))
    while stream.readline().strip():
        pass
    return stream


def container_spec(container: str) -> Any:
    """What makes a container just like this one, but for its labels."""
    [found] = json.loads(docker("inspect", container))
    return found["Config"] | {"HostConfig": found["HostConfig"], "Labels": {}}


def container_life(spec: Any) -> None:
    """Create, attach, start, wait for the runtime's first frame, and remove."""
    with engine_open("POST", "/containers/create", spec) as reply:
        path = f"/containers/{json.load(reply)['Id']}"
    with engine_open("POST", f"{path}/attach?stream=1&stdin=1&stdout=1") as output:
        try:
            engine_open("POST", f"{path}/start").close()
            first = output.read(32)
            check(b"ready" in first, first)
        finally:
            engine_open("DELETE", f"{path}?force=1").close()


def wrk(url: str, size: int, key: str, body: str | None) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        method, text = ("POST", f"[[{body}]]") if body else ("GET", "nil")
        script.write(WRK_SCRIPT.format(method=method, body=text, key=key, size=size))
        script.flush()
        command = ["wrk", "-t1", "-c16", "-d2s", "-s", script.name, url]
        output = subprocess.check_output(command, text=True)
    check("Socket errors" not in output, output)
    return output


def wrk_rate(url: str, size: int, key: str, body: str | None = None) -> float:
    return float(re.findall(r"Requests/sec: +([\d.]+)", wrk(url, size, key, body))[0])


def wrk_p99_ms(url: str, size: int) -> float:
    return float(re.findall(r"p99 (\d+)", wrk(url, size, "", None))[0]) / 1000
