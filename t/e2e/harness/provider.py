"""An identity provider that signs whatever it is told to, and records requests."""

import hashlib
import secrets
import time
from typing import Any
from urllib.parse import parse_qs

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.utils import base64url_encode

from harness.recorder import Recorder, Reply, Request

AUDIENCE = "https://mce.example.com/mcp"


def make_key(algorithm: str = "RS256", bits: int = 2048) -> Any:
    if algorithm.startswith("ES"):
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, bits)


class Provider(Recorder):
    def __init__(self) -> None:
        super().__init__()
        self.keys: dict[str, Any] = {"rsa": make_key(), "ec": make_key("ES256")}
        self.opaque: dict[str, dict[str, Any]] = {}
        self.metadata = {"issuer": self.url} | {
            name: f"{self.url}/{path}"
            for name, path in (
                ("jwks_uri", "keys"),
                ("authorization_endpoint", "authorize"),
                ("token_endpoint", "token"),
                ("introspection_endpoint", "introspect"),
            )
        }
        self.on("/.well-known/openid-configuration", lambda _: self.metadata)
        self.on("/keys", self._public_keys)
        self.on("/introspect", self._introspect)
        self.on("/authorize", self._authorize)
        self.on("/token", self._redeem)

        # Whom /authorize signs in, and what is to differ in the ID token.
        self.visitor = "alice"
        self.id_claims: dict[str, Any] = {}
        self._codes: dict[str, tuple[str, dict[str, list[str]]]] = {}

    def _public_keys(self, _: Request) -> Any:
        keys = []
        for name, key in self.keys.items():
            kind = "RS256" if isinstance(key, rsa.RSAPrivateKey) else "ES256"
            public = jwt.get_algorithm_by_name(kind).to_jwk(key.public_key(), True)
            keys.append(public | {"kid": name})
        return {"keys": keys}

    def _introspect(self, request: Request) -> Any:
        (token,) = parse_qs(request.body.decode())["token"]
        return self.opaque.get(token, {"active": False})

    def _authorize(self, request: Request) -> Reply:
        query, code = request.params, secrets.token_hex()
        self._codes[code] = self.visitor, query
        back = f"{query['redirect_uri'][0]}?code={code}&state={query['state'][0]}"
        return Reply(status=302, headers={"Location": back})

    def _redeem(self, request: Request) -> Any:
        form = parse_qs(request.body.decode())
        if "subject_token" in form:
            return self.exchange(form)
        subject, query = self._codes.pop(form["code"][0], ("", {}))
        proof = base64url_encode(
            hashlib.sha256(form["code_verifier"][0].encode()).digest()
        )
        if query.get("code_challenge") != [proof.decode()]:
            return Reply({"error": "invalid_grant"}, 400)
        claims: dict[str, Any] = {"aud": "pages", "nonce": query["nonce"][0]}
        return {"id_token": self.token(subject, **claims | self.id_claims)}

    def exchange(self, form: dict[str, list[str]]) -> Any:
        """RFC 8693."""
        claims = jwt.decode(
            form["subject_token"][0], options={"verify_signature": False}
        )
        token = f"exchanged-{claims['sub']}-for-{form['audience'][0]}"
        return {"access_token": token, "expires_in": 600}

    def settings(self) -> dict[str, str]:
        return {
            "MCE_PUBLIC_URL": AUDIENCE,
            "MCE_OIDC_ISSUER": self.url,
            "MCE_OIDC_CLIENT_ID": "pages",
            "MCE_OIDC_CLIENT_SECRET": "marker-client-secret",
        }

    def claims(self, subject: str = "alice", **more: Any) -> dict[str, Any]:
        """A member that is None is left out."""
        claims = {
            "iss": self.url,
            "aud": AUDIENCE,
            "sub": subject,
            "exp": int(time.time()) + 600,
            "email": f"{subject}@example.com",
            "email_verified": True,
            "groups": ["staff"],
        }
        return {k: v for k, v in (claims | more).items() if v is not None}

    def token(
        self,
        subject: str = "alice",
        *,
        algorithm: str = "RS256",
        key: Any = None,
        header: dict[str, Any] | None = None,
        **more: Any,
    ) -> str:
        header = {"kid": "ec" if algorithm.startswith("ES") else "rsa"} | (header or {})
        key = key or self.keys[header["kid"]]
        return jwt.encode(self.claims(subject, **more), key, algorithm, header)

    def count(self, path: str) -> int:
        return sum(request.path == path for request in self.requests)
