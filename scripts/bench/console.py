"""
Times the console from a key press to its redraw, and measures its idle CPU,
with 100,000 audit rows and 5,000 functions. It fails past 50 ms or 1%.

    scripts/bench/run console [--idle SECONDS]
"""

import argparse
import contextlib
import os
import pty
import select
import sqlite3
import statistics
import subprocess
import sys
import termios
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "t/e2e"))

from harness import BUILD, Stack, describe, operation  # noqa: E402

AUDIT_ROWS = 100_000
FUNCTIONS = 5_000
ROWS, COLUMNS = 60, 200
MAX_REDRAW_MS = 50
MAX_IDLE_PERCENT = 1

# A frame is written in one go, so a pause this long means that it is whole.
FRAME_GAP_SECONDS = 0.005
SETTLE_SECONDS = 0.05

NOUNS = "invoice customer order refund ticket project report shipment".split()


class Console:
    """On a bare pseudo-terminal, so that no emulator's time is counted."""

    def __init__(self, folder: Path) -> None:
        self.fd, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (ROWS, COLUMNS))
        self.process = subprocess.Popen(
            [BUILD / "mce", "admin", "--dir", folder],
            env={"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"},
            stdin=terminal,
            stdout=terminal,
        )
        os.close(terminal)
        self.output = b""

    def read(self, timeout: float) -> bool:
        ready = bool(select.select([self.fd], [], [], timeout)[0])
        if ready:
            self.output += os.read(self.fd, 1 << 20)
        return ready

    def expect(self, text: str) -> None:
        """Repaints the screen until it shows the text."""
        deadline = time.monotonic() + 30
        self.output = b""
        while text.encode() not in self.output:
            if time.monotonic() > deadline:
                sys.exit(f"the console does not show {text!r}")
            self.press("\x0c")

    def press(self, key: str) -> float:
        """Milliseconds to the last byte of the frame that follows."""
        while self.read(SETTLE_SECONDS):
            pass
        start = time.perf_counter()
        os.write(self.fd, key.encode())
        if not self.read(5):
            sys.exit(f"{key!r} drew nothing")
        end = time.perf_counter()
        while self.read(FRAME_GAP_SECONDS):
            end = time.perf_counter()
        return (end - start) * 1000

    def idle_percent(self, seconds: float) -> float:
        def cpu_ns() -> int:
            text = Path(f"/proc/{self.process.pid}/schedstat").read_text()
            return int(text.split()[0])

        before, start = cpu_ns(), time.monotonic()
        while (left := start + seconds - time.monotonic()) > 0:
            self.read(left)
        return (cpu_ns() - before) / 1e7 / (time.monotonic() - start)

    def close(self) -> None:
        os.close(self.fd)
        self.process.terminate()
        self.process.wait()


def large_api() -> dict[str, object]:
    operations = []
    for number in range(FUNCTIONS):
        noun = NOUNS[number % len(NOUNS)]
        path, summary = f"/{noun}s{number}/{{id}}", f"Get a {noun} of region {number}"
        operations.append(
            operation(f"get_{noun}_{number}", "GET", path, summary=summary)
        )
    return describe(*operations)


def fill_audit(stack: Stack) -> None:
    stack.stop_helper()
    now_ms = int(time.time() * 1000)
    code = "from large.functions import get_order_2\n" * 10
    rows = (
        (f"{n:016x}", now_ms - (AUDIT_ROWS - n) * 1000, f"agent{n % 7}", f"job {n}")
        for n in range(AUDIT_ROWS)
    )
    with contextlib.closing(sqlite3.connect(stack.dir / "state/mce.db")) as db, db:
        db.executemany(
            "INSERT INTO audit (id, time_ms, caller, description, kind, verdict, code)"
            f" VALUES (?, ?, ?, ?, 'execution', 'success', '{code}')",
            rows,
        )
    stack.start_helper()


def measure(console: Console) -> dict[str, list[float]]:
    def presses(keys: str) -> list[float]:
        return [console.press(key) for key in keys]

    times = {}
    console.expect("healthy")
    times["change view"] = presses("2345671" * 3 + "7")
    console.expect(f"job {AUDIT_ROWS - 1}")
    times["history: scroll and page"] = presses("j" * 20 + " " * 40 + "GgGg")
    times["history: type a filter"] = presses("/job 4242\r")
    console.expect("job 42429")

    console.press("2")
    console.expect("ready")
    times["functions: open"] = presses("\r")
    console.expect(f"1 of {FUNCTIONS}")
    times["functions: scroll and sort"] = presses("j" * 20 + " " * 20 + "GgsssS")
    times["functions: type a search"] = presses("/show refund 77" + "\x7f" * 14 + "\r")
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle", type=float, default=10, metavar="SECONDS")
    idle_seconds = parser.parse_args().idle
    server = {"name": "large", "description": large_api(), "base_url": "http://[::1]"}

    with Stack([server]) as stack:
        fill_audit(stack)
        with contextlib.closing(Console(stack.dir)) as console:
            times = measure(console)
            idle = {}
            for name, key in ("overview", "1"), ("history", "7"):
                console.press(key)
                idle[name] = console.idle_percent(idle_seconds)

    print(f"{'key to redraw, ms':28}{'keys':>6}{'median':>8}{'worst':>8}")
    for name, each in times.items():
        print(f"{name:28}{len(each):6}{statistics.median(each):8.1f}{max(each):8.1f}")
    for name, percent in idle.items():
        print(f"idle in {name}: {percent:.2f}% of a core")

    worst = max(max(each) for each in times.values())
    return int(worst > MAX_REDRAW_MS or max(idle.values()) > MAX_IDLE_PERCENT)


if __name__ == "__main__":
    sys.exit(main())
