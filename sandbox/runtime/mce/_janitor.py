"""Between two executions of a warm sandbox: leaves nothing, or says so."""

from __future__ import annotations

import ctypes
import os

from mce._system import libc, open_if_present, private_buffer

_IPC_RMID = 0
_IPC_KINDS = ("shm", "msg", "sem")
_SCRATCH_BYTES = 4096


class Janitor:
    """Names and keys are an execution's data too.

    So they are read only into memory that no child inherits, or by a child
    that is made to remove them.
    """

    def __init__(self) -> None:
        self._scratch = private_buffer(_SCRATCH_BYTES)
        self._entries = (ctypes.c_char * _SCRATCH_BYTES).from_buffer(self._scratch)
        self._tmp = os.open("/tmp", os.O_RDONLY | os.O_DIRECTORY)
        self._limits = os.open("/proc/self/limits", os.O_RDONLY)

        listings = [open_if_present(f"/proc/sysvipc/{kind}") for kind in _IPC_KINDS]
        self._listings = [fd for fd in listings if fd != -1]
        self._clean = self._contents()
        self._settings = self._read_settings()

    def tidy(self) -> bool:
        """Whether the sandbox is as new.  No other process may be alive."""
        if self._contents() != self._clean:
            pid = os.fork()

            if pid == 0:
                _remove_everything()

            os.waitpid(pid, 0)

            if self._contents() != self._clean:
                return False

        return self._read_settings() == self._settings

    def _contents(self) -> list[int]:
        os.lseek(self._tmp, 0, os.SEEK_SET)
        sizes = [libc.getdents64(self._tmp, self._entries, _SCRATCH_BYTES)]

        return sizes + [os.preadv(fd, [self._scratch], 0) for fd in self._listings]

    def _read_settings(self) -> object:
        """What a process may change in another of its user, or in /tmp itself."""
        return (
            os.pread(self._limits, 4096, 0),
            os.getpriority(os.PRIO_PROCESS, 0),
            os.sched_getscheduler(0),
            os.sched_getaffinity(0),
            os.fstat(self._tmp).st_mode,
            libc.flistxattr(self._tmp, None, 0),
        )


def _remove_everything() -> None:
    try:
        import shutil

        for entry in os.scandir("/tmp"):
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry.path)
            else:
                os.unlink(entry.path)

        for number in _ipc_ids("shm"):
            libc.shmctl(number, _IPC_RMID, None)

        for number in _ipc_ids("msg"):
            libc.msgctl(number, _IPC_RMID, None)

        for number in _ipc_ids("sem"):
            libc.semctl(number, 0, _IPC_RMID)
    finally:
        os._exit(0)


def _ipc_ids(kind: str) -> list[int]:
    with open(f"/proc/sysvipc/{kind}") as listing:
        return [int(line.split()[1]) for line in listing.readlines()[1:]]
