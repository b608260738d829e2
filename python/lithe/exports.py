"""Saving traced functions with their variables, for `lithe compile` or for another process."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from lithe._loader import core
from lithe.errors import ArgumentTypeError, MissingKeyError
from lithe.functions import _BACKENDS, Function
from lithe.scopes import _PRECISIONS, _choice
from lithe.variables import Variable

if TYPE_CHECKING:
    import lithe


def export(
    functions: Mapping[str, Function], path: str | os.PathLike[str], *, state: lithe.Checkpoint | None = None,
    precision: str = "float32",
) -> None:
    """Replaces `path` atomically with the functions and the present values of their variables.

    Nests become flat lists of arguments and results. A function with no `input_signature` gives its latest trace.
    `state` is more to keep, such as a vocabulary; a variable that it lists takes its name from there.
    `precision` is for the functions, and the parts of them, that state none.
    """
    if not isinstance(functions, Mapping) or not all(isinstance(name, str) for name in functions):
        raise ArgumentTypeError('lithe.export takes a dict of functions by name, as in export({"step": step}, path)')
    core.export(list(functions.items()), path, state, _choice("precision", precision, _PRECISIONS))


class LoadedExport(core.LoadedExportBase):
    """The functions of an export by name, which share new variables. A checkpoint can hold it."""

    _functions: dict[str, Function]

    @property
    def functions(self) -> dict[str, Function]:
        """Each function by its name. It returns None, its one result, or a tuple."""
        return dict(self._functions)

    @property
    def variables(self) -> list[Variable]:
        """Those of all functions."""
        return core.loaded_variables(self)

    def get_variable(self, name: str) -> Variable:
        """A variable by the name that it had in the exporting program."""
        return core.loaded_get_variable(self, name)

    def seed(self, seed: int) -> None:
        """Restarts every random stream."""
        core.loaded_seed(self, seed)

    def read_extras(self, parts: lithe.Checkpoint) -> None:
        """Fills in `parts` from the state that no function uses, such as a vocabulary."""
        core.loaded_read_extras(self, parts)

    def keys(self) -> list[str]:
        """The names of the functions."""
        return list(self._functions)

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise MissingKeyError(f"the export has no function {name!r}, but has {', '.join(map(repr, self))}")
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __repr__(self) -> str:
        return f"<lithe.LoadedExport of {', '.join(self)}>"


def load(path: str | os.PathLike[str], *, backend: str | None = None) -> LoadedExport:
    """Opens an export. It is a program: load only what you trust."""
    loaded = core.load(path, _choice("backend", backend, _BACKENDS))
    loaded._functions = core.loaded_functions(loaded)
    return loaded
