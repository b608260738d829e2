"""Reductions and running reductions."""

from collections.abc import Callable, Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, INT64, cast, is_float
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import at_least_vector, axes_of, count, ordered

Dims = int | Sequence[int] | None


def _reduction(reduce: Callable[..., Expr]) -> Callable[..., Expr]:
    def apply(x: Expr, *, dim: Dims = None, keepdim: bool = False, call: Call) -> Expr:
        return cast(reduce(ordered(cast(x, call.dtype)), axes_of(x, dim), keepdims=keepdim), call.dtype)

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


@rule("aminmax", along="dim")
def extremes(x: Expr, *, dim: Dims, keepdim: bool, call: Call) -> list[Expr]:
    return [_extreme(reduce)(x, dim=dim, keepdim=keepdim, call=call) for reduce in (lithe.reduce_min, lithe.reduce_max)]


@rule("count_nonzero", along="dim")
def count_nonzero(x: Expr, dim: Dims) -> Expr:
    return cast(cast(x, BOOL), INT64).sum(axes_of(x, dim))


@rule("nansum", along="dim")
def nan_sum(x: Expr, dim: Dims, keepdim: bool, *, call: Call) -> Expr:
    known = lithe.select(lithe.is_nan(x), 0, x) if is_float(x) else x
    return _reduction(lithe.reduce_sum)(known, dim=dim, keepdim=keepdim, call=call)


@rule("trace", promote="result")
def trace(x: Expr) -> Expr:
    return lithe.matrix_trace(x)


def variance(x: Expr, dim: Dims, *, correction: float | None, keepdim: bool) -> Expr:
    axes = axes_of(x, dim)
    size = cast(count(x, axes), x.dtype)
    freedom = lithe.maximum(size - (1 if correction is None else correction), 0)
    return lithe.reduce_variance(x, axes, keepdims=keepdim) * (size / freedom)


def root(x: Expr) -> Expr:
    """The square root, with a gradient of 0 at 0, as PyTorch's deviations and norms have."""
    return lithe.select(x == 0, 0, lithe.sqrt(x))


def _spread(finish: Callable[[Expr], Expr], with_mean: bool) -> Callable[..., Any]:
    def apply(
        x: Expr, *, dim: Dims = None, unbiased: bool = True, correction: float | None = None, keepdim: bool = False
    ) -> Any:
        spread = finish(variance(x, dim, correction=correction if unbiased else 0, keepdim=keepdim))
        return [spread, x.mean(axes_of(x, dim), keepdims=keepdim)] if with_mean else spread

    return apply


for _name, _finish in {"var": lambda x: x, "std": root}.items():
    rule(_name, along="dim")(_spread(_finish, with_mean=False))
    rule(f"{_name}_mean", along="dim")(_spread(_finish, with_mean=True))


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
            return find(ordered(x).flatten(), 0).reshape([1] * x.rank if keepdim else [])
        return lithe.expand_dims(find(ordered(x), dim), dim) if keepdim else find(ordered(x), dim)

    return apply


def _value_and_position(find: Callable[[Expr, int], Expr]) -> Callable[..., list[Expr]]:
    def apply(x: Expr, dim: int, keepdim: bool) -> list[Expr]:
        index = _position(find)(x, dim, True)
        pair = [lithe.take_along_axis(x, index, dim) if x.rank else x, index]
        return pair if keepdim or x.rank == 0 else [lithe.squeeze(part, dim) for part in pair]

    return apply


rule("argmax", along="dim")(_position(lithe.argmax))
rule("argmin", along="dim")(_position(lithe.argmin))
rule("max.dim", along="dim")(_value_and_position(lithe.argmax))
rule("min.dim", along="dim")(_value_and_position(lithe.argmin))


def _running(scan: Callable[[Expr, int], Expr]) -> Callable[..., Expr]:
    return lambda x, dim, *, call: layout.reshape(scan(at_least_vector(cast(x, call.dtype)), dim), x.shape)


def _running_extreme(scan: Callable[[Expr, int], Any]) -> Callable[..., list[Expr]]:
    def apply(x: Expr, dim: int) -> list[Expr]:
        values, indices = scan(at_least_vector(ordered(x)), dim)
        return [layout.reshape(cast(values, x.dtype), x.shape), layout.reshape(indices, x.shape)]

    return apply


rule("cumsum", along="dim")(_running(lithe.cumsum))
rule("cumprod", along="dim")(_running(lithe.cumprod))
rule("logcumsumexp", along="dim")(_running(lithe.log_cumsum_exp))
rule("cummax", along="dim")(_running_extreme(lithe.cummax))
rule("cummin", along="dim")(_running_extreme(lithe.cummin))


@rule("cov", promote="result")
def covariance(
    x: Expr, *, correction: int = 1, fweights: Expr | None = None, aweights: Expr | None = None, call: Call
) -> Expr:
    rows = layout.with_rank(x, 2)
    counts, trust = (lithe.ones([rows.shape[1]], x.dtype) if w is None else w for w in (fweights, aweights))
    lithe.assert_((counts >= 0) & (trust >= 0), "the weights of a covariance cannot be negative")
    weights = counts * trust
    total = weights.sum()
    centred = rows - (rows * weights).sum(1, keepdims=True) / total
    freedom = total - (correction if aweights is None else correction * (weights * trust).sum() / total)
    return (lithe.matmul(centred, centred * weights, transpose_b=True) / lithe.maximum(freedom, 0)).reshape(call.shape)


@rule("corrcoef", promote="result")
def correlation(x: Expr, *, call: Call) -> Expr:
    products = covariance(x, call=call)
    if products.rank == 0:
        return products / products
    deviations = lithe.sqrt(lithe.diagonal(products))
    return lithe.clip(products / deviations[:, None] / deviations, -1, 1)
