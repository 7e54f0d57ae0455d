"""Archives, buffers and asyncio, in the default image."""

import io
import tarfile
import threading
import zipfile

import pytest

from calling import WARM
from harness import Reply, describe, wait_for

AT_ONCE = 4


@pytest.fixture(scope="module")
def stack(make_module_stack, module_recorder):
    server = {"name": "api", "description": describe(), "base_url": module_recorder.url}
    return make_module_stack([server], WARM)


def run(stack, code):
    result = stack.execute(code)
    assert result["success"], result
    return result["data"]


def test_archives_are_read_and_written_in_memory(stack, api):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz") as archive:
        member = tarfile.TarInfo("app/setup.cfg")
        member.size = len(text := b"[app]\nname = shop\n")
        archive.addfile(member, io.BytesIO(text))
    api.on("/items", Reply(packed.getvalue()))

    code = """
        import bz2, configparser, io, lzma, tarfile, zipfile
        from api.functions import list_items

        with tarfile.open(fileobj=io.BytesIO(list_items())) as archive:
            text = archive.extractfile("app/setup.cfg").read()
        config = configparser.ConfigParser()
        config.read_string(lzma.decompress(lzma.compress(text)).decode())
        name = bz2.decompress(bz2.compress(config["app"]["name"].encode()))

        out = io.BytesIO()
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("name", name)
        result = out.getvalue().hex()
    """
    made = zipfile.ZipFile(io.BytesIO(bytes.fromhex(run(stack, code))))
    assert made.read("name") == b"shop"


def test_a_file_name_gets_advice(stack):
    error = stack.execute("import zipfile\nzipfile.ZipFile('a.zip', 'w')")["error"]
    assert "pass a BytesIO" in error


def test_a_document_may_have_many_headings(stack):
    text = "\n# coding: latin-1\n" + "# HELP é\n" * 300
    assert run(stack, f"result = '''{text}'''") == text


GATHERS = [
    "return await asyncio.gather(*[get_item(n) for n in ids])",
    "return await asyncio.gather(get_item(0), get_item(1), get_item(2), get_item(3))",
    "return await asyncio.gather(*(asyncio.to_thread(get_item, n) for n in ids))",
    "return await asyncio.gather(*map(limited, ids))",
    "tasks = [get_item(n) for n in ids]\n    return await asyncio.gather(*tasks)",
    "tasks = []\n    for n in ids: tasks.append(asyncio.create_task(get_item(n)))\n"
    "    return await asyncio.gather(*tasks)",
    "return [r.json() for r in await asyncio.gather(*[get_item.raw(n) for n in ids])]",
    "async with httpx.AsyncClient(base_url='https://api.mce.invalid') as client:\n"
    "        got = await asyncio.gather(*[client.get(f'/items/{n}') for n in ids])\n"
    "    return [reply.json() for reply in got]",
    "async with asyncio.TaskGroup() as group:\n"
    "        tasks = [group.create_task(get_item(n)) for n in ids]\n"
    "    return [task.result() for task in tasks]",
]


@pytest.mark.parametrize("body", GATHERS)
def test_gather_makes_its_calls_at_once(stack, api, body):
    everyone = threading.Barrier(AT_ONCE, timeout=20)

    def answer(request):
        everyone.wait()
        return {"path": request.path}

    api.on("*", answer)
    code = f"""
import asyncio, httpx
from api.functions import get_item
ids = range({AT_ONCE})
limit = asyncio.Semaphore({AT_ONCE})
async def limited(n):
    async with limit:
        await asyncio.sleep(0)
        return await get_item(n)
async def main():
    {body}
result = asyncio.run(main())
"""
    assert run(stack, code) == [{"path": f"/items/{n}"} for n in range(AT_ONCE)]


def test_a_call_without_await_gives_its_value(stack, api):
    code = """
        from asyncio import gather
        from api.functions import get_item, list_items as create_task

        async def one(n):
            return get_item(n)["ok"]

        async def main():
            return [await gather(one(1), one(2)), create_task(str(3))]
    """
    assert run(stack, code) == [[True, True], {"ok": True}]
    assert api.requests[-1].query == "q=3"


def test_gather_reports_failures_as_usual(stack, api):
    api.on("/items/1", Reply("gone", 404))
    code = """
        import asyncio
        from api.functions import get_item
        async def main():
            return await asyncio.gather(get_item(0), get_item(1), return_exceptions=%s)
    """
    good, bad = run(stack, code % True)
    assert good == {"ok": True} and "404" in bad["error"]
    assert stack.execute(code % False)["error"].startswith("line 5: HTTPStatusError")


def test_hundreds_of_calls_fit_the_sandbox(stack, api):
    code = """
        import asyncio
        from api.functions import get_item
        async def main():
            return len(await asyncio.gather(*[get_item(n) for n in range(300)]))
    """
    assert run(stack, code) == len(api.requests) == 300


@pytest.mark.parametrize(
    ("code", "verdict", "words"),
    [
        ("import yaml", "unsupported", "mce-image --with data"),
        ("import io", "unsupported", "StringIO"),
        ("import os.path", "unsupported", "split and join paths"),
        ("import yaml\nimport subprocess", "security", "subprocess"),
    ],
)
def test_the_audit_tells_a_harmless_refusal(stack, code, verdict, words):
    result = stack.execute(code)
    assert result["error_type"] == "security" and words in result["error"]

    def listed():
        lines = stack.mce("audit", "--verdict", verdict, "--json").stdout
        return result["execution_id"] in lines

    wait_for(listed, "the record")
    assert stack.metrics()[f'mce_executions_total{{verdict="{verdict}"}}'] > 0
