"""Sorting, and the elements of a given rank."""

import math
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.cells import with_gradient_of
from lithe.torch.dtypes import INT64, cast, is_float
from lithe.torch.registry import Call, rule
from lithe.torch.rules.arithmetic import lerp
from lithe.torch.rules.common import along, at_least_vector, ordered


@rule("argsort.default", "argsort.stable", along="dim")
def argsort(x: Expr, *, dim: int, descending: bool, stable: bool | None = None) -> Expr:
    return layout.reshape(lithe.argsort(at_least_vector(ordered(x)), dim, descending=descending), x.shape)


@rule("sort.default", "sort.stable", along="dim")
def sort(x: Expr, *, dim: int, descending: bool, stable: bool | None = None) -> list[Expr]:
    values = lithe.sort(at_least_vector(ordered(x)), dim, descending=descending)
    return [layout.reshape(cast(values, x.dtype), x.shape), argsort(x, dim=dim, descending=descending)]


@rule("topk", along="dim")
def top_k(x: Expr, k: Any, dim: int, largest: bool, is_sorted: bool) -> list[Expr]:
    pair = sort(x, dim=dim, descending=largest)
    if x.rank == 0:
        return pair
    lithe.assert_(x.shape[dim] >= k, "topk needs {} elements, but finds {}", k, x.shape[dim])
    return [along(part, dim, slice(None, k)) for part in pair]


def _ranked(x: Expr, dim: int, rank: Any, call: Call) -> list[Expr]:
    """The value and the position that sorting puts at `rank`, which is a number or has a `dim` of 1."""
    x = at_least_vector(x)
    index = lithe.take_along_axis(lithe.argsort(ordered(x), dim), layout.with_rank(cast(rank, INT64), x.rank), dim)
    return [layout.reshape(part, call.shape) for part in (lithe.take_along_axis(x, index, dim), index)]


@rule("kthvalue.default")
def kth_value(x: Expr, k: Any, dim: int, keepdim: bool, *, call: Call) -> list[Expr]:
    return _ranked(x, dim, k - 1, call)


def _known_count(x: Expr, dim: int) -> Expr:
    return (x == x).sum(dim, keepdims=True)


def _middle(x: Expr, dim: int, skips_nan: bool) -> Expr:
    """The rank of the median. Sorting puts NaN last."""
    known = _known_count(x, dim)
    middle = lithe.maximum(known - 1, 0) // 2
    return middle if skips_nan else lithe.select(known < x.shape[dim], known, middle)


@rule("median.dim", "nanmedian.dim")
def median_along(x: Expr, dim: int, keepdim: bool, *, call: Call) -> list[Expr]:
    return _ranked(x, dim, _middle(at_least_vector(x), dim, _skips_nan(call)), call)


@rule("median.default", "nanmedian.default")
def median(x: Expr, *, call: Call) -> Expr:
    x = x.flatten()
    # The median of nothing is NaN.
    padded = lithe.pad(lithe.sort(x), [(0, 1)], cast(math.nan, x.dtype))
    value = padded[_middle(x, 0, _skips_nan(call))].reshape([])
    if not is_float(x):
        return value
    ties = (x == value) | lithe.is_nan(x) & lithe.is_nan(value)
    return with_gradient_of(lithe.select(ties, x, 0).sum() / cast(ties.sum(), x.dtype), value)


def _skips_nan(call: Call) -> bool:
    return bool(call.op.__name__.startswith("nan"))


@rule("mode.default")
def mode(x: Expr, dim: int, keepdim: bool, *, call: Call) -> list[Expr]:
    """The least of the commonest values, at its last position."""
    rows = lithe.sort(layout.move_axis(at_least_vector(ordered(x)), dim, -1))
    run = lithe.cumsum(lithe.ones_like(rows, INT64), -1) - lithe.search_sorted(rows, rows)
    rank = lithe.argmax(lithe.select(rows == rows, run, 1))
    return _ranked(x, dim, layout.move_axis(rank[..., None], -1, dim), call)


@rule("quantile", "nanquantile")
def quantile(x: Expr, q: Any, dim: int | None, keepdim: bool, *, interpolation: str, call: Call) -> Expr:
    rows = lithe.sort(x.flatten() if dim is None else layout.move_axis(at_least_vector(x), dim, -1))
    q = at_least_vector(cast(q, x.dtype))
    lithe.assert_((q >= 0) & (q <= 1), "a quantile lies in [0, 1], but got {}", q)
    known, last = _known_count(rows, -1), cast(rows.shape[-1] - 1, x.dtype)
    if _skips_nan(call):
        ranks = q * cast(lithe.maximum(known - 1, 0), x.dtype)
    else:
        ranks = lithe.select(known < rows.shape[-1], last, q * last)

    def at(rank: Expr) -> Expr:
        return lithe.take_along_axis(rows, cast(rank, INT64), -1)

    if rounding := {"lower": lithe.floor, "higher": lithe.ceil, "nearest": lithe.round}.get(interpolation):
        values = at(rounding(ranks))
    else:
        weight = ranks - lithe.floor(ranks) if interpolation == "linear" else 0.5
        values = lerp(at(ranks), at(lithe.ceil(ranks)), weight)
    return layout.reshape(layout.move_axis(values, -1, 0), call.shape)
