"""
Whatever dies, and whenever, a resumed task makes each write exactly once.

RESUME_RUNS=1000 makes a long run of it.
"""

import contextlib
import json
import os
import random
import re
import signal
import socket
import threading
from collections import Counter

import pytest

from calling import server
from harness import NO_ENGINE, Reply, descendants
from watching import ask

RUNS = int(os.environ.get("RESUME_RUNS", "40"))
ITEMS = 4

TASK = """
from api.functions import write
from mce import parallel

def one(n):
    made = write('items', json_body={'task': task, 'n': n})
    return write(f"items/{made['id']}/notes", json_body={'task': task, 'n': n})['id']

result = parallel(one, [{'n': n} for n in items]) if at_once else list(map(one, items))
"""


class Api:
    """It calls `strike` at one request: before its effect, or after."""

    def __init__(self):
        self.made = []
        self.lock = threading.Lock()
        self.arm(-1, False, None)

    def arm(self, countdown, before, strike):
        with self.lock:
            self.countdown, self.before, self.strike = countdown, before, strike

    def __call__(self, request):
        with self.lock:
            self.countdown -= 1
            if self.countdown == -1 and self.strike:
                self.strike()
                if self.before:
                    return None
            self.made.append((request.path, request.json()))
            return Reply({"id": len(self.made)}, 201)

    def find(self, arguments):
        """The id of what this write made, or None."""
        wanted = ("/" + arguments["path"], arguments["json_body"])
        with self.lock:
            return self.made.index(wanted) + 1 if wanted in self.made else None


def kill(stack, worker, victim):
    if victim == "client":
        with contextlib.suppress(OSError):
            worker.socket.shutdown(socket.SHUT_RDWR)
        return

    pid = stack.helper.pid
    for process in [pid] if victim == "helper" else descendants(pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


def attempt(stack, api, chance, code, options, victim):
    """Gives the execution's id and its result, as far as the agent learns them."""
    worker = stack.connect()
    delay = chance.choice([0, 0, chance.uniform(0, 0.004), None])
    timer = threading.Timer(delay or 0, kill, (stack, worker, victim))
    execution_id = result = None

    if victim and delay is None:
        timer.interval = chance.uniform(0, 0.03)
        timer.start()
    elif victim:
        strike = timer.start if delay else timer.run
        api.arm(chance.randrange(2 * ITEMS), chance.random() < 0.3, strike)

    with worker, contextlib.suppress(OSError, EOFError):
        worker.send(stack.execute_head() | options, code.encode())
        while result is None:
            head, blob = worker.receive()
            execution_id = head.get("execution_id") or execution_id
            result = json.loads(blob) if head["type"] == "result" else None

    api.arm(-1, False, None)
    if timer.is_alive():
        timer.join()
    if victim == "helper":
        stack.kill_helper()
        stack.start_helper()

    return execution_id, result


def journal(stack, execution_id):
    writes, cursor = [], 1
    while cursor:
        page = ask(stack, execution_id, cursor=cursor)
        writes += page["writes"]
        cursor = page.get("next_cursor")
    return writes


def settlement(stack, api, result):
    number = int(re.search(r"write (\d+)", result["error"])[1])
    write = journal(stack, result["execution_id"])[number - 1]
    made = api.find(write["arguments"])
    return {str(number): {"reply": {"id": made}} if made else "again"}


def finish_task(stack, api, chance, code, tally):
    options = {}
    victims = chance.choices(
        ["helper", "sandbox", "client"], k=chance.choice([1, 1, 2])
    )

    for victim in victims + [None] * 30:
        execution_id, result = attempt(stack, api, chance, code, options, victim)
        tally[victim] += 1

        if result and result["success"]:
            return result

        if execution_id and "write_count" in ask(stack, execution_id, wait_seconds=20):
            options = {"resume": execution_id}

        if result and result["error_type"] == "unsettled":
            tally["settled"] += 1
            is_copy = "changed copy" in result["error"]
            number = re.search(r"write (\d+)", result["error"])[1]
            options["settle"] = (
                {number: "other"} if is_copy else settlement(stack, api, result)
            )

    raise AssertionError(result)


@pytest.mark.timeout(60 + 5 * RUNS)
def test_no_write_is_doubled_or_unaccounted_for(make_stack, recorder):
    stack = make_stack([server("api", recorder.url)], NO_ENGINE)
    api, chance, tally = Api(), random.Random(15), Counter()
    recorder.on("*", api)

    for task in range(RUNS):
        head = f"task, items, at_once = {task}, range({ITEMS}), {task % 3 == 0}"
        result = finish_task(stack, api, chance, head + TASK, tally)
        made = [write for write in api.made if write[1]["task"] == task]
        writes = journal(stack, result["execution_id"])
        done = [
            ("/" + write["arguments"]["path"], write["arguments"]["json_body"])
            for write in writes
            if write["status"] == 201 or write.get("settled") == "sent"
        ]

        assert sorted(body["n"] for _, body in made) == sorted([*range(ITEMS)] * 2)
        assert sorted(map(repr, done)) == sorted(map(repr, made)), writes

        for n, note in enumerate(result["data"]):
            item = api.find({"path": "items", "json_body": {"task": task, "n": n}})
            assert api.made[note - 1][0] == f"/items/{item}/notes"

    print(f"{RUNS} tasks, {len(api.made)} writes: {dict(tally)}")
    assert len(api.made) == RUNS * ITEMS * 2
    assert all(tally[kind] for kind in ("helper", "sandbox", "client", "settled"))
