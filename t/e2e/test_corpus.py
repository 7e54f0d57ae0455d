"""Every operation of the public descriptions, from its file to the wire."""

import ast
import csv
import json
import re
import subprocess
import traceback
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

import jsonschema
import pytest
from jsonschema_path import SchemaPath
from openapi_core import Config, OpenAPI
from openapi_core.exceptions import OpenAPIError
from openapi_core.testing import MockRequest
from werkzeug.datastructures import MultiDict

import corpus
from corpus_samples import AWKWARD_TEXT, HEADER_TEXT, flattened, sample
from corpus_wire import FORM, MULTIPART, check_request
from harness import BUILD, SHARED

INDEX = SHARED / "openapi/INDEX.tsv"
ROWS = (
    list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t"))
    if INDEX.exists()
    else [{"file": "missing"}]
)

CALLS_PER_SCRIPT = 600
JUDGED_PER_DESCRIPTION = 12
DOCS_MAX_BYTES = 3000
SET_BY_THE_REQUEST = {"accept", "content-type", "content-length"}

# The sample fits two alternatives of a oneOf, so no validator accepts it.
AMBIGUOUS_SAMPLES = {"create_conversation"}

CALLER = """
import json, sys
import MODULE.functions as functions

def revive(value):
    return bytes.fromhex(value["$hex"]) if "$hex" in value else value

assert sys.version_info[:2] == (3, 13)
calls = None
result = {}
for name, arguments in json.loads(calls, object_hook=revive):
    try:
        getattr(functions, name)(**arguments)
    except Exception as error:
        result[name] = repr(error)
"""

IMPORTER = """
source = None
namespace = {"__name__": "functions"}
exec(compile(source, "functions.py", "exec"), namespace)
result = sum(name[0].islower() and callable(namespace[name]) for name in namespace)
"""


def module_of(row):
    return corpus.snake(row["file"].partition("/")[0].partition(".")[0])


@dataclass
class Call:
    operation: corpus.Operation
    function: dict[str, Any]  # its entry in manifest.json
    values: list[tuple[dict[str, Any], Any]]
    body: Any

    def arguments(self):
        names = {
            (p["in"], p.get("wire_name", p["name"])): p["name"]
            for p in self.function["parameters"]
        }
        arguments = {names[p["in"], p["name"]]: value for p, value in self.values}
        if self.body is not None:
            [name] = [name for (place, _), name in names.items() if place == "body"]
            arguments[name] = self.body
        return arguments


def sample_body(operation):
    for parameter in operation.parameters:
        if parameter["in"] == "body":
            return sample(parameter["schema"])
    media = {} if operation.is_swagger else operation.media_types()
    if not media:
        return None
    chosen = media.get("application/json") or next(iter(media.values()))
    body = sample(chosen.get("schema"))
    return None if body == {} and operation.method == "GET" else body


def plan_call(operation, function):
    values = []
    for parameter in operation.parameters:
        place = parameter["in"]
        is_header = place in ("header", "cookie")
        if place == "body" or (
            is_header and parameter["name"].lower() in SET_BY_THE_REQUEST
        ):
            continue
        [holder] = parameter.get("content", {"": parameter}).values()
        schema = flattened(holder.get("schema", holder))
        value = sample(schema, HEADER_TEXT if is_header else AWKWARD_TEXT)
        values.append((parameter, value))
    return Call(operation, function, values, sample_body(operation))


@pytest.fixture(scope="module")
def stack(shared, make_module_stack, module_recorder):
    servers = [
        {
            "name": module_of(row),
            "swagger_url": str(shared / "openapi" / row["file"]),
            "ref_root": str(shared / "openapi"),
            "base_url": f"{module_recorder.url}/base",
        }
        for row in ROWS
    ]
    # Some operations name servers of their own: nothing may go to those.
    return make_module_stack(servers, {"MCE_ALLOWED_DOMAINS": "127.0.0.1"})


@pytest.fixture(scope="module", params=ROWS, ids=module_of)
def row(request):
    return request.param


@pytest.fixture(scope="module")
def calls(stack, row):
    path = stack.dir / "compiled" / module_of(row) / "manifest.json"
    functions = json.loads(path.read_text())["functions"]
    operations = corpus.operations(SHARED / "openapi" / row["file"])
    yield [plan_call(*pair) for pair in zip(operations, functions, strict=True)]
    corpus.load.cache_clear()


@pytest.fixture
def send(stack, row, module_recorder):
    """Makes calls in the sandbox, and gives each with its request."""

    def run(calls):
        module_recorder.reset()
        code = CALLER.replace("MODULE", module_of(row))
        for start in range(0, len(calls), CALLS_PER_SCRIPT):
            batch = calls[start : start + CALLS_PER_SCRIPT]
            plan = [(call.function["name"], call.arguments()) for call in batch]
            text = json.dumps(plan, default=lambda data: {"$hex": data.hex()})
            result = stack.unguarded(code, params={"calls": text})
            assert result["data"] == {}, result.get("error")
        return zip(calls, module_recorder.requests, strict=True)

    return run


