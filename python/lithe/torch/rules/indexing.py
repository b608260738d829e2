"""Taking elements by index."""

from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, INT64, cast
from lithe.torch.registry import rule
from lithe.torch.rules.common import at_least_vector, axis_of, from_either_end, positions
from lithe.torch.sizes import as_size


@rule("index.Tensor", "_unsafe_index.Tensor")
def index(x: Expr, indices: Sequence[Expr | None]) -> Expr:
    return x[tuple(slice(None) if part is None else part for part in indices)]


@rule("index_select", along="dim")
def index_select(x: Expr, dim: int, index: Expr) -> Expr:
    taken = lithe.gather(at_least_vector(x), at_least_vector(index), axis=dim)
    return taken if x.rank else taken.reshape([])


def cropped(x: Expr, shape: Sequence[Any], axis: int | None = None) -> Expr:
    """The corner of `x` that an index of `shape` covers, whole along `axis`."""
    kept = [size if i == axis else wanted for i, (size, wanted) in enumerate(zip(x.shape, shape))]
    return x if layout.has_shape(x, kept) else x[tuple(slice(None, size) for size in kept)]


@rule("gather")
def gather(x: Expr, dim: int, index: Expr) -> Expr:
    indices = at_least_vector(index)
    taken = lithe.take_along_axis(cropped(at_least_vector(x), indices.shape, axis_of(x, dim)), indices, dim)
    return layout.reshape(taken, index.shape)


@rule("take")
def take(x: Expr, index: Expr) -> Expr:
    return x.flatten()[index]


@rule("take_along_dim")
def take_along(x: Expr, index: Expr, dim: int | None) -> Expr:
    if dim is None:
        x, index, dim = x.flatten(), index.flatten(), 0
    return lithe.take_along_axis(x, from_either_end(index, x.shape[dim]), dim)


@rule("masked_select")
def masked_select(x: Expr, mask: Expr) -> Expr:
    everywhere = at_least_vector(lithe.zeros_like(x, BOOL) | mask)
    return lithe.boolean_mask(lithe.broadcast_like(x, everywhere), everywhere)


rule("nonzero", "argwhere")(lambda x: lithe.nonzero(x))


@rule("nonzero_static")
def nonzero_static(x: Expr, *, size: Any, fill_value: int) -> Expr:
    return lithe.pad(lithe.nonzero(x), [(0, as_size(size)), (0, 0)], fill_value)[: as_size(size)]


@rule("repeat_interleave.self_int", "repeat_interleave.self_Tensor", along="dim")
def repeat_each(x: Expr, repeats: Any, dim: int | None, *, output_size: Any) -> Expr:
    if isinstance(repeats, Expr) and layout.has_shape(repeats, [1]):
        repeats = repeats.reshape([])
    return lithe.repeat(x.flatten() if dim is None else at_least_vector(x), repeats, dim or 0)


@rule("repeat_interleave.Tensor")
def repeat_positions(repeats: Expr, *, output_size: Any) -> Expr:
    return lithe.repeat(cast(positions(repeats.shape[0]), repeats.dtype), repeats)


@rule("one_hot")
def one_hot(ids: Expr, classes: Any) -> Expr:
    return lithe.one_hot(ids, lithe.to_size(ids.max() + 1) if classes == -1 else classes, INT64)


def _offsets(x: Expr) -> Expr:
    """For each element of the last two axes, how far it lies above the diagonal."""
    return positions(x.shape[-1]) - positions(x.shape[-2])[:, None]


rule("tril")(lambda x, diagonal: lithe.select(_offsets(x) <= diagonal, x, cast(0, x.dtype)))
rule("triu")(lambda x, diagonal: lithe.select(_offsets(x) >= diagonal, x, cast(0, x.dtype)))
rule("diagonal.default")(lambda x, offset, a, b: lithe.diagonal(x, offset=offset, axis1=a, axis2=b))
rule("diag_embed")(lambda x, offset, a, b: lithe.diagonal_embed(x, offset=offset, axis1=a, axis2=b))
