"""Normalisation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import lithe
from lithe import Expr
from lithe.torch.dtypes import INT64, cast
from lithe.torch.layout import channels_first, channels_last, detached
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import count


def _normalize(x: Expr, axes: list[int], epsilon: float, scale: Expr | None, offset: Expr | None) -> Expr:
    if epsilon > 0:
        return lithe.normalize(x, axes, epsilon=epsilon, scale=scale, offset=offset)
    centered = x - x.mean(axes, keepdims=True)
    return _affine(centered * lithe.rsqrt((centered * centered).mean(axes, keepdims=True) + epsilon), scale, offset)


def _affine(x: Expr, scale: Expr | None, offset: Expr | None) -> Expr:
    x = x if scale is None else x * scale
    return x if offset is None else x + offset


@rule("layer_norm")
def layer_norm(x: Expr, shape: Sequence[Any], weight: Expr | None, bias: Expr | None, epsilon: float) -> Expr:
    return _normalize(x, list(range(-len(shape), 0)), epsilon, weight, bias)


@rule("rms_norm")
def rms_norm(x: Expr, shape: Sequence[Any], weight: Expr | None, epsilon: float | None) -> Expr:
    epsilon = float(np.finfo(x.dtype).eps) if epsilon is None else epsilon
    if epsilon <= 0:
        return _affine(
            x * lithe.rsqrt((x * x).mean(list(range(-len(shape), 0)), keepdims=True) + epsilon), weight, None
        )
    return lithe.rms_normalize(x, axes=list(range(-len(shape), 0)), epsilon=epsilon, scale=weight)


@rule("group_norm")
def group_norm(x: Expr, groups: int, weight: Expr | None, bias: Expr | None, epsilon: float) -> Expr:
    if epsilon <= 0:
        grouped = x.reshape([x.shape[0], groups, count(x, range(1, x.rank)) // groups])
        standard = _normalize(grouped, [-1], epsilon, None, None).reshape(x.shape)
        return channels_first(_affine(channels_last(standard), weight, bias))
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

        if over_batch and lithe.inside_map():
            lithe.fail_trace(
                "batch norm in training needs the whole batch, but inside lithe.map it sees one example. Call the "
                "model on a dense batch, freeze the layer with .eval() before convert, or use GroupNorm or LayerNorm"
            )
        axes = list(range(0 if over_batch else 1, x.rank - 1))
        has_rows: Expr | bool
        if over_batch and lithe.differs_by_rank(x):
            size, mean, variance, y = _over_all_ranks(x, axes, epsilon)
            y, has_rows = _affine(y, weight, bias), size > 0
        else:
            y, has_rows = _normalize(x, axes, epsilon, weight, bias), x.size > 0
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


batch_norm = rule("batch_norm")(_by_channel(over_batch=True))
rule("instance_norm")(_by_channel(over_batch=False))


def _statistics(x: Expr, axes: Sequence[int], epsilon: float) -> list[Expr]:
    mean, variance = lithe.moments(x, list(axes))
    return [mean, lithe.rsqrt(variance + epsilon)]


@rule("native_layer_norm")
def layer_norm_with_statistics(
    x: Expr, shape: Sequence[Any], weight: Expr | None, bias: Expr | None, epsilon: float, *, call: Call
) -> list[Expr]:
    statistics = _statistics(detached(x), range(-len(shape), 0), epsilon)
    kept = call.shape_of(call.result[1])
    return [layer_norm(x, shape, weight, bias, epsilon), *(part.reshape(kept) for part in statistics)]


@rule("native_group_norm")
def group_norm_with_statistics(
    x: Expr, weight: Expr | None, bias: Expr | None, batch: Any, channels: Any, pixels: Any, groups: int, epsilon: float
) -> list[Expr]:
    statistics = _statistics(x.reshape([batch, groups, channels // groups * pixels]), [-1], epsilon)
    return [group_norm(x, groups, weight, bias, epsilon), *statistics]


@rule("native_batch_norm", "_native_batch_norm_legit", "_native_batch_norm_legit_no_training")
def batch_norm_with_statistics(
    x: Expr,
    weight: Expr | None,
    bias: Expr | None,
    *,
    running_mean: Expr | None = None,
    running_var: Expr | None = None,
    training: bool = False,
    momentum: float,
    eps: float,
    call: Call,
) -> list[Expr]:
    result = batch_norm(x, weight, bias, running_mean, running_var, training, momentum, eps, call=call)
    if not training:
        return [result, lithe.zeros([0], x.dtype), lithe.zeros([0], x.dtype)]
    return [result, *_statistics(channels_last(detached(x)), range(x.rank - 1), eps)]


@rule("_weight_norm")
def weight_norm(direction: Expr, gain: Expr, dim: int) -> Expr:
    axes = [axis for axis in range(direction.rank) if axis != dim]
    return direction * (gain * lithe.rsqrt((direction * direction).sum(axes, keepdims=True)))


@rule("_batch_norm_with_update")
def batch_norm_with_reserve(x: Expr, weight: Expr | None, bias: Expr | None, *, call: Call, **rest: Any) -> list[Expr]:
    """The last result is memory that only a GPU uses."""
    return [*batch_norm_with_statistics(x, weight, bias, training=True, call=call, **rest), lithe.zeros([0], "int32")]
