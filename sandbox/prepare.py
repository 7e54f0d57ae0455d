"""Finishes a folder of packages, since a sandbox can write nothing to it.

usage: python3 prepare.py FOLDER
"""

import importlib
import os
import sys
from importlib.metadata import distributions
from pathlib import Path

# Those of requirements.txt, which every sandbox has.
BASE = {"httpx", "orjson", "pydantic", "tzdata"}

# The helper takes no more.
MAX_LIST_BYTES = 1000


def added_names(folder: Path) -> list[str]:
    """What a script would import, of the packages that were asked for by name."""
    names = {
        file.parts[0].partition(".")[0]
        for package in distributions(path=[str(folder)])
        if package.read_text("REQUESTED") is not None
        for file in package.files or ()
        if file.suffix in (".py", ".so") and not file.parts[0].endswith(".libs")
    }

    return sorted(
        name
        for name in names - BASE
        if name.isascii() and name.isidentifier() and not name.startswith("_")
    )


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    listing = " ".join(added_names(folder))

    if len(listing) > MAX_LIST_BYTES:
        sys.exit(f"the packages' names are over {MAX_LIST_BYTES} bytes; add fewer")

    (folder / "mce-packages.txt").write_text(listing)

    # Only its own fonts: a sandbox may not see the system's.
    if (folder / "matplotlib").is_dir():
        os.environ["MPLCONFIGDIR"] = str(folder / "mce-fonts")
        os.environ["MPL_IGNORE_SYSTEM_FONTS"] = "1"
        sys.path.insert(0, str(folder))
        importlib.import_module("matplotlib.font_manager")


main()
