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


@style("page", "count", calls=4)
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


@style("around", "before", "after", "limit", calls=4, items=ITEMS[::-1])
def discord_messages(q, url):
    return [item for item in ITEMS[::-1] if item["id"] < (q("before") or "999")][:SIZE]


@style("after", "limit", calls=4, items=[{"user": item} for item in ITEMS])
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


@style("startAt", "maxResults", calls=4)
def jira(q, url):
    start = int(q("startAt") or 0)
    return {"startAt": start, "total": COUNT, "issues": at(start)[0]}


@style("startIndex", "count", calls=4)
def scim(q, url):
    start = int(q("startIndex") or 1)
    return {"startIndex": start, "totalResults": COUNT, "Resources": at(start - 1)[0]}


@style("offset", "limit", calls=4)
def bare_offsets(q, url):
    return at(q("offset"))[0]


@style("page", calls=5)
def bare_pages_from_one(q, url):
    return numbered(q("page"))[0]


@style("page", calls=4)
def bare_pages_from_zero(q, url):
    return numbered(q("page"), first=0)[0]


@style("page", calls=4, items=ITEMS[:6])
def missing_past_the_end(q, url):
    return Reply("no", 404) if q("page") == "3" else numbered(q("page"))[0]


@style("page", calls=5, items=ITEMS[:6])
def last_page_again(q, url):
    return numbered(min(int(q("page") or 1), 2))[0]


@style()
def relative_link(q, url):
    page, more = at(q("at"))
    return {"value": page} | (
        {"@odata.nextLink": f"relative_link?at={more}"} if more else {}
    )


@style("page", "size")
def hal(q, url):
    assert q("size") in (None, "3")
    page, more = numbered(q("page"), first=0)
    href = more and f"{url}?page={more // SIZE}&size=3{{&sort}}"
    links = {"next": {"href": href, "templated": True}} if more else {}
    return {"_embedded": {"orders": page}, "_links": links}


