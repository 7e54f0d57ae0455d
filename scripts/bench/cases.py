"""The comparisons.  Each starts what it needs, and yields rows of the table."""

import contextlib
import itertools
import json
import multiprocessing
import secrets
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import floors
from contenders import Mce, Peer, mce_stack, running, small_api, start_peer
from harness import BUILD, SHARED, Stack, docker, wait_for
from harness.provider import AUDIENCE, Provider
from harness.visitor import Visitor
from measure import (
    Action,
    Client,
    Figure,
    check,
    elapsed_ms,
    family,
    in_turns,
    memory_mb,
    percentile,
    rate,
    rates_in_turns,
)

LARGE = [SHARED / "openapi/github.json", SHARED / "openapi/stripe.yaml"]

# A query, and a word that any right answer holds.
QUERIES = [
    ("list pull requests of a repository", "pulls"),
    ("create a refund", "refund"),
    ("delete a customer", "customer"),
    ("add labels to an issue", "label"),
]


@dataclass
class Row:
    work: str
    ours: Figure
    against: str
    theirs: Figure
    target: float  # for ours / theirs: a floor for rates, else a ceiling

    @property
    def ratio(self) -> float:
        return self.ours.value / self.theirs.value

    @property
    def is_rate(self) -> bool:
        return self.ours.unit == "/s"

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.is_rate else self.ratio <= self.target


def server(api: str, name: str = "api", operations: int = 10) -> dict[str, Any]:
    return {
        "name": name,
        "description": small_api(operations),
        "base_url": api,
        "auth_header": "Bearer a-token-for-the-benchmark",
    }


def large_servers(api: str) -> list[dict[str, Any]]:
    return [
        {"name": path.stem, "swagger_url": str(path), "base_url": api} for path in LARGE
    ]


@contextlib.contextmanager
def pair(api: str, **env: object) -> Iterator[tuple[Mce, Peer]]:
    with (
        mce_stack([server(api)], **env) as stack,
        start_peer(api, stack.dir / "apis/api.json") as peer,
    ):
        yield Mce(stack), peer


def latency(api: str) -> Iterator[Row]:
    with pair(api) as (mce, peer):
        client = peer.connect()
        image = str(mce.stack.env["MCE_DOCKER_IMAGE"])
        empty, one, peer_one, fifty, peer_fifty, run = in_turns(
            20,
            mce.settle,
            partial(mce.execute, "result = 1", 1),
            partial(mce.calls, 1),
            partial(peer.calls, 1, client),
            partial(mce.calls, 50),
            partial(peer.calls, 50, client),
            partial(floors.docker_run, image),
        )
    yield Row("`result = 1`, cold", empty, "`docker run --rm`", run, 1 / 20)
    yield Row("One call, cold", one, "the peer", peer_one, 1 / 4)
    yield Row("One call, cold", one, "`docker run --rm`", run, 1 / 50)
    yield Row("50 calls in a row", fifty, "the peer", peer_fifty, 1 / 6)


def warm(api: str) -> Iterator[Row]:
    with pair(api, MCE_SANDBOX_MODE="warm") as (mce, peer):
        ours, theirs = rates_in_turns(
            3,
            partial(rate, lambda: partial(mce.calls, 1, mce.connect()), 8, 5),
            partial(rate, lambda: partial(peer.calls, 1, peer.connect()), 8, 5),
        )
    yield Row("One call, warm, 8 clients", ours, "the peer", theirs, 4)


def callers(api: str) -> Iterator[Row]:
    with mce_stack([server(api)], MCE_SANDBOX_MODE="warm") as stack:
        mce = Mce(stack)
        keys = [stack.add_key(f"caller{n}") for n in range(100)]
        time.sleep(2)  # until every worker knows the keys

        def median_ms(clients: list[Client]) -> float:
            turns = itertools.islice(itertools.cycle(clients), 300)
            return statistics.median(
                elapsed_ms(partial(mce.calls, 1, client)) for client in turns
            )

        # Each gets its sandbox first.
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda key: mce.calls(1, mce.connect(key)), keys))
        clients = [mce.connect(key) for key in keys]
        median_ms(clients)
        median_ms(clients[:1])
        mce.settle()
        rounds = [(median_ms(clients), median_ms(clients[:1])) for _ in range(5)]

    many, one = (Figure(statistics.median(t), "ms") for t in zip(*rounds, strict=True))
    yield Row("Warm, 100 callers in turn", many, "one caller", one, 1.5)


