"""
Times "mce compile" against the bare load of the same files.

    scripts/bench/compile.py [--rounds N] [FOLDER]

FOLDER holds descriptions and their INDEX.tsv. Without one, only made-up ones
are measured: the growth with the number of operations, and GraphQL.
Run "make build/mce tools" first. The exit
status is 1 if a target is missed.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import graphql

BUILD = Path(__file__).resolve().parents[2] / "build"
SLACK_MS = 100
MAX_MEMORY_MB = 256
MAX_GROWTH = 12
MAX_GRAPHQL_RATIO = 10


@dataclass
class Cost:
    ms: float
    memory_mb: float


def run(command: Sequence[object]) -> Cost:
    """Memory is that of the largest process. GNU time keeps ours out of it."""
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *map(str, command)],
        capture_output=True,
        text=True,
    )
    ms = (time.perf_counter() - start) * 1000
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed: {done.stdout}{done.stderr}")
    return Cost(ms, int(done.stderr.split()[-1]) / 1024)


def compile_once(path: Path, ref_root: Path, operations: int) -> Cost:
    server = {
        "swagger_url": str(path),
        "ref_root": str(ref_root),
        "base_url": "http://127.0.0.1:1",
    }
    return compile_server(server, path, operations)


def compile_server(server: dict[str, str], path: Path, operations: int) -> Cost:
    """In a new folder, since an unchanged description is not compiled again."""
    server = {"name": "api", **server}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "swaggers.yaml").write_text(json.dumps({"servers": [server]}))
        cost = run([BUILD / "mce", "compile", "--dir", folder])
        manifest = json.loads(Path(folder, "compiled/api/manifest.json").read_text())
    if len(manifest["functions"]) != operations:
        sys.exit(f"{path}: not all of its {operations} operations were compiled")
    return cost


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.ms for cost in costs),
        max(cost.memory_mb for cost in costs),
    )


def measure_corpus(folder: Path, rounds: int) -> bool:
    print("| Description | Operations | Load, ms | Compile, ms | Allowed, ms | MB |")
    print("|---|--:|--:|--:|--:|--:|")
    index = (folder / "INDEX.tsv").read_text().splitlines()
    passed = True

    for row in csv.DictReader(index, delimiter="\t"):
        top = folder / row["file"].partition("/")[0]
        files = [p for p in top.rglob("*") if p.is_file()] if top.is_dir() else [top]
        loads, compiles = [], []
        for _ in range(rounds):
            loads.append(run([BUILD / "tools/bare_load", *files]))
            compiles.append(
                compile_once(folder / row["file"], folder, int(row["operations"]))
            )

        load, cost = median(loads), median(compiles)
        allowed_ms = 2 * load.ms + SLACK_MS
        met = cost.ms <= allowed_ms and cost.memory_mb < MAX_MEMORY_MB
        passed &= met
        print(
            f"| {top.name}{'' if met else ' (MISSED)'} | {row['operations']} "
            f"| {load.ms:.0f} | {cost.ms:.0f} | {allowed_ms:.0f} "
            f"| {cost.memory_mb:.0f} |"
        )
    return passed


def made_up_description(count: int) -> dict[str, object]:
    """Each operation has a schema of its own, which refers to the next."""

    def thing(number: int) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/Thing{number % count}"}

    paths, schemas = {}, {}
    for n in range(count):
        content = {"content": {"application/json": {"schema": thing(n)}}}
        text = {"type": "string", "description": f"The name of thing {n}."}
        schemas[f"Thing{n}"] = {"properties": {"name": text, "next": thing(n + 1)}}
        paths[f"/things{n}/{{id}}"] = {
            "put": {
                "operationId": f"replaceThing{n}",
                "summary": f"Replace thing {n}",
                "parameters": [{"name": "id", "in": "path", "schema": text}],
                "requestBody": content,
                "responses": {"200": content},
            }
        }
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def measure_growth(rounds: int) -> bool:
    costs: dict[int, list[Cost]] = {1000: [], 10000: []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in costs:
            text = json.dumps(made_up_description(count))
            (folder / f"{count}.json").write_text(text)
        for _ in range(rounds):
            for count, found in costs.items():
                found.append(compile_once(folder / f"{count}.json", folder, count))

    small, large = map(median, costs.values())
    print(
        f"\n1,000 operations take {small.ms:.0f} ms, and 10,000 take {large.ms:.0f} ms "
        f"and {large.memory_mb:.0f} MB: {large.ms / small.ms:.1f} times as long "
        f"(at most {MAX_GROWTH})."
    )
    return large.ms <= MAX_GROWTH * small.ms


def made_up_schema(count: int) -> str:
    """As in GitHub's: six types for each thing, which refer to each other."""
    text = "Says what this is, in about as many words as a public schema would use."
    paging = " ".join(
        f'"{text}" {argument}'
        for argument in ("first: Int", "last: Int", "after: String", "before: String")
    )
    parts = [
        "interface Node { id: ID! } type Query { node(id: ID!): Node }",
        "type PageInfo { hasNextPage: Boolean! endCursor: String } type Mutation",
    ]
    for n in range(count):
        scalars = " ".join(f'"{text}" detail{n}x{k}: String' for k in range(8))
        lists = " ".join(
            f'"{text}" related{k}({paging}): Thing{(n * 7 + k) % count}Connection!'
            for k in range(4)
        )
        parts.append(f"""
            "{text}" type Thing{n} implements Node {{
                id: ID! state: Thing{n}State! {scalars} {lists} }}
            enum Thing{n}State {{ OPEN CLOSED MERGED }}
            type Thing{n}Edge {{ cursor: String! node: Thing{n} }}
            type Thing{n}Connection {{ totalCount: Int! pageInfo: PageInfo!
                nodes: [Thing{n}] edges: [Thing{n}Edge] }}
            input Thing{n}Input {{ id: ID! {scalars} }}
            type Thing{n}Payload {{ clientMutationId: String thing: Thing{n} }}
            extend type Query {{ "{text}" things{n}({paging}): Thing{n}Connection! }}
            extend type Mutation {{
                "{text}" updateThing{n}(input: Thing{n}Input!): Thing{n}Payload }}
        """)
    return "\n".join(parts)


