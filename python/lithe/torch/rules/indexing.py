"""Taking and putting elements by index."""

import functools
from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, INT64, cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import rule
from lithe.torch.rules.common import at_least_vector, axis_of, from_either_end, positions, scaled

_REDUCTIONS = {None: "set", "add": "sum", "multiply": "prod", "amax": "max", "amin": "min"}


@rule("embedding")
def embedding(table: Expr, ids: Expr, padding_idx: Any, *, sparse: bool) -> Expr:
    rows = lithe.gather(table, ids)
    if padding_idx < 0:
        return rows
    return lithe.select((ids == padding_idx)[..., None], lithe.stop_gradient(rows), rows)


@rule("index.Tensor", "_unsafe_index.Tensor")
def index(x: Expr, indices: Sequence[Expr | None]) -> Expr:
    return x[tuple(slice(None) if part is None else part for part in indices)]


@rule("index_select", along="dim")
def index_select(x: Expr, dim: int, index: Expr) -> Expr:
    taken = lithe.gather(at_least_vector(x), at_least_vector(index), axis=dim)
    return taken if x.rank else taken.reshape([])


def _cropped(x: Expr, shape: Sequence[Any], axis: int | None = None) -> Expr:
    """The corner of `x` that an index of `shape` covers, whole along `axis`."""
    kept = [size if i == axis else wanted for i, (size, wanted) in enumerate(zip(x.shape, shape))]
    return x if layout.has_shape(x, kept) else x[tuple(slice(None, size) for size in kept)]


@rule("gather")
def gather(x: Expr, dim: int, index: Expr) -> Expr:
    indices = at_least_vector(index)
    taken = lithe.take_along_axis(_cropped(at_least_vector(x), indices.shape, axis_of(x, dim)), indices, dim)
    return layout.reshape(taken, index.shape)


@rule("scatter", "scatter_reduce")
def scatter(
    x: Expr, dim: int, index: Expr, source: Any, *, reduce: str | None = None, include_self: bool = True
) -> Expr:
    whole, index, source = at_least_vector(x), at_least_vector(index), cast(source, x.dtype)
    source = _cropped(source, index.shape) if source.rank else source
    corner = _cropped(whole, index.shape, axis_of(x, dim))
    changed = lithe.put_along_axis(
        corner, index, source, dim, reduce=_REDUCTIONS.get(reduce, reduce), include_self=include_self
    )
    return layout.reshape(changed if corner is whole else lithe.update_slice(whole, changed, [0] * x.rank), x.shape)


rule("scatter_add")(lambda x, dim, index, source: scatter(x, dim, index, source, reduce="sum"))


@rule("index_reduce", "index_copy")
def index_reduce(
    x: Expr, dim: int, index: Expr, source: Any, reduce: str | None = None, *, include_self: bool = True
) -> Expr:
    changed = lithe.scatter(
        at_least_vector(x),
        at_least_vector(index),
        cast(source, x.dtype),
        axis_of(x, dim),
        reduce=_REDUCTIONS.get(reduce, reduce),
        include_self=include_self,
    )
    return layout.reshape(changed, x.shape)


@rule("index_add")
def index_add(x: Expr, dim: int, index: Expr, source: Expr, *, alpha: Any) -> Expr:
    return index_reduce(x, dim, index, scaled(source, alpha), "sum")


@rule("index_fill")
def index_fill(x: Expr, dim: int, index: Expr, value: Any) -> Expr:
    return index_reduce(x, dim, from_either_end(index, at_least_vector(x).shape[dim]), value)


@rule("index_put", "_unsafe_index_put", "_index_put_impl")
def index_put(x: Expr, indices: Sequence[Expr | None], values: Expr, accumulate: bool, *, unsafe: bool = False) -> Expr:
    values = cast(values, x.dtype)
    given = [part for part in indices if part is not None]
    if len(given) == 1 and given[0].dtype == BOOL and all(map(layout.is_one, values.shape)):
        after = x.rank - [part is None for part in indices].index(False) - given[0].rank
        value = values.reshape([])
        return lithe.select(given[0].reshape([*given[0].shape, *[1] * after]), x + value if accumulate else value, x)

    coordinates: dict[int, Expr] = {}
    axis = 0
    for part in indices:
        if part is not None and part.dtype == BOOL:
            if part.rank == 0:
                raise Unsupported("it has a scalar bool as an index")
            for size, wanted in zip(part.shape, x.shape[axis:]):
                lithe.assert_(size == wanted, "a mask of size {} stands for an axis of size {}", size, wanted)
            found = lithe.nonzero(part)
            coordinates.update({axis + i: found[:, i] for i in range(part.rank)})
        elif part is not None:
            coordinates[axis] = from_either_end(part, x.shape[axis])
        axis += part.rank if part is not None and part.dtype == BOOL else 1

    axes = list(coordinates)
    zeros = functools.reduce(lithe.add, [lithe.zeros_like(part, INT64) for part in coordinates.values()])
    order = axes + [other for other in range(x.rank) if other not in axes]
    rank = zeros.rank + x.rank - len(axes)
    values = (
        layout.reshape(values, values.shape[values.rank - rank :])
        if values.rank > rank
        else layout.with_rank(values, rank)
    )
    if axes == list(range(axes[0], axes[-1] + 1)):
        # The indices' axes stand where the indexed ones did.
        block = range(axes[0], axes[0] + zeros.rank)
        values = layout.permute(values, [*block, *(other for other in range(rank) if other not in block)])
    stacked = lithe.stack([part + zeros for part in coordinates.values()], -1)
    changed = lithe.scatter_nd(layout.permute(x, order), stacked, values, reduce="sum" if accumulate else "set")
    return layout.permute(changed, layout.inverse(order))


@rule("masked_select")
def masked_select(x: Expr, mask: Expr) -> Expr:
    everywhere = at_least_vector(lithe.zeros_like(x, BOOL) | mask)
    return lithe.boolean_mask(lithe.broadcast_like(x, everywhere), everywhere)


rule("nonzero")(lambda x: lithe.nonzero(x))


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
