"""Ops that move the pixels and patches of images about. The channels stay last."""

import math
from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import INT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import per_axis, positions
from lithe.torch.rules.images import Sizes, on_images
from lithe.torch.sizes import as_size


def _on_last_three_axes(x: Expr, op: Any, factor: int) -> Expr:
    images = layout.reshape(x, [math.prod(x.shape[:-3]), *x.shape[-3:]])
    result = on_images(images, 2, lambda images: op(images, factor))
    return layout.reshape(result, [*x.shape[:-3], *result.shape[1:]])


rule("pixel_shuffle")(lambda x, factor: _on_last_three_axes(x, lithe.pixel_shuffle, factor))
rule("pixel_unshuffle")(lambda x, factor: _on_last_three_axes(x, lithe.pixel_unshuffle, factor))


@rule("channel_shuffle", "native_channel_shuffle")
def channel_shuffle(x: Expr, groups: Any) -> Expr:
    images = layout.channels_last(x)
    grouped = images.reshape([*images.shape[:-1], groups, images.shape[-1] // groups])
    return layout.channels_first(grouped.mT.reshape(images.shape))


class _Patches:
    """Where the elements of each patch lie in a padded image."""

    def __init__(self, size: Sequence[Any], window: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> None:
        self.padding = per_axis(padding, 2)
        self.padded = [dim + 2 * amount for dim, amount in zip(size, self.padding)]
        along = []
        for dim, width, gap, step in zip(self.padded, *(per_axis(each, 2) for each in (window, dilation, stride))):
            span = gap * (width - 1) + 1
            lithe.assert_(dim >= span, "a patch spans {} elements, but the padded image has {}", span, dim)
            along.append(
                positions(lithe.max_size(dim - span + step, 0) // step)[:, None] * step + positions(width) * gap
            )
        flat = along[0][:, None, :, None] * self.padded[1] + along[1][:, None, :]
        # [patches, elements of a patch]
        self.places = flat.reshape([math.prod(flat.shape[:2]), math.prod(flat.shape[2:])])


@rule("im2col")
def unfold(x: Expr, window: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Expr:
    patches = _Patches(x.shape[-2:], window, dilation, padding, stride)

    def take(images: Expr) -> Expr:
        batch, channels = images.shape[0], images.shape[-1]
        padded = lithe.pad(images, [(0, 0), *((amount, amount) for amount in patches.padding), (0, 0)])
        taken = lithe.gather(padded.reshape([batch, math.prod(patches.padded), channels]), patches.places, axis=1)
        return taken.mT.reshape([batch, taken.shape[1], channels * taken.shape[2]])

    return on_images(x, 2, take)


@rule("col2im")
def fold(x: Expr, size: Sequence[Any], window: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Expr:
    height, width = per_axis([as_size(dim) for dim in size], 2)
    patches = _Patches([height, width], window, dilation, padding, stride)
    count, elements = patches.places.shape
    lithe.assert_(x.shape[-1] == count, "an image of this size has {} patches, but {} are given", count, x.shape[-1])

    def put(columns: Expr) -> Expr:
        batch, channels = columns.shape[0], columns.shape[-1] // elements
        zeros = lithe.zeros([batch, math.prod(patches.padded), channels], x.dtype)
        pieces = columns.reshape([batch, count, channels, elements]).mT
        padded = lithe.scatter(zeros, patches.places, pieces, 1, mode="sum")
        top, left = patches.padding
        return padded.reshape([batch, *patches.padded, channels])[:, top : top + height, left : left + width]

    return on_images(x, 1, put)


def _pixels(images: Expr) -> Expr:
    return images.reshape([images.shape[0], math.prod(images.shape[1:-1]), images.shape[-1]])


@rule("max_unpool2d", "max_unpool3d")
def unpool(x: Expr, indices: Expr, size: Sequence[Any], *window: Sizes) -> Expr:
    size = [as_size(dim) for dim in size]
    places = _pixels(layout.channels_last(layout.with_rank(indices, len(size) + 2)))

    def put(images: Expr) -> Expr:
        values = _pixels(images)
        zeros = lithe.zeros([values.shape[0], math.prod(size), values.shape[-1]], x.dtype)
        # Each of the values that go to one place gets its gradient.
        spread = lithe.custom_gradient(
            [values],
            lithe.put_along_axis(zeros, places, values, 1),
            lambda seed: lithe.take_along_axis(seed, places, 1),
        )
        return lithe.reshape(spread, [values.shape[0], *size, values.shape[-1]])

    return on_images(x, len(size), put)


@rule("fractional_max_pool2d", "fractional_max_pool3d")
def fractional_max_pool(x: Expr, window: Sizes, size: Sizes, draws: Expr) -> list[Expr]:
    rank = draws.shape[-1]
    images = layout.channels_last(layout.with_rank(x, rank + 2))
    # [batch, outputs, channels, elements of a window]
    places = lithe.zeros([images.shape[0], 1, images.shape[-1], 1], INT64)
    for axis, (dim, width, count) in enumerate(zip(images.shape[1:], per_axis(window, rank), per_axis(size, rank))):
        lithe.assert_(dim >= count + width - 1, "{} windows of {} do not fit an axis of {}", count, width, dim)
        draw = draws[:, None, :, 1 - axis if rank == 2 else axis]
        step, index = cast(dim - width, x.dtype) / max(count - 1, 1), positions(count)[:, None]
        starts = cast((cast(index, x.dtype) + draw) * step, INT64) - cast(draw * step, INT64)
        along = lithe.select(index == count - 1, dim - width, starts)[..., None] + positions(width)
        places = places[:, :, None, :, :, None] * dim + along[:, None, :, :, None, :]
        places = places.reshape([images.shape[0], places.shape[1] * count, images.shape[-1], places.shape[4] * width])
    winners = lithe.argmax(lithe.take_along_axis(_pixels(images)[..., None], places, 1))
    indices = lithe.take_along_axis(places, winners[..., None])[..., 0]
    shape = [images.shape[0], *per_axis(size, rank), images.shape[-1]]
    pair = [
        layout.channels_first(y.reshape(shape)) for y in (lithe.take_along_axis(_pixels(images), indices, 1), indices)
    ]
    return [layout.reshape(y, y.shape[-x.rank :]) for y in pair]


@rule("affine_grid_generator")
def affine_grid(theta: Expr, size: Sequence[Any], align_corners: bool, *, call: Call) -> Expr:
    rank = len(size) - 2
    columns = theta.reshape([theta.shape[0], *[1] * rank, rank, rank + 1])
    grid = columns[..., rank]
    for axis, dim in enumerate(reversed(call.shape[1:-1])):
        count = cast(dim, theta.dtype)
        centered = 2 * cast(positions(dim), theta.dtype) + 1 - count
        coordinates = centered / (lithe.maximum(count - 1, 1) if align_corners else count)
        grid = grid + columns[..., axis] * coordinates.reshape([dim, *[1] * (axis + 1)])
    return grid
