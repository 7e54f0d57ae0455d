"""Real APIs from Debian's packages, on loopback."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx

from harness.system import free_port, stop, wait_for


class Service:
    def __init__(self, program: str, config: str, *args: str) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="mce-api-"))
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        (self.dir / "config.yml").write_text(config.replace("ADDRESS", address))
        with open(self.dir / "log", "wb") as log:
            self.process = subprocess.Popen(
                [program, "--config.file=config.yml", *args]
                + [f"--web.listen-address={address}"],
                cwd=self.dir,
                stdout=log,
                stderr=log,
            )
        try:
            wait_for(self._ready, program)
        except BaseException:
            self.close()
            raise

    def _ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError((self.dir / "log").read_text())
        try:
            return httpx.get(f"{self.url}/-/ready", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def close(self) -> None:
        stop(self.process)
        shutil.rmtree(self.dir)


def start_prometheus() -> Service:
    """It scrapes itself; its API is below /api/v1."""
    config = """
        global: {scrape_interval: 1s}
        scrape_configs: [{job_name: self, static_configs: [{targets: [ADDRESS]}]}]
    """
    return Service("prometheus", config, "--storage.tsdb.path=data")


def start_alertmanager() -> Service:
    """Its API is below /api/v2."""
    config = "{route: {receiver: nobody}, receivers: [{name: nobody}]}"
    return Service(
        "prometheus-alertmanager",
        config,
        "--storage.path=data",
        "--cluster.listen-address=",
    )
