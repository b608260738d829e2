"""Reductions, running reductions and orderings."""

from collections.abc import Callable, Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, INT32, INT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import along, at_least_vector, axes_of, count

Dims = int | Sequence[int] | None


def _ordered(x: Expr) -> Expr:
    return cast(x, INT32) if x.dtype == BOOL else x


def _reduction(reduce: Callable[..., Expr]) -> Callable[..., Expr]:
    def apply(x: Expr, *, dim: Dims = None, keepdim: bool = False, call: Call) -> Expr:
        return cast(reduce(_ordered(cast(x, call.dtype)), axes_of(x, dim), keepdims=keepdim), call.dtype)

    return apply


def _extreme(reduce: Callable[..., Expr]) -> Callable[..., Expr]:
    def apply(x: Expr, axes: list[int], keepdims: bool) -> Expr:
        lithe.assert_(count(x, axes) > 0, "there is no maximum or minimum of no elements")
        return reduce(x, axes, keepdims=keepdims)

    return _reduction(apply)


def _logical(reduce: Callable[..., Expr]) -> Callable[..., Expr]:
    def apply(x: Expr, *, dim: Dims = None, keepdim: bool = False) -> Expr:
        return reduce(cast(x, BOOL), [] if dim == [] else axes_of(x, dim), keepdims=keepdim)

    return apply


rule("sum", along="dim")(_reduction(lithe.reduce_sum))
rule("mean", along="dim")(_reduction(lithe.reduce_mean))
rule("prod", along="dim")(_reduction(lithe.reduce_prod))
rule("logsumexp", along="dim")(_reduction(lithe.reduce_log_sum_exp))
rule("amax", "max.default", along="dim")(_extreme(lithe.reduce_max))
rule("amin", "min.default", along="dim")(_extreme(lithe.reduce_min))
rule("any", along="dim")(_logical(lithe.reduce_any))
rule("all", along="dim")(_logical(lithe.reduce_all))


@rule("var.correction", along="dim")
def variance(x: Expr, dim: Dims, *, correction: float | None, keepdim: bool) -> Expr:
    axes = axes_of(x, dim)
    size = cast(count(x, axes), x.dtype)
    freedom = lithe.maximum(size - (1 if correction is None else correction), 0)
    return lithe.reduce_variance(x, axes, keepdims=keepdim) * (size / freedom)


def root(x: Expr) -> Expr:
    """The square root, with a gradient of 0 at 0, as PyTorch's deviations and norms have."""
    return lithe.select(x == 0, 0, lithe.sqrt(x))


@rule("std.correction", along="dim")
def deviation(x: Expr, dim: Dims, *, correction: float | None, keepdim: bool) -> Expr:
    return root(variance(x, dim, correction=correction, keepdim=keepdim))


@rule("linalg_vector_norm", along="dim")
def vector_norm(x: Expr, order: float, dim: Dims, keepdim: bool, *, call: Call) -> Expr:
    x, axes = cast(x, call.dtype), axes_of(x, dim)
    if order == 2:
        return root((x * x).sum(axes, keepdims=keepdim))
    if abs(order) == float("inf"):
        return abs(x).max(axes, keepdims=keepdim) if order > 0 else abs(x).min(axes, keepdims=keepdim)
    if order in (0, 1):
        return (abs(x) if order else cast(x != 0, x.dtype)).sum(axes, keepdims=keepdim)
    powers = lithe.select(x == 0, 0.0 if order > 0 else float("inf"), abs(x) ** order).sum(axes, keepdims=keepdim)
    return lithe.select(powers == (0 if order > 0 else float("inf")), 0, powers ** (1 / order))


def _position(find: Callable[[Expr, int], Expr]) -> Callable[..., Expr]:
    def apply(x: Expr, dim: int | None, keepdim: bool) -> Expr:
        if dim is None or x.rank == 0:
            return find(_ordered(x).flatten(), 0).reshape([1] * x.rank if keepdim else [])
        return lithe.expand_dims(find(_ordered(x), dim), dim) if keepdim else find(_ordered(x), dim)

    return apply


def _value_and_position(find: Callable[[Expr, int], Expr]) -> Callable[..., list[Expr]]:
    def apply(x: Expr, dim: int, keepdim: bool) -> list[Expr]:
        index = _position(find)(x, dim, True)
        pair = [lithe.take_along_axis(x, index, dim) if x.rank else x, index]
        return pair if keepdim or x.rank == 0 else [lithe.squeeze(part, dim) for part in pair]

    return apply


rule("argmax", along="dim")(_position(lithe.arg_max))
rule("argmin", along="dim")(_position(lithe.arg_min))
rule("max.dim", along="dim")(_value_and_position(lithe.arg_max))
rule("min.dim", along="dim")(_value_and_position(lithe.arg_min))


def _running(scan: Callable[[Expr, int], Expr]) -> Callable[..., Expr]:
    return lambda x, dim, *, call: layout.reshape(scan(at_least_vector(cast(x, call.dtype)), dim), x.shape)


def _running_extreme(scan: Callable[[Expr, int], Any]) -> Callable[..., list[Expr]]:
    def apply(x: Expr, dim: int) -> list[Expr]:
        values, indices = scan(at_least_vector(_ordered(x)), dim)
        return [layout.reshape(cast(values, x.dtype), x.shape), layout.reshape(indices, x.shape)]

    return apply


rule("cumsum", along="dim")(_running(lithe.cumsum))
rule("cumprod", along="dim")(_running(lithe.cumprod))
rule("logcumsumexp", along="dim")(_running(lithe.log_cumsum_exp))
rule("cummax", along="dim")(_running_extreme(lithe.cummax))
rule("cummin", along="dim")(_running_extreme(lithe.cummin))


@rule("sort.default", "sort.stable", along="dim")
def sort(x: Expr, *, dim: int, descending: bool, stable: bool | None = None) -> list[Expr]:
    keys = at_least_vector(_ordered(x))
    values, indices = lithe.sort(keys, dim, descending=descending), lithe.argsort(keys, dim, descending=descending)
    return [layout.reshape(cast(values, x.dtype), x.shape), layout.reshape(cast(indices, INT64), x.shape)]


@rule("topk", along="dim")
def top_k(x: Expr, k: Any, dim: int, largest: bool, is_sorted: bool) -> list[Expr]:
    pair = sort(x, dim=dim, descending=largest)
    if x.rank == 0:
        return pair
    lithe.assert_(x.shape[dim] >= k, "topk needs {} elements, but finds {}", k, x.shape[dim])
    return [along(part, dim, slice(None, k)) for part in pair]
