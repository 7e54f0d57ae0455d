"""Files that a script hands to the user: their URL, their resource, their owner."""

import asyncio
import base64
import hashlib
import random
import socket

import httpx
import pytest

from calling import WARM, server
from harness import Reply, wait_for
from harness.browser import chromium
from harness.official import ERAS, connect
from watching import changed

HEAD = "from mce import attach, load_result, BytesIO\nimport random\n"
PNG = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(300_000)
MAKE_PNG = r'b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(300_000)'


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    servers = [server(name, module_recorder.url) for name in ("api", "other")]
    return make_module_stack(servers, WARM, nginx={"http": "gzip on; gzip_types *;"})


def attached(stack, arguments, key=None, before=""):
    result = stack.execute(f"{HEAD}{before}\nattach({arguments})\nresult = 1", key)
    assert result["success"], result
    return result["files"][0]


def read_resource(stack, file, key=None):
    params = {"uri": f"mce://files/{file['result_id']}"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": params}
    return stack.post(request, key).json()


@pytest.mark.parametrize("mode", ERAS)
def test_a_client_gets_links_images_and_resources(stack, mode):
    code = f"attach('a.csv', 'ü,1'); attach('b.png', {MAKE_PNG}); attach('c.png', b'x')"

    async def ask():
        async with connect(stack.url, stack.key, mode) as client:
            reply = await client.call_tool("execute_code", {"code": HEAD + code})
            links = [block for block in reply.content if block.type == "resource_link"]
            return reply, [await client.read_resource(link.uri) for link in links]

    reply, resources = asyncio.run(ask())
    (image,) = [block for block in reply.content if block.type == "image"]
    files = reply.structured_content["files"]

    assert [(f["name"], f["media_type"], f["size"]) for f in files] == [
        ("a.csv", "text/csv", 4),
        ("b.png", "image/png", len(PNG)),
        ("c.png", "image/png", 1),
    ]
    assert len(str(reply.structured_content)) < 2000
    assert base64.b64decode(image.data) == PNG
    assert resources[0].contents[0].text == "ü,1"
    assert base64.b64decode(resources[1].contents[0].blob) == PNG


@pytest.mark.parametrize("size", [0, 1, 255 * 1024, 255 * 1024 + 1, 2_000_000])
def test_the_url_gives_the_bytes_and_a_later_script_loads_them(stack, size):
    file = attached(stack, f"'x.bin', BytesIO(random.Random(2).randbytes({size}))")
    same = f"load_result({file['result_id']!r}) == random.Random(2).randbytes({size})"

    assert file["url"].startswith(stack.url + "?file=")
    assert stack.http.get(file["url"]).content == random.Random(2).randbytes(size)
    assert stack.execute(f"{HEAD}result = {same}")["data"] is True


def test_100_mb_pass_to_a_client_that_pauses_over_either_http(stack):
    file = attached(stack, "'big', random.Random(3).randbytes(1_000_000) * 100")
    digest = hashlib.sha256(random.Random(3).randbytes(1_000_000) * 100).hexdigest()
    over_http2 = file["url"].replace(str(stack.port), str(stack.http2_port), 1)
    plain = {"Accept-Encoding": "identity"}

    with socket.create_connection(("127.0.0.1", stack.port)) as idle:
        path = file["url"].partition(str(stack.port))[2]
        idle.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        assert idle.recv(12) == b"HTTP/1.1 200"

        with httpx.Client(http1=False, http2=True, trust_env=False) as http2:
            for client, url in ((stack.http, file["url"]), (http2, over_http2)):
                content = client.get(url, headers=plain).content
                assert hashlib.sha256(content).hexdigest() == digest

    assert "from its url" in read_resource(stack, file)["error"]["message"]


def test_only_the_owner_reads_it_and_its_url_dies_with_the_key(stack):
    key = stack.add_key("owner")
    file = attached(stack, "'a', 'x'", key, "import api.functions as f; f.read('a')")
    load = f"{HEAD}load_result({file['result_id']!r})"

    assert "LookupError" in stack.execute(load)["error"]
    assert read_resource(stack, file)["error"]["code"] == -32002
    assert read_resource(stack, file, key)["result"]["contents"][0]["text"] == "x"

    for wrong in (file["result_id"], "", "0" * 48):
        assert stack.http.get(f"{stack.url}?file={wrong}").status_code == 404

    for command, status in (
        (("scope", "owner", "--servers", "other"), 404),
        (("scope", "owner", "--servers", "api"), 200),
        (("revoke", "owner"), 404),
    ):
        stack.mce("key", *command)
        assert stack.http.get(file["url"]).status_code == status


def test_it_expires_and_the_public_url_is_its_base(stack):
    settings = {"MCE_CACHE_TTL_SECONDS": 1, "MCE_PUBLIC_URL": "https://mce.example/x"}

    with changed(stack, **settings):
        base, _, query = attached(stack, "'a', 'x'")["url"].partition("?")
        assert base == "https://mce.example/x"
        wait_for(lambda: stack.http.get(f"{stack.url}?{query}").is_error, "its end")


def test_files_count_against_the_quota(stack):
    key = stack.add_key("hoarder")

    with changed(stack, MCE_RESULT_QUOTA_BYTES=100_000):
        first = attached(stack, "'a', b'x' * 60_000", key)
        twice = stack.execute(HEAD + "attach('b', b'x' * 60_000)\n" * 2, key)

    assert "MCE_RESULT_QUOTA_BYTES" in twice["error"]
    assert stack.http.get(twice["files"][0]["url"]).status_code == 200
    assert stack.http.get(first["url"]).status_code == 404


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("'a', {}", "text or bytes, not dict"),
        ("b'x', 'a'", "a name first"),
        ("'a', '', 'text/html\\r\\nX: y'", "media_type must be"),
    ],
)
def test_a_mistake_is_named(stack, arguments, words):
    assert words in stack.execute(f"{HEAD}attach({arguments})")["error"]


