"""Random draws. They come from the converted module's generator, and have PyTorch's distributions."""

from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import cast
from lithe.torch.registry import Call, rule
from lithe.torch.sizes import as_size


@rule("dropout", elementwise=True)
def dropout(x: Expr, rate: float, train: bool, *, call: Call) -> Expr:
    if not train or rate == 0:
        return x
    return x * 0 if rate == 1 else lithe.select(call.generator.bernoulli(x.shape, 1 - rate), x * (1 / (1 - rate)), 0)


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