# Each of the 100 people and their connections, 99 times more under other ids.
MORE_PEOPLE = """
CREATE TEMP TABLE copies AS
  WITH RECURSIVE c(n) AS (SELECT 1 UNION SELECT n + 1 FROM c WHERE n < 99)
  SELECT n FROM c;
INSERT INTO people SELECT id || n, issuer, subject || n, name, scope, seen_ms
  FROM people, copies;
INSERT INTO connections
  SELECT caller_id || n, server, name, target, connected_ms, key_version, sealed
  FROM connections, copies;
"""


def connect_people(stack: Stack, provider: Provider) -> list[str]:
    """Gives the tokens of 100 people, among 10,000 who have a connection."""
    access = "\naccess: [{claim: groups, value: staff, scope: api}]"
    stack.set_env(
        **provider.settings()
        | {"MCE_PUBLIC_URL": stack.url, "MCE_OIDC_AUDIENCE": AUDIENCE}
    )
    stack.write("swaggers.yaml", (stack.dir / "swaggers.yaml").read_text() + access)
    visitors = [Visitor(stack, provider, f"person{n}") for n in range(100)]
    wait_for(lambda: stack.post({}, visitors[0].token).status_code == 400, "sign-in")

    for visitor in visitors:
        stack.execute("import api.functions", visitor.token)
        visitor.press("save api", secret=secrets.token_hex()).raise_for_status()
        time.sleep(0.1)  # a worker serves 50 pages a second

    stack.stop_helper()
    with contextlib.closing(sqlite3.connect(stack.dir / "state/mce.db")) as db:
        db.executescript(MORE_PEOPLE)
    stack.start_helper()

    return [
        provider.token(visitor.name, exp=int(time.time()) + 3600)
        for visitor in visitors
    ]


def people(api: str) -> Iterator[Row]:
    personal = server(api) | {"auth": {"type": "personal_token"}, "auth_header": ""}

    with (
        contextlib.closing(Provider()) as provider,
        mce_stack([personal]) as stack,
        mce_stack([server(api)]) as plain,
    ):
        many, one = Mce(stack), Mce(plain)
        tokens = itertools.cycle(connect_people(stack, provider))

        def take_turn() -> None:
            many.client.authorization = f"Authorization: Bearer {next(tokens)}\r\n"
            many.calls(1)

        def settle() -> None:
            many.settle()
            one.settle()

        many.client = many.connect()
        for _ in range(100):  # each is active: their connections are in memory
            take_turn()
        one.client = one.connect()
        ours, theirs = in_turns(100, settle, take_turn, partial(one.calls, 1))

    yield Row("Cold, 100 of 10,000 people in turn", ours, "one key", theirs, 1.2)


def bursts(api: str) -> Iterator[Row]:
    """Each side has one every ten seconds.  The first minute is not counted."""
    with pair(api) as (mce, peer), ThreadPoolExecutor(16) as threads:
        sides: list[tuple[Callable[[Client], None], Callable[[], Client]]] = [
            (partial(peer.calls, 1), peer.connect),
            (partial(mce.calls, 1), mce.connect),
        ]
        samples: list[list[float]] = [[], []]

        def burst(script: Callable[[Client], None], clients: list[Client]) -> None:
            list(threads.map(script, clients))

        peer.connect()
        for _ in range(6 + 5):
            began = time.perf_counter()

            # The peer's is first, so that it does not meet the engine at work.
            for (script, connect), times in zip(sides, samples, strict=True):
                clients = [connect() for _ in range(16)]
                times.append(elapsed_ms(partial(burst, script, clients)))
            time.sleep(max(began + 10 - time.perf_counter(), 0))

    theirs, ours = (Figure(statistics.median(times[6:]), "ms") for times in samples)
    yield Row("A burst of 16 scripts, cold", ours, "the peer", theirs, 1)