def test_a_file_of_a_background_script_comes_with_its_result(stack):
    code = f"{HEAD}attach('b.png', {MAKE_PNG})"
    started = stack.tool("execute_code", {"code": code, "background": True})
    arguments = {"execution_id": started["execution_id"], "wait_seconds": 20}
    reply = stack.rpc("tools/call", {"name": "get_execution", "arguments": arguments})

    assert [block["type"] for block in reply["content"]] == [
        "text",
        "image",
        "resource_link",
    ]


def test_a_hostile_page_is_only_saved_by_a_browser(stack, api):
    page = f"<img src='{api.url}/img'><script>fetch('{api.url}/script')</script>"
    file = attached(stack, f"'../x.html', {page!r}, 'text/html'")
    api.on("/page", Reply(page, headers={"Content-Type": "text/html"}))

    with chromium() as browser:
        tab = browser.new_page()
        tab.set_content(f"<a href='{file['url']}'>file</a>")

        with tab.expect_download() as saved:
            tab.click("a")

        assert saved.value.suggested_filename == "x.html"
        assert saved.value.path().read_text() == page
        assert not api.requests

        # The same bytes do run when they are served as a page.
        tab.goto(api.url + "/page")
        wait_for(lambda: "/script" in [r.path for r in api.requests], "its script")


def test_mce_run_writes_files_under_safe_names(stack, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "link").symlink_to(tmp_path / "victim")
    names = ["../x.html", "/etc/x.html", ".bashrc", "-rf", "a\x1b[2Jb", "link", ".."]
    code = f"{HEAD}for name in {names!r}: attach(name, name)\nattach('p', {MAKE_PNG})"
    stack.mce("run", "-", "--files", str(folder), stdin=code)

    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert (folder / "p").read_bytes() == PNG
    assert sorted(path.name for path in folder.iterdir()) == sorted(
        ["x.html", "2-x.html", "bashrc", "rf", "a_[2Jb", "link", "2-link", "file", "p"]
    )
