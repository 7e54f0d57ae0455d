"""What an operator does first: a folder, a server, its secret and a test."""

import json
import subprocess

import pytest
import yaml

from harness import BUILD, NO_ENGINE, Reply, operation

GITEA_LIKE = {
    "swagger": "2.0",
    "info": {"title": "Forge API", "version": "1"},
    "basePath": "/api/v1",
    "securityDefinitions": {
        "AccessToken": {"type": "apiKey", "in": "query", "name": "access_token"},
        "HeaderToken": {"type": "apiKey", "in": "header", "name": "Authorization"},
    },
    "paths": {"/version": {"get": operation("getVersion", "GET", "/version")[2]}},
}


@pytest.fixture
def folder(make_stack):
    files = {"forge.json": json.dumps(GITEA_LIKE)}
    return make_stack([], NO_ENGINE, start=False, files=files, with_key=False)


def entries(folder):
    return yaml.safe_load((folder.dir / "swaggers.yaml").read_text())["servers"]


def test_a_server_is_set_up_and_tested_without_a_helper(folder, recorder):
    added = folder.mce("server", "add", "forge.json", "--base-url", recorder.url)
    folder.mce("secret", "set", "FORGE_API_KEY", stdin="token 0123456789")
    folder.mce("server", "test", "forge")

    assert "now set FORGE_API_KEY" in added.stdout
    assert [(r.target, r.headers["Authorization"]) for r in recorder.requests] == [
        ("/api/v1/version", "token 0123456789")
    ]
    assert folder.mce_json("server", "list")[0]["state"] == "ready"
    assert folder.mce_json("secret", "list")[0]["state"] == "set"
    assert folder.mce("status", check=False).returncode == 3

    recorder.on("/api/v1/version", Reply({}, 404))
    missing = folder.mce("server", "test", "forge", check=False)
    assert missing.returncode == 1 and "check its base URL" in missing.stderr

    folder.mce("server", "edit", "forge", "--base-url", "https://forge.example/")
    assert entries(folder)[0]["base_url"] == "https://forge.example/api/v1"
    folder.mce("server", "edit", "forge", "--base-url", "https://forge.example/v2")
    assert entries(folder)[0]["base_url"] == "https://forge.example/v2"

    folder.start_helper()
    actions = {entry["description"].split()[0] for entry in folder.mce_json("audit")}
    assert {"server.add", "server.edit", "secret.set"} <= actions


def test_a_missing_base_url_blames_no_line(folder):
    unnamed = folder.mce("server", "add", "forge.json", check=False)
    wrong = folder.mce("server", "add", "forge.json", "--base-url", "x", check=False)

    assert unnamed.returncode == 1 and "give --base-url" in unnamed.stderr
    assert "base_url" in wrong.stderr and "swaggers.yaml:" not in wrong.stderr


def test_a_fault_in_the_folder_is_named_without_a_helper(folder):
    folder.write("swaggers.yaml", "servers:\n  - name: a\n")
    listed = folder.mce("server", "list", check=False)

    assert listed.returncode == 1 and "swaggers.yaml:2" in listed.stderr


def test_a_folder_named_nginx_is_not_the_program(folder):
    (folder.dir / "bin/nginx").mkdir(parents=True)
    doctor = subprocess.run(
        [BUILD / "mce", "doctor", "--dir", folder.dir],
        env={"PATH": f"{folder.dir}/bin:/usr/bin:/usr/sbin"},
        capture_output=True,
        text=True,
    )

    assert "nginx" in doctor.stdout
    assert f"{folder.dir}/bin" not in doctor.stdout + doctor.stderr


def test_run_prints_a_large_value_whole(folder):
    folder.start_helper()
    printed = folder.mce("run", "-", stdin="result = list(range(300_000))").stdout

    assert json.loads(printed) == list(range(300_000))
