"""What end-to-end tests and benchmarks share: real parts, on loopback."""

from harness.apis import Service, start_alertmanager, start_prometheus
from harness.frames import FrameSocket, encode_frame
from harness.recorder import Recorder, Reply, Request, describe, operation
from harness.stack import Stack
from harness.system import (
    BUILD,
    ROOT,
    SHARED,
    docker,
    docker_available,
    free_port,
    image_tag,
    wait_for,
)

__all__ = [
    "BUILD",
    "ROOT",
    "SHARED",
    "FrameSocket",
    "Recorder",
    "Reply",
    "Request",
    "Service",
    "Stack",
    "describe",
    "docker",
    "docker_available",
    "encode_frame",
    "free_port",
    "image_tag",
    "operation",
    "start_alertmanager",
    "start_prometheus",
    "wait_for",
]
