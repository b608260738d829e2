"""The command that the build runs."""

import argparse
import pathlib

from . import headers, thunks, wrappers
from .api import Api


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
    options = parser.parse_args()
    declarations = headers.read(pathlib.Path(__file__).parents[2], [f"-idirafter{each}" for each in options.include])
    api = Api(declarations)
    _update(options.thunks, thunks.write(api))
    _update(options.wrappers, wrappers.write(api))


main()
