"""Random draws. They come from the converted module's generator, and have PyTorch's distributions."""

import math
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import FLOAT64, INT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.sizes import as_size


@rule("dropout", elementwise=True)
def dropout(x: Expr, rate: float, train: bool, *, call: Call) -> Expr:
    if not train or rate == 0:
        return x
    return x * 0 if rate == 1 else lithe.select(call.generator.bernoulli(x.shape, 1 - rate), x * (1 / (1 - rate)), 0)


rule("native_dropout_backward", elementwise=True)(lambda seed, mask, scale: seed * cast(mask, seed.dtype) * scale)


@rule("rand", "rand_like")
def standard_uniform(*, call: Call, self: Any = None, size: Any = None) -> Expr:
    return call.generator.uniform(call.shape, dtype=call.dtype)


@rule("randn", "randn_like")
def standard_normal(*, call: Call, self: Any = None, size: Any = None) -> Expr:
    return call.generator.normal(call.shape, dtype=call.dtype)


@rule("uniform")
def uniform(x: Expr, low: float, high: float, *, call: Call) -> Expr:
    return call.generator.uniform(x.shape, low=low, high=high, dtype=x.dtype)


@rule("normal", "normal_functional")
def normal(*, mean: Any, std: Any, call: Call, self: Any = None, size: Any = None) -> Expr:
    return lithe.stop_gradient(cast(mean, call.dtype) + cast(std, call.dtype) * standard_normal(call=call))


@rule("randint", "randint_like")
def integers(*, high: Any, low: Any = 0, call: Call, self: Any = None, size: Any = None) -> Expr:
    return cast(call.generator.integers(call.shape, as_size(high - low)) + low, call.dtype)


@rule("bernoulli", "bernoulli_")
def bernoulli(x: Expr, p: Any = None, *, call: Call) -> Expr:
    return cast(call.generator.bernoulli(x.shape, x if p is None else p), x.dtype)


def _exponential(shape: Any, call: Call) -> Expr:
    """In float64, and never 0."""
    return lithe.maximum(-lithe.log1p(-call.generator.uniform(shape, dtype=FLOAT64)), 2.0**-54)


@rule("exponential")
def exponential(x: Expr, rate: float, *, call: Call) -> Expr:
    return cast(_exponential(x.shape, call) / rate, x.dtype)


@rule("geometric")
def geometric(x: Expr, p: float, *, call: Call) -> Expr:
    return cast(lithe.ceil(_exponential(x.shape, call) / -math.log1p(-p)), x.dtype)


@rule("cauchy")
def cauchy(x: Expr, median: float, sigma: float, *, call: Call) -> Expr:
    return cast(median + sigma * lithe.tan(math.pi * (call.generator.uniform(x.shape, dtype=FLOAT64) - 0.5)), x.dtype)


@rule("log_normal")
def log_normal(x: Expr, mean: float, std: float, *, call: Call) -> Expr:
    return lithe.exp(mean + std * call.generator.normal(x.shape, dtype=x.dtype))


@rule("randperm")
def permutation(n: Any, *, call: Call) -> Expr:
    return cast(lithe.argsort(call.generator.uniform(call.shape, dtype=FLOAT64)), call.dtype)


@rule("multinomial")
def multinomial(weights: Expr, count: Any, replacement: bool, *, call: Call) -> Expr:
    weights = cast(lithe.stop_gradient(weights), FLOAT64)
    valid = lithe.is_finite(weights) & (weights >= 0)
    lithe.assert_(valid, "multinomial needs weights that are finite and not negative, but got {}", weights)
    lithe.assert_(weights.sum(-1) > 0, "multinomial needs a weight above 0 in each row")
    if replacement or isinstance(count, int) and count == 1:
        totals = lithe.cumsum(weights, -1)
        marks = call.generator.uniform(call.shape, dtype=FLOAT64) * totals[..., -1:]
        return lithe.search_sorted(totals, marks, right=True)
    lithe.assert_(count <= weights.shape[-1], "multinomial cannot draw {} of {} classes", count, weights.shape[-1])
    # Classes arrive at rates that are their weights, and the first to arrive are drawn.
    arrivals = _exponential(weights.shape, call) / weights
    return cast(lithe.argsort(arrivals), INT64)[..., : as_size(count)]
