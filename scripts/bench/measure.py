"""One lean client for every contender, and the ways of timing it."""

import json
import socket
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Action = Callable[[], object]


@dataclass
class Figure:
    value: float
    unit: str
    p99: float | None = None

    def __str__(self) -> str:
        def show(number: float) -> str:
            return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"

        tail = "" if self.p99 is None else f" (p99 {show(self.p99)})"
        return f"{show(self.value)} {self.unit}{tail}"


def check(truth: object, answer: object) -> None:
    if not truth:
        raise RuntimeError(f"a wrong answer: {str(answer)[:2000]}")


class Client:
    """HTTP/1.1 on a kept-alive socket, with no more parsing than MCP needs."""

    def __init__(self, port: int, key: str = "") -> None:
        self.port = port
        self.authorization = f"Authorization: Bearer {key}\r\n" if key else ""
        self._connect()

    def _connect(self) -> None:
        self.socket = socket.create_connection(("127.0.0.1", self.port), 120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def _chunks(self) -> bytes:
        body = b""
        while size := int(self.reader.readline(), 16):
            body += self.reader.read(size + 2)[:-2]
        self.reader.readline()
        return body

    def request(self, head: str, body: bytes = b"") -> bytes:
        head += f"Host: 127.0.0.1:{self.port}\r\nContent-Length: {len(body)}\r\n\r\n"
        self.socket.sendall(head.encode() + body)

        status = self.reader.readline()
        headers = {}
        while line := self.reader.readline().strip().lower():
            name, _, value = line.partition(b": ")
            headers[name] = value
        size = headers.get(b"content-length")
        body = self.reader.read(int(size)) if size else self._chunks()

        if headers.get(b"connection") == b"close":
            self._connect()
        if b" 200 " not in status:
            raise ConnectionError(f"{status!r} {body[:500]!r}")
        return body

    def rpc(self, method: str, params: object) -> bytes:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.request(
            "POST /mcp HTTP/1.1\r\nContent-Type: application/json\r\n"
            "Accept: application/json, text/event-stream\r\n"
            f"MCP-Protocol-Version: 2025-11-25\r\n{self.authorization}",
            json.dumps(message).encode(),
        )

    def tool(self, name: str, **arguments: object) -> Any:
        body = self.rpc("tools/call", {"name": name, "arguments": arguments})
        return json.loads(body.rpartition(b"\ndata:")[2])["result"]


def elapsed_ms(action: Action) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def percentile(samples: Sequence[float], share: float) -> float:
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]


def in_turns(rounds: int, settle: Action, *actions: Action) -> list[Figure]:
    """Time each action once a round, after a first round that is not counted."""
    samples: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds + 1):
        for action, times in zip(actions, samples, strict=True):
            settle()
            times.append(elapsed_ms(action))
    return [
        Figure(statistics.median(times[1:]), "ms", percentile(times[1:], 0.99))
        for times in samples
    ]


def rate(make_action: Callable[[], Action], clients: int, seconds: float) -> float:
    """Completions a second, after a lead-in that uses up what was made ahead."""
    start = time.perf_counter() + seconds / 3
    end = start + seconds

    def client(action: Action) -> float:
        while time.perf_counter() < start:
            action()
        count, began = 0, time.perf_counter()
        while count == 0 or time.perf_counter() < end:
            action()
            count += 1
        return count / (time.perf_counter() - began)

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, [make_action() for _ in range(clients)]))


def rates_in_turns(rounds: int, *runs: Callable[[], float]) -> list[Figure]:
    table = [[run() for run in runs] for _ in range(rounds)]
    return [Figure(statistics.median(row), "/s") for row in zip(*table, strict=True)]


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def memory_mb(pids: Sequence[int]) -> float:
    """Proportional set size, which counts a shared page once."""
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(text.split("\nPss:")[1].split()[0]) for text in texts) / 1024
