"""The request that an operation's arguments must become, by the specifications."""

import email.parser
import email.policy
import json
import re
from fnmatch import fnmatch
from urllib.parse import parse_qsl, quote, unquote

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
PATH_CHARACTERS = "/:@!$&'()*+,;="
SWAGGER_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabs"}
DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabs": "\t"}


def text(value):
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def style_of(parameter, is_swagger):
    default = "simple" if parameter.get("in") in ("path", "header") else "form"
    if is_swagger:
        collection = parameter.get("collectionFormat")
        return SWAGGER_STYLES.get(collection, default), collection == "multi"
    style = parameter.get("style", default)
    return style, parameter.get("explode", style == "form")


def pieces(value, explode, encode=str):
    if isinstance(value, list):
        return [encode(text(item)) for item in value]
    if not isinstance(value, dict):
        return [encode(text(value))]
    pairs = [(encode(key), encode(text(item))) for key, item in value.items()]
    return [f"{k}={v}" if explode else f"{k},{v}" for k, v in pairs]


def bracketed(name, value):
    """Indexes are left out: the specification does not say how lists nest."""
    if isinstance(value, dict):
        return [p for key in value for p in bracketed(f"{name}[{key}]", value[key])]
    if isinstance(value, list):
        return [pair for item in value for pair in bracketed(f"{name}[]", item)]
    return [(name, text(value))]


def pairs(name, value, style, explode):
    """Of a query, a form or a Cookie header, decoded."""
    if style == "deepObject":
        return bracketed(name, value)
    if explode and isinstance(value, dict):
        return [(key, text(item)) for key, item in value.items()]
    if explode and isinstance(value, list):
        return [(name, text(item)) for item in value]
    delimiter = DELIMITERS.get(style, ",")
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    return [(name, delimiter.join(pieces(value, False)))]


def path_segment(parameter, value, style, explode):
    safe = PATH_CHARACTERS if parameter.get("x-multi-segment") else ""
    parts = pieces(value, explode, lambda part: quote(part, safe=safe))
    if style == "label":
        return "." + ("." if explode else ",").join(parts)
    if style != "matrix":
        return ",".join(parts)
    if explode and isinstance(value, dict):
        return "".join(f";{part}" for part in parts)
    parts = parts if explode else [",".join(parts)]
    return "".join(f";{parameter['name']}={part}" for part in parts)


def normal(found):
    return sorted((re.sub(r"\[\d+\]", "[]", name), value) for name, value in found)


def decoded(query):
    return normal(parse_qsl(query, keep_blank_values=True, errors="strict"))


def parts_of(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parser = email.parser.BytesParser(policy=email.policy.HTTP)
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_payload(None, 1),
        )
        for part in parser.parsebytes(head + request.body).iter_parts()
    ]


def expected_parts(field, value, is_swagger):
    """Without a style, each item is a part, and an object is JSON."""
    if "style" in field or "explode" in field or field.get("type") == "array":
        styled = pairs(field["name"], value, *style_of(field, is_swagger))
        return [(name, item.encode()) for name, item in styled]
    return [
        (field["name"], item if isinstance(item, bytes) else text(item).encode())
        for item in (value if isinstance(value, list) else [value])
    ]


def check_body(operation, body, form, request):
    sent = request.headers.get("Content-Type", "")
    if body is None and not form:
        assert request.body == b""
        return

    declared = operation.media_types()
    essence = sent.partition(";")[0]
    media = [m for name, m in declared.items() if fnmatch(sent, name + "*")]
    assert media or form, f"{sent} is not one of {list(declared)}"

    if essence in (MULTIPART, FORM) and not form:
        encodings = media[0].get("encoding", {})
        form = [({"name": key} | encodings.get(key, {}), body[key]) for key in body]

    if essence == MULTIPART:
        assert normal(parts_of(request)) == normal(
            part
            for field, value in form
            for part in expected_parts(field, value, operation.is_swagger)
        )
    elif essence == FORM:
        assert decoded(request.body.decode()) == normal(
            pair
            for p, value in form
            for pair in pairs(p["name"], value, *style_of(p, operation.is_swagger))
        )
    elif isinstance(body, bytes):
        assert request.body == body
    elif essence.endswith("json"):
        assert not form and request.json() == body
    else:
        assert not form and request.body.decode() == text(body)


def check_request(operation, values, body, request, prefix):
    """`values` has a (Parameter Object, value) for each argument but the body."""
    path, _, fixed_query = operation.path.partition("#")[0].partition("?")
    path = quote(path, safe=PATH_CHARACTERS + "{}%")
    query, cookies, form = parse_qsl(fixed_query, keep_blank_values=True), [], []

    for parameter, value in values:
        name, place = parameter["name"], parameter["in"]
        style, explode = style_of(parameter, operation.is_swagger)
        value = json.dumps(value) if "content" in parameter else value
        if place == "path":
            segment = path_segment(parameter, value, style, explode)
            path = path.replace(f"{{{name}}}", segment)
        elif place == "header":
            assert request.headers.get_all(name) == [",".join(pieces(value, explode))]
        elif place == "formData":
            form.append((parameter, value))
        else:
            sent = query if place == "query" else cookies
            sent += pairs(name, value, style, explode)

    assert request.method == operation.method
    assert request.path == prefix + path
    assert decoded(request.query) == normal(query)
    assert normal(cookies) == normal(
        map(unquote, pair.split("=", 1))
        for pair in re.findall(r"[^;& ]+", request.headers.get("Cookie", ""))
    )
    check_body(operation, body, form, request)
