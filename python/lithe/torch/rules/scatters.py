"""Putting elements by index."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, INT32, INT64, cast, is_float
from lithe.torch.errors import Unsupported
from lithe.torch.registry import rule
from lithe.torch.rules.common import at_least_vector, axis_of, from_either_end, scaled
from lithe.torch.rules.indexing import cropped

_REDUCTIONS = {None: "set", "add": "sum", "multiply": "prod", "amax": "max", "amin": "min"}


@dataclasses.dataclass
class _Places:
    """The elements that an index selects: how to read and write them, and the shape that they form."""

    take: Callable[[Expr], Expr]
    put: Callable[..., Expr]
    shape: Sequence[Any]

    def update(self, x: Expr, source: Expr, reduce: str | None, include_self: bool = True) -> Expr:
        """With PyTorch's gradients where updates meet."""
        reduce = _REDUCTIONS.get(reduce, reduce)
        if x.dtype == BOOL and reduce != "set":
            as_numbers = "max" if reduce in ("sum", "max") else "min"
            return cast(self.update(cast(x, INT32), cast(source, INT32), as_numbers, include_self), BOOL)
        if reduce == "set" and is_float(x):
            # An update that another overwrites gets the gradient too.
            source = source if layout.has_shape(source, self.shape) else lithe.broadcast_to(source, list(self.shape))
            changed = self.put(x, lithe.stop_gradient(source))
            return lithe.custom_gradient([changed, source], changed, lambda seed: [seed, self.take(seed)])
        changed = self.put(x, source, mode=reduce, include_self=include_self)
        if include_self or reduce not in ("max", "min") or not is_float(x):
            return changed

        def shared(seed: Expr) -> list[Expr]:
            # An old value that ties takes a share, although it does not count and its share is dropped.
            ties = self.put(lithe.zeros_like(x), cast(source == self.take(changed), x.dtype), mode="sum")
            return [lithe.select((x == changed) & (ties > 0), seed * (ties / (ties + 1)), seed)]

        return lithe.custom_gradient([changed], changed, shared)


def _slices(x: Expr, axis: int, index: Expr) -> _Places:
    return _Places(
        lambda y: lithe.gather(y, index, axis=axis),
        lambda y, updates, **options: lithe.scatter(y, index, updates, axis, **options),
        [*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]],
    )


@rule("scatter", "scatter_reduce")
def scatter(
    x: Expr, dim: int, index: Expr, source: Any, *, reduce: str | None = None, include_self: bool = True
) -> Expr:
    if any(lithe.provably_equal(size, 0) for size in index.shape):
        return x
    whole, index, source = at_least_vector(x), at_least_vector(index), cast(source, x.dtype)
    source = cropped(source, index.shape) if source.rank else source
    corner = cropped(whole, index.shape, axis_of(x, dim))
    places = _Places(
        lambda y: lithe.take_along_axis(y, index, dim),
        lambda y, updates, **options: lithe.put_along_axis(y, index, updates, dim, **options),
        index.shape,
    )
    changed = places.update(corner, source, reduce, include_self)
    return layout.reshape(changed if corner is whole else lithe.update_slice(whole, changed, [0] * x.rank), x.shape)


rule("scatter_add")(lambda x, dim, index, source: scatter(x, dim, index, source, reduce="sum"))


@rule("index_reduce", "index_copy")
def index_reduce(
    x: Expr, dim: int, index: Expr, source: Expr, reduce: str | None = None, *, include_self: bool = True
) -> Expr:
    whole = at_least_vector(x)
    places = _slices(whole, axis_of(x, dim), at_least_vector(index))
    return layout.reshape(places.update(whole, cast(source, x.dtype), reduce, include_self), x.shape)


@rule("index_add")
def index_add(x: Expr, dim: int, index: Expr, source: Expr, *, alpha: Any) -> Expr:
    return index_reduce(x, dim, index, scaled(source, alpha), "sum")


@rule("index_fill")
def index_fill(x: Expr, dim: int, index: Expr, value: Any) -> Expr:
    whole = at_least_vector(x)
    index = from_either_end(at_least_vector(index), whole.shape[dim])
    return layout.reshape(lithe.scatter(whole, index, cast(value, x.dtype), axis_of(x, dim)), x.shape)


@rule("put")
def put(x: Expr, index: Expr, source: Expr, accumulate: bool) -> Expr:
    flat = x.flatten()
    places = _slices(flat, 0, from_either_end(index.flatten(), flat.shape[0]))
    return places.update(flat, source.flatten(), "sum" if accumulate else None).reshape(x.shape)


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
    if len(axes) == 1:
        # With no transposes, a write to a cache costs only the part written.
        return _slices(x, axes[0], coordinates[axes[0]]).update(x, values, "sum" if accumulate else None)
    if axes == list(range(axes[0], axes[-1] + 1)):
        # The indices' axes stand where the indexed ones did.
        block = range(axes[0], axes[0] + zeros.rank)
        values = layout.permute(values, [*block, *(other for other in range(rank) if other not in block)])
    stacked = lithe.stack([part + zeros for part in coordinates.values()], -1)
    places = _Places(
        lambda y: lithe.gather_nd(y, stacked),
        lambda y, updates, **options: lithe.scatter_nd(y, stacked, updates, **options),
        [*zeros.shape, *(x.shape[other] for other in order[len(axes) :])],
    )
    changed = places.update(layout.permute(x, order), values, "sum" if accumulate else None)
    return layout.permute(changed, layout.inverse(order))


@rule("masked_scatter")
def masked_scatter(x: Expr, mask: Expr, source: Expr) -> Expr:
    everywhere = lithe.zeros_like(x, BOOL) | mask
    chosen, supply = cast(everywhere.flatten(), INT64), source.flatten()
    needed = chosen.sum()
    lithe.assert_(needed <= supply.shape[0], "masked_scatter needs {} elements, but finds {}", needed, supply.shape[0])
    # Elements outside the mask read a spare one.
    taken = lithe.gather(lithe.pad(supply, [(1, 0)], cast(0, x.dtype)), lithe.cumsum(chosen) * chosen)
    return lithe.select(everywhere, taken.reshape(everywhere.shape), x)


@rule("max_pool2d_with_indices_backward")
def max_pool_gradient(seed: Expr, x: Expr, *, indices: Expr, **window: Any) -> Expr:
    def planes(y: Expr) -> Expr:
        return y.reshape([*y.shape[:-2], y.shape[-2] * y.shape[-1]])

    spread = lithe.put_along_axis(lithe.zeros_like(planes(x)), planes(indices), planes(seed), -1, mode="sum")
    return spread.reshape(x.shape)
