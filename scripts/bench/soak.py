"""
Runs many executions through nginx, and fails if the workers or the helper grow
in memory or descriptors, or if the database passes its bounds.

    .deps/venv/bin/python scripts/bench/soak.py [--warm 100000] [--cold 1000]

It needs root, to read the helper's /proc files.
"""

import argparse
import collections
import contextlib
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "t/e2e"))

from harness import Recorder, Stack, describe, wait_for  # noqa: E402

MIB = 1024 * 1024
CLIENTS = 8
STEPS = 10

# Caches and allocators fill during the first steps; flatness is judged after.
# Over 100,000 executions, this shows a leak of 8 bytes in each.
SETTLED_STEP = 5
MAX_MEMORY_GROWTH_BYTES = 384 * 1024

# Connections that are kept alive, to the API and from clients, come and go.
MAX_DESCRIPTOR_GROWTH = 2 * CLIENTS

# A sandbox's stream, and the pair that libcurl may keep beside it.
SANDBOX_DESCRIPTORS = 3

# Small enough for the run to reach them.
AUDIT_BYTES = 4 * MIB
RESULT_BYTES = 1 * MIB
MAX_DATABASE_BYTES = 2 * (AUDIT_BYTES + RESULT_BYTES)
MAX_LOG_BYTES = 40 * MIB

IMPORTS = "from shop.functions import create_item, get_item\n"

# A script with its number in it, and the verdict that it must get.
READ = (IMPORTS + "result = get_item(id='{number}')", "success")
MIX = [READ] * 15 + [
    (IMPORTS + "result = create_item(json_body={{'n': {number}}})", "success"),
    ("print('x' * 20000)\nresult = {number}", "success"),
    ("result = [{number}] * 20000", "success"),
    ("result = {number} / 0", "execution"),
    ("import os  # {number}", "security"),
]


@dataclass
class Usage:
    memory_bytes: int
    descriptors: int


@dataclass
class Sample:
    helper: Usage
    workers: Usage
    database_bytes: int
    log_bytes: int


def measure(pids: set[int], less_descriptors: int = 0) -> Usage:
    """Anonymous memory: mapped files come and go with the page cache."""
    usage = Usage(0, -less_descriptors)
    for pid in pids:
        status = Path(f"/proc/{pid}/status").read_text()
        usage.memory_bytes += 1024 * int(re.findall(r"RssAnon:\s+(\d+)", status)[0])
        usage.descriptors += len(os.listdir(f"/proc/{pid}/fd"))
    return usage


def sample(stack: Stack) -> Sample:
    """Taken at rest.  The descriptors of waiting sandboxes are not counted."""

    def at_rest() -> dict[str, int] | None:
        counts = stack.sandboxes()
        return counts if sum(counts.values()) == counts["ready"] else None

    assert stack.helper
    waiting = wait_for(at_rest, "the pool to rest", 120)["ready"]
    return Sample(
        helper=measure({stack.helper.pid}, waiting * SANDBOX_DESCRIPTORS),
        workers=measure(stack.workers()),
        database_bytes=(stack.dir / "state/mce.db").stat().st_size,
        log_bytes=(stack.dir / "state/mce.db-wal").stat().st_size,
    )


def execute(stack: Stack, number: int) -> str:
    """What went wrong, or an empty string."""
    code, expected = MIX[number % len(MIX)]
    result = stack.execute(code.format(number=number))
    verdict = result.get("error_type", "success")
    return "" if verdict == expected else f"{verdict}: {result.get('error')}"


def show(done: int, seconds: float, now: Sample) -> None:
    print(
        f"{done:>10} {seconds:>7.0f}"
        f" {now.helper.memory_bytes / MIB:>11.2f} {now.helper.descriptors:>4}"
        f" {now.workers.memory_bytes / MIB:>12.2f} {now.workers.descriptors:>4}"
        f" {now.database_bytes / MIB:>13.1f} {now.log_bytes / MIB:>8.1f}",
        flush=True,
    )


def judge(samples: list[Sample]) -> list[str]:
    first, last = samples[SETTLED_STEP - 1], samples[-1]
    faults = []

    for name, before, after in (
        ("helper", first.helper, last.helper),
        ("workers", first.workers, last.workers),
    ):
        if after.memory_bytes - before.memory_bytes > MAX_MEMORY_GROWTH_BYTES:
            faults.append(f"the memory of the {name} grew")
        if after.descriptors - before.descriptors > MAX_DESCRIPTOR_GROWTH:
            faults.append(f"the descriptors of the {name} grew")

    if max(s.database_bytes for s in samples) > MAX_DATABASE_BYTES:
        faults.append("the database passed its bound")
    if max(s.log_bytes for s in samples) > MAX_LOG_BYTES:
        faults.append("the database's log passed its bound")
    return faults


def soak(mode: str, count: int, api: Recorder) -> list[str]:
    server = {"name": "shop", "description": describe(), "base_url": api.url}
    settings = {
        "MCE_SANDBOX_MODE": mode,
        "MCE_WARM_POOL_SIZE": 4,
        "MCE_AUDIT_MAX_SIZE_BYTES": AUDIT_BYTES,
        "MCE_RESULT_QUOTA_BYTES": RESULT_BYTES,
        "MCE_LOG_LEVEL": "warning",
    }
    surprises: collections.Counter[str] = collections.Counter()
    samples = []

    print(f"\n{mode} mode, {CLIENTS} clients")
    print(
        "executions seconds  helper MiB  fds  workers MiB  fds  database MiB  log MiB"
    )

    with Stack([server], settings) as stack, ThreadPoolExecutor(CLIENTS) as clients:
        began = time.monotonic()
        for step in range(STEPS):
            numbers = range(count * step // STEPS, count * (step + 1) // STEPS)
            outcomes = clients.map(lambda number: execute(stack, number), numbers)
            surprises.update(filter(None, outcomes))
            api.reset()
            samples.append(sample(stack))
            show(numbers.stop, time.monotonic() - began, samples[-1])

    wrong = [f"{times} times {what}" for what, times in surprises.most_common(5)]
    return [f"{mode}: {fault}" for fault in wrong + judge(samples)]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--warm", type=int, default=100_000, metavar="COUNT")
    parser.add_argument("--cold", type=int, default=1000, metavar="COUNT")
    options = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("run it as root")

    faults = []
    with contextlib.closing(Recorder()) as api:
        for mode, count in (("warm", options.warm), ("cold", options.cold)):
            if count > 0:
                faults += soak(mode, count, api)

    print("\n" + ("\n".join(faults) or "Flat, and within bounds."))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
