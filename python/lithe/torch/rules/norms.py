"""Normalisation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import lithe
from lithe import Expr
from lithe.torch.dtypes import INT64, cast
from lithe.torch.layout import channels_first, channels_last
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import count


@rule("layer_norm")
def layer_norm(x: Expr, shape: Sequence[Any], weight: Expr | None, bias: Expr | None, epsilon: float) -> Expr:
    return lithe.normalize(x, list(range(-len(shape), 0)), epsilon=epsilon, scale=weight, offset=bias)


@rule("rms_norm")
def rms_norm(x: Expr, shape: Sequence[Any], weight: Expr | None, epsilon: float | None) -> Expr:
    epsilon = float(np.finfo(x.dtype).eps) if epsilon is None else epsilon
    return lithe.rms_normalize(x, axes=list(range(-len(shape), 0)), epsilon=epsilon, scale=weight)


@rule("group_norm")
def group_norm(x: Expr, groups: int, weight: Expr | None, bias: Expr | None, epsilon: float) -> Expr:
    return channels_first(lithe.group_normalize(channels_last(x), groups, epsilon=epsilon, scale=weight, offset=bias))


def _over_all_ranks(x: Expr, axes: list[int], epsilon: float) -> tuple[Expr, Expr, Expr, Expr]:
    """The count, mean and variance of the joined batch, and this rank's rows standardised."""
    size = cast(lithe.all_reduce(cast(count(x, axes), INT64)), x.dtype)
    divisor = lithe.maximum(size, 1)
    mean = lithe.all_reduce(x.sum(axes)) / divisor
    variance = lithe.all_reduce(lithe.square(x - mean).sum(axes)) / divisor
    return size, mean, variance, (x - mean) * lithe.rsqrt(variance + epsilon)


def _by_channel(over_batch: bool) -> Any:
    def normalize(
        x: Expr,
        weight: Expr | None,
        bias: Expr | None,
        running_mean: Expr | None,
        running_variance: Expr | None,
        from_input: bool,
        momentum: Any,
        epsilon: float,
        *,
        call: Call,
    ) -> Expr:
        x = channels_last(x)
        if not from_input and running_mean is not None and running_variance is not None:
            scale = lithe.rsqrt(running_variance + epsilon)
            centered = (x - running_mean) * (scale if weight is None else scale * weight)
            return channels_first(centered if bias is None else centered + bias)

        axes = list(range(0 if over_batch else 1, x.rank - 1))
        if over_batch and lithe.differs_by_rank(x):
            size, mean, variance, y = _over_all_ranks(x, axes, epsilon)
            y = y if weight is None else y * weight
            y, has_rows = y if bias is None else y + bias, size > 0
        else:
            y, has_rows = lithe.normalize(x, axes, epsilon=epsilon, scale=weight, offset=bias), x.size > 0
            size, (mean, variance) = cast(count(x, axes), x.dtype), lithe.moments(x, axes)
        if running_mean is not None and running_variance is not None:
            batch = {
                "running_mean": (running_mean, mean),
                "running_var": (running_variance, variance * size / (size - 1)),
            }
            for name, (old, new) in batch.items():
                moved = old + cast(momentum, x.dtype) * ((new if over_batch else new.mean(0)) - old)
                call.assign(name, lithe.select(has_rows, moved, old))
        return channels_first(y)

    return normalize


rule("batch_norm")(_by_channel(over_batch=True))
rule("instance_norm")(_by_channel(over_batch=False))


@rule("_weight_norm")
def weight_norm(direction: Expr, gain: Expr, dim: int) -> Expr:
    axes = [axis for axis in range(direction.rank) if axis != dim]
    return direction * (gain * lithe.rsqrt((direction * direction).sum(axes, keepdims=True)))
