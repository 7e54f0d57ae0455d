"""A name keeps its operation, and a retired name is never given to another."""

import json
import random
import shutil
import unicodedata

import pytest

from harness import NO_ENGINE, describe, operation

DRAFTS, NOTES, ACCOUNTS = (
    ("remove", "DELETE", f"/{kind}/{{id}}") for kind in ("drafts", "notes", "accounts")
)


def description(operations):
    return describe(*(operation(*each) for each in operations))


@pytest.fixture
def folder(make_stack):
    def make(*names, operations=(DRAFTS,)):
        servers = [{"name": name, "swagger_url": "api.json"} for name in names]
        stack = make_stack(servers, NO_ENGINE, start=False, with_key=False)
        stack.write("api.json", json.dumps(description(operations)))
        return stack

    return make


def functions(stack, *operations, module="api"):
    """Each function's path, once these operations are compiled."""
    if operations:
        stack.write("api.json", json.dumps(description(operations)))
    stack.mce("compile")
    text = (stack.dir / f"compiled/{module}/manifest.json").read_text()
    return {each["name"]: each["path"] for each in json.loads(text)["functions"]}


def modules(stack):
    stack.mce("compile")
    return sorted(path.name for path in (stack.dir / "compiled").iterdir())


def as_the_first_release_left_it(stack):
    shutil.rmtree(stack.dir / "state/names", ignore_errors=True)


def test_a_cached_script_keeps_its_operation(make_stack, recorder):
    server = {"name": "api", "swagger_url": "api.json", "base_url": recorder.url}
    files = {"api.json": json.dumps(description([DRAFTS, NOTES]))}
    stack = make_stack([server], files=files)
    first = stack.execute("from api.functions import remove\nresult = remove(id='7')")

    stack.write("api.json", json.dumps(description([ACCOUNTS, DRAFTS, NOTES])))
    stack.mce("server", "compile", "api")  # returns once the helper serves it
    assert stack.execute("from api.functions import remove_3\nremove_3('8')")["success"]
    stack.tool("run_cached_code", {"cache_id": first["cache_id"]})

    paths = [request.path for request in recorder.requests]
    assert paths == ["/drafts/7", "/accounts/8", "/drafts/7"]


@pytest.mark.parametrize(
    ("before", "after", "names"),
    [
        ([DRAFTS], [ACCOUNTS, DRAFTS], {"remove": DRAFTS, "remove_2": ACCOUNTS}),
        ([DRAFTS, NOTES], [NOTES], {"remove_2": NOTES}),
        ([DRAFTS, NOTES], [ACCOUNTS], {"remove_3": ACCOUNTS}),
        ([DRAFTS], [NOTES], {"remove": NOTES}),
        (
            [("getUser", "GET", "/a"), ("get_user", "GET", "/b")],
            [("get_user", "GET", "/a"), ("getUser", "GET", "/c")],
            {"get_user": ("/c",), "get_user_2": ("/a",)},
        ),
        (
            [("", "GET", "/a-b")],
            [("", "GET", "/a/b"), ("", "GET", "/a-b")],
            {"get_a_b": ("/a-b",), "get_a_b_2": ("/a/b",)},
        ),
        ([("", "GET", "/a/{x}")], [("", "GET", "/a/{y}")], {"get_a_x": ("/a/{y}",)}),
        ([("old", "GET", "/a")], [("new", "GET", "/a")], {"new": ("/a",)}),
    ],
)
def test_a_change_of_the_description(folder, before, after, names):
    stack = folder("api")
    functions(stack, *before)
    stack.mce("clean")
    assert functions(stack, *after) == {name: op[-1] for name, op in names.items()}


def test_no_name_ever_moves(folder):
    stack, rng, meanings = folder("api"), random.Random(12), {}
    pool = [(rng.choice(["a", "a", "a_2"]), "GET", f"/p{n}") for n in range(12)]
    always = [("a", "GET", "/w"), ("a", "GET", "/x"), ("a_2", "GET", "/y")]
    always.append(("a_2", "GET", "/z"))

    for _ in range(25):
        chosen = rng.sample(pool, rng.randrange(8)) + always
        rng.shuffle(chosen)
        for name, path in functions(stack, *chosen).items():
            assert meanings.setdefault(name, path) == path

    assert len(set(meanings.values())) == len(meanings) == 16


@pytest.mark.parametrize("then", [None, "clean", "compiled", "state"])
def test_the_first_releases_names_stay(folder, then):
    odd = [("remove", "DELETE", f"/{kind}/{{id}}#all") for kind in "ab"]
    stack = folder("api")
    before = functions(stack, DRAFTS, NOTES, *odd, ("list", "GET", "/v1"))
    as_the_first_release_left_it(stack)

    if then == "clean":
        stack.mce("clean")
    elif then:
        shutil.rmtree(stack.dir / then)

    after = functions(stack, ACCOUNTS, *odd[::-1], NOTES, ("list", "GET", "/v2"))
    del before["remove"]
    assert after == before | {"list": "/v2", "remove_5": ACCOUNTS[2]}


@pytest.mark.parametrize(
    ("text", "words"), [("{", "is damaged"), ('{"version": 2}', "later version")]
)
def test_names_that_cannot_be_read_stop_the_compile(folder, text, words):
    stack = folder("api")
    functions(stack)
    stack.write("state/names/api.json", text)
    done = stack.mce("compile", check=False)
    assert done.returncode == 1 and words in done.stdout + done.stderr


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_names_in_other_scripts(folder, form):
    def spelled(text):
        return unicodedata.normalize(form, text)

    servers = ["Мой склад", "订单", "CRM 用户", "주문", "café"]
    ids = ["получитьСчётНовый", "获取订单", "根据ID查询", "créer"]
    stack = folder(
        *map(spelled, servers),
        operations=[(spelled(id), "GET", f"/p{n}") for n, id in enumerate(ids)],
    )

    assert modules(stack) == [
        "api_2a0db0",
        "api_5d4c87",
        "caf",
        "crm_b6d637",
        "moy_sklad",
    ]
    assert list(functions(stack, module="caf")) == [
        "poluchit_schet_novyy",
        "get_p1",
        "get_p2",
        "cr_er",
    ]


def test_a_name_that_was_compiled_from_ascii_alone_stays(folder):
    stack = folder("module", operations=[("endpoint", "GET", "/a")])
    functions(stack, module="module")
    as_the_first_release_left_it(stack)

    def configure(*names):
        servers = [{"name": name, "swagger_url": "api.json"} for name in names]
        stack.write("swaggers.yaml", json.dumps({"servers": servers}))

    configure("Склад")
    renamed = ("получить", "GET", "/a")
    assert functions(stack, renamed, module="module") == {"endpoint": "/a"}

    stack.mce("clean")
    configure("Заказы", "Склад")
    assert modules(stack) == ["module", "zakazy"]

    stack.mce("key", "add", "k", "--servers", "Склад,Заказы")
    assert "module:write,zakazy:write" in (stack.dir / "keys").read_text()
