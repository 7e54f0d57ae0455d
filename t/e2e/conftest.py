"""Fixtures.  What a machine lacks is skipped loudly, and is a failure in CI."""

import contextlib
import os

import pytest

from harness import (
    SHARED,
    Gitea,
    Recorder,
    Stack,
    docker_available,
    image_tag,
    start_alertmanager,
    start_prometheus,
)


def require(present, what):
    if not present and os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    if not present:
        pytest.skip(f"NOT TESTED: needs {what}")


@pytest.fixture(scope="session")
def shared():
    """The folder of public descriptions and MCP schemas."""
    require((SHARED / "openapi").is_dir(), "../shared")
    return SHARED


@pytest.fixture(scope="session")
def engine():
    require(docker_available(), "a Docker engine")


@pytest.fixture(scope="session")
def data_image(engine):
    """The setting for the image of "mce-image --with data"."""
    return {"MCE_DOCKER_IMAGE": f"mce-sandbox:{image_tag('data')}"}


@pytest.fixture(scope="session")
def root():
    require(os.geteuid() == 0, "root")


def stack_maker():
    with contextlib.ExitStack() as stacks:

        def make(servers=(), env=None, *, start=True, **options):
            if (env or {}).get("MCE_SANDBOX_BACKEND") != "bubblewrap":
                require(docker_available(), "a Docker engine")
            stack = Stack(servers, env, **options)
            stacks.callback(stack.close)
            return stack.start() if start else stack

        yield make


def recorder_maker():
    with contextlib.closing(Recorder()) as recorder:
        yield recorder


# Each takes Stack's arguments, and start=False.
make_stack = pytest.fixture(stack_maker, name="make_stack")
make_module_stack = pytest.fixture(
    stack_maker, name="make_module_stack", scope="module"
)

recorder = pytest.fixture(recorder_maker, name="recorder")
module_recorder = pytest.fixture(recorder_maker, name="module_recorder", scope="module")


@pytest.fixture
def api(module_recorder):
    """The module's recorder, rid of what earlier tests left in it."""
    module_recorder.reset()
    return module_recorder


@pytest.fixture(scope="module")
def prometheus():
    with contextlib.closing(start_prometheus()) as service:
        yield service


@pytest.fixture(scope="module")
def alertmanager():
    with contextlib.closing(start_alertmanager()) as service:
        yield service


@pytest.fixture(scope="module")
def gitea():
    with contextlib.closing(Gitea()) as service:
        yield service
