"""The helper takes up the operator's files whole, and promptly."""

import json
import threading

import pytest

from harness import NO_ENGINE, describe, operation, wait_for

WRITE = "from shop.functions import delete_item\nresult = delete_item(id='1')"


def functions(stack, server):
    listed = stack.mce("server", "functions", server, "--json", check=False)
    return listed.stdout


def fault(stack):
    return json.loads(stack.mce("status", "--json", check=False).stdout)["folder_fault"]


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    shop = {
        "name": "shop",
        "description": describe(),
        "base_url": module_recorder.url,
        "auth_header": "Bearer ${TOKEN}",
        "is_read_only": "${READ_ONLY:-false}",
    }
    env = NO_ENGINE | {"TOKEN_FILE": "token", "READ_ONLY": "true"}
    return make_module_stack([shop], env, files={"token": "0123456789abcdef\n"})


@pytest.mark.parametrize("name", ["swaggers.yaml", ".env", "keys", "token"])
def test_a_file_counts_only_once_it_is_closed(stack, api, name):
    path = stack.dir / name
    text = path.read_text()
    cut = text.rstrip().rfind("\n") + 1

    with path.open("w") as file:
        file.write(text[:cut])
        file.flush()
        wait_for(lambda: "still open for writing" in fault(stack), "the fault")

        assert not stack.execute(WRITE)["success"]
        assert stack.execute("from shop.functions import get_item\nget_item(id='1')")
        assert [(r.method, r.headers["Authorization"]) for r in api.requests] == [
            ("GET", "Bearer 0123456789abcdef")
        ]
        file.write(text[cut:])

    wait_for(lambda: not fault(stack), "the whole file")


@pytest.mark.parametrize("text", ["", "\n# nothing\n", None])
def test_an_empty_or_missing_list_of_servers_is_refused(stack, text):
    path = stack.dir / "swaggers.yaml"
    before = path.read_text()

    path.unlink() if text is None else stack.write(path.name, text)
    wait_for(lambda: "swaggers.yaml" in fault(stack), "the fault")
    assert "get_item" in functions(stack, "shop")

    stack.write(path.name, before)
    wait_for(lambda: not fault(stack), "the whole file")


def test_an_empty_key_list_admits_nobody(stack):
    before = (stack.dir / "keys").read_text()
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}

    (stack.dir / "keys").write_text("")
    wait_for(lambda: stack.post(ping).status_code == 401, "a refusal")

    stack.write("keys", before, 0o600)
    wait_for(lambda: stack.post(ping).status_code == 200, "admission")


def test_a_host_that_hangs_holds_up_no_local_description(make_stack, recorder):
    asked, released, answered = (threading.Event() for _ in range(3))

    def hang(_):
        asked.set()
        released.wait(10)
        answered.set()
        return describe()

    local = {"name": "shop", "description": describe(), "base_url": recorder.url}
    remote = {"name": "slow", "swagger_url": recorder.url + "/api.json"}
    recorder.on("/api.json", hang)
    stack = make_stack([local], NO_ENGINE)
    stack.set_servers([remote, local])
    assert asked.wait(10)

    edited = describe(operation("brandNew", "GET", "/new"))
    stack.write("apis/shop.json", json.dumps(edited))
    wait_for(lambda: "brand_new" in functions(stack, "shop"), "the edit")

    assert not answered.is_set()
    released.set()
