"""A resumed script sends no write twice, and never guesses."""

import itertools
import threading

import pytest

from calling import WARM, server
from harness import Reply, wait_for
from watching import ask, changed, result_of

HEAD = "from api.functions import read, write, remove\nfrom mce import parallel\n"

FIVE = """
made = []
for n in range(5):
    made.append(write('items', json_body={'n': n})['id'])
    assert n != stop
result = made
"""


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    servers = [server(name, module_recorder.url) for name in ("api", "other")]
    return make_module_stack(servers, WARM)


@pytest.fixture(autouse=True)
def numbered(api):
    ids = itertools.count(100)
    api.on("*", lambda _: Reply({"id": next(ids)}, 201))


def run(stack, code, after=None, **more):
    resume = {"resume": after["execution_id"]} if after else {}
    return stack.unguarded(HEAD + code, **resume, **more)


def sent(api):
    return [request.json() for request in api.requests if request.method == "POST"]


def test_finished_writes_are_answered_with_their_replies(stack, api):
    first = run(stack, "stop = 1" + FIVE)
    second = run(stack, "stop = 3" + FIVE, first)
    third = run(stack, "stop = 9" + FIVE, first)

    assert f'resume="{first["execution_id"]}"' in first["error"]
    assert f'resume="{second["execution_id"]}"' in second["error"]
    assert third["data"] == [100, 101, 102, 103, 104]
    assert [call.get("replayed") for call in third["calls"]] == [True] * 4 + [None]
    assert sent(api) == [{"n": n} for n in range(5)]


def test_a_failure_without_writes_does_not_speak_of_resuming(stack):
    assert "resume" not in run(stack, "read('a'); 1 / 0")["error"]


def test_each_entry_answers_one_request(stack, api):
    first = run(stack, "write('a', json_body={}); write('a', json_body={}); 1 / 0")
    code = "result = [write('a', json_body={})['id'] for _ in range(3)]"

    assert run(stack, code, first)["data"] == [100, 101, 102]
    assert len(api.requests) == 3


def test_a_refused_write_is_sent_again(stack, api):
    api.on("/b", Reply(status=422))
    code = "write('a', json_body={}); result = write('b', json_body={})"
    first = run(stack, code)
    api.on("/b", {"id": 7})

    assert run(stack, code, first)["data"] == {"id": 7}
    assert [request.path for request in api.requests] == ["/a", "/b", "/b"]


def test_a_refused_write_is_not_sent_after_its_corrected_copy(stack, api):
    api.on("/b", Reply(status=422))
    first = run(stack, "write('b', json_body={'n': 'one'})")
    api.on("/b", {"id": 7})
    assert run(stack, "write('b', json_body={'n': 1})", first)["success"]

    again = run(stack, "write('b', json_body={'n': 'one'})", first)

    assert again["error_type"] == "unsettled"
    assert sent(api) == [{"n": "one"}, {"n": 1}]


@pytest.mark.parametrize("answer", [Reply(status=502), lambda _: None])
def test_an_unknown_write_must_be_settled(stack, api, answer):
    api.on("/b", answer)
    code = "write('a', json_body={}); result = write('b', json_body={'t': 'x'})['id']"
    first = run(stack, code)
    api.on("/b", {"id": 7})

    stopped = run(stack, code, first)
    assert stopped["error_type"] == "unsettled"
    assert '"t":"x"' in stopped["error"]
    assert 'settle={"2": "again"}' in stopped["error"]

    no_reply = run(stack, code, stopped, settle={"2": "sent"})
    assert no_reply["error_type"] == "unsettled"
    assert "line 3 needs the reply of write 2" in no_reply["error"]

    assert run(stack, code, first, settle={"2": {"reply": {"id": 5}}})["data"] == 5
    assert len(api.requests) == 2
    assert run(stack, code, first, settle={"2": "again"})["data"] == 7
    assert run(stack, code, first, settle={"2": "again"})["data"] == 7
    assert len(api.requests) == 3


