"""Windows on a tensor's memory, and copies of a tensor with one view replaced."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import INT64, cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import Call, rule
from lithe.torch.rules import shapes
from lithe.torch.rules.common import along, at_least_vector, axis_of, from_either_end, positions
from lithe.torch.sizes import as_size


@rule("unfold")
def unfold(x: Expr, dim: int, size: Any, step: Any, *, call: Call) -> Expr:
    if x.rank == 0:
        return at_least_vector(x)[:size]
    axis = axis_of(x, dim)
    lithe.assert_(x.shape[axis] >= size, "unfold needs {} elements, but finds {}", size, x.shape[axis])
    count = call.shape[axis]
    if lithe.provably_equal(size, step):
        windows = along(x, axis, slice(None, count * size)).reshape(
            [*x.shape[:axis], count, size, *x.shape[axis + 1 :]]
        )
    else:
        windows = lithe.gather(x, positions(count)[:, None] * step + positions(size), axis=axis)
    return layout.move_axis(windows, axis + 1, -1)


def _memory_order(x: Expr, example: torch.Tensor, call: Call) -> list[int]:
    """The axes, outermost first, in the memory that PyTorch would give `x`."""
    order = [axis for axis, size in enumerate(x.shape) if layout.is_one(size)]
    while remaining := [axis for axis in range(x.rank) if axis not in order]:
        inner = math.prod(x.shape[axis] for axis in order)
        fits = [axis for axis in remaining if lithe.provably_equal(as_size(call.sizes.of(example.stride(axis))), inner)]
        if not fits:
            raise Unsupported("its operand has gaps or repeats in memory; call contiguous() first")
        order.insert(0, fits[-1])
    return order


@rule("as_strided", "prims::as_strided")
def as_strided(x: Expr, size: Sequence[Any], stride: Sequence[Any], offset: Any, *, call: Call) -> Expr:
    example = next(iter(call.arguments.values()))
    if offset is not None and call.op.namespace == "aten" and hasattr(example.untyped_storage(), "is_argument"):
        raise Unsupported("an argument is passed without the memory around it; slice it in place of `storage_offset`")
    places = cast(0 if offset is None else offset - call.sizes.of(example.storage_offset()), INT64)
    for count, step in zip(size, stride):
        places = places[..., None] + positions(as_size(count)) * step
    lithe.assert_((places >= 0) & (places < x.size), "as_strided reaches outside its operand, to element {}", places)
    return lithe.gather(layout.permute(x, _memory_order(x, example, call)).flatten(), places)


def _replaced(x: Expr, axis: int, part: Callable[[Expr], Expr], source: Expr) -> Expr:
    """`part` picks among the positions on `axis`."""
    return lithe.scatter(x, part(positions(x.shape[axis])), cast(source, x.dtype), axis_of(x, axis))


@rule("slice_scatter")
def slice_scatter(x: Expr, source: Expr, dim: int, start: Any, end: Any, step: Any) -> Expr:
    return _replaced(x, dim, lambda places: shapes.slice_(places, 0, start, end, step), source)


@rule("select_scatter")
def select_scatter(x: Expr, source: Expr, dim: int, index: Any) -> Expr:
    return _replaced(x, dim, lambda places: from_either_end(index, x.shape[dim]), source)


@rule("diagonal_scatter")
def diagonal_scatter(x: Expr, source: Expr, offset: int, a: int, b: int) -> Expr:
    order = [axis for axis in range(x.rank) if axis not in (a % x.rank, b % x.rank)] + [a % x.rank, b % x.rank]
    matrices = layout.permute(x, order)
    *batch, rows, columns = matrices.shape
    places = lithe.diagonal(positions(rows * columns).reshape([rows, columns]), offset=offset)
    changed = lithe.scatter(matrices.reshape([*batch, rows * columns]), places, cast(source, x.dtype), len(batch))
    return layout.permute(changed.reshape(matrices.shape), layout.inverse(order))
