"""The functions of a compiled server: each call is a frame to the helper."""

from __future__ import annotations

from mce._codec import dump, json_text, load
from mce._reply import Reply, fault_error
from mce._unfetched import unfetched
from mce._values import ArgumentConverter, is_plain
from mce._wire import wire
from mce._writes import READ_METHODS, check_withdrawn, submit_write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Mapping
    from typing import Any

    import httpx

    from mce._wire import Frame

    Arguments = dict[str, Any]

_warned: set[tuple[str, str | None]] = set()


def nearest(name: str, candidates: Iterable[str]) -> str:
    """The question to put at the end of an error, or nothing."""
    from difflib import get_close_matches

    folded = {_fold(candidate): candidate for candidate in candidates}
    matches = get_close_matches(_fold(name), folded, n=1)
    matches = matches or [other for other in folded if _fold(name) in other]

    return f"; did you mean {folded[matches[0]]!r}?" if matches else "."


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def listing(names: Collection[str]) -> str:
    shown = ", ".join(list(names)[:40]) or "none"

    return f"{shown}, ..." if len(names) > 40 else shown


class Operation:
    """One function of an API."""

    def __init__(
        self,
        server: str,
        function: Callable[..., Any],
        method: str,
        path: str,
        wire_names: Mapping[str, str],
        body: str | None,
        body_keys: Collection[str] | None,
        form: Collection[str],
        without_body: str | None,
        reads: bool,
    ) -> None:
        code = function.__code__
        positional = code.co_argcount
        defaults = function.__kwdefaults__ or ()

        self.__name__ = self.__qualname__ = function.__name__
        self.__doc__ = function.__doc__
        self.__wrapped__ = function
        self.server = server
        self.title = f"{server}.{self.__name__}"
        self.method = method
        self.reads = reads or method in READ_METHODS
        self.path = path
        self.wire_names = wire_names
        self.body = body
        self.body_keys = body_keys
        self.form = form
        self._expects_body = without_body == "warn"
        self.names = code.co_varnames[: positional + code.co_kwonlyargcount]

        self._positional = self.names[:positional]
        self._accepted = {*self.names, "json_body"} if body or form else {*self.names}
        self._required = {
            *self.names[: positional - len(function.__defaults__ or ())],
            *[name for name in self.names[positional:] if name not in defaults],
        }

        # Its signature has it last and optional, as scripts expect.
        if body and without_body == "fail":
            self._required.add(body)

    def __repr__(self) -> str:
        return f"<function {self.title}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = self.bind(args, kwargs)

        return self.value(arguments, self.receive(self.submit(arguments)))

    def raw(self, /, *args: Any, **kwargs: Any) -> httpx.Response:
        """The whole response, whatever its status."""
        return self.receive(self.submit(self.bind(args, kwargs))).read_response()

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
        """The arguments by name, without those that are None."""
        if args:
            kwargs = self._with_positional(args, kwargs)

        if not self._accepted.issuperset(kwargs):
            raise TypeError(self._explain_unknown(kwargs))

        arguments = {name: value for name, value in kwargs.items() if value is not None}

        if not self._required.issubset(arguments):
            self._check_missing(arguments)

        if self._expects_body and self.body not in arguments and self._is_news(None):
            wire.warn(
                f"{self.title}: no body was sent, though the API describes one as "
                f"required. If it refuses the call, pass {self.body}, even as {{}}."
            )

        if self.body_keys is not None:
            self._check_body(arguments, self.body_keys)

        return arguments

    def submit(self, arguments: Arguments) -> int:
        if self.reads:
            return wire.submit(*self.frame(arguments))

        return submit_write(self.server, *self.frame(arguments))

    def frame(self, arguments: Arguments, query: str | None = None) -> Frame:
        head: dict[str, object] = {
            "type": "call",
            "server": self.server,
            "function": self.__name__,
            "args": arguments,
        }

        if query is not None:
            head["query"] = query

        if is_plain(arguments):
            return head, b""

        converter = ArgumentConverter(self.__name__)
        head["args"] = converter.convert(arguments)

        return head, bytes(converter.blob)

    def receive(self, number: int) -> Reply:
        return self.reply(wire.wait(number))

    def reply(self, frame: Frame) -> Reply:
        head = frame[0]

        if head["type"] == "reply":
            return Reply(frame, self.method)

        check_withdrawn(head)

        if self.__name__ not in head["message"]:
            head["message"] = f"{self.title}: {head['message']}"

        raise fault_error(head, self.method, f"https://{self.server}.mce.invalid/")

    def value(self, arguments: Arguments, reply: Reply) -> Any:
        if reply.absent is not None:
            from mce._absent import Absent

            return Absent(reply.absent)

        reply.check(self.title)
        value = self.decode(reply)
        unfetched.observe(self, arguments, reply, value)

        return value

    def decode(self, reply: Reply) -> Any:
        return reply.take_value()

    def body_name(self, arguments: Mapping[str, Any]) -> str:
        """The argument that holds, or would hold, the body of this call."""
        return self.body if self.body and self.body in arguments else "json_body"

    def _with_positional(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Arguments:
        if len(args) > len(self._positional):
            raise TypeError(
                f"{self.__name__}() takes at most {len(self._positional)} positional "
                f"arguments, not {len(args)}. Its arguments: {listing(self.names)}"
            )

        given = dict(zip(self._positional, args, strict=False))
        first = self._positional[0]

        # get_pet({"pet_id": 1}) would send the whole dictionary as the id.
        if first not in (self.body, "json_body") and type(args[0]) is dict:
            if _fold(first) in map(_fold, map(str, args[0])):
                raise TypeError(
                    f"{self.__name__}() takes its arguments by name, not in a "
                    f"dictionary: {self.__name__}({first}=...)"
                )

        for name in kwargs:
            if name in given:
                raise TypeError(
                    f"{self.__name__}() got multiple values for argument {name!r}"
                )

        return {**given, **kwargs}

    def _explain_unknown(self, kwargs: Mapping[str, Any]) -> str:
        unknown = [name for name in kwargs if name not in self._accepted]
        name = str(unknown[0])
        start = f"{self.__name__}() got an unexpected keyword argument {name!r}"
        arguments = f"Its arguments: {listing(self.names)}"

        for own, on_wire in self.wire_names.items():
            if on_wire == name and own not in kwargs:
                return f"{start}; did you mean {own!r}? {arguments}"

        hint = nearest(name, self.names)
        keys = {_fold(key): key for key in self.body_keys or ()}
        in_body = _fold(name) in keys or (hint == "." and self.body_keys is None)

        if not self.body or not in_body:
            fields = f". The body's keys: {listing(keys.values())}" if keys else ""
            return f"{start}{hint} {arguments}{fields}"

        # An issue's text is "body", and so may be the argument for all its fields.
        if _fold(self.body) in keys and isinstance(kwargs.get(self.body), str):
            unknown.append(self.body)

        members = [dump(keys.get(_fold(k), k)).decode() + ": ..." for k in unknown]
        rest = [f"{key}=..." for key in kwargs if key not in (*unknown, self.body)]
        call = ", ".join([*rest, f"{self.body}={{{', '.join(members)}}}"])

        return f"{start}; body fields go in {self.body}: {self.__name__}({call})"

    def _check_missing(self, arguments: Arguments) -> None:
        replaced = (self.body, *self.form) if "json_body" in arguments else ()
        missing = [
            repr(name)
            for name in self.names
            if name in self._required and name not in arguments and name not in replaced
        ]

        if missing:
            keys = self.body_keys if repr(self.body) in missing else None
            fields = f". The body's keys: {listing(keys)}" if keys else ""

            raise TypeError(
                f"{self.__name__}() is missing the required argument"
                f"{'s' * (len(missing) > 1)} {', '.join(missing)}. "
                f"Its arguments: {listing(self.names)}{fields}"
            )

    def _is_news(self, subject: str | None) -> bool:
        """True once in an execution, so that a loop draws one warning."""
        known = (self.title, subject) in _warned
        _warned.add((self.title, subject))

        return not known

    def _check_body(self, arguments: Arguments, known: Collection[str]) -> None:
        body = arguments.get(self.body_name(arguments))

        if isinstance(body, str) and not body.startswith("<") and not self.form:
            if self._is_news(""):
                wire.warn(
                    f"{self.title}: the body was a string, but the API describes an "
                    f"object; pass a dict, without json.dumps. Keys: {listing(known)}"
                )

        for key in body if isinstance(body, dict) else ():
            if key not in known and self._is_news(key):
                wire.warn(
                    f"{self.title}: the body key {key!r} was sent, but the API does "
                    f"not describe it and may ignore it{nearest(str(key), known)} "
                    f"Valid keys: {listing(known)}"
                )


class Api:
    """Generated code declares the functions of one server through this."""

    def __init__(self, server: str) -> None:
        self._server = server

    def operation(
        self,
        method: str,
        path: str,
        *,
        reads: bool = False,
        wire: Mapping[str, str] | None = None,
        body: str | None = None,
        body_keys: Collection[str] | None = None,
        form: Collection[str] = (),
        without_body: str | None = None,
    ) -> Callable[[Callable[..., Any]], Operation]:
        def decorate(function: Callable[..., Any]) -> Operation:
            return Operation(
                self._server,
                function,
                method,
                path,
                wire or {},
                body,
                body_keys,
                form,
                without_body,
                reads,
            )

        return decorate


def forget_warnings() -> None:
    _warned.clear()


def load_result(id: str) -> Any:
    """An earlier result that was too big to return, or the bytes of a file."""
    if not isinstance(id, str):
        raise TypeError("load_result() takes the result_id of a reply, as a string")

    head, body = wire.ask({"type": "load", "result_id": id})

    if head["type"] == "fault":
        raise fault_error(head)

    if head["form"] == "bytes":
        return body

    text = json_text(body)
    del body

    return load(text)
