"""The first process of a sandbox.

usage: python3 -I -S start.py cold|warm|lint MEMORY_MB PROCESSES HOLD_SECONDS
"""

import os
import sys

PACKAGES = "/opt/mce/site-packages"


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("Python 3.10 or later is needed")

    sys.path.insert(0, os.path.dirname(__file__))

    if os.path.isdir(PACKAGES):
        sys.path.append(PACKAGES)
    else:
        import site

        sys.path.extend(site.getsitepackages())

    from mce._supervisor import Supervisor

    kind, memory_mb, processes, hold_seconds = sys.argv[1:]
    del sys.argv[1:]

    try:
        Supervisor(kind, int(memory_mb), int(processes), int(hold_seconds)).serve()
    except Exception as error:
        # By now sys.stderr is for a script's prints.
        os.write(2, f"its supervisor failed: {error!r}\n".encode())
        os._exit(1)


main()