def test_the_whole_corpus_is_compiled(stack):
    manifests = stack.dir.glob("compiled/*/manifest.json")
    compiled = [json.loads(path.read_text())["functions"] for path in manifests]
    assert sum(map(len, compiled)) == 4853


def test_every_operation_has_its_old_name_and_order(row, calls):
    assert len(calls) == int(row["operations"])
    seen = set()
    for call in calls:
        name, old = call.operation.name, call.operation.old_signature()
        arguments = [parameter["name"] for parameter in call.function["parameters"]]
        assert (call.function["name"] == name) == (name not in seen)
        assert old is None or arguments[: len(old)] == old, name
        seen.add(name)


def test_functions_py_imports_in_the_sandbox(stack, row, calls):
    source = (stack.dir / "compiled" / module_of(row) / "functions.py").read_text()
    result = stack.unguarded(IMPORTER, params={"source": source})
    assert result["success"], result["error"]
    assert result["data"] == len(calls)
    ast.parse(source, feature_version=(3, 10))


def test_every_call_is_sent_as_described(calls, send):
    faults = {}
    for call, request in send(calls):
        try:
            check_request(call.operation, call.values, call.body, request, "/base")
        except AssertionError as error:
            line = traceback.extract_tb(error.__traceback__)[-1].line
            faults[call.function["name"]] = (line, request.target, request.body)
    assert not faults, f"{len(faults)} faults: {list(faults.items())[:4]}"


def is_deep(node):
    return node.get("style") == "deepObject"


def without_deep_objects(call):
    """openapi-core cannot read most of them, and Stripe has them everywhere."""
    values = [pair for pair in call.values if not is_deep(pair[0])]
    node = call.operation.node | {"security": [], "servers": []}
    node["parameters"] = [parameter for parameter, _ in values]
    body = call.body

    form = call.operation.media_types().get(FORM, {})
    if deep := {key for key, e in form.get("encoding", {}).items() if is_deep(e)}:
        schema = flattened(form["schema"])
        schema["required"] = [key for key in schema["required"] if key not in deep]
        for key in deep:
            del schema["properties"][key]
        node["requestBody"] = {"content": {FORM: {"schema": schema}}}
        body = {key: body[key] for key in body if key not in deep}

    return Call(replace(call.operation, node=node), call.function, values, body)


def can_be_judged(call):
    """Nor can it read these, which only check_request() judges."""
    return not (
        set("#?") & set(call.operation.path)
        or MULTIPART in call.operation.media_types()
        or call.function["name"] in AMBIGUOUS_SAMPLES
        or any(
            parameter.get("x-multi-segment")
            or parameter.get("style") in ("label", "matrix")
            for parameter, _ in call.values
        )
    )


def validate(operation, request):
    description = {
        "openapi": operation.root["openapi"],
        "info": {"title": "", "version": ""},
        "servers": [{"url": "http://api.example/base"}],
        "paths": {operation.path: {operation.method.lower(): operation.node}},
    }
    handlers = {"file": lambda uri: corpus.follow({"$ref": uri})}
    api = OpenAPI(
        SchemaPath.from_dict(description, handlers=handlers),
        Config(spec_validator_cls=None),
    )
    cookies = request.headers.get("Cookie", "").replace("; ", "&")
    api.validate_request(
        MockRequest(
            "http://api.example",
            request.method,
            request.path,
            args=MultiDict(request.params),
            headers=dict(request.headers),
            cookies=dict(parse_qsl(cookies)),
            data=request.body or None,
            content_type=request.headers.get("Content-Type", ""),
        )
    )


def test_openapi_core_accepts_a_sample(row, calls, send):
    if row["version"] == "2.0":
        pytest.skip("NOT JUDGED: openapi-core does not read Swagger 2.0")
    eligible = [without_deep_objects(call) for call in calls if can_be_judged(call)]
    chosen = eligible[:: max(1, len(eligible) // JUDGED_PER_DESCRIPTION)]
    if not chosen:
        pytest.skip("NOT JUDGED: no operation that openapi-core can read")

    for call, request in send(chosen):
        print("judged", call.function["name"])
        validate(call.operation, request)

        # Its silence means something only if it refuses a wrong request.
        if request.headers.get("Content-Type") == "application/json":
            with pytest.raises(OpenAPIError):
                validate(call.operation, replace(request, body=b"{"))


def describe(row, *what):
    command = [BUILD / "tools/describe", SHARED / "openapi" / row["file"], *what]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()


def test_all_docs_fit_a_fifth_of_a_reply(shared, row):
    pages = describe(row, "docs", str(DOCS_MAX_BYTES)).split("\f")[:-1]
    assert len(pages) == int(row["operations"])
    for page in pages:
        assert len(page.encode()) <= DOCS_MAX_BYTES
        import_line, signature = page.splitlines()[:2]
        [example] = re.findall(r"^Example: (.*)", page, re.MULTILINE)
        ast.parse(f"{import_line}\n{signature.partition('  # and')[0]}: ...\n{example}")


def test_input_schemas_are_json_schema(shared, row):
    lines = describe(row, "schemas").split("\n")[:-1]
    assert len(lines) == int(row["operations"])
    for line in lines[::20]:
        jsonschema.Draft202012Validator.check_schema(json.loads(line))
