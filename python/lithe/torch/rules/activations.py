"""Activations and softmax."""

import math
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import cast, is_float
from lithe.torch.registry import Call, rule
from lithe.torch.rules.arithmetic import promoting
from lithe.torch.rules.common import at_least_vector, scaled

promoting("relu")(lambda x: lithe.relu(x) if is_float(x) else lithe.maximum(x, 0))
promoting("silu")(lambda x: lithe.silu(x))
promoting("mish")(lambda x: lithe.mish(x))
promoting("hardsigmoid")(lambda x: lithe.hard_sigmoid(x))
promoting("hardswish")(lambda x: lithe.hard_swish(x))
promoting("log_sigmoid")(lambda x: -lithe.softplus(-x))
promoting("leaky_relu")(lambda x, slope: lithe.leaky_relu(x, slope))
rule("glu", along="dim")(lambda x, dim: lithe.glu(x, dim))


@promoting("gelu")
def gelu(x: Expr, *, approximate: str) -> Expr:
    return lithe.gelu(x, approximate=approximate == "tanh")


@promoting("hardtanh")
def hard_tanh(x: Expr, low: Any, high: Any) -> Expr:
    low, high = cast(low, x.dtype), cast(high, x.dtype)
    return lithe.select(x <= low, lithe.minimum(low, high), lithe.select(x >= high, high, x))


@promoting("elu")
def elu(x: Expr, alpha: float, scale: float, input_scale: float) -> Expr:
    return scaled(lithe.select(x > 0, x, scaled(lithe.expm1(scaled(x, input_scale)), alpha)), scale)


@promoting("softplus")
def softplus(x: Expr, beta: float, threshold: float) -> Expr:
    sharp = scaled(x, beta)
    return lithe.select(sharp > threshold, x, scaled(lithe.softplus(sharp), 1 / beta))


@rule("rrelu", elementwise=True)
def randomized_relu(x: Expr, low: float, high: float, training: bool, *, call: Call) -> Expr:
    slope = call.generator.uniform(x.shape, low=low, high=high, dtype=x.dtype) if training else (low + high) / 2
    return lithe.select(x > 0, x, x * slope)


@rule("prelu")
def prelu(x: Expr, weight: Expr) -> Expr:
    if x.rank < 2:
        return lithe.prelu(x, weight.reshape([]))
    return layout.channels_first(lithe.prelu(layout.channels_last(x), weight))


def _nan_where_nothing_is_finite(x: Expr, dim: int) -> Expr:
    """Lithe's softmax of nothing but -inf is 0, and PyTorch's is NaN."""
    largest = lithe.stop_gradient(x).max(dim, keepdims=True)
    return cast(lithe.select(largest == -math.inf, math.nan, 0.0), x.dtype)


@rule("softmax.int", "_softmax", along="dim")
def softmax(x: Expr, dim: int, *, call: Call, half_to_float: bool = False) -> Expr:
    logits = at_least_vector(cast(x, call.dtype))
    return layout.reshape(lithe.softmax(logits, dim) + _nan_where_nothing_is_finite(logits, dim), x.shape)


@rule("log_softmax.int", "_log_softmax", along="dim")
def log_softmax(x: Expr, dim: int, *, call: Call, half_to_float: bool = False) -> Expr:
    logits = at_least_vector(cast(x, call.dtype))
    return layout.reshape(lithe.log_softmax(logits, dim) + _nan_where_nothing_is_finite(logits, dim), x.shape)


@rule("_safe_softmax", along="dim")
def safe_softmax(x: Expr, dim: int, *, call: Call) -> Expr:
    return layout.reshape(lithe.softmax(at_least_vector(cast(x, call.dtype)), dim), x.shape)
