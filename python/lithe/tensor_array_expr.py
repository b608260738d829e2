"""Tensor arrays while tracing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from lithe import _traps
from lithe._loader import core
from lithe.exprs import Expr
from lithe.typing import DTypeLike, Operand, Size


class TensorArrayExpr(core.TensorArrayExprBase):
    """A list of dense tensors of one dtype and rank, whose length is known at run time.

    It never changes: `write` and `append` return a new array. Gradients pass through every method.
    """

    __slots__ = ()

    @staticmethod
    def growing(dtype: DTypeLike, element: Sequence[Size | None]) -> TensorArrayExpr:
        """An array of no elements, which grows as it is written. A dim of None may differ between elements."""
        return core.array_expr(dtype, element, None)

    @staticmethod
    def fixed(dtype: DTypeLike, element: Sequence[Size | None], size: Operand) -> TensorArrayExpr:
        """`size` unwritten slots. Writing past them fails the call."""
        return core.array_expr(dtype, element, size)

    @staticmethod
    def unstack(value: Operand) -> TensorArrayExpr:
        """A growing array with an element for each row of a dense or ragged value."""
        return core.array_expr_unstack(value)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return core.array_expr_dtype(self)

    @property
    def element_shape(self) -> tuple[Size | None, ...]:
        """The dims of an element, with None where they may differ."""
        return tuple(core.array_expr_element_shape(self))

    def size(self) -> Expr:
        """The number of slots, as an int64 scalar."""
        return core.array_expr_size(self)

    def read(self, index: Operand) -> Expr:
        """One element. A slot that is out of range or unwritten fails the call."""
        return core.array_expr_read(self, index)

    def write(self, index: Operand, value: Operand) -> TensorArrayExpr:
        """A new array, with `value` in one slot."""
        return core.array_expr_write(self, index, value)

    def append(self, value: Operand) -> TensorArrayExpr:
        """A new array, with `value` at its end."""
        return core.array_expr_append(self, value)

    def stack(self) -> Expr:
        """The elements, all of one shape, along a new first axis."""
        return core.array_expr_stack(self)

    def concat(self) -> Expr:
        """The elements joined on their first axis."""
        return core.array_expr_concat(self)

    def to_ragged(self) -> Expr:
        """A ragged value with a row for each element."""
        return core.array_expr_to_ragged(self)

    def __getitem__(self, index: Operand) -> Expr:
        return self.read(self.size() + index if isinstance(index, int) and index < 0 else index)

    def _unknown(self) -> str:
        return f"the length of a traced {core.array_expr_type(self)}"

    def __len__(self) -> NoReturn:
        _traps.refuse("len() or `if`", self, "Write array.size(), and branch on it with lithe.cond")

    def __iter__(self) -> NoReturn:
        _traps.refuse("a `for` loop or unpacking", self, "Write lithe.map or lithe.scan")

    def __repr__(self) -> str:
        return f"<lithe.TensorArrayExpr {core.array_expr_type(self)}>"
