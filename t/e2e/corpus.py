"""A second, plain reading of OpenAPI, which shares nothing with the compiler."""

import functools
import json
import keyword
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")


class Loader(yaml.CSafeLoader):
    """Scalars as YAML 1.2 types them."""

    yaml_implicit_resolvers = {}


for tag, pattern, first in (
    ("null", r"~|null|Null|NULL|", [*"~nN", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"-?(0|[1-9][0-9]*)", "-0123456789"),
    ("float", r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?", "-0123456789"),
    ("merge", r"<<", "<"),
):
    Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{tag}", re.compile(f"^(?:{pattern})$"), list(first)
    )


def anchored(value, path):
    """With keys as text, and each reference naming its file in full."""
    if isinstance(value, list):
        return [anchored(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    value = {str(key): anchored(item, path) for key, item in value.items()}
    if isinstance(value.get("$ref"), str):
        name, _, pointer = value["$ref"].partition("#")
        file = (path.parent / name).resolve() if name else path
        value["$ref"] = f"file://{file}#{pointer}"
    return value


@functools.cache
def load(path):
    text = path.read_text()
    value = json.loads(text) if path.suffix == ".json" else yaml.load(text, Loader)
    return anchored(value, path)


def follow(node):
    """What a reference leads to; {} for one that is broken."""
    while isinstance(node, dict) and isinstance(node.get("$ref"), str):
        file, _, pointer = node["$ref"].removeprefix("file://").partition("#")
        node = load(Path(file))
        for token in pointer.split("/")[1:]:
            token = unquote(token).replace("~1", "/").replace("~0", "~")
            node = node[int(token)] if isinstance(node, list) else node.get(token, {})
    return node


def snake(text):
    text = re.sub(r"([A-Z]+)([A-Z][a-z])", r"\1_\2", text)
    text = re.sub(r"([a-z\d])([A-Z])", r"\1_\2", text)
    return re.sub(r"[^a-zA-Z0-9]+", "_", text).strip("_").lower()


def identifier(text, before_digit):
    name = snake(text)
    name = before_digit + name if name[:1].isdigit() else name
    return name + "_" if keyword.iskeyword(name) else name


@dataclass
class Operation:
    method: str
    path: str
    root: dict[str, Any] = field(repr=False)
    item: dict[str, Any] = field(repr=False)
    node: dict[str, Any] = field(repr=False)

    @property
    def name(self):
        text = self.node.get("operationId") or f"{self.method.lower()}_{self.path}"
        return identifier(text, "fn_")

    @property
    def is_swagger(self):
        return "swagger" in self.root

    @functools.cached_property
    def parameters(self):
        """The operation's own win, in the place of the path item's."""
        declared = self.item.get("parameters", []) + self.node.get("parameters", [])
        found = {(p["in"], p["name"]): p for p in map(follow, declared)}
        for name in re.findall(r"{(.*?)}", self.path):
            found.setdefault(("path", name), {"in": "path", "name": name})
        return list(found.values())

    def old_signature(self):
        """What the Python MCE's function took, up to json_body; None if it broke."""
        first = {}
        for parameter in self.parameters:
            first.setdefault(parameter["name"], parameter)
        ordered = sorted(
            first.values(), key=lambda p: not p.get("required", p["in"] == "path")
        )
        names = [identifier(parameter["name"], "p_") for parameter in ordered]
        return names if len(set(names)) == len(names) else None

    def media_types(self):
        """Those that the body may have, each with its Media Type Object."""
        if not self.is_swagger:
            return follow(self.node.get("requestBody", {})).get("content", {})
        listed = self.node.get("consumes", self.root.get("consumes"))
        return dict.fromkeys(listed or ["*/*"], {})


def operations(path):
    root = load(path)
    for route, item in root.get("paths", {}).items():
        item = follow(item)
        for method, node in item.items():
            if method in METHODS:
                yield Operation(method.upper(), route, root, item, follow(node))
