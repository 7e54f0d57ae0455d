"""How often search_functions finds the function for a task, in real APIs."""

from pathlib import Path

import pytest

DESCRIPTIONS = {
    "alertmanager": "alertmanager.yaml",
    "digitalocean": "digitalocean/DigitalOcean-public.v2.yaml",
    "discord": "discord.json",
    "docker": "docker-engine.yaml",
    "gitea": "gitea.json",
    "github": "github.json",
    "keycloak": "keycloak-admin.json",
    "kubernetes": "kubernetes.json",
    "openai": "openai.yaml",
    "petstore": "petstore-3.yaml",
    "prometheus": "prometheus.yaml",
    "slack": "slack-web.json",
    "spotify": "spotify.yaml",
    "stripe": "stripe.yaml",
    "twilio": "twilio-api-v2010.json",
}


def read_rows(name):
    lines = (Path(__file__).parent / f"data/search_{name}.tsv").read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


SETS = {name: read_rows(name) for name in ("queries", "tasks")}

WAYS = {
    "server given": lambda server, query: {"query": query, "server": server},
    "server in the query": lambda server, query: {"query": f"{query} {server}"},
    "no server": lambda server, query: {"query": query},
}


@pytest.fixture(scope="module")
def stack(make_module_stack, shared):
    return make_module_stack(
        [
            {
                "name": name,
                "swagger_url": str(shared / "openapi" / file),
                "base_url": "http://127.0.0.1:1",
            }
            for name, file in DESCRIPTIONS.items()
        ]
    )


def test_every_label_is_a_function(stack):
    for server, _, labels in SETS["queries"] + SETS["tasks"]:
        for label in labels.split():
            reply = stack.tool("search_functions", {"query": label, "server": server})
            assert reply.startswith(f"{server}.{label}("), label


def is_found(stack, way, server, query, labels):
    reply = stack.tool("search_functions", WAYS[way](server, query) | {"limit": 5})
    names = {line.partition("(")[0] for line in reply.splitlines()[:5]}
    return any(f"{server}.{label}" in names for label in labels.split())


@pytest.mark.parametrize(
    ("half", "way", "least"),
    [
        ("tuning", "server given", 0.95),
        ("tuning", "server in the query", 0.95),
        ("tuning", "no server", 0.85),
        ("held-out", "server given", 0.9),
        ("held-out", "server in the query", 0.9),
        ("held-out", "no server", 0.76),
    ],
)
def test_the_right_function_is_in_the_first_five(stack, half, way, least):
    results = []
    for name, rows in SETS.items():
        found = [is_found(stack, way, *row) for row in rows[half == "held-out" :: 2]]
        print(f"{name}, {half}, {way}: {sum(found)} of {len(found)}")
        results += found

    assert sum(results) >= least * len(results)
