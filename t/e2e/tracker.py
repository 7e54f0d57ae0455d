"""A GraphQL API, served by Strawberry, that records what reaches it."""

import datetime
import enum
import json
import socket
import threading
from collections.abc import Iterable
from typing import Annotated

import strawberry
import uvicorn
from strawberry import relay
from strawberry.asgi import GraphQL

from harness import wait_for

TOKEN = "lin_api_5f1c9e07b2d64a38"
COUNT = 130

titles = []


@strawberry.enum
class State(enum.Enum):
    OPEN = "open"
    CLOSED = "closed"


@strawberry.interface
class Actor:
    login: str


@strawberry.type
class User(Actor):
    email: str


@strawberry.type
class Bot(Actor):
    vendor: str


@strawberry.type(description="Something to be done.")
class Issue(relay.Node):
    number: relay.NodeID[int]
    title: str
    state: State = State.OPEN
    due: datetime.date | None = None
    old: str = strawberry.field(default="", deprecation_reason="Use title.")

    @strawberry.field
    def author(self) -> Actor:
        return User(login="ada", email="ada@example.com")

    @strawberry.field
    def excerpt(self, length: int, end: str = "") -> str:
        return self.title[:length] + end

    @strawberry.field
    def budget(self, currency: str) -> int | None:
        raise PermissionError(f"no {currency} for you")

    @strawberry.field
    def admin(self) -> "Mutation":
        return Mutation()


def every_issue():
    return [Issue(number=n, title=title) for n, title in enumerate(titles)]


@strawberry.type
class Project:
    name: str

    @relay.connection(relay.ListConnection[Issue])
    def issues(self) -> Iterable[Issue]:
        return every_issue()


@strawberry.input
class IssueInput:
    title: str
    state: State = State.OPEN
    due: datetime.date | None = None


@strawberry.type
class Query:
    @strawberry.field(description="One issue, by its number.")
    def issue(self, number: int) -> Issue | None:
        return every_issue()[number] if number < len(titles) else None

    @relay.connection(relay.ListConnection[Issue])
    def issues(self, prefix: str = "") -> Iterable[Issue]:
        return [issue for issue in every_issue() if issue.title.startswith(prefix)]

    @strawberry.field
    def issue_list(self, limit: int = 40, offset: int = 0) -> list[Issue]:
        return every_issue()[offset : offset + limit]

    @strawberry.field
    def project(self, name: str, select: str = "") -> Project:
        return Project(name=name + select)

    @strawberry.field
    def search(self) -> list[Annotated[User | Bot, strawberry.union("Hit")]]:
        return [User(login="ada", email="a@b.c"), Bot(login="ci", vendor="acme")]

    @strawberry.field
    def echo_header(self, info: strawberry.Info, fail: bool = False) -> str:
        header = info.context["request"].headers["authorization"]
        if fail:
            raise ValueError(f"bad header {header}")
        return header

    @strawberry.field
    def admin(self) -> "Mutation":
        return Mutation()


@strawberry.type
class Mutation:
    @strawberry.mutation(description="Files a new issue.")
    def create_issue(self, input: IssueInput) -> Issue:
        titles.append(input.title)
        return Issue(number=len(titles) - 1, **vars(input))

    @strawberry.mutation
    def delete_all(self) -> int:
        count = len(titles)
        titles.clear()
        return count


schema = strawberry.Schema(Query, Mutation)


class Tracker:
    """/graphql wants TOKEN, and /open nothing."""

    def __init__(self):
        self.requests = []
        self.titles = titles
        self.reset()
        self._app = GraphQL(schema)
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.url = f"{self.origin}/graphql"
        self._server = uvicorn.Server(
            uvicorn.Config(
                self._serve, interface="asgi3", lifespan="off", log_config=None
            )
        )
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))
        self._thread.start()
        wait_for(lambda: self._server.started, "Strawberry")

    def reset(self):
        self.requests.clear()
        titles[:] = [f"issue {n}" for n in range(COUNT)]

    def close(self):
        self._server.should_exit = True
        self._thread.join()

    async def _serve(self, scope, receive, send):
        async def record():
            message = await receive()
            if message.get("body"):
                self.requests.append(json.loads(message["body"]))
            return message

        given = dict(scope["headers"]).get(b"authorization", b"").decode()
        if scope["path"] == "/open" or given.removeprefix("Bearer ") == TOKEN:
            await self._app(scope, record, send)
        else:
            body = b'{"errors": [{"message": "Authentication required"}]}'
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body", "body": body})
