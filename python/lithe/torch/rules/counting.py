"""Searches, distinct elements and histograms."""

import math
from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import INT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import ordered
from lithe.torch.rules.creation import spaced
from lithe.torch.sizes import as_size


@rule("searchsorted")
def search_sorted(
    sequence: Expr,
    values: Any,
    *,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Expr | None = None,
    call: Call,
) -> Expr:
    sequence = sequence if sorter is None else lithe.take_along_axis(sequence, sorter, -1)
    sequence, values = (ordered(cast(x, call.common_dtype)) for x in (sequence, values))
    places = lithe.search_sorted(sequence, values, right=right or side == "right")
    return cast(lithe.select(values == values, places, cast(sequence.shape[-1], INT64)), call.dtype)


@rule("bucketize")
def bucketize(values: Any, edges: Expr, *, out_int32: bool, right: bool, call: Call) -> Expr:
    return search_sorted(edges, values, out_int32=out_int32, right=right, call=call)


@rule("isin")
def is_in(values: Any, members: Any, *, assume_unique: bool, invert: bool, call: Call) -> Expr:
    values, members = (ordered(cast(x, call.common_dtype)) for x in (values, members))
    members = lithe.sort(members.flatten())
    found = (lithe.search_sorted(members, values) < lithe.search_sorted(members, values, right=True)) & (
        values == values
    )
    return ~found if invert else found


@rule("_unique", "_unique2", "unique_dim", "unique_consecutive", "unique_dim_consecutive")
def unique(x: Expr, *, dim: int | None = None, call: Call, **wanted: bool) -> list[Expr]:
    values, inverse, counts, _ = lithe.unique(ordered(x), consecutive="consecutive" in call.op.__name__, axis=dim)
    # A result that was not asked for is empty.
    extras = [
        lithe.zeros([0], INT64) if example.dim() == 1 and _is_zero(example.shape[0]) else part
        for part, example in zip((inverse, counts), call.result[1:])
    ]
    return [cast(values, x.dtype), *extras]


def _is_zero(size: Any) -> bool:
    return isinstance(size, int) and size == 0


@rule("bincount")
def bincount(x: Expr, weights: Expr | None, least: Any, *, call: Call) -> Expr:
    weights = None if weights is None else lithe.stop_gradient(cast(weights, call.dtype))
    return lithe.bincount(x, weights=weights, min_length=as_size(least))


def _limits(x: Expr, given: Sequence[float] | None, margin: float) -> tuple[Expr, Expr]:
    """The outer edges of a histogram, which lie `margin` to each side if they would meet."""
    if given:
        low, high = (cast(limit, x.dtype) for limit in given)
    else:
        low, high = lithe.select(x.size == 0, 0, x.min()), lithe.select(x.size == 0, 1, x.max())
    lithe.assert_(lithe.is_finite(low) & lithe.is_finite(high), "a histogram cannot run from {} to {}", low, high)
    return lithe.select(low == high, low - margin, low), lithe.select(low == high, high + margin, high)


@rule("histc")
def equal_bins(x: Expr, bins: int, low: Any, high: Any) -> Expr:
    x = lithe.stop_gradient(x.flatten())
    low, high = _limits(x, None if low == high else (low, high), 1)
    places = lithe.clip(cast((x - low) * bins / (high - low), INT64), 0, bins - 1)
    return lithe.bincount(places, weights=cast((x >= low) & (x <= high), x.dtype), length=bins)


def _histogram(points: Expr, bins: Sequence[Any], limits: Any, weight: Expr | None, density: bool) -> list[Expr]:
    """The counts, and then the edges for each coordinate. A member of `bins` is a count or the edges."""
    points = lithe.stop_gradient(points).reshape([math.prod(points.shape[:-1]), len(bins)])
    weights = lithe.ones([points.shape[0]], points.dtype) if weight is None else lithe.stop_gradient(weight.flatten())
    places, volumes, all_edges = cast(0, INT64), cast(1, points.dtype), []
    for axis, edges in enumerate(bins):
        x = points[:, axis]
        if not isinstance(edges, Expr):
            edges = spaced(*_limits(x, limits and limits[2 * axis : 2 * axis + 2], 0.5), edges + 1, x.dtype)
        edges, size = lithe.stop_gradient(edges), edges.shape[0] - 1
        weights = lithe.select((x >= edges[0]) & (x <= edges[-1]), weights, 0)
        places = places * size + lithe.clip(lithe.search_sorted(edges, x, right=True) - 1, 0, size - 1)
        volumes = volumes[..., None] * (edges[1:] - edges[:-1])
        all_edges.append(edges)
    counts = lithe.bincount(places, weights=weights, length=math.prod(volumes.shape)).reshape(volumes.shape)
    return [counts / counts.sum() / volumes if density else counts, *all_edges]


@rule("histogram")
def histogram(x: Expr, bins: Any, *, range: Any = None, weight: Expr | None, density: bool) -> list[Expr]:
    return _histogram(x[..., None], [bins], range, weight, density)


@rule("_histogramdd_from_bin_cts", "_histogramdd_from_bin_tensors")
def joint_histogram(x: Expr, bins: Any, *, range: Any = None, weight: Expr | None, density: bool) -> Expr:
    return _histogram(x, bins, range, weight, density)[0]


@rule("_histogramdd_bin_edges")
def joint_edges(x: Expr, bins: Any, *, range: Any, weight: Expr | None, density: bool) -> list[Expr]:
    return _histogram(x, bins, range, weight, density)[1:]
