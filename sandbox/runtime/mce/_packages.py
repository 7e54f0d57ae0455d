"""The packages that "mce-image --with" added.  sandbox/prepare.py lists them."""

from __future__ import annotations

import os

FOLDER = "/opt/mce/site-packages"
FONT_CACHE = f"{FOLDER}/mce-fonts"

# What a waiting sandbox imports, if it has the package.
_SLOW_MODULES = """numpy pandas matplotlib.pyplot matplotlib.backends.backend_agg
PIL.PngImagePlugin yaml xlsxwriter openpyxl""".split()

# What those hold, and the least memory that leaves a script enough beside them.
PRELOADED_MB = 112
_MIN_MEMORY_MB = 256

_ENVIRONMENT = {
    "MPLBACKEND": "agg",
    "MPLCONFIGDIR": "/tmp",
    "OPENBLAS_NUM_THREADS": "1",  # each thread reserves 32 MB
}


class Packages:
    def __init__(self, memory_mb: int) -> None:
        try:
            with open(f"{FOLDER}/mce-packages.txt", "rb") as listing:
                self.names = listing.read().decode().split()
        except FileNotFoundError:
            self.names = []

        self.to_preload = [
            module
            for module in _SLOW_MODULES
            if module.partition(".")[0] in self.names and memory_mb >= _MIN_MEMORY_MB
        ]

        if self.names:
            os.environ.update(_ENVIRONMENT)

    def may_be_used_by(self, source: bytes) -> bool:
        return any(name.encode() in source for name in self.names)