def test_a_missing_reply_cannot_be_caught_or_returned(stack, api):
    api.on("/b", Reply(status=500))
    first = run(stack, "write('b')")
    uses = [
        "try:\n    write('b')['id']\nexcept BaseException:\n    result = 0",
        "result = [write('b')]",
        "write('c', json_body={'of': write('b')})",
        "result = write.raw('b').json()",
    ]

    for code in uses:
        result = run(stack, code, first, settle={"1": "sent"})
        assert result["error_type"] == "unsettled", code

    assert run(stack, "write('b'); result = 1", first)["data"] == 1
    assert len(api.requests) == 1


def test_an_unknown_write_that_is_not_reached_is_named(stack, api):
    api.on("/b", Reply(status=500))
    result = run(stack, "result = 1", run(stack, "write('b')"))

    assert "Write 1 of an earlier run" in result["warnings"][0]


STAMPED = """
import time
for n in range(count):
    write('notes', json_body={'n': n, 'at': time.time_ns()})
assert count == 4
"""


def test_a_changed_copy_stops_the_script_and_shows_the_difference(stack, api):
    first = run(stack, "count = 3" + STAMPED)
    stopped = run(stack, "count = 4" + STAMPED, first)

    assert stopped["error_type"] == "unsettled"
    assert str(sent(api)[0]["at"]) in stopped["error"]
    assert '"1-3"' in stopped["error"]
    assert len(api.requests) == 3

    assert run(stack, "count = 4" + STAMPED, first, settle={"1-3": "sent"})["success"]
    assert [body["n"] for body in sent(api)] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "write",
    ["write(f'f/{uuid.uuid4()}{time.time_ns()}')", "write('f', q=uuid.uuid4())"],
)
def test_a_fresh_id_in_the_url_is_a_changed_copy_too(stack, api, write):
    code = f"import time, uuid\n{write}\n1 / 0"

    assert run(stack, code, run(stack, code))["error_type"] == "unsettled"
    assert len(api.requests) == 1


def test_sent_never_swallows_a_write_that_the_agent_has_not_seen(stack, api):
    api.on("/a", Reply(status=500))
    first = run(stack, "write('a', json_body={'n': 1})")
    api.on("/a", {})
    code = "write('a', json_body={'n': 2})"

    assert run(stack, code, first, settle={"1": "sent"})["error_type"] == "unsettled"
    assert run(stack, code, first, settle={"1": "other"})["success"]
    assert sent(api) == [{"n": 1}, {"n": 2}]


def test_a_script_that_skips_what_is_done_goes_through(stack, api):
    code = "for n in numbers: write(f'issues/{n}/comments', json_body={})\n"
    first = run(stack, "numbers = [1, 2]\n" + code + "1 / 0")

    assert run(stack, "numbers = [3]\n" + code, first)["success"]
    assert len(api.requests) == 3


def test_writes_made_at_once_may_come_in_another_order(stack, api):
    code = "parallel(write, [{'path': 'a', 'json_body': {'n': n}} for n in numbers])\n"
    first = run(stack, "numbers = [2, 3]\n" + code + "1 / 0")

    assert run(stack, "numbers = [1, 2, 3]\n" + code, first)["success"]
    assert sorted(body["n"] for body in sent(api)) == [1, 2, 3]


def test_a_write_that_outlives_its_run_is_waited_for(stack, api):
    gate = threading.Event()
    api.on("/slow", lambda _: gate.wait(20) and {"id": 9})
    code = HEAD + "result = write('slow')['id']"
    worker = stack.submit(code)
    first = worker.until("accepted")[0]["execution_id"]
    wait_for(lambda: api.requests, "the write")
    worker.close()
    wait_for(lambda: ask(stack, first)["status"] == "done", "the cancel")

    second = stack.submit(code, resume=first)
    gate.set()

    assert result_of(second)["data"] == 9
    assert len(api.requests) == 1


def test_a_journal_outlives_the_helper(stack, api):
    code = "stop = 9" + FIVE.replace("assert n", "n == 2 and read('wait'); assert n")
    gate = threading.Event()
    api.on("/wait", lambda _: gate.wait(20) and {})
    first = run(stack, code, background=True)

    def writes():
        return [w["status"] for w in ask(stack, first["execution_id"])["writes"]]

    wait_for(lambda: writes() == [201] * 3, "three writes")
    stack.kill_helper()
    gate.set()
    stack.start_helper()
    state = ask(stack, first["execution_id"])

    assert (state["status"], state["error_type"]) == ("done", "unavailable")
    assert "resume=" in state["error"]
    assert run(stack, code, first)["data"] == [100, 101, 102, 103, 104]
    assert len(sent(api)) == 5


