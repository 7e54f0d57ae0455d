"""
Times the store's long jobs, and the longest that the helper's loop keeps a
health check waiting during each. It fails past a fiftieth of the job's time.

    scripts/bench/run stall
"""

import contextlib
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness import Stack, wait_for

ROUNDS = 7
ENTRIES = 300
MIN_RATIO = 50

STORE = "result = [{'id': n, 'name': 'x' * 77} for n in range(300_000)]"

OLD_ENTRIES = f"""
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {ENTRIES})
    INSERT INTO audit (id, kind, time_ms, caller, caller_id, verdict, description)
    SELECT hex(randomblob(8)), 'execution', 0, 'old', 'old', 'running', '' FROM n;

    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000)
    INSERT INTO calls (seq, number, time_ms, server, function, method, status,
                       fault, approved_by, duration_ms, url)
    SELECT seq, i, 0, 'shop', 'get_item', 'GET', 200, '', '', 1,
           'https://shop.example.com/items/' || hex(randomblob(32))
    FROM audit, n WHERE caller = 'old';

    UPDATE audit SET verdict = 'success' WHERE caller = 'old';
"""

Job = Callable[[], float]


def watch(stack: Stack, job: Job) -> tuple[float, float]:
    """The job's seconds, and those of the slowest health check meanwhile."""
    longest = 0.0

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)

        while not running.done():
            start = time.perf_counter()
            stack.health()
            longest = max(longest, time.perf_counter() - start)
            time.sleep(0.001)

    return running.result(), longest


def script(stack: Stack, code: str) -> Job:
    wait_for(lambda: stack.sandboxes()["ready"], "a sandbox")

    def job() -> float:
        start = time.perf_counter()
        result = stack.execute(code)
        if not result["success"]:
            raise RuntimeError(result["error"])
        return time.perf_counter() - start

    return job


def prune(stack: Stack) -> Job:
    def connect() -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(stack.dir / "state/mce.db"))

    def await_fewer(db: sqlite3.Connection, count: int) -> float:
        while db.execute("SELECT count(*) FROM audit").fetchone()[0] >= count:
            time.sleep(0.005)
        return time.perf_counter()

    def job() -> float:
        with connect() as db:
            start = await_fewer(db, ENTRIES)
            return await_fewer(db, 1) - start

    stack.stop_helper()
    with connect() as db:
        db.executescript("DELETE FROM audit;" + OLD_ENTRIES)
    stack.start_helper()

    return job


def main() -> int:
    missed = False

    with Stack(env={"MCE_SANDBOX_MODE": "warm"}) as stack:
        stored = stack.execute(STORE)["data"]["result_id"]
        load = f"import mce\nresult = len(mce.load_result({stored!r}))"
        jobs: dict[str, Callable[[], Job]] = {
            "Loading a 30 MB result": lambda: script(stack, load),
            "Storing a 30 MB result": lambda: script(stack, STORE),
            f"Pruning {ENTRIES} entries of 1,000 calls": lambda: prune(stack),
        }

        print("| Job | Its time | Longest stall | Ratio |\n|---|--:|--:|--:|")

        for title, prepare in jobs.items():
            rounds = [watch(stack, prepare()) for _ in range(ROUNDS)]
            seconds, stall = map(statistics.median, zip(*rounds, strict=True))
            missed |= seconds / stall < MIN_RATIO
            print(
                f"| {title} | {seconds * 1000:,.0f} ms | {stall * 1000:.1f} ms "
                f"| 1/{seconds / stall:.0f} |"
            )

    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
