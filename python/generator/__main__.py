"""The command that the build runs."""

import argparse
import pathlib
import subprocess

from . import headers, thunks, wrappers
from .api import Api


def _defined_symbols(libraries: list[str]) -> set[str]:
    listing = subprocess.run(["nm", "--defined-only", "-gj", *libraries], check=True, capture_output=True, text=True)
    # An abstract class has only the form of a constructor that subclasses call.
    return set(listing.stdout.split()) | set(listing.stdout.replace("C2E", "C1E").split())


def _update(folder: pathlib.Path, files: dict[str, str]) -> None:
    """Touches only what has changed, so that little is compiled again."""
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.py"):
        if stale.name not in files:
            stale.unlink()
    for name, text in files.items():
        path = folder / name
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thunks", type=pathlib.Path, required=True, help="the folder for C++")
    parser.add_argument("--wrappers", type=pathlib.Path, required=True, help="the folder for Python")
    parser.add_argument("--include", nargs="*", default=[], help="where the headers of dependencies are")
    parser.add_argument("--libraries", nargs="+", required=True, help="what they do not define is left out")
    options = parser.parse_args()
    declarations = headers.read(pathlib.Path(__file__).parents[2], [f"-idirafter{each}" for each in options.include])
    defined = _defined_symbols(options.libraries)
    api = Api(declarations, lambda symbol: not symbol or symbol in defined or "6python" in symbol)
    _update(options.thunks, thunks.write(api))
    _update(options.wrappers, wrappers.write(api))


main()