def test_a_chain_has_one_live_run(stack, api):
    first = run(stack, "write('a'); 1 / 0")
    live = run(stack, "import time; time.sleep(60)", first, background=True)
    refused = run(stack, "write('b')", first)

    assert refused["error_type"] == "busy"
    assert live["execution_id"] in refused["error"]
    assert ask(stack, live["execution_id"], cancel=True)["error_type"] == "cancelled"
    assert run(stack, "write('a'); write('b')", first)["success"]
    assert [request.path for request in api.requests] == ["/a", "/b"]


def test_only_the_owner_resumes_and_within_its_present_scope(stack, api):
    key = stack.add_key("owner")
    first = run(stack, "write('a'); 1 / 0", key=key)
    unknown = run(stack, "write('b')", {"execution_id": "0" * 16})

    assert run(stack, "write('b')", first)["error"] == unknown["error"]
    assert ask(stack, first["execution_id"])["error"] == unknown["error"]

    stack.mce("key", "scope", "owner", "--servers", "other")
    resumed = stack.unguarded("result = 1", key, resume=first["execution_id"])

    assert resumed["error_type"] == "security"
    assert ask(stack, first["execution_id"], key)["error_type"] == "security"
    assert len(api.requests) == 1


@pytest.mark.parametrize(
    "settle", [[], {"x": "sent"}, {"1": "yes"}, {"1-2": {"reply": 1}}, {"9": "sent"}]
)
def test_a_wrong_settle_runs_nothing(stack, api, settle):
    first = run(stack, "write('a'); 1 / 0")
    result = run(stack, "write('b')", first, settle=settle)

    assert (result["error_type"], len(api.requests)) == ("validation", 1)
    assert "settle" in result["error"]


def test_answers_from_the_journal_are_not_calls(stack, api):
    code = "for n in range(25): write(f'a/{n}')"

    with changed(stack, MCE_MAX_CALLS=10):
        first = run(stack, code)
        assert run(stack, code, run(stack, code, first))["success"]

    assert len(api.requests) == 25


def test_many_writes_are_counted_and_the_journal_has_each(stack, api):
    api.on("/bad", Reply(status=404))
    api.on("/worse", Reply(status=500))
    result = run(
        stack,
        "for n in range(150): write('a', json_body={'n': n}); write.raw('bad')\n"
        "write.raw('worse')",
    )
    calls = result["calls"]
    writes, cursor = [], 1

    while cursor:
        page = ask(stack, result["execution_id"], cursor=cursor)
        writes += page["writes"]
        cursor = page.get("next_cursor")

    assert calls[0] == {"function": "api.write", "method": "POST", "count": 150}
    assert (calls[1]["status"], calls[1]["write"]) == (500, 301)
    assert sum(call.get("count", 1) for call in calls) == 301
    assert len(str(calls).replace(" ", "")) < 4096
    assert [write["write"] for write in writes] == list(range(1, 302))
    assert writes[2]["arguments"] == {"path": "a", "json_body": {"n": 1}}
    assert writes[2]["reply"] == {"id": 101}


def test_journals_stay_within_the_quota_and_outlast_plain_results(stack, api):
    key = stack.add_key("hoarder")

    with changed(stack, MCE_RESULT_QUOTA_BYTES=20000):
        wrote = run(stack, "write('a'); 1 / 0", key=key)
        ids = [
            run(stack, "result = 'x' * 2000", key=key)["execution_id"] for _ in "x" * 20
        ]
        wait_for(lambda: not ask(stack, ids[0], key)["success"], "the oldest to go")

        assert run(stack, "write('a')", wrote, key=key)["success"]
        assert len(api.requests) == 1


def test_replies_given_in_settle_count_against_the_quota(stack, api):
    key = stack.add_key("settler")
    first = run(stack, "write('a'); 1 / 0", key=key)

    with changed(stack, MCE_RESULT_QUOTA_BYTES=2**20):
        run(stack, "", first, key=key, settle={"1": {"reply": "x" * 2**21}})
        wait_for(lambda: not ask(stack, key=key)["executions"], "the task to go", 10)
