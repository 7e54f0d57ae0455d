"""paginate() against small imitations of the ways in which real APIs page."""

import pytest

from harness.recorder import Reply, describe, operation

COUNT, SIZE = 7, 3
ITEMS = [{"id": str(100 + n)} for n in range(COUNT)]
STYLES = {}


def style(*parameters, calls=3, items=ITEMS, method="GET"):
    """Registers answer(q, url), where q has the request's parameters."""

    def register(answer):
        STYLES[answer.__name__] = (answer, parameters, calls, items, method)
        return answer

    return register


def at(start):
    """The page at an offset, and the offset of the next, if there is one."""
    start = int(start or 0)
    return ITEMS[start : start + SIZE], start + SIZE if start + SIZE < COUNT else None


def numbered(number, first=1):
    return at((int(first if number is None else number) - first) * SIZE)


def after(item_id):
    return at(int(item_id) - 99 if item_id else 0)


def token(offset):
    return offset and f"t/{offset}=="


def by_token(text):
    return at(text and text[2:-2])


@style("page", "per_page")
def github(q, url):
    page, more = numbered(q("page"))
    # Its links name the same listing by another path.
    link = f'<{url}_by_id/9?page={(more or 0) // SIZE + 1}>; rel="next", ' * bool(more)
    return Reply(page, headers={"Link": f'{link}<{url}?page=1>; rel="first"'})


@style()
def sentry(q, url):
    page, more = at(q("cursor"))
    link = f'<{url}?cursor={more}>; rel="next"; results="{str(bool(more)).lower()}"'
    return Reply(page, headers={"Link": link})


