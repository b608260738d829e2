"""Assertions, which fail the call."""

from typing import Any

import lithe
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, cast
from lithe.torch.export.unit_dims import UNIT
from lithe.torch.registry import rule


@rule("_assert_scalar", "_assert_async")
def check(condition: Any, message: str = "an assertion of the PyTorch module failed") -> None:
    if condition is not True:
        lithe.assert_(cast(condition, BOOL), message.replace("{}", "{ }"))


@rule("_assert_tensor_metadata", "sym_constrain_range", "sym_constrain_range_for_size")
def checked_already(**arguments: Any) -> None:
    """Each result is checked against PyTorch's type, and export adds an assertion for each range."""


@rule(UNIT)
def unit(x: lithe.Expr, axis: int) -> lithe.Expr:
    lithe.assert_(x.shape[axis] == 1, f"axis {axis} is broadcast or squeezed, but has size {{}}", x.shape[axis])
    return layout.reshape(x, [*x.shape[:axis], 1, *x.shape[axis + 1 :]])
