"""Convolution, pooling and resampling. Lithe's ops have the channels last."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import per_axis
from lithe.torch.sizes import as_size

Sizes = Sequence[int]


def on_images(x: Expr, rank: int, op: Callable[[Expr], Expr]) -> Expr:
    """Applies a channels-last op to `[batch, channels, space...]` with `rank` space axes. The batch may be absent."""
    result = layout.channels_first(op(layout.channels_last(layout.with_rank(x, rank + 2))))
    return result if x.rank == rank + 2 else layout.reshape(result, result.shape[1:])


def _pairs(padding: Sizes, rank: int) -> list[tuple[int, int]]:
    return [(amount, amount) for amount in per_axis(padding, rank)]


@rule("convolution")
def convolution(
    x: Expr,
    weight: Expr,
    bias: Expr | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Expr:
    rank = weight.rank - 2
    kernel = layout.permute(weight, [*range(2, weight.rank), 1, 0])
    options: dict[str, Any] = {
        "strides": per_axis(stride, rank),
        "dilations": per_axis(dilation, rank),
        "groups": groups,
    }
    options |= {"padding": padding} if isinstance(padding, str) else {"explicit_padding": _pairs(padding, rank)}

    def convolve(images: Expr) -> Expr:
        if transposed:
            result = lithe.conv_transpose(images, kernel, output_padding=per_axis(output_padding, rank), **options)
        else:
            result = lithe.conv(images, kernel, **options)
        return result if bias is None else result + bias

    return on_images(x, rank, convolve)


@rule("conv1d", "conv2d", "conv3d")
def conv(
    x: Expr, weight: Expr, bias: Expr | None, stride: Sizes, padding: Sizes | str, dilation: Sizes, groups: int
) -> Expr:
    return convolution(x, weight, bias, stride, padding, dilation, False, [0], groups)


@rule("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def conv_transpose(
    x: Expr,
    weight: Expr,
    bias: Expr | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Expr:
    return convolution(x, weight, bias, stride, padding, dilation, True, output_padding, groups)


def _window(rank: int, window: Sizes, stride: Sizes, padding: Sizes, ceil_mode: bool) -> dict[str, Any]:
    return {
        "window": per_axis(window, rank),
        "strides": per_axis(stride or window, rank),
        "explicit_padding": _pairs(padding, rank),
        "ceil_mode": ceil_mode,
    }


def _register_pools(rank: int) -> None:
    def pool(op: Callable[..., Expr]) -> Callable[..., Expr]:
        def apply(x: Expr, window: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil_mode: bool) -> Expr:
            options = _window(rank, window, stride, padding, ceil_mode)
            return on_images(x, rank, functools.partial(op, dilations=per_axis(dilation, rank), **options))

        return apply

    def adaptive(op: Callable[..., Expr]) -> Callable[..., Expr]:
        return lambda x, size: on_images(x, rank, lambda images: op(images, [as_size(dim) for dim in size]))

    def both(values: Callable[..., Expr], indices: Callable[..., Expr]) -> Callable[..., list[Expr]]:
        return lambda *arguments: [values(*arguments), indices(*arguments)]

    rule(f"max_pool{rank}d")(pool(lithe.max_pool))
    rule(f"max_pool{rank}d_with_indices")(both(pool(lithe.max_pool), pool(lithe.max_pool_indices)))
    names = [f"adaptive_avg_pool{rank}d", *([f"_adaptive_avg_pool{rank}d"] if rank > 1 else [])]
    rule(*names)(adaptive(lithe.adaptive_average_pool))
    rule(f"adaptive_max_pool{rank}d")(
        both(adaptive(lithe.adaptive_max_pool), adaptive(lithe.adaptive_max_pool_indices))
    )

    @rule(f"avg_pool{rank}d")
    def average_pool(
        x: Expr,
        window: Sizes,
        stride: Sizes,
        padding: Sizes,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor: int | None = None,
    ) -> Expr:
        options = _window(rank, window, stride, padding, ceil_mode)
        options |= {"count_include_pad": count_include_pad, "divisor_override": divisor or 0}
        return on_images(x, rank, functools.partial(lithe.average_pool, **options))


for _rank in (1, 2, 3):
    _register_pools(_rank)


def _resize(mode: str, antialias: bool = False) -> Callable[..., Expr]:
    def resize(
        x: Expr, *, output_size: Any, call: Call, align_corners: bool = False, scale_factors: Any = None, **scales: Any
    ) -> Expr:
        factors = scale_factors or [
            scales[name] for name in ("scales", "scales_d", "scales_h", "scales_w") if name in scales
        ]
        options: dict[str, Any] = {"interpolation": mode, "align_corners": align_corners, "antialias": antialias}
        options |= {"scales": factors} if all(factors) else {}
        return on_images(x, x.rank - 2, lambda images: lithe.resize(images, call.shape[2:], **options))

    return resize


rule(*(f"upsample_nearest{rank}d" for rank in (1, 2, 3)))(_resize("nearest"))
rule(*(f"_upsample_nearest_exact{rank}d" for rank in (1, 2, 3)))(_resize("nearest_exact"))
rule("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")(_resize("bilinear"))
rule("upsample_bicubic2d")(_resize("bicubic"))
rule("_upsample_bilinear2d_aa")(_resize("bilinear", antialias=True))
rule("_upsample_bicubic2d_aa")(_resize("bicubic", antialias=True))


@rule("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sample(x: Expr, grid: Expr, mode: int, padding: int, align_corners: bool) -> Expr:
    options = {
        "interpolation": ("bilinear", "nearest", "bicubic")[mode],
        "padding_mode": ("zeros", "replicate", "reflect")[padding],
    }
    return on_images(
        x, x.rank - 2, lambda images: lithe.grid_sample(images, grid, align_corners=align_corners, **options)
    )
