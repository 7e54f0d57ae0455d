"""What the tests of executions, the pool, load and faults have in common."""

import contextlib
import json

from harness import describe, wait_for
from harness.stack import WORKER_PROTOCOL

WARM = {"MCE_SANDBOX_MODE": "warm"}

ENDLESS = "while True: pass"
ASLEEP = "import time\ntime.sleep(600)"


def shop(recorder, **more):
    return {"name": "shop", "description": describe(), "base_url": recorder.url} | more


def await_metric(stack, name, value):
    wait_for(lambda: stack.metrics()[name] == value, f"{name} to be {value}")


def await_sandboxes(stack, state, count):
    await_metric(stack, f'mce_sandboxes{{state="{state}"}}', count)


def result_of(worker):
    with worker:
        return json.loads(worker.until("result")[1])


def ask(stack, execution_id="", key=None, **more):
    """What get_execution gives, asked at the helper's socket."""
    worker = stack.connect()
    head = {"type": "get", "version": WORKER_PROTOCOL, "key": key or stack.key}
    worker.send(head | {"execution_id": execution_id, "cursor": 1} | more)
    return result_of(worker)


@contextlib.contextmanager
def changed(stack, **settings):
    before = {name: stack.env.get(name) for name in settings}
    configure(stack, **settings)
    try:
        yield
    finally:
        configure(stack, **before)


def configure(stack, **settings):
    """Change .env, and return once the helper has read it."""
    stack.set_env(**settings)
    # An unknown key makes the helper look at the folder before it refuses.
    assert stack.unguarded("", key="mce_unknown")["error_type"] == "security"


def audited(stack, execution_id):
    """The audit trail's record of an execution, once it has ended."""

    def find():
        records = stack.mce_json("audit", "--text", execution_id)
        return records and records[0]["verdict"] != "running" and records[0]

    return wait_for(find, "the audit record")
