"""Blocks that change how ops are traced, and what a body can ask of its trace."""

import os
import threading
from collections.abc import Callable
from typing import Any, NoReturn, Self

import lithe
from lithe import nest
from lithe._loader import core
from lithe.errors import InvalidArgumentError

# In the order of C++'s Mode.
_MODES = ("unspecified", "training", "inference")
# In the order of C++'s Precision.
_PRECISIONS = ("unspecified", "float32", "bfloat16")


def _choice(option: str, value: Any, choices: tuple[str, ...]) -> int:
    """The position of an enum's value. None is the first."""
    if value is not None and (not isinstance(value, str) or value.replace("-", "_") not in choices):
        raise InvalidArgumentError(f"{option} must be one of {', '.join(map(repr, choices))}, but is {value!r}")
    return 0 if value is None else choices.index(value.replace("-", "_"))


class _Block:
    """A scope of the core's, as a context manager."""

    def __init__(self) -> None:
        self._depths: dict[int, list[int]] = {}

    def _open(self) -> int:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._depths.setdefault(threading.get_ident(), []).append(self._open())
        return self

    def __exit__(self, *exception: object) -> None:
        if depths := self._depths.get(threading.get_ident()):
            core.close_scopes(depths.pop())


class Scope(_Block):
    """Names the ops in a `with` block, so that an error reads "model.py:41: in decoder/1: Add: ...".

    Nested names join with "/", and a name that starts with "/" is a whole path.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def _open(self) -> int:
        return core.open_name(self._name)


class ModeScope(_Block):
    """Overrides the mode in a `with` block: "training" or "inference"."""

    def __init__(self, mode: str | None) -> None:
        super().__init__()
        self._mode = _choice("mode", mode, _MODES)

    def _open(self) -> int:
        return core.open_mode(self._mode)


class PrecisionScope(_Block):
    """Sets the precision of the products in a `with` block, and of their gradients: "float32" or "bfloat16"."""

    def __init__(self, precision: str | None) -> None:
        super().__init__()
        self._precision = _choice("precision", precision, _PRECISIONS)

    def _open(self) -> int:
        return core.open_precision(self._precision)


class VariableCreationScope(_Block):
    """Lets a `with` block inside a trace make variables, and read them on the host.

    The body runs once, so the code must keep what it makes, as a layer does. An assignment or a call in the block that
    is given nothing traced happens at once.
    """

    def _open(self) -> int:
        depth = core.open_creation()
        _creating.traces = (*_creating.traces, core.trace_id())
        return depth

    def __exit__(self, *exception: object) -> None:
        _creating.traces = _creating.traces[:-1]
        super().__exit__(*exception)


class _Creating(threading.local):
    # The trace of each open VariableCreationScope.
    traces: tuple[int, ...] = ()


_creating = _Creating()


def _acts_on_host(*arguments: Any) -> bool:
    """Whether something that is given these nests happens now, and not on each call."""
    trace = core.trace_id()
    if trace not in _creating.traces:
        return trace == 0
    traced = core.ExprBase | core.SizeExprBase | core.TensorArrayExprBase
    return not any(isinstance(leaf, traced) for leaf in nest.flatten(arguments)[0])


class source(Scope):
    """Makes the ops in a `with` block report this file and line, and this scope, in errors and profiles."""

    def __init__(self, file: str | os.PathLike[str], line: int, scope: str = "") -> None:
        super().__init__(scope)
        self._place = (file, max(line, 1))
        self._outer: list[Any] = []

    def __enter__(self) -> Self:
        self._outer.append(core.report_at(self._place))
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        core.report_at(self._outer.pop())


def current_mode() -> "lithe.Mode":
    """The mode that the function or the innermost `ModeScope` states."""
    return lithe.Mode(_MODES[core.current_mode()])


def is_tracing() -> bool:
    """Whether this thread is running the body of a function."""
    return core.trace_id() != 0


def trace_ok() -> bool:
    """Whether this thread is in a trace that has not failed."""
    return core.trace_ok()


def fail_trace(message: str) -> NoReturn:
    """Raises an error with the user's line and the scope before `message`. The trace fails even if it is caught."""
    core.fail_trace(message)
    raise InvalidArgumentError(message)


def warn_trace(message: str) -> None:
    """Writes a warning to stderr, once for each trace, and adds it to the function's `warnings`."""
    core.warn_trace(message)


def on_trace_failure(undo: Callable[[], object]) -> None:
    """Runs `undo` at the end of this thread's trace if that fails, the latest one first."""
    core.on_trace_failure(undo)
