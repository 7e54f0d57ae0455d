"""Sign-in at real providers."""

import asyncio
import contextlib
import re

import httpx
import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings
from mcp.client.streamable_http import streamable_http_client

from calling import server
from harness import NO_ENGINE, free_port
from harness.identity import Django, Glewlwyd

METADATA = {"server": "location /.well-known/oauth-protected-resource { mce; }"}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}

ACCESS = """
access:
  - {claim: groups, value: dev, scope: git}
  - {claim: groups, value: sales, scope: "crm:read"}
  - {claim: username, value: alice, scope: "git:read"}
"""


def make(make_stack, recorder):
    servers = [server(name, recorder.url) for name in ("git", "crm")]
    stack = make_stack(servers, NO_ENGINE, start=False, with_key=False, nginx=METADATA)
    stack.write("swaggers.yaml", (stack.dir / "swaggers.yaml").read_text() + ACCESS)
    return stack


async def list_servers_as(name, provider, url, callback):
    visits = []

    def browse(start):
        with httpx.Client(trust_env=False) as browser:
            browser.get(
                provider.authorize(name, browser.get(start).headers["Location"])
            )

    async def open_url(start):
        visits.append(asyncio.create_task(asyncio.to_thread(browse, start)))

    preset = RegisteredClient(issuer=provider.issuer, client_id="agent")
    auth = BrowserAuth(
        "a test",
        open_url=open_url,
        server_settings={
            url: ServerSettings(
                client=preset, redirect_uri=callback, allow_fixed_redirect_uri=True
            )
        },
        http_client_factory=lambda: httpx2.AsyncClient(trust_env=False),
    )

    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        reply = await client.call_tool("list_servers", {})
        await client.call_tool("execute_code", {"code": "result = 1"})

    await asyncio.gather(*visits)

    return re.findall(r"^# (\w+):", reply.content[0].text, re.M)


def test_the_official_client_signs_in_at_glewlwyd(make_stack, recorder):
    stack = make(make_stack, recorder)
    callback = f"http://127.0.0.1:{free_port()}/callback"

    with contextlib.closing(Glewlwyd(stack.url)) as provider:
        provider.add_client("agent", callback)
        provider.add_person("dana", "dev")
        provider.add_person("sam", "sales")
        stack.set_env(
            MCE_PUBLIC_URL=stack.url,
            MCE_OIDC_ISSUER=provider.issuer,
            MCE_OIDC_SCOPES="mcp",
        )
        stack.start()

        for name, wanted in (("dana", ["git"]), ("sam", ["crm"])):
            assert (
                asyncio.run(list_servers_as(name, provider, stack.url, callback))
                == wanted
            )

    people = stack.mce_json("person", "list")
    assert sorted(person["name"] for person in people) == ["person:dana", "person:sam"]


def test_opaque_tokens_of_django_oauth_toolkit(make_stack, recorder):
    stack = make(make_stack, recorder)
    audience = "https://mce.example.com/"

    with contextlib.closing(Django()) as provider:
        stack.set_env(
            MCE_PUBLIC_URL=stack.url,
            MCE_OIDC_ISSUER=provider.url,
            MCE_OIDC_AUDIENCE=audience,
            MCE_OIDC_CLIENT_ID="mce",
            MCE_OIDC_CLIENT_SECRET="password",
        )
        stack.start()

        def tokens(resource):
            form = {
                "grant_type": "password",
                "username": "alice",
                "password": "password",
            }
            return stack.http.post(
                f"{provider.url}/token/",
                data=form | {"scope": "mcp", "resource": resource},
                auth=("agent", "password"),
            ).json()

        ours, theirs = tokens(audience), tokens("https://other.example.com/")

        assert "# git: 1 function" in stack.tool(
            "list_servers", key=ours["access_token"]
        )
        assert stack.execute("result = 1", ours["access_token"])["success"]
        assert stack.post(PING, ours["refresh_token"]).status_code == 401
        assert "audience" in stack.post(PING, theirs["access_token"]).text
