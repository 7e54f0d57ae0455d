"""A real Gitea on loopback, with one user."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import httpx

from harness.system import ROOT, free_port, stop, wait_for

PROGRAM = ROOT / ".deps/gitea/bin/gitea"
PASSWORD = "a-password-for-tests"

CONFIG = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    owner = "owner"

    def __init__(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="mce-api-"))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        (self.dir / "app.ini").write_text(CONFIG.format(port=port))
        self._command: list[str | Path] = [
            PROGRAM,
            "-w",
            self.dir,
            "-c",
            self.dir / "app.ini",
        ]
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(self.dir)}

        self._run("migrate")
        self.token = self.add_user(self.owner)
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"token {self.token}"},
            trust_env=False,
            timeout=60,
        )
        with open(self.dir / "output", "wb") as log:
            self.process = subprocess.Popen(
                [*self._command, "web"], env=self._environment, stdout=log, stderr=log
            )
        try:
            wait_for(self._ready, "Gitea", 60)
        except BaseException:
            self.close()
            raise

    def _run(self, *args: str) -> str:
        command = [*self._command, *args]
        return subprocess.check_output(command, env=self._environment, text=True)

    def _ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError((self.dir / "output").read_text())
        try:
            return self.http.get("/user").is_success
        except httpx.TransportError:
            return False

    def add_user(self, name: str) -> str:
        """Gives a token with every scope."""
        self._run(
            *("admin", "user", "create", "--username", name, "--password", PASSWORD),
            *("--email", f"{name}@example.com", "--must-change-password=false"),
        )
        output = self._run(
            *("admin", "user", "generate-access-token", "--username", name),
            *("--scopes", "all", "--raw"),
        )
        return output.split()[-1]

    def server(self, name: str = "gitea", **more: Any) -> dict[str, Any]:
        """An entry for swaggers.yaml."""
        return {
            "name": name,
            "swagger_url": f"{self.url}/swagger.v1.json",
            "base_url": f"{self.url}/api/v1",
            "auth_header": f"token {self.token}",
        } | more

    def post(self, path: str, **body: Any) -> Any:
        return self.http.post(path, json=body).raise_for_status().json()

    def all(self, path: str, **query: Any) -> list[Any]:
        items: list[Any] = []
        while True:
            query |= {"limit": 50, "page": len(items) // 50 + 1}
            page = self.http.get(path, params=query).raise_for_status().json()
            items += page
            if len(page) < 50:
                return items

    def close(self) -> None:
        self.http.close()
        stop(self.process)
        shutil.rmtree(self.dir)
