"""An exception as the script's author needs it: their lines, none of ours."""

from __future__ import annotations

from mce._imports import importer
from mce._script import FILENAME

MAX_MESSAGE_CHARS = 3000
MAX_LINE_CHARS = 160
MAX_CALLERS = 6

_PACKAGES = ("httpx", "orjson", "pydantic")
_OWN_NAMES = """BytesIO GraphQLError StringIO ToolError attach download load_result
paginate parallel""".split()
_OF_RESPONSES = (
    "content",
    "headers",
    "json",
    "raise_for_status",
    "status_code",
    "text",
)

_NOT_ASYNC = "an API's functions are not async: call without await"
_NO_FILES = (
    "a script has no files: pass a BytesIO in place of the name, and hand it to "
    "the user with attach(name, buffer)"
)

# By a part of CPython's message.
_HINTS = {
    "'await' outside": f"{_NOT_ASYNC}; for anything else, put it in async def main()",
    "'return' outside function": "assign to result instead",
    "in 'await' expression": _NOT_ASYNC,
    "main() missing": "write result = main(...), or give its arguments defaults",
    "name 'null' is not": "write None",
}


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "..."


def _source_line(source: bytes, number: int) -> str:
    lines = source.splitlines()[number - 1 : number]

    return _cut(b"".join(lines).decode("utf-8", "replace").strip(), MAX_LINE_CHARS)


def _frames(error: BaseException) -> list[tuple[int, str]]:
    """The script's line numbers and functions, innermost first."""
    frames = []
    trace = error.__traceback__

    while trace is not None:
        code = trace.tb_frame.f_code

        if code.co_filename == FILENAME:
            frames.append((trace.tb_lineno, code.co_name))

        trace = trace.tb_next

    return list(dict.fromkeys(reversed(frames)))


def _suggestion(error: BaseException) -> str:
    """CPython's "Did you mean", which only the traceback module works out."""
    if not isinstance(error, (AttributeError, NameError)):
        return ""

    from traceback import TracebackException

    text = "".join(TracebackException.from_exception(error).format_exception_only())
    _, found, rest = text.partition(". Did you ")

    return found + rest.rstrip()


def _hint_for_name(name: str | None) -> str:
    if name in _PACKAGES:
        return f"write: import {name}"

    if name in _OWN_NAMES:
        return f"write: from mce import {name}"

    if name in importer.servers:
        return f"write: from {name}.functions import <function>"

    return ""


def _hint_for_attribute(owner: object, name: str | None) -> str:
    if type(owner) is dict and name in owner:
        return f"write [{name!r}]"

    if type(owner) in (dict, list) and name in _OF_RESPONSES:
        return "a function returns parsed JSON, and fn.raw(...) the response"

    return ""


def _advice(error: BaseException, message: str) -> str:
    """What to change, for the mistakes that are common in scripts."""
    hint = ""

    if isinstance(error, NameError):
        hint = _hint_for_name(error.name)
    elif isinstance(error, AttributeError):
        hint = _hint_for_attribute(error.obj, error.name)
    elif any(isinstance(e, OSError) and e.filename for e in (error, error.__context__)):
        hint = _NO_FILES

    if not hint and isinstance(error, (NameError, SyntaxError, TypeError)):
        hint = next((each for part, each in _HINTS.items() if part in message), "")

    if not hint and (suggestion := _suggestion(error)):
        return suggestion

    if not hint and type(error) is NameError:
        hint = "define it, or import it from <server>.functions"

    return f"; {hint}" if hint else ""


def _headline(error: BaseException) -> str:
    try:
        message = str(error)
        message += _advice(error, message)
    except Exception:
        message = ""

    for note in getattr(error, "__notes__", ()):
        message += f"\n{note}"

    if isinstance(members := getattr(error, "exceptions", None), tuple):
        message += "".join(f"\n  {_headline(member)}" for member in members[:3])

    name = type(error).__name__

    return f"{name}: {_cut(message, MAX_MESSAGE_CHARS)}" if message else name


def _keys(error: KeyError, source: bytes) -> str:
    try:
        from mce._lookup import keys_at_fault

        return keys_at_fault(error, source)
    except Exception:
        return ""


def describe(error: BaseException, source: bytes, headline: str = "") -> str:
    frames = _frames(error)
    lines = [headline or _headline(error)]

    if type(error) is KeyError:
        lines[0] += _keys(error, source)

    if frames:
        number = frames[0][0]
        lines = [f"line {number}: {lines[0]}", f"    {_source_line(source, number)}"]

    for number, function in frames[1 : 1 + MAX_CALLERS]:
        where = "" if function == "<module>" else f", in {function}"
        lines.append(
            f"called from line {number}{where}: {_source_line(source, number)}"
        )

    cause = error.__cause__ if error.__suppress_context__ else error.__context__

    if cause is not None and not headline and (origin := _frames(cause)):
        lines.append(f"after line {origin[0][0]}: {_cut(_headline(cause), 500)}")

    return "\n".join(lines)


def describe_syntax(error: BaseException, source: bytes) -> str:
    if not isinstance(error, SyntaxError) or not error.lineno:
        return _headline(error)

    return (
        f"line {error.lineno}: {type(error).__name__}: {error.msg}"
        f"{_advice(error, error.msg)}\n"
        f"    {_source_line(source, error.lineno)}"
    )
