"""What the families of rules share."""

import math
from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import BOOL, INT32, INT64, cast


def axis_of(x: Expr, dim: int) -> int:
    """PyTorch lets a scalar have an axis 0."""
    return dim % max(x.rank, 1)


def axes_of(x: Expr, dim: int | Sequence[int] | None) -> list[int]:
    """None and an empty list stand for every axis."""
    dims = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted(axis % x.rank for axis in dims) if x.rank else []


def at_least_vector(x: Expr) -> Expr:
    return x if x.rank else x.reshape([1])


def ordered(x: Expr) -> Expr:
    """Bools as numbers, which have an order."""
    return cast(x, INT32) if x.dtype == BOOL else x


def count(x: Expr, axes: Sequence[int]) -> Any:
    return math.prod(x.shape[axis] for axis in axes)


def along(x: Expr, axis: int, part: Any) -> Expr:
    """`x[:, ..., :, part]`."""
    return x[(slice(None),) * (axis % x.rank) + (part,)]


def positions(size: Any) -> Expr:
    return cast(lithe.range(size), INT64)


def from_either_end(index: Expr, size: Any) -> Expr:
    """An index that is out of range stays as it is, for the message."""
    index = cast(index, INT64)
    return lithe.select((index < 0) & (index >= -size), index + size, index)


def scaled(x: Expr, factor: Any) -> Expr:
    if isinstance(factor, (int, float)) and factor == 1:
        return x
    return x & cast(factor, x.dtype) if x.dtype.kind == "b" else x * cast(factor, x.dtype)


def per_axis(values: Sequence[Any], rank: int) -> list[Any]:
    """A list of one stands for every axis."""
    return list(values) * rank if len(values) == 1 else list(values)
