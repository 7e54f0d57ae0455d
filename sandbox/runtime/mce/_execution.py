"""Answers a "run" frame with its outcomes."""

from __future__ import annotations

import _warnings
import builtins
import errno
import mmap
import sys

from mce._adapt import Adapter
from mce._api import forget_warnings
from mce._codec import dump_narrow, dump_text
from mce._errors import describe, describe_syntax
from mce._imports import importer
from mce._prints import prints
from mce._script import NO_VALUE, Script, UnknownParameter
from mce._unfetched import unfetched
from mce._values import ResultConverter, is_plain
from mce._wire import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from mce._wire import Frame, Head

# What the runtime's own frames take of the recursion limit.
RUNTIME_DEPTH = 12

VALUE_PART_BYTES = 256 << 10

OUT_OF_MEMORY = (
    "MemoryError: the script passed the sandbox's memory limit "
    "(MCE_SANDBOX_MEMORY_MB); hold less at once"
)

# Given up on MemoryError, so that there is memory to describe it.
RESERVE_BYTES = 4 << 20
_reserve = mmap.mmap(-1, RESERVE_BYTES, mmap.MAP_PRIVATE)


def prepare() -> None:
    """Makes the interpreter what a script expects.  Once for each sandbox."""
    sys.stdout = sys.stderr = prints
    sys.meta_path.insert(0, Adapter())
    sys.setrecursionlimit(sys.getrecursionlimit() + RUNTIME_DEPTH)
    vars(builtins).update(__import__=importer, exit=sys.exit, quit=sys.exit)

    # A script cannot lift this limit itself, and the clock does the same job.
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)

    # They would be among the prints, and a script does not live to see the change.
    _warnings.filters.insert(0, ("ignore", None, DeprecationWarning, None, 0))


def execute(run: Head, source: bytes) -> None:
    wire.max_request_bytes = run["max_request_bytes"]
    wire.max_parallel_calls = run["max_parallel_calls"]
    importer.servers = run["servers"]
    script = Script(source)

    for params in run.get("params_list") or [run.get("params") or {}]:
        prints.begin(run["max_print_bytes"])
        forget_warnings()
        head, value = _attempt(script, params, run["max_result_bytes"])

        sys.stdout = sys.stderr = prints
        prints.drain()
        unfetched.report()
        _send_outcome(head, value)


def _send_outcome(head: Head, value: bytes) -> None:
    """A long value goes in parts, so that no frame keeps the helper's loop."""
    start = 0

    while len(value) - start > VALUE_PART_BYTES:
        wire.send({"type": "value"}, value[start : start + VALUE_PART_BYTES])
        start += VALUE_PART_BYTES

    wire.send(head, value[start:])


def _failure(error_type: str, error: str) -> Frame:
    head = {
        "type": "outcome",
        "success": False,
        "error_type": error_type,
        "error": error,
    }

    return head, b""


def _attempt(script: Script, params: dict[str, Any], max_bytes: int) -> Frame:
    try:
        code = script.compile(params)
    except UnknownParameter as error:
        return _failure("validation", str(error))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return _failure("syntax", describe_syntax(error, script.source))

    _release_previous()

    return _run(script, code, params, max_bytes)


def _run(
    script: Script, code: CodeType, params: dict[str, Any], max_bytes: int
) -> Frame:
    """Must stay short, for the same reason as Script._exec()."""
    try:
        text = _encode(script.run(code, params))
    except BaseException as error:
        if not is_out_of_memory(error):
            return _failure("execution", describe(error, script.source))

        _reserve.close()
        _release_previous()

        return _failure("memory", describe(error, script.source, OUT_OF_MEMORY))

    if len(text) > max_bytes:
        return _failure(
            "execution",
            f"the result is {len(text)} bytes, over the limit of {max_bytes} "
            "(MCE_MAX_RESULT_SIZE_BYTES); return only what is needed",
        )

    return {"type": "outcome", "success": True}, text


def is_out_of_memory(error: BaseException | None, depth: int = 0) -> bool:
    """Libraries wrap a MemoryError, or fail in their own words."""
    if error is None or isinstance(error, MemoryError) or depth > 8:
        return isinstance(error, MemoryError)

    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        return True

    if type(error).__name__ == "JSONDecodeError" and "enough memory" in str(error):
        return True

    try:
        # As when a library cannot be mapped, or a thread's stack.
        if isinstance(error, (ImportError, RuntimeError, SystemError)):
            mmap.mmap(-1, RESERVE_BYTES, mmap.MAP_PRIVATE).close()
    except (MemoryError, OSError):
        return True

    return is_out_of_memory(error.__cause__ or error.__context__, depth + 1)


def _release_previous() -> None:
    """Frees the last entry's data now: functions tie a namespace in a cycle."""
    namespace = vars(sys.modules["__main__"])

    if "__file__" not in namespace:
        namespace.clear()


def _encode(value: Any) -> bytes:
    if value is NO_VALUE:
        if prints.is_empty():
            wire.warn(
                "the script has no value: assign to result, or return one from main()"
            )

        return b"null"

    if not is_plain(value):
        converter = ResultConverter()
        value = converter.convert(value)

        for warning in converter.warnings.values():
            wire.warn(warning)

    try:
        return _well_formed(dump_text(value))
    except MemoryError:
        pass

    return dump_narrow(value, _well_formed)


def _well_formed(text: str) -> bytes:
    """Strict clients drop a whole reply for the escape of a lone surrogate."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    if mended.count("\ufffd") > text.count("\ufffd"):
        wire.warn("the result has lone surrogates, so each became U+FFFD")

    return mended.encode()
