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


def read_task(line):
    server, query, steps = line.split("\t")
    return (
        server,
        query,
        [{f"{server}.{name}" for name in step.split("|")} for step in steps.split()],
    )


def read_rows(name, read=read_row):
    lines = (Path(__file__).parent / f"data/search_{name}.tsv").read_text().splitlines()
    return [read(line) for line in lines if not line.startswith("#")]


SPLIT = {name: read_rows(name) for name in ("queries", "tasks", "agent")}

HALVES = {
    "tuning": {name: rows[::2] for name, rows in SPLIT.items()}
    | {"tuning": read_rows("tuning")},
    "held-out": {name: rows[1::2] for name, rows in SPLIT.items()},
}

SUPPLIERS = "\nThese supply ids for the functions above:\n"

TASKS = read_rows("steps", read_task)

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

    steps = [step for _, _, steps in TASKS for step in steps]

    for label in set().union(*steps, *(labels for _, _, labels in rows)):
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


def search(stack, **arguments):
    """The names of the hits, and of their suppliers."""
    parts = stack.tool("search_functions", arguments).partition(SUPPLIERS)
    return [[x.partition("(")[0] for x in part.splitlines()] for part in parts[::2]]


@pytest.mark.parametrize(
    ("half", "way", "least"),
    [
        ("tuning", "server given", 0.93),
        ("tuning", "server in the query", 0.93),
        ("tuning", "no server", 0.80),
        ("held-out", "server given", 0.92),
        ("held-out", "server in the query", 0.90),
        ("held-out", "no server", 0.70),
    ],
)
def test_one_reply_has_every_function_of_a_task(stack, half, way, least):
    results = []
    for server, query, steps in TASKS[half == "held-out" :: 2]:
        hits, suppliers = search(stack, **WAYS[way](server, query))
        assert len(suppliers) <= 4
        assert len({*hits, *suppliers}) == len(hits) + len(suppliers)
        results.append(all(step & {*hits, *suppliers} for step in steps))

    print(f"whole tasks, {half}, {way}: {sum(results)} of {len(results)}")
    assert sum(results) >= least * len(results)


@pytest.mark.parametrize("query", ["close an issue", "assign issue to someone"])
def test_changing_a_field_is_an_update_and_shows_its_body(stack, query):
    reply = stack.tool("search_functions", {"query": query, "server": "gitea"})

    assert reply.startswith("gitea.issue_edit_issue(owner, repo, index, body=None) - ")


def test_get_functions_names_the_source_of_each_id(stack):
    reply = stack.tool("get_functions", {"functions": ["gitea.issue_add_label"]})

    assert reply.endswith(
        "Likely sources of ids:\n"
        "  index: issue_list_issues\n"
        '  body["labels"]: issue_list_labels\n'
    )


def test_a_reply_without_a_hit_asks_for_english_and_lists_tags(stack):
    one = stack.tool("search_functions", {"query": "Haustierfutter", "server": "gitea"})
    every = stack.tool("search_functions", {"query": "Haustierfutter"})

    assert "in English" in one
    assert "Tags: repository (" in one
    assert "petstore" not in one
    assert all(f"\n# {name}: " in every for name in DESCRIPTIONS)
    assert len(every.encode()) < 8000
