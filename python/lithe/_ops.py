"""The ops that take more in Python than they do in C++."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lithe import _convert, _operators, dtypes
from lithe._generated import ops
from lithe._loader import core
from lithe.exprs import Expr
from lithe.tensors import Tensor
from lithe.typing import DTypeLike, Operand


def constant(value: Operand, dtype: DTypeLike | None = None) -> Expr:
    """A traced value from a number, a size, nested lists or an array."""
    core.require_trace("lithe.constant")
    if dtype is None:
        return Expr(value)
    if isinstance(value, (_operators.Operators, *_convert.NUMBERS)):
        return ops.constant(_operators.meet(value, dtypes.as_dtype(dtype)), dtype)
    return Expr(Tensor(value, dtype))


def einsum(equation: str, *more: Any, operands: Sequence[Operand] = ()) -> Expr:
    if len(more) == 1 and isinstance(more[0], list | tuple):
        more = tuple(more[0])
    return ops.einsum(equation, [*more, *operands])


einsum.__doc__ = f"{ops.einsum.__doc__}\nThe operands are one list, or separate arguments."