@style("page")
def beside_an_empty_list(q, url):
    page, more = numbered(q("page"))
    photos = {"items": page} | ({"nextPage": str(more // SIZE + 1)} if more else {})
    return {"folders": {"items": []}, "photos": photos}


@style("page", calls=5)
def empty_numbered_page(q, url):
    pages = [ITEMS[:3], [], ITEMS[3:6], ITEMS[6:]]
    number = int(q("page") or 1)
    return {"data": pages[number - 1], "has_more": number < 4}


@style("pagination.key", "pagination.offset", "pagination.limit", "key")
def cosmos(q, url):
    page, more = at(q("pagination.key"))
    return {"pools": page, "pagination": {"next_key": more and str(more), "total": "0"}}


@style("startIndex", "count", calls=5)
def offsets_from_one(q, url):
    return {"totalResults": COUNT, "Resources": at(int(q("startIndex") or 1) - 1)[0]}


@style("startIndex", calls=5, items=[1, 2, 3, 3, 4, 5, 5])
def equal_values_from_one(q, url):
    start = int(q("startIndex") or 1) - 1
    return {"total": COUNT, "values": [1, 2, 3, 3, 4, 5, 5][start : start + SIZE]}


@style("page", calls=5, items=[{"InvoiceID": n} for n in range(250)])
def xero(q, url):
    if not q("page"):
        return {"Invoices": [{"InvoiceID": n} for n in range(250)]}
    numbers = range(250)[int(q("page")) * 100 - 100 :][:100]
    return {"Invoices": [{"InvoiceID": n, "LineItems": []} for n in numbers]}


@style("continuationToken", "$top")
def azure_devops(q, url):
    page, more = by_token(q("continuationToken"))
    headers = {"x-ms-continuationtoken": token(more)} if more else {}
    return Reply({"count": len(page), "value": page}, headers=headers)


@style("pageToken", "startIndex", "maxResults")
def bigquery(q, url):
    start, end, after = {None: (0, 3, "b"), "b": (3, 4, "c"), "c": (4, 7, None)}[
        q("pageToken")
    ]
    body = {"schema": {"fields": [{"name": "id"}]}, "totalRows": str(COUNT)}
    return body | {"rows": ITEMS[start:end]} | ({"pageToken": after} if after else {})


@style("pageToken")
def aggregated(q, url):
    page, more = by_token(q("pageToken"))
    nothing = {"warning": {"code": "NO_RESULTS_ON_PAGE", "data": [{"key": "scope"}]}}
    zones = {"zones/x": nothing, f"zones/a{more}": {"instances": page[:2]}}
    zones |= {f"zones/b{more}": {"instances": page[2:]}} if page[2:] else {}
    return {"id": "x", "items": zones} | (
        {"nextPageToken": token(more)} if more else {}
    )


@style("pageToken")
def under_another_key(q, url):
    page, more = by_token(q("pageToken"))
    return {"items": {f"zone{more}": {"disks": page}}, "nextPageToken": token(more)}


def intercom_page(cursor):
    page, more = by_token(cursor)
    after = (
        {"next": {"page": more // SIZE + 1, "starting_after": token(more)}}
        if more
        else {}
    )
    return {"data": page, "total_count": COUNT, "pages": {"total_pages": 3} | after}


@style("starting_after", "page", "per_page")
def intercom(q, url):
    return intercom_page(q("starting_after"))


@style("query", "pagination", method="POST")
def intercom_search(q, url):
    return intercom_page((q("pagination") or {}).get("starting_after"))


@style("q")
def salesforce(q, url):
    page, more = at(q("locator"))
    link = {"nextRecordsUrl": f"/v1/salesforce/{more}"} if more else {}
    return {"totalSize": COUNT, "done": not more, "records": page} | link


@style("ExclusiveStartKey", method="POST")
def dynamodb(q, url):
    page, more = after((q("ExclusiveStartKey") or {}).get("id"))
    return {"Items": page, "Count": len(page)} | (
        {"LastEvaluatedKey": page[-1]} if more else {}
    )


@style("offset", "limit", calls=4)
def postgrest(q, url):
    start = int(q("offset") or 0)
    page = at(start)[0]
    span = f"{start}-{start + len(page) - 1}" if page else "*"
    return Reply(page, 206 if page else 416, {"Content-Range": f"{span}/{COUNT}"})


@style("page", calls=5)
def wordpress(q, url):
    if int(q("page") or 1) > 3:
        return Reply({"code": "rest_post_invalid_page_number"}, 400)
    return Reply(numbered(q("page"))[0], headers={"X-WP-Total": str(COUNT)})


@style("start_id")
def inclusive_cursor(q, url):
    start = int(q("start_id") or 100) - 100
    page = ITEMS[start : start + SIZE]
    return {"events": page, "next_start_id": page[-1]["id"] if start < 4 else None}


@style("before", "after", "per_page")
def only_page_of_opaque_cursors(q, url):
    return Reply("bad cursor", 422) if q("after") else ITEMS


@style("syncToken", "pageToken", calls=1, items=ITEMS[:5] * 2)
def only_page_of_a_round_size(q, url):
    return {"kind": "events", "nextSyncToken": "abc", "items": ITEMS[:5] * 2}


@style(calls=1)
def not_paged(q, url):
    return ITEMS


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
        declare("limited", ("limit",)),
        declare("unusual", ("resume", "p")),
        operation("query_more", "GET", "/salesforce/{locator}"),
        operation("close", "POST", "/close/{id}"),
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
        given |= {"locator": request.path.removeprefix(f"/v1/{name}")[1:]}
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
    assert [request.params["limit"] for request in api.requests] == [["100"]] * 3


def test_pages_are_fetched_only_as_needed(stack, api):
    result = run(stack, "result = next(paginate(stripe))")
    assert (result["data"], len(api.requests)) == (ITEMS[0], 1)
    assert "never fetched" in result["warnings"][0]


HUNDRED = [{"id": n} for n in range(100)]


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("odd", {"items": ITEMS, "next_cursor": "same"}, "same items again"),
        ("odd", {"items": ITEMS, "next": "?cursor=same"}, "same items again"),
        ("odd", {"items": ITEMS, "resume_token": "x"}, "has 'resume_token'"),
        ("odd", {"items": HUNDRED, "ticket": "x"}, "pass cursor_path"),
        ("bare_offsets", ITEMS, "same items again"),
        ("github", ITEMS, "same items again"),
        ("github", {"items": ITEMS, "incomplete_results": True}, "incomplete_results"),
        ("write", ITEMS, "POST is not repeated"),
        ("plain", HUNDRED, "100 items look like a full page"),
        ("plain", {"items": ITEMS, "has_more": True}, "how to ask for the next page"),
        ("plain", {"items": ITEMS, "total": 99}, "after 7 of 99 items"),
        ("plain", {"items": ITEMS, "truncated": True}, "how to ask for the next page"),
        ("plain", {"items": ITEMS, "next": "/v1/other/page/2"}, "no function"),
        ("stripe", {"data": ITEMS, "has_more": False, "total": 9}, "after 7 of 9"),
    ],
)
def test_a_part_is_an_error_unless_it_will_do(stack, api, name, body, words):
    api.on(f"/v1/{name}", body)
    error = run(stack, f"result = list(paginate({name}))")["error"]
    assert "RuntimeError" in error and words in error and "allow_partial=True" in error

    result = run(stack, f"result = list(paginate({name}, allow_partial=True))")
    assert result["data"] in (ITEMS, HUNDRED) and not result["warnings"]


@pytest.mark.parametrize("past_the_cap", [Reply("only 1000", 422), {"items": []}])
def test_a_search_that_stops_below_its_total_fails(stack, api, past_the_cap):
    def answer(request):
        start = int(request.params.get("page", [1])[0]) * 100 - 100
        items = [{"id": start + n} for n in range(100)]
        return {"total_count": 2500, "items": items} if start < 1000 else past_the_cap

    api.on("/v1/github", answer)
    assert "1000 of 2500" in run(stack, "result = list(paginate(github))")["error"]
    assert (
        run(stack, "result = len(paginate(github, allow_partial=True))")["data"] == 1000
    )


def test_a_limit_that_cuts_the_only_page_is_found(stack, api):
    api.on("/v1/limited", lambda r: ITEMS[: int(r.params.get("limit", [SIZE])[0])])
    assert "raise limit" in run(stack, "result = list(paginate(limited))")["error"]
    assert run(stack, "result = list(paginate(limited, limit=7))")["data"] == ITEMS


@pytest.mark.parametrize(
    "body",
    [
        {"cats": ITEMS, "dogs": ITEMS[:1]},
        {"cats": {"items": ITEMS}, "dogs": {"items": [], "next_cursor": "b"}},
        {"dogs": [], "cats": ["tabby"]},
    ],
)
def test_the_script_says_which_list(stack, api, body):
    api.on("/v1/plain", body)
    path = "cats.items" if "items" in body["cats"] else "cats"
    error = run(stack, "result = list(paginate(plain))")["error"]
    assert "which part of the reply is the list" in error
    assert f'items_path="{path}"' in error

    result = run(stack, f"result = list(paginate(plain, items_path='{path}'))")
    assert result["data"] in (ITEMS, ["tabby"])
    assert not run(stack, "result = list(paginate(plain, items_path='cast'))")[
        "success"
    ]


@pytest.mark.parametrize("body", ["text", {"a": {"size": 1}, "b": {"size": 2}}])
def test_a_reply_without_a_list_is_no_empty_list(stack, api, body):
    api.on("/v1/plain", body)
    assert "items_path" in run(stack, "result = list(paginate(plain))")["error"]


def test_a_list_that_gives_way_to_another_fails(stack, api):
    first = {"files": ITEMS, "next_cursor": "b"}
    api.on("/v1/odd", lambda r: {"folders": [{"path": "/"}]} if r.query else first)
    assert 'items_path="folders"' in run(stack, "result = list(paginate(odd))")["error"]


@pytest.mark.parametrize(
    "how",
    [
        "cursor_path='state.at', cursor_arg='resume'",
        "page_arg='p'",
        "offset_arg='resume'",
    ],
)
def test_the_script_says_how_to_go_on(stack, api, how):
    def answer(request):
        q = {key: values[0] for key, values in request.params.items()}
        page, more = numbered(q["p"]) if "p" in q else at(q.get("resume"))
        return {"items": page, "total": COUNT, "state": {"at": more}}

    api.on("/v1/unusual", answer)
    assert "cursor_arg" in run(stack, "result = list(paginate(unusual))")["error"]
    assert run(stack, f"result = list(paginate(unusual, {how}))")["data"] == ITEMS


def test_an_argument_that_is_not_there_is_named(stack, api):
    error = run(stack, "paginate(unusual, page_arg='pg')")["error"]
    assert "TypeError: page_arg: unusual() has no argument 'pg'" in error


@pytest.mark.parametrize(
    "loop",
    [
        "for i in paginate(github): close(i['id'])",
        "for i in paginate(github): close.raw(i['id'])",
        "for i in paginate(github): parallel(lambda: close(i['id']), [{}])",
    ],
)
def test_the_rest_is_fetched_before_a_write(stack, api, loop):
    still_open = list(range(64))

    def answer(request):
        if request.method == "POST":
            still_open.remove(int(request.path.rpartition("/")[2]))
            return {}
        start = int(request.params.get("page", [1])[0]) * 30 - 30
        return [{"id": n} for n in still_open[start : start + 30]]

    api.on("*", answer)
    assert run(stack, f"from mce import parallel\n{loop}")["success"]
    assert still_open == []


def test_a_list_that_cannot_be_whole_stops_the_first_write(stack, api):
    api.on("/v1/plain", {"items": ITEMS, "has_more": True})
    assert not run(stack, "for i in paginate(plain): close(i['id'])")["success"]
    assert [request.method for request in api.requests] == ["GET"]


def test_a_list_that_was_dropped_is_not_fetched_for_a_write(stack, api):
    api.on("/v1/close/100", {})
    assert run(stack, "close(next(paginate(stripe))['id'])")["success"]
    assert [request.method for request in api.requests] == ["GET", "POST"]


def test_the_script_may_change_the_items(stack, api):
    code = "result = [each.pop('id') for each in paginate(discord_messages)]"
    assert run(stack, code)["data"] == [item["id"] for item in ITEMS[::-1]]


def test_it_has_a_length(stack, api):
    code = "items = paginate(stripe)\nresult = [next(items), len(items), items]"
    assert run(stack, code)["data"] == [ITEMS[0], COUNT, ITEMS[1:]]
    assert len(api.requests) == 3


def test_a_list_that_was_used_up_draws_a_warning(stack, api):
    result = run(stack, "result = paginate(stripe)\nlist(result)")
    assert "already used up" in result["warnings"][0]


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
    assert "no function" in run(stack, "result = list(paginate(plain))")["error"]
    assert not recorder.requests


@pytest.mark.parametrize(
    "name",
    "github gitlab stripe kubernetes spotify jira airtable postgrest azure_devops "
    "bigquery cosmos intercom salesforce relative_link beside_an_empty_list".split(),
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


@pytest.mark.parametrize("body", [ITEMS[:3], "id\n100\n101\n102\n"])
@pytest.mark.parametrize(
    "headers",
    [{"Link": '<?p=2>; rel="next"'}, {"Content-Range": "0-2/9"}, {"X-Next-Page": "2"}],
)
def test_headers_tell_of_a_next_page_without_any_argument(stack, api, body, headers):
    api.on("/v1/plain", Reply(body, headers=headers))
    (warning,) = run(stack, "result = plain()")["warnings"]
    assert "has a next page" in warning


@pytest.mark.parametrize("span", ["0-6/7", "bytes 0-2/9"])
def test_a_range_that_is_no_page_draws_none(stack, api, span):
    api.on("/v1/plain", Reply(ITEMS, headers={"Content-Range": span}))
    assert run(stack, "result = plain()")["warnings"] == []


def test_a_guess_that_is_refused_is_not_the_end(stack, api):
    api.on("/v1/github", lambda request: Reply("no", 400) if request.query else ITEMS)
    assert "got 400: no" in run(stack, "result = list(paginate(github))")["error"]
