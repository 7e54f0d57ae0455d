"""How often search_functions finds the function for a task, in real APIs."""

from pathlib import Path

import pytest

DESCRIPTIONS = {
    "alertmanager": "alertmanager.yaml",
    "discord": "discord.json",
    "docker": "docker-engine.yaml",
    "gitea": "gitea.json",
    "github": "github.json",
    "kubernetes": "kubernetes.json",
    "slack": "slack-web.json",
    "spotify": "spotify.yaml",
    "stripe": "stripe.yaml",
    "twilio": "twilio-api-v2010.json",
}

LINES = (Path(__file__).parent / "data/search_queries.tsv").read_text().splitlines()
QUERIES = [line.split("\t") for line in LINES if not line.startswith("#")]
HALVES = {"tuning": QUERIES[0::2], "held-out": QUERIES[1::2]}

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
    for server, _, labels in QUERIES:
        for label in labels.split():
            reply = stack.tool("search_functions", {"query": label, "server": server})
            assert reply.startswith(f"{server}.{label}("), label


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize(
    ("way", "least"),
    [("server given", 0.9), ("server in the query", 0.9), ("no server", 0.8)],
)
def test_the_right_function_is_in_the_first_five(stack, half, way, least):
    found = 0
    for server, query, labels in HALVES[half]:
        reply = stack.tool("search_functions", WAYS[way](server, query) | {"limit": 5})
        names = {line.partition("(")[0] for line in reply.splitlines()[:5]}
        found += any(f"{server}.{label}" in names for label in labels.split())

    print(f"{half}, {way}: {found} of {len(HALVES[half])}")
    assert found >= least * len(HALVES[half])
