"""An MCP server that wants OAuth: its endpoints are found, accepted and used."""

import contextlib
import re
from urllib.parse import parse_qs

import pytest

from harness import NO_ENGINE, Reply
from harness.provider import Provider
from harness.visitor import Visitor
from test_mcp_servers import TOKEN, Scripted

ACCESS = "access: [{claim: groups, value: staff, scope: notes}]\n"


class Guarded(Scripted):
    """With an OAuth server of its own."""

    def __init__(self, api):
        super().__init__()
        self.on_call = lambda _, answer: answer | {"result": {"structuredContent": 7}}
        self.url = self.named_issuer = api.url
        self.resource = {"resource": f"{api.url}/mcp", "scopes_supported": ["a", "b"]}
        self.resource["authorization_servers"] = [api.url]
        self.metadata = {
            "issuer": api.url,
            "authorization_endpoint": f"{api.url}/authorize",
            "token_endpoint": f"{api.url}/token",
            "registration_endpoint": f"{api.url}/register",
            "code_challenge_methods_supported": ["S256"],
        }
        api.on("/mcp", self)
        api.on("/about", self.resource)
        api.on("/.well-known/oauth-authorization-server", self.metadata)
        api.on("/register", Reply({"client_id": "made"}, 201))
        api.on("/authorize", self.authorize)
        api.on("/token", {"access_token": TOKEN})

    def __call__(self, request):
        if request.headers["Authorization"] == f"Bearer {TOKEN}":
            return super().__call__(request)
        challenge = f'Bearer resource_metadata="{self.url}/about"'
        return Reply(status=401, headers={"WWW-Authenticate": challenge})

    def authorize(self, request):
        query = request.params
        back = f"{query['redirect_uri'][0]}?code=c&state={query['state'][0]}"
        return Reply(
            status=302, headers={"Location": f"{back}&iss={self.named_issuer}"}
        )


@pytest.fixture
def provider():
    with contextlib.closing(Provider()) as service:
        yield service


@pytest.fixture
def notes(recorder):
    return Guarded(recorder)


@pytest.fixture
def stack(make_stack, notes, provider):
    env = NO_ENGINE | provider.settings()
    auth = {"type": "personal_oauth2", "list_as": "alice@example.com"}
    entry = {"name": "notes", "mcp_url": f"{notes.url}/mcp", "auth": auth}
    stack = make_stack([entry], env, start=False)
    stack.set_env(MCE_OIDC_AUDIENCE=env["MCE_PUBLIC_URL"], MCE_PUBLIC_URL=stack.url)
    stack.write("swaggers.yaml", (stack.dir / "swaggers.yaml").read_text() + ACCESS)
    return stack


def connect(stack, visitor):
    page = visitor.open(stack.url + "?page=connect")
    query = re.findall(r'href="(\?[^"]*go=[^"]*)', page.text)[0]
    return visitor.open(stack.url + query.replace("&#38;", "&"))


def test_from_discovery_to_a_call(stack, notes, provider, recorder):
    stack.start().mce("server", "compile")
    alice = Visitor(stack, provider, "alice")
    code = "from notes.functions import look\nresult = look()"
    stack.execute("result = 1", alice.token)

    def sent(path):
        return [request for request in recorder.requests if request.path == path]

    assert connect(stack, alice).status_code == 503
    assert f"{notes.url}/token" in stack.mce("server", "accept", "notes").stdout

    notes.named_issuer = "another"
    assert connect(stack, alice).status_code == 403 and not sent("/token")

    notes.named_issuer = notes.url
    notes.metadata["token_endpoint"] = f"{notes.url}/moved"
    stack.mce("server", "compile")
    assert "Connected." in connect(stack, alice).text and not sent("/moved")

    stack.mce("server", "compile")
    assert stack.execute(code, alice.token)["data"] == 7
    assert stack.execute(code, provider.token("bob"))["error_type"] == "connect"

    asked, form = (
        sent("/authorize")[-1].params,
        parse_qs(sent("/token")[0].body.decode()),
    )
    assert asked["resource"] == form["resource"] == [f"{notes.url}/mcp"]
    assert asked["client_id"] == form["client_id"] == ["made"]
    assert asked["scope"] == ["a b"]
    assert [r.json()["redirect_uris"] for r in sent("/register")] == [[stack.url]]


def test_another_host_gets_a_code_only_at_a_public_address(
    stack, notes, provider, recorder
):
    notes.metadata["token_endpoint"] = f"http://localhost:{recorder.port}/token"
    stack.start().mce("server", "compile")
    stack.mce("server", "accept", "notes")
    alice = Visitor(stack, provider, "alice")
    stack.execute("result = 1", alice.token)

    assert "private, loopback or link-local" in connect(stack, alice).text
    assert "/token" not in [request.path for request in recorder.requests]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"issuer": "https://other.invalid"}, "names it as the issuer"),
        ({"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({"token_endpoint": "http://other.invalid/"}, "not a public https://"),
        ({"registration_endpoint": None}, "set client_id"),
        ({"registration_endpoint": "http://localhost:PORT/register"}, "only public"),
        ({"resource": "https://other.invalid/mcp"}, "for its own URL"),
    ],
)
def test_bad_metadata_is_refused(stack, notes, recorder, change, message):
    for key, new in change.items():
        new = new.replace("PORT", str(recorder.port)) if type(new) is str else new
        (notes.resource if key == "resource" else notes.metadata)[key] = new
    done = stack.mce("compile", check=False)

    assert done.returncode == 1 and message in done.stdout + done.stderr
    assert "/register" not in [request.path for request in recorder.requests]