def writes(api: str) -> Iterator[Row]:
    with mce_stack([server(api)]) as stack:
        mce = Mce(stack)
        thousand, hundred = in_turns(
            5,
            mce.settle,
            partial(mce.calls, 1000, function="delete_item"),
            partial(mce.calls, 100, function="delete_item"),
        )
    yield Row("1,000 writes in a row", thousand, "100 writes", hundred, 11)


def cold(api: str) -> Iterator[Row]:
    with mce_stack([server(api)]) as stack:
        mce = Mce(stack)
        mce.settle()
        spec = floors.container_spec(stack.containers()[0])

        def bare() -> float:
            mce.settle()
            return rate(lambda: partial(floors.container_life, spec), 8, 12)

        ours, theirs = rates_in_turns(
            3, partial(rate, lambda: partial(mce.calls, 1, mce.connect()), 8, 12), bare
        )
    yield Row("One call, cold, 8 clients", ours, "the bare engine", theirs, 0.9)


def parallel(api: str) -> Iterator[Row]:
    head = "from api.functions import get_slow\nfrom mce import parallel\nresult = "
    many = "sum(r['id'] for r in parallel(get_slow, [{'id': n} for n in range(50)]))"
    with mce_stack([server(api)]) as stack:
        mce = Mce(stack)
        fifty, one = in_turns(
            10,
            mce.settle,
            partial(mce.execute, head + many, 350),
            partial(mce.execute, head + "get_slow(id=1)['id']", 7),
        )
    yield Row("50 calls of 100 ms by `parallel`", fifty, "one such call", one, 3)


def size(api: str) -> Iterator[Row]:
    with mce_stack([server(api, "big", 10_000), server(api, "few")]) as stack:
        mce = Mce(stack)
        big, few = in_turns(
            40,
            mce.settle,
            partial(mce.calls, 1, server="big"),
            partial(mce.calls, 1, server="few"),
        )
    yield Row("One call, 10,000 operations", big, "10 operations", few, 1.1)


def searcher(client: Client, tool: str) -> Action:
    queries = itertools.cycle(QUERIES)

    def search() -> None:
        query, word = next(queries)
        reply = client.tool(tool, query=query, limit=10)
        check(word in reply["content"][0]["text"].lower(), reply)

    return search


def seconds_to_first_result(api: str) -> float:
    """From "mce up" on a folder in which nothing has been compiled."""

    def found(stack: Stack) -> bool:
        with contextlib.suppress(OSError, ValueError):
            client = Client(stack.port, stack.key)
            return all(
                word in str(client.tool("search_functions", query=query))
                for query, word in QUERIES[:2]
            ) and all(path.stem in str(client.tool("list_servers")) for path in LARGE)
        return False

    quiet = mce_stack(large_servers(api), MCE_LOG_LEVEL="warning")
    with contextlib.closing(quiet) as stack:
        began = time.perf_counter()
        with running(
            BUILD / "mce", "up", "--dir", stack.dir, "--port", str(stack.port)
        ):
            wait_for(lambda: found(stack), "a result")
            return time.perf_counter() - began


def large(api: str) -> Iterator[Row]:
    """One case, and one start of the peer, since that is slow."""
    ours = Figure(
        statistics.median(seconds_to_first_result(api) for _ in range(3)), "s"
    )
    began = time.perf_counter()

    with start_peer(api, *LARGE) as peer:
        searcher(peer.connect(), "search")()
        theirs = Figure(time.perf_counter() - began, "s")
        yield Row("Start to first search result", ours, "the peer", theirs, 1 / 20)

        with mce_stack(large_servers(api)) as stack:
            yield from search_and_memory(Mce(stack), peer)