@style("page")
def gitlab(q, url):
    page, more = numbered(q("page"))
    return Reply(page, headers={"X-Next-Page": str(more // SIZE + 1) if more else ""})


@style("starting_after", "ending_before", "limit")
def stripe(q, url):
    page, more = after(q("starting_after"))
    return {"object": "list", "data": page, "has_more": bool(more), "url": "/v1/x"}


@style("page", "query")
def stripe_search(q, url):
    page, more = by_token(q("page"))
    return {"data": page, "has_more": bool(more), "next_page": token(more)}


@style("after", "before", "limit")
def openai(q, url):
    page, more = after(q("after"))
    return {"data": page, "last_id": page[-1]["id"], "has_more": bool(more)}


@style("cursor", "limit")
def slack(q, url):
    page, more = by_token(q("cursor"))
    metadata = {"next_cursor": token(more) or ""}
    return {"ok": True, "channels": page, "response_metadata": metadata}


@style("page", "count")
def slack_files(q, url):
    paging = {"count": SIZE, "total": COUNT, "page": int(q("page") or 1), "pages": 3}
    return {"ok": True, "files": numbered(q("page"))[0], "paging": paging}


@style("continue", "limit")
def kubernetes(q, url):
    page, more = by_token(q("continue"))
    metadata = {"resourceVersion": "5"} | ({"continue": token(more)} if more else {})
    return {"kind": "PodList", "metadata": metadata, "items": page}


@style("pageToken", calls=4)
def google(q, url):
    if not q("pageToken"):
        return {"kind": "list", "nextPageToken": "t/0=="}
    page, more = by_token(q("pageToken"))
    return {"files": page} | ({"nextPageToken": token(more)} if more else {})


@style("Page", "PageSize", "PageToken")
def twilio(q, url):
    page, more = at(q("PageToken"))
    next_uri = more and f"/v1/twilio?Page=1&PageToken={more}"
    return {"messages": page, "page": 0, "start": 0, "next_page_uri": next_uri}


@style("offset", "limit")
def spotify(q, url):
    page, more = at(q("offset"))
    next_url = more and f"https://public.example/v1/spotify?offset={more}"
    return {"albums": {"items": page, "next": next_url, "total": COUNT}}


@style("page", "per_page")
def digitalocean(q, url):
    page, more = numbered(q("page"))
    pages = {"next": f"{url}?page={more // SIZE + 1}"} if more else {}
    return {"droplets": page, "links": {"pages": pages}, "meta": {"total": COUNT}}


@style("around", "before", "after", "limit", items=ITEMS[::-1])
def discord_messages(q, url):
    return [item for item in ITEMS[::-1] if item["id"] < (q("before") or "999")][:SIZE]


@style("after", "limit", items=[{"user": item} for item in ITEMS])
def discord_members(q, url):
    return [{"user": item} for item in after(q("after"))[0]]


@style("$skip", "$top")
def odata(q, url):
    page, more = at(q("$skiptoken"))
    link = {"@odata.nextLink": f"{url}?$skiptoken={more}"} if more else {}
    return {"value": page} | link


@style("page[cursor]")
def json_api(q, url):
    page, more = at(q("page[cursor]"))
    links = {"next": more and {"href": f"?page%5Bcursor%5D={more}"}}
    return {"data": page, "included": [{"id": "x"}], "links": links}


@style("after")
def hubspot(q, url):
    page, more = by_token(q("after"))
    return {"results": page, "paging": {"next": {"after": token(more)}} if more else {}}


@style("offset")
def airtable(q, url):
    page, more = by_token(q("offset"))
    return {"records": page} | ({"offset": token(more)} if more else {})


@style("start_cursor", method="POST")
def notion(q, url):
    page, more = by_token(q("start_cursor"))
    return {"results": page, "next_cursor": token(more), "has_more": bool(more)}


@style("startAt", "maxResults")
def jira(q, url):
    start = int(q("startAt") or 0)
    return {"startAt": start, "total": COUNT, "issues": at(start)[0]}


@style("startIndex", "count")
def scim(q, url):
    start = int(q("startIndex") or 1)
    return {"startIndex": start, "totalResults": COUNT, "Resources": at(start - 1)[0]}


@style("offset", "limit")
def bare_offsets(q, url):
    return at(q("offset"))[0]


@style("page", calls=4)
def bare_pages_from_one(q, url):
    return numbered(q("page"))[0]


@style("page")
def bare_pages_from_zero(q, url):
    return numbered(q("page"), first=0)[0]


@style("page", calls=4, items=ITEMS[:6])
def missing_past_the_end(q, url):
    return Reply("no", 404) if q("page") == "3" else numbered(q("page"))[0]


@style("page", calls=4, items=ITEMS[:6])
def last_page_again(q, url):
    return numbered(min(int(q("page") or 1), 2))[0]


def declare(name, parameters, method="GET"):
    if method == "GET":
        return operation(name, method, f"/{name}", parameters)
    schema = {"type": "object", "properties": {key: {} for key in parameters}}
    body = {"content": {"application/json": {"schema": schema}}}
    return operation(name, method, f"/{name}", requestBody=body)


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    description = describe(
        *(declare(name, each[1], each[4]) for name, each in STYLES.items()),
        declare("odd", ("cursor", "q")),
        declare("plain", ("q",)),
        declare("write", ("page",), "POST"),
    )
    base_url = module_recorder.url + "/v1"
    server = {"name": "api", "description": description, "base_url": base_url}
    env = {"MCE_SANDBOX_MODE": "warm", "MCE_SANDBOX_CPU_PERCENT": 100}
    return make_module_stack([server], env)


@pytest.fixture
def api(module_recorder):
    def serve(request):
        name = request.path.split("/")[2].removesuffix("_by_id")
        given = {key: values[0] for key, values in request.params.items()}
        given |= request.json() if request.body else {}
        return STYLES[name][0](given.get, f"{module_recorder.url}/v1/{name}")

    module_recorder.reset()
    module_recorder.on("*", serve)
    return module_recorder


def run(stack, code):
    imports = "from api.functions import *\nfrom mce import paginate\n"
    return stack.execute(imports + code)


@pytest.mark.parametrize("name", STYLES)
def test_every_item_comes_once(stack, api, name):
    _, _, calls, items, _ = STYLES[name]
    result = run(stack, f"result = list(paginate({name}))")
    assert result.get("data") == items, result
    assert (result["warnings"], len(api.requests)) == ([], calls)


def test_the_scripts_own_arguments_hold_on_every_page(stack, api):
    result = run(stack, "result = list(paginate(bare_offsets, offset=2, limit=100))")
    assert result["data"] == ITEMS[2:]
    assert [request.params["limit"] for request in api.requests] == [["100"]] * 2


def test_pages_are_fetched_only_as_needed(stack, api):
    result = run(stack, "result = next(paginate(stripe))")
    assert (result["data"], len(api.requests)) == (ITEMS[0], 1)
    assert "never fetched" in result["warnings"][0]


@pytest.mark.parametrize(
    ("name", "body", "calls", "words"),
    [
        ("odd", {"items": ITEMS, "next_cursor": "same"}, 2, "same page again"),
        ("odd", {"items": ITEMS, "next": "?cursor=same"}, 2, "same page again"),
        ("odd", {"items": ITEMS, "resume_token": "x"}, 1, "cannot tell whether"),
        ("bare_offsets", ITEMS, 2, "same page again"),
        ("plain", ITEMS, 1, "cannot tell how it pages"),
        ("write", ITEMS, 1, "cannot tell how it pages"),
    ],
)
def test_it_warns_when_it_must_stop(stack, api, name, body, calls, words):
    api.on(f"/v1/{name}", body)
    result = run(stack, f"result = list(paginate({name}))")
    assert (result["data"], len(api.requests)) == (ITEMS, calls)
    assert words in result["warnings"][0]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"items": ITEMS, "has_more": True}, "how to ask for the next page"),
        ({"items": ITEMS, "total": 99}, "how to ask for the next page"),
        ({"cats": ITEMS, "dogs": ITEMS}, "which part of the reply is the list"),
        ("text", "which part of the reply is the list"),
    ],
)
def test_it_fails_rather_than_give_a_part(stack, api, body, words):
    api.on("/v1/plain", body)
    assert words in run(stack, "result = list(paginate(plain))")["error"]


