"""Real identity providers on loopback: Glewlwyd, and django-oauth-toolkit."""

import contextlib
import gzip
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from harness.provider import make_key
from harness.system import ROOT, free_port, listening, stop, wait_for

GLEWLWYD = ROOT / ".deps/glewlwyd/usr"
PASSWORD = "password"

GLEWLWYD_CONFIG = """
port={port}
bind_address="127.0.0.1"
external_url="http://127.0.0.1:{port}"
api_prefix="api"
login_url="login.html"
cookie_secure=0
log_mode="console"
log_level="WARNING"
user_module_path="{lib}/user"
client_module_path="{lib}/client"
user_auth_scheme_module_path="{lib}/scheme"
plugin_module_path="{lib}/plugin"
database={{type="sqlite3"; path="g.db"}}
"""

GROUPS = """
UPDATE g_user_module_instance SET gumi_parameters = json_set(gumi_parameters,
    '$."data-format".groups', json('{"multiple": true, "read": true, "write": true}'))
"""


class _Program:
    def __init__(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="mce-idp-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def _start(self, *command: Any) -> None:
        with open(self.dir / "log", "wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.dir, stdout=log, stderr=log
            )

        def ready() -> bool:
            if self.process.poll() is not None:
                raise RuntimeError((self.dir / "log").read_text())
            return listening(self.port)

        wait_for(ready, "the provider", 60)

    def close(self) -> None:
        stop(self.process)
        shutil.rmtree(self.dir)


class Glewlwyd(_Program):
    """It issues JWTs for `audience` to whoever asks for the scope "mcp"."""

    def __init__(self, audience: str) -> None:
        super().__init__()
        self.issuer = f"{self.url}/api/oidc"
        schema = GLEWLWYD / "share/doc/glewlwyd/database/init.sqlite3.sql.gz"
        with contextlib.closing(sqlite3.connect(self.dir / "g.db")) as db:
            db.executescript(gzip.decompress(schema.read_bytes()).decode() + GROUPS)

        config = GLEWLWYD_CONFIG.format(port=self.port, lib=GLEWLWYD / "lib/glewlwyd")
        (self.dir / "config").write_text(config)
        self._start(GLEWLWYD / "bin/glewlwyd", "-c", "config")
        self.admin = self.log_in("admin")
        self.add("scope", name="mcp", password_required=True)
        self._add_plugin(audience)

    def _add_plugin(self, audience: str) -> None:
        key = make_key()
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        public = key.public_key().public_bytes(
            Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
        )
        switches = """auth-type-code-enabled auth-type-refresh-enabled allow-non-oidc
            pkce-allowed pkce-required resource-allowed"""
        parameters = dict.fromkeys(switches.split(), True) | {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": private.decode(),
            "cert": public.decode(),
            "resource-scope": {"mcp": [audience]},
            "additional-parameters": [
                {"user-parameter": name, "token-parameter": name}
                for name in ("groups", "username")
            ],
        }
        names = {"module": "oidc", "name": "oidc", "display_name": "oidc"}
        self.add("mod/plugin", **names, parameters=parameters)

    def add(self, kind: str, **members: Any) -> None:
        self.admin.post(f"/{kind}/", json=members).raise_for_status()

    def add_person(self, name: str, group: str) -> None:
        scopes = ["mcp", "openid"]
        self.add("user", username=name, password=PASSWORD, scope=scopes, groups=[group])

    def add_client(self, name: str, redirect_uri: str, secret: str = "") -> None:
        more = {
            "password": secret,
            "token_endpoint_auth_method": ["client_secret_basic"],
        }
        self.add(
            "client",
            client_id=name,
            confidential=bool(secret),
            redirect_uri=[redirect_uri],
            authorization_type=["code", "refresh_token"],
            **(more if secret else {}),
        )

    def log_in(self, name: str) -> httpx.Client:
        """A browser's session; its requests go below /api."""
        session = httpx.Client(base_url=f"{self.url}/api", trust_env=False)
        login = {"username": name, "password": PASSWORD}
        session.post("/auth/", json=login).raise_for_status()
        return session

    def authorize(self, name: str, url: str) -> str:
        """Logs in and consents.  Gives the URL that the browser is sent back to."""
        query = httpx.URL(url).params
        with contextlib.closing(self.log_in(name)) as session:
            grant = {"scope": query["scope"]}
            session.put(f"/auth/grant/{query['client_id']}", json=grant)
            return session.get(url + "&g_continue").headers["Location"]


class Django(_Program):
    """It issues opaque tokens; see django_provider.py."""

    def __init__(self) -> None:
        super().__init__()
        script = Path(__file__).with_name("django_provider.py")
        self._start(sys.executable, "-P", script, str(self.port))
