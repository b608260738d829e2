"""Sizes while tracing. A static one is a Python int."""

from typing import Any, NoReturn

import numpy as np

from lithe import _operators, _traps
from lithe._loader import core
from lithe.typing import Operand, Size

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "floordiv": "/", "mod": "%"}


def _is_size(value: Any) -> bool:
    return isinstance(value, SizeExpr | int | np.integer) and not isinstance(value, bool)


def _provably_less(lhs: Size, rhs: Size, by: int) -> bool:
    return provably_equal(max_size(lhs + by, rhs), rhs)


def _prove(name: str, lhs: Size, rhs: Size) -> bool | None:
    """The result of a comparison, if it is the same on every call."""
    if name in ("eq", "ne"):
        if provably_equal(lhs, rhs):
            return name == "eq"
        # Containers compare their keys, and those of other traces are other keys.
        apart = any(core.size_trace(size) not in (0, core.trace_id()) for size in (lhs, rhs))
        return name == "ne" if apart or provably_different(lhs, rhs) else None
    if name in ("gt", "ge"):
        lhs, rhs = rhs, lhs
    strict = name in ("lt", "gt")
    if _provably_less(lhs, rhs, int(strict)):
        return True
    return False if _provably_less(rhs, lhs, int(not strict)) else None


class SizeExpr(_traps.Unknown, _operators.Operators, core.SizeExprBase):
    """A size that is unknown until the call, such as `2*n + 1`.

    It can stand in a shape, a slice, or as an operand, where it takes the type that it meets. `+`, `-`, `*`, `//` and
    `%` give sizes. A comparison gives a bool if tracing can tell, and otherwise a traced one.
    """

    __slots__ = ()

    @property
    def static_value(self) -> None:
        """None: a size that is static is an int."""
        return None

    def require_static(self) -> int:
        """Raises the error that says how to make this size static."""
        self._refuse_number("require_static()")

    def _operate(self, name: str, lhs: Any, rhs: Any) -> Any:
        # NumPy turns its scalars into arrays before it compares them.
        lhs = lhs[()] if isinstance(lhs, np.ndarray) and lhs.ndim == 0 else lhs
        if name == "mul" and (isinstance(lhs, list | tuple | str) or isinstance(rhs, list | tuple | str)):
            self._refuse_number("repeating a list")
        if _is_size(lhs) and _is_size(rhs):
            if name in _SYMBOLS:
                return core.size_combine(_SYMBOLS[name], lhs, rhs)
            if name == "pow" and isinstance(rhs, int) and 0 <= rhs <= 8:
                return 1 if rhs == 0 else lhs * lhs ** (rhs - 1)
            if name in ("eq", "ne", "lt", "le", "gt", "ge") and (proved := _prove(name, lhs, rhs)) is not None:
                return proved
        return _operators.apply(name, lhs, rhs)

    def __neg__(self) -> Size:
        return 0 - self

    def __pos__(self) -> Size:
        return self

    def __abs__(self) -> Size:
        return max_size(self, -self)

    def __hash__(self) -> int:
        return hash((core.size_trace(self), str(self)))

    def __repr__(self) -> str:
        return core.size_text(self)

    def _unknown(self) -> str:
        return f"the size {self}"

    def _refuse_number(self, use: str) -> NoReturn:
        _traps.refuse(
            use, self,
            "Use the size as it is in shapes and ops, as in lithe.range(n) or lithe.cast(n, dtype); loop with "
            "lithe.scan, lithe.map or lithe.while_loop; or give that dim a number in the input_signature",
        )

    def _other_ufunc(self, ufunc: Any, method: str, inputs: Any, options: Any) -> Any:
        self._refuse_numpy(ufunc.__name__)


def min_size(lhs: Size, rhs: Size) -> Size:
    """The smaller of two sizes."""
    return core.size_combine("<", lhs, rhs) if _any_traced(lhs, rhs) else min(lhs, rhs)


def max_size(lhs: Size, rhs: Size) -> Size:
    """The larger of two sizes."""
    return core.size_combine(">", lhs, rhs) if _any_traced(lhs, rhs) else max(lhs, rhs)


def _any_traced(*sizes: Any) -> bool:
    return any(isinstance(size, _traps.Unknown) for size in sizes)


def provably_equal(lhs: Size, rhs: Size) -> bool:
    """Whether tracing alone shows that two sizes are equal."""
    return core.provably_equal(lhs, rhs)


def provably_different(lhs: Size, rhs: Size) -> bool:
    """Whether tracing alone shows that two sizes differ."""
    return core.provably_different(lhs, rhs)


def to_size(scalar: Operand) -> Size:
    """An integer scalar as a size, for use in shapes. A negative one fails the call."""
    return core.to_size(scalar)