@pytest.mark.parametrize("failure", [{"ok": False, "error": "busy"}, "<p>busy</p>"])
def test_a_later_page_that_fails_with_200_is_not_the_end(stack, api, failure):
    first = {"members": ITEMS, "response_metadata": {"next_cursor": "b"}}
    api.on("/v1/slack", lambda request: failure if request.query else first)
    assert "busy" in run(stack, "result = list(paginate(slack))")["error"]


def test_pages_of_one_users_items_are_not_repeats(stack, api):
    def answer(request):
        n = int(request.params.get("page", [1])[0])
        page = [{"user": {"id": 1}, "n": n}]
        return Reply(page, headers={"X-Next-Page": str(n + 1) if n < 3 else ""})

    api.on("/v1/gitlab", answer)
    assert run(stack, "result = len(list(paginate(gitlab)))")["data"] == 3


def test_a_next_url_elsewhere_is_never_visited(stack, api, recorder):
    api.on("/v1/plain", {"items": ITEMS, "next": f"{recorder.url}/steal/page/2"})
    assert "cannot tell" in run(stack, "result = list(paginate(plain))")["error"]
    assert not recorder.requests


@pytest.mark.parametrize(
    "name", ["github", "gitlab", "stripe", "kubernetes", "spotify", "jira", "airtable"]
)
def test_a_next_page_never_fetched_draws_a_warning(stack, api, name):
    (warning,) = run(stack, f"result = {name}()")["warnings"]
    assert f"api.{name} has a next page" in warning and f"paginate({name}" in warning


@pytest.mark.parametrize(
    "code",
    [
        "slack(cursor=slack(cursor=slack()['response_metadata']['next_cursor'])"
        "['response_metadata']['next_cursor'])",
        "[github(page=n) for n in (1, 2, 3)]",
        "[jira(start_at=n) for n in (0, 3, 6)]",
        "[slack_files(page=n) for n in (1, 2, 3)]",
        "[digitalocean(page=n) for n in (1, 2, 3)]",
    ],
)
def test_paging_by_hand_draws_none(stack, api, code):
    result = run(stack, f"result = {code}")
    assert result["success"] and result["warnings"] == []


def test_a_reply_that_cannot_be_paged_draws_none(stack, api):
    api.on("/v1/plain", {"lines": ITEMS, "total": 1999, "next": "Tuesday"})
    assert run(stack, "result = plain()")["warnings"] == []


def test_a_guess_that_is_refused_keeps_the_items(stack, api):
    api.on("/v1/openai", lambda request: Reply("no", 400) if request.query else ITEMS)
    result = run(stack, "result = list(paginate(openai))")
    assert result["data"] == ITEMS and "got a 400" in result["warnings"][0]
