"""A folder that release 0.1.0 wrote opens, whole."""

import contextlib
import shutil
import sqlite3

import pytest

from harness import NO_ENGINE, ROOT, describe

FOLDER = ROOT / "t/e2e/data/release-0.1.0"
KEY = "mce_6772683e9246a1c9357949652d304342eba38bdc4b2ca23dad6d9870f135295f"
LOAD = "import mce\nresult = mce.load_result({!r})"


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    shop = {"name": "shop", "description": describe(), "base_url": module_recorder.url}
    held = shop | {"name": "held", "writes": "ask"}
    settings = {
        "MCE_CACHE_TTL_SECONDS": 10 * 365 * 86400,
        "MCE_AUDIT_RETENTION_DAYS": 36500,
        "MCE_MAX_OUTPUT_SIZE_BYTES": 1024,
    }
    stack = make_module_stack(
        [shop, held], NO_ENGINE | settings, with_key=False, start=False
    )
    shutil.copytree(FOLDER, stack.dir, dirs_exist_ok=True)
    stack.key = KEY

    with contextlib.closing(sqlite3.connect(stack.dir / "state/mce.db")) as db:
        db.executescript((FOLDER / "mce.sql").read_text())
        db.executescript("""
            UPDATE approvals SET expires_ms = 1e15;
            UPDATE results SET created_ms = strftime('%s') * 1000;
            UPDATE scripts SET used_ms = strftime('%s') * 1000;
        """)

    return stack.start()


def test_the_audit_trail_and_its_spool(stack):
    entries = stack.mce_json("audit")[::-1]

    assert [entry["verdict"] for entry in entries[1:5]] == [
        "success",
        "success",
        "security",
        "approval",
    ]
    assert entries[1]["calls"][0]["function"] == "create_item"
    assert entries[5]["description"] == "key.add offline: *:write"

    with contextlib.closing(sqlite3.connect(stack.dir / "state/mce.db")) as db:
        kept = db.execute("SELECT seq FROM audit_sizes WHERE owner = ''").fetchall()
    assert kept == [(1,), (2,), (6,)]


def test_scripts_and_approvals(stack, api):
    assert stack.tool("run_cached_code", {"cache_id": "f2e07e53c8d88a91"})["success"]
    assert api.requests[0].json() == {"name": "milk"}

    assert [row["function"] for row in stack.mce_json("approvals")] == ["delete_item"]
    stack.mce("approve", "1")


def test_a_result_loads_whatever_the_scope_but_a_new_copy_follows_it(stack):
    copy = stack.execute(LOAD.format("e6966b9ef79fae22") + " * 10")["data"]
    stack.mce("key", "scope", "tester", "--servers", "held", "--read-only")

    old = stack.execute(LOAD.format("e6966b9ef79fae22"))
    assert old["data"] == [{"ok": True}] * 30
    assert "PermissionError" in stack.execute(LOAD.format(copy["result_id"]))["error"]
