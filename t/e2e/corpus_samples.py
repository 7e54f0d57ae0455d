"""Values that fit a schema, with characters that need escaping where they can."""

import re
from re import _parser as regex

from corpus import follow

AWKWARD_TEXT = "a b/c?d&é=%"
HEADER_TEXT = "a-b/c?d"
OPTIONAL_KEYS = 3
MAX_DEPTH = 8

FORMATS = {
    "byte": "YWJj",
    "date": "2025-01-31",
    "date-time": "2025-01-31T12:00:00Z",
    "duration": "PT1H",
    "email": "name@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/a?b=c",
    "url": "https://example.com/a?b=c",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}


def matching(parsed):
    """A short text that a parsed regular expression matches."""
    text = ""
    for code, value in parsed:
        if code is regex.LITERAL:
            text += chr(value)
        elif code is regex.IN:
            text += "a" if value[0][0] is regex.NEGATE else matching(value[:1])
        elif code is regex.RANGE:
            text += chr(value[1])
        elif code is regex.BRANCH:
            text += matching(value[1][-1])
        elif code is regex.SUBPATTERN:
            text += matching(value[3])
        elif code in (regex.MAX_REPEAT, regex.MIN_REPEAT):
            text += matching(value[2]) * max(value[0], min(value[1], 1))
        elif code in (regex.ANY, regex.CATEGORY, regex.NOT_LITERAL):
            text += "1"
    return text


def string(schema, text):
    if schema.get("format") == "binary":
        return b"\x00\xffbytes\r\n"
    if "pattern" in schema:
        try:
            return matching(regex.parse(schema["pattern"])) or text
        except re.error:
            pass
    text = FORMATS.get(schema.get("format"), text)
    return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]


def flattened(schema, depth=0):
    """One schema, from all of allOf and the first usable alternative."""
    schema = follow(schema)
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return {}
    choices = schema.get("oneOf") or schema.get("anyOf") or []
    choices = [choice for choice in choices if follow(choice).get("type") != "null"]
    parts = [flattened(p, depth + 1) for p in schema.get("allOf", []) + choices[:1]]
    merged = {"properties": {}, "required": []}
    for part in [*parts, schema]:
        required = part.get("required")
        merged |= part | {
            "properties": merged["properties"] | part.get("properties", {}),
            "required": merged["required"]
            + (required if isinstance(required, list) else []),
        }
    return merged


def type_of(schema):
    kind = schema.get("type", "object" if schema.get("properties") else "string")
    return [k for k in kind if k != "null"][0] if isinstance(kind, list) else kind


def mapping(schema, text, depth):
    properties = {
        name: inner
        for name, inner in schema["properties"].items()
        if not flattened(inner).get("readOnly")
    }
    names = [n for n in schema["required"] if n in properties or not properties]
    if depth == 0:
        names += [name for name in properties if name not in names][:OPTIONAL_KEYS]
    names = names or list(properties)[:1]
    if not names and schema.get("additionalProperties") is not False:
        return {"key": sample(schema.get("additionalProperties"), text, depth + 1)}
    return {name: sample(properties.get(name), text, depth + 1) for name in names}


def sample(schema, text=AWKWARD_TEXT, depth=0):
    schema = flattened(schema)
    values = [schema.get("const"), *schema.get("enum", [])]
    if values := [value for value in values if value not in (None, "")]:
        return values[0]

    match type_of(schema):
        case "object":
            return mapping(schema, text, depth) if depth < MAX_DEPTH else {}
        case "array":
            count = 1 if schema.get("uniqueItems") or depth > 1 else 2
            count = min(
                max(count, schema.get("minItems", 0)), schema.get("maxItems", 9)
            )
            return [sample(schema.get("items"), text, depth + 1)] * count
        case "integer" | "number":
            return int(
                min(max(7, schema.get("minimum", 7)), schema.get("maximum", 1e18))
            )
        case "boolean":
            return True
        case "file":
            return string({"format": "binary"}, text)
        case _:
            return string(schema, text)