def search_and_memory(mce: Mce, peer: Peer) -> Iterator[Row]:
    stack = mce.stack
    assert stack.nginx and stack.helper
    mce.execute("result = 1", 1)
    for _ in range(8):
        searcher(mce.connect(), "search_functions")()
    mce.settle()
    ours = Figure(memory_mb(family(stack.nginx.pid) + [stack.helper.pid]), "MB")
    theirs = Figure(memory_mb(family(peer.pid)), "MB")
    yield Row("Memory, GitHub and Stripe", ours, "the peer", theirs, 1 / 5)

    pids = docker("inspect", "-f", "{{.State.Pid}}", *stack.containers()).split()
    each = memory_mb([p for pid in pids for p in family(int(pid))]) / len(pids)
    print(f"Apart from that, {len(pids)} sandboxes wait, of {each:.1f} MB each.")

    ours, theirs = rates_in_turns(
        2,
        partial(rate, lambda: searcher(mce.connect(), "search_functions"), 4, 3),
        partial(rate, lambda: searcher(peer.connect(), "search"), 4, 3),
    )
    yield Row("Search, GitHub and Stripe", ours, "the peer", theirs, 20)


def tools(api: str) -> Iterator[Row]:
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    with mce_stack([server(api)]) as stack:
        mce = Mce(stack)
        mce.settle()
        listing = mce.client.rpc("tools/list", {})
        check(b"execute_code" in listing, listing)
        stack.write("static/list.json", listing)
        static = stack.url.replace("/mcp", "/static/list.json")
        ours, theirs = rates_in_turns(
            3,
            partial(floors.wrk_rate, stack.url, len(listing), stack.key, message),
            partial(floors.wrk_rate, static, len(listing), stack.key),
        )
    yield Row("`tools/list`", ours, "a static file", theirs, 1 / 2)


@contextlib.contextmanager
def repeating(action: Action) -> Iterator[None]:
    """Repeat an action meanwhile, in a process that shares no lock with ours."""
    context = multiprocessing.get_context("fork")
    done = context.Event()

    def repeat() -> None:
        while not done.is_set():
            action()

    process = context.Process(target=repeat)
    process.start()
    try:
        yield
    finally:
        done.set()
        process.join()
    check(process.exitcode == 0, "the load failed")


def neighbour(api: str) -> Iterator[Row]:
    lines = (
        f"row_{n} = {{'id': {n}, 'tags': [x * 2 for x in (1, 2)]}}" for n in range(1170)
    )
    script = "\n".join(lines).ljust(65_000) + "\nresult = 1\n"

    with mce_stack([server(api)]) as stack:
        mce = Mce(stack)
        stack.write("static/file", "x" * 1024)
        static = stack.url.replace("/mcp", "/static/file")

        def refused() -> None:
            code = script + "import os\n"
            reply = mce.client.tool("execute_code", code=code, description="b")
            check(reply["structuredContent"]["error_type"] == "security", reply)

        def fetch(client: Client) -> None:
            check(len(client.request("GET /static/file HTTP/1.1\r\n")) == 1024, "file")

        loads: list[Action] = [
            partial(mce.execute, script, 1),
            refused,
            lambda: sum(range(100_000)),
        ]
        paced: list[list[float]] = [[] for _ in loads]
        flat_out: list[list[float]] = [[] for _ in loads]
        for _ in range(5):
            for load, times, p99s in zip(loads, paced, flat_out, strict=True):
                mce.settle()
                clients = [mce.connect() for _ in range(8)]
                with repeating(load):
                    for client in clients * 200:
                        time.sleep(0.001)
                        times.append(elapsed_ms(partial(fetch, client)))
                    p99s.append(floors.wrk_p99_ms(static, 1024))

    for traffic, (ran, guarded, busy) in (
        ("full load", map(statistics.median, flat_out)),
        ("light load", (percentile(times, 0.99) for times in paced)),
    ):
        for fate, p99 in ("run", ran), ("refused", guarded):
            work = f"Static p99, {traffic}, 64 KB scripts {fate}"
            yield Row(work, Figure(p99, "ms"), "a busy process", Figure(busy, "ms"), 2)


CASES: dict[str, Callable[[str], Iterator[Row]]] = {
    case.__name__: case
    for case in (
        latency,
        warm,
        callers,
        people,
        cold,
        bursts,
        writes,
        parallel,
        size,
        tools,
        neighbour,
        large,
    )
}