def measure_graphql(rounds: int) -> bool:
    """Both forms are held against cJSON's load of the introspection."""
    count = 250
    sdl = made_up_schema(count)
    costs: dict[str, list[Cost]] = {"schema.json": [], "schema.graphql": []}
    loads = []
    with tempfile.TemporaryDirectory() as name:
        answer = graphql.introspection_from_schema(graphql.build_schema(sdl))
        Path(name, "schema.json").write_text(json.dumps(answer))
        Path(name, "schema.graphql").write_text(sdl)
        for _ in range(rounds):
            loads.append(run([BUILD / "tools/bare_load", Path(name, "schema.json")]))
            for file, found in costs.items():
                path = Path(name, file)
                server = {
                    "graphql_url": "http://127.0.0.1:1",
                    "graphql_schema": str(path),
                }
                found.append(compile_server(server, path, 2 * count + 1))

    load = median(loads)
    print(f"\n| GraphQL, {6 * count:,} types | Load, ms | Compile, ms | Ratio | MB |")
    print("|---|--:|--:|--:|--:|")
    for file, found in costs.items():
        cost = median(found)
        print(
            f"| {file} | {load.ms:.0f} | {cost.ms:.0f} | {cost.ms / load.ms:.1f} "
            f"| {cost.memory_mb:.0f} |"
        )
    return all(median(c).ms < MAX_GRAPHQL_RATIO * load.ms for c in costs.values())


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("folder", type=Path, nargs="?")
    args = parser.parse_args()

    passed = args.folder is None or measure_corpus(args.folder.resolve(), args.rounds)
    passed &= measure_graphql(args.rounds)
    return 0 if measure_growth(args.rounds) and passed else 1


if __name__ == "__main__":
    sys.exit(main())
