"""A server's rate_limit, and the pause when a server itself says to wait."""

import re
import threading
import time

import pytest

from calling import WARM, raised, script, server, value
from harness import Reply, wait_for
from watching import result_of

# A pause outlasts its test, so each has a server of its own.
NAMES = ["window", "zero", "shared", "barred", "late", "dated", "busy", "unsent"]


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    servers = [
        server(name, module_recorder.url, auth_header="Bearer ${TOKEN}")
        for name in [*NAMES, "other"]
    ] + [
        server(name, module_recorder.url, rate_limit=rate)
        for name, rate in {"metered": "5/s", "hourly": "3/h", "daily": "100/d"}.items()
    ]
    return make_module_stack(servers, WARM | {"TOKEN": "first-token"})


def refusal(retry_after, status=429):
    return Reply({}, status, {"Retry-After": str(retry_after)})


def limit(api, per_second, answer):
    """Allows so many requests in the second that the first of them begins."""
    lock = threading.Lock()
    allowed = []

    def serve(request):
        with lock:
            if allowed and time.monotonic() - allowed[0] >= 1:
                allowed.clear()
            if len(allowed) == per_second:
                return answer
            allowed.append(time.monotonic())
            return [request.path]

    api.on("*", serve)


def seen(api):
    return [f"{request.method} {request.path}" for request in api.requests]


@pytest.mark.parametrize(
    ("name", "count", "answer"),
    [("window", 100, refusal(1)), ("zero", 40, refusal(0))],
)
def test_reads_keep_to_the_limit_and_all_succeed(stack, api, name, count, answer):
    limit(api, 10, answer)
    reads = f"parallel({name}.read, [{{'path': n}} for n in range({count})])"

    assert value(stack, reads) == [[f"/{n}"] for n in range(count)]
    assert len(api.requests) <= count * 1.2 + 32


def test_other_executions_wait_and_a_write_is_not_repeated(stack, api):
    times = []

    def serve(request):
        times.append(time.monotonic())
        return refusal(2) if len(times) == 1 else {}

    api.on("*", serve)
    assert "429" in raised(stack, "shared.write('a')", "HTTPStatusError")
    value(stack, "shared.write('b')")

    assert seen(api) == ["POST /a", "POST /b"]
    assert times[1] - times[0] >= 1.99


def test_a_403_is_a_rate_limit_only_with_retry_after(stack, api):
    answers = [Reply({}, 403), refusal(1, 403), Reply({}, 429), {}]
    api.on("*", lambda request: answers.pop(0))

    assert value(stack, "barred.read.raw('a').status_code") == 403
    assert value(stack, "barred.read('b')") == {}
    assert seen(api) == ["GET /a", *["GET /b"] * 3]


def test_a_call_that_cannot_wait_fails_and_names_the_time(stack, api):
    api.on("/a", refusal(3600))
    assert "in 3600 seconds" in raised(stack, "late.read('a')", "HTTPStatusError")

    for call in ("late.read('b')", "late.write('b')"):
        message = raised(stack, call, "RuntimeError")
        assert re.search(r"try again in 3[56]\d\d seconds, at \d{4}-", message)

    value(stack, "other.read('c')")
    stack.mce("secret", "set", "TOKEN", stdin="second-token")
    value(stack, "late.read('d')")
    assert seen(api) == ["GET /a", "GET /c", "GET /d"]


def test_a_date_counts_from_the_servers_own_clock(stack, api):
    date = "Mon, 01 Jan 2001 %s:00:00 GMT"
    api.on("*", Reply({}, 429, {"Date": date % "10", "Retry-After": date % "11"}))

    raised(stack, "dated.read('a')", "HTTPStatusError")
    assert re.search(
        r"in 3[56]\d\d s", raised(stack, "dated.read('a')", "RuntimeError")
    )


def test_a_503_with_retry_after_repeats_only_a_read(stack, api):
    api.on("*", refusal(0, 503))

    for call in ("write('a')", "read('a')"):
        raised(stack, f"busy.{call}", "HTTPStatusError")

    assert seen(api) == ["POST /a", *["GET /a"] * 4]


def test_a_waiting_write_ends_with_its_execution(stack, api):
    api.on("/a", refusal(3))
    raised(stack, "unsent.write('a')", "HTTPStatusError")
    first = stack.submit(script(stack, "unsent.write('b')"))
    wait_for(lambda: any(row["calls"] for row in stack.mce_json("ps")), "the write")
    second = stack.submit(script(stack, "unsent.write('c')"))
    first.close()

    assert result_of(second)["data"] == {"value": {"ok": True}}
    assert seen(api) == ["POST /a", "POST /c"]


def test_a_rate_limit_holds_in_every_window_and_callers_take_turns(stack, api):
    key = stack.add_key("second")
    wait_for(lambda: stack.unguarded("result = 1", key)["success"], "the key")
    times = []
    api.on("*", lambda request: times.append(time.monotonic()) or {})
    reads = "parallel(metered.read, [{'path': 'many'}] * 32)"

    with stack.submit(script(stack, reads)) as greedy:
        wait_for(lambda: api.requests, "the first read")
        value(stack, "parallel(metered.write, [{'path': 'few'}] * 2)", key=key)
        assert result_of(greedy)["data"] == {"value": [{}] * 32}

    times.sort()
    assert len(times) == 34
    assert all(late - early >= 1 for early, late in zip(times, times[5:], strict=False))
    assert seen(api)[-2:] == ["GET /many"] * 2


def test_a_rate_limit_counts_every_request_and_outlasts_a_reload(stack, api):
    api.on("/a", Reply(b"", 302, {"Location": "/b"}))
    value(stack, "hourly.read('a')")
    stack.mce("secret", "set", "TOKEN", stdin="third-token")
    value(stack, "hourly.write('c')")

    for call in ("hourly.read('d')", "hourly.write('d')"):
        message = raised(stack, call, "RuntimeError")
        assert re.search(
            r"of 3/h is used up.* in 3[56]\d\d seconds, at \d{4}-", message
        )

    stack.mce("server", "edit", "hourly", "--rate-limit", "4/h")
    value(stack, "hourly.read('e')")
    assert "4/h" in raised(stack, "hourly.read('f')", "RuntimeError")
    stack.mce("server", "edit", "hourly", "--rate-limit", "")
    value(stack, "hourly.read('g')")
    assert seen(api) == ["GET /a", "GET /b", "POST /c", "GET /e", "GET /g"]


def test_one_caller_cannot_use_up_a_long_window(stack, api):
    key = stack.add_key("third")
    wait_for(lambda: stack.unguarded("result = 1", key)["success"], "the key")
    reads = "parallel(daily.read, [{'path': 'a'}] * %d)"

    value(stack, reads % 90)
    assert "other keys" in raised(stack, "daily.read('a')", "RuntimeError")
    value(stack, reads % 10, key=key)
    assert "used up," in raised(stack, "daily.read('a')", "RuntimeError", key=key)
    assert len(api.requests) == 100


def test_plain_httpx_counts_against_a_rate_limit(make_stack, recorder):
    url = recorder.url
    servers = [server("free", url), server("scarce", url, rate_limit="2/d")]
    stack = make_stack(servers, {"MCE_ALLOWED_DOMAINS": "127.0.0.1"})
    plain = f"httpx.get('{url}/a').status_code"

    assert value(stack, f"scarce.read('a'), {plain}") == [{"ok": True}, 200]
    assert "2/d" in raised(stack, plain, "RuntimeError")
    assert len(recorder.requests) == 2
