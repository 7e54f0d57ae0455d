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
    "uspto": "oai-uspto.yaml",
    "weather": "open-meteo-forecast.yaml",
}


def read_row(line):
    server, query, labels = line.split("\t")
    return server, query, {x if "." in x else f"{server}.{x}" for x in labels.split()}


def read_rows(name):
    lines = (Path(__file__).parent / f"data/search_{name}.tsv").read_text().splitlines()
    return [read_row(line) for line in lines if not line.startswith("#")]


SPLIT = {name: read_rows(name) for name in ("queries", "tasks", "agent")}

HALVES = {
    "tuning": {name: rows[::2] for name, rows in SPLIT.items()}
    | {"tuning": read_rows("tuning")},
    "held-out": {name: rows[1::2] for name, rows in SPLIT.items()},
}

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
    rows = [row for sets in HALVES.values() for rows in sets.values() for row in rows]

    for label in {label for _, _, labels in rows for label in labels}:
        reply = stack.tool("search_functions", {"query": label, "limit": 1})
        assert reply.startswith(f"{label}("), label


def is_found(stack, way, server, query, labels):
    reply = stack.tool("search_functions", WAYS[way](server, query) | {"limit": 5})
    names = {line.partition("(")[0] for line in reply.splitlines()[:5]}
    return bool(names & labels)


@pytest.mark.parametrize(
    ("half", "way", "least"),
    [
        ("tuning", "server given", 0.94),
        ("tuning", "server in the query", 0.94),
        ("tuning", "no server", 0.88),
        ("held-out", "server given", 0.92),
        ("held-out", "server in the query", 0.92),
        ("held-out", "no server", 0.84),
    ],
)
def test_the_right_function_is_in_the_first_five(stack, half, way, least):
    results = []
    for name, rows in HALVES[half].items():
        found = [is_found(stack, way, *row) for row in rows]
        print(f"{name}, {half}, {way}: {sum(found)} of {len(found)}")
        results += found

    assert sum(results) >= least * len(results)
