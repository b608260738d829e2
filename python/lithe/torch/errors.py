"""What the importer refuses, and where."""

import dataclasses
import inspect
import os
import sys
import traceback
import types
from collections.abc import Iterable
from typing import Any

import torch

from lithe import errors

TESTED_VERSION = "2.14"
CHANGES_CONSTANT = "it changes a tensor that is neither a parameter nor a buffer; use register_buffer"
_LIBRARIES = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(errors.__file__) + os.sep,
    "<frozen ",
    "<eval_with",
)
STANDARD_LIBRARY = os.path.dirname(os.__file__)


@dataclasses.dataclass(frozen=True)
class Place:
    """A line of a model, and the path of the module that ran it."""

    file: str = ""
    line: int = 0
    module: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f": in {self.module}" if self.module else "")


def is_users(file: str) -> bool:
    """Whether the code in `file` is not PyTorch's, Lithe's or Python's own."""
    return not file.startswith(_LIBRARIES) and os.path.dirname(file) != STANDARD_LIBRARY


def _first_of_user(lines: Iterable[tuple[str, int]]) -> Place:
    for file, line in lines:
        if is_users(file):
            return Place(file, line)
    return Place()


def current_place() -> Place:
    """The innermost running line that is neither PyTorch's nor Lithe's."""
    return _first_of_user((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe()))


def place_of(error: BaseException, inside: Any = None) -> Place:
    """The user's innermost line, or else the start of the function `inside`, or else the running line."""
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    # Export generates a wrapper from a string.
    lines = [(file, line) for file, line in lines if file != "<string>"]
    if code := getattr(inspect.unwrap(inside), "__code__", None):
        lines.insert(0, (code.co_filename, code.co_firstlineno))
    place = _first_of_user(reversed(lines))
    return place if place.file else current_place()


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}".removesuffix(": ")


class ConversionError(errors.Error, NotImplementedError):
    """A PyTorch module does something that Lithe cannot import."""

    def __init__(self, message: str) -> None:
        if not torch.__version__.startswith(TESTED_VERSION + "."):
            message += f"\nPyTorch {torch.__version__} is not tested with Lithe; {TESTED_VERSION} is."
        super().__init__(message)


class Unsupported(Exception):
    """A rule raises it, with the reason, for arguments that it does not take."""


def refusal_at(frame: types.FrameType, reason: str) -> Unsupported:
    """One that names the line which `frame` runs now, wherever it is raised."""
    return Unsupported(reason).with_traceback(types.TracebackType(None, frame, frame.f_lasti, frame.f_lineno))
