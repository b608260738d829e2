"""Convolutions, pools, padding, resizing, sampling and norms. Lithe's channels come last."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_cases import Family, Ragged, dense, normal, ragged

family = Family("images")
SIZES = {1: [(2, 7), (1, 4), (0, 5)], 2: [(1, 5, 4), (2, 4, 3), (0, 4, 4)], 3: [(1, 3, 4, 3), (0, 3, 3, 3)]}
LENGTHS = [5, 0, 3, 7]


def to_torch(kernel: Tensor) -> Tensor:
    return kernel.permute(-1, -2, *range(kernel.ndim - 2))


def add(
    name: str,
    axes: int,
    op: Callable[..., Tensor],
    attrs: dict[str, Any],
    *others: Sequence[int],
    channels: int = 2,
    sizes: Sequence[Sequence[int]] = (),
    make: Callable[..., Tensor] = normal,
) -> None:
    """`op` takes channels first. `others` are the shapes of more operands."""
    family.add(
        name,
        [dense("x", [None] * (axes + 1) + [channels]), *(dense(f"w{i}", shape) for i, shape in enumerate(others))],
        lambda x, *rest: op(x.movedim(-1, 1), *rest).movedim(1, -1),
        [[make(*size, channels), *(normal(*shape) for shape in others)] for size in sizes or SIZES[axes]],
        attrs,
        tolerance=5e-5,
    )


def add_rows(
    name: str, op: Callable[..., Tensor], attrs: dict[str, Any], *others: Sequence[int], fixed: bool = False
) -> None:
    """Each row is a batch of its own. An empty one stays empty, or with `fixed` gives zeros."""

    def expected(x: Ragged, *rest: Tensor) -> Tensor | list[Tensor]:
        rows = [op((row if len(row) else row.new_zeros(7, 2)).T[None], *rest)[0].T for row in x.rows()]
        if fixed:
            return torch.stack([row * (length > 0) for row, length in zip(rows, x.lengths)])
        return [row if length else row[:0] for row, length in zip(rows, x.lengths)]

    family.add(
        name,
        [ragged("x", [None, None, 2]), *(dense(f"w{i}", shape) for i, shape in enumerate(others))],
        expected,
        [[Ragged(normal(sum(lengths), 2), lengths), *(normal(*s) for s in others)] for lengths in (LENGTHS, [0, 0])],
        attrs,
        tolerance=5e-5,
    )


def convolutions() -> None:
    add(
        "conv.volume",
        3,
        lambda x, w: F.conv3d(x, to_torch(w), stride=2, padding=1, groups=2),
        {"strides": [2], "explicit_padding": [[1, 1]], "groups": 2},
        (2, 3, 2, 1, 4),
    )
    for mode in ("reflect", "replicate", "circular"):
        add(
            f"conv.{mode}",
            2,
            lambda x, w, mode=mode: F.conv2d(F.pad(x, (1, 0, 2, 1), mode), to_torch(w), stride=(2, 1)),
            {"strides": [2, 1], "explicit_padding": [[2, 1], [1, 0]], "padding_mode": mode},
            (3, 2, 2, 2),
        )
        add(
            f"pad.{mode}",
            2,
            lambda x, mode=mode: F.pad(x, (2, 1, 0, 2), mode),
            {"paddings": [[0, 0], [0, 2], [2, 1], [0, 0]], "mode": mode},
        )
    add_rows(
        "conv.ragged_reflect",
        lambda x, w: F.conv1d(F.pad(x, (1, 1), "reflect"), to_torch(w)),
        {"padding": "same", "padding_mode": "reflect"},
        (3, 2, 3),
    )
    transposed = {1: F.conv_transpose1d, 2: F.conv_transpose2d, 3: F.conv_transpose3d}
    for label, window, stride, padding, extra, dilation, groups in [
        ("plain", (2, 2), 2, 0, 0, 1, 1),
        ("padded", (3, 3), 2, 1, 1, 1, 2),
        ("gaps", (2,), 3, 0, 2, 1, 1),
        ("dilated", (3,), 1, 0, 2, 3, 2),
        ("cut", (2,), 2, 2, 1, 1, 1),
        ("volume", (2, 1, 3), 2, 0, 1, 1, 1),
    ]:
        attrs = {
            "strides": [stride],
            "explicit_padding": [[padding, padding]],
            "output_padding": [extra],
            "dilations": [dilation],
            "groups": groups,
        }
        options = (None, stride, padding, extra, groups, dilation)

        def op(x: Tensor, w: Tensor, options: Any = options) -> Tensor:
            return transposed[x.ndim - 2](x, to_torch(w), *options)

        add(f"conv_transpose.{label}", len(window), op, attrs, (*window, 1, 2))
        if len(window) == 1:
            add_rows(f"conv_transpose.ragged_{label}", op, attrs, (*window, 1, 2))


def ties(*shape: int) -> Tensor:
    return torch.randint(3, shape).float()


def pools() -> None:
    window = {"window": [3], "strides": [2], "explicit_padding": [[1, 1]], "ceil_mode": True}
    add("max_pool.ceil", 2, lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True), window, make=ties)
    add("max_pool.volume", 3, lambda x: F.max_pool3d(x, 2, ceil_mode=True), {"window": [2], "ceil_mode": True})
    add("max_pool.dilated", 1, lambda x: F.max_pool1d(x, 3, 2, 1, 2, True, True)[0], {**window, "dilations": [2]})
    add("max_pool_indices.ties", 2, lambda x: F.max_pool2d(x, 3, 2, 1, 1, True, True)[1], window, make=ties)
    add("average_pool.ceil", 2, lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), window)
    counted = {**window, "count_include_pad": True}
    add("average_pool.counted", 2, lambda x: F.avg_pool2d(x, 3, 2, 1, True, True), counted)
    add_rows("average_pool.ragged_counted", lambda x: F.avg_pool1d(x, 3, 2, 1, True, True), counted)
    add("average_pool.divisor", 2, lambda x: F.avg_pool2d(x, 3, 2, 1, True, True, 5), {**window, "divisor_override": 5})

    add("adaptive_average_pool.image", 2, lambda x: F.adaptive_avg_pool2d(x, (3, 5)), {"size": [3, 5]})
    add("adaptive_average_pool.global", 3, lambda x: F.adaptive_avg_pool3d(x, 1), {"size": [1]})
    add("adaptive_max_pool.ties", 2, lambda x: F.adaptive_max_pool2d(x, (3, 2)), {"size": [3, 2]}, make=ties)
    add("adaptive_max_pool_indices.ties", 2, lambda x: F.adaptive_max_pool2d(x, 2, True)[1], {"size": [2]}, make=ties)
    add_rows("adaptive_average_pool.ragged", lambda x: F.adaptive_avg_pool1d(x, 4), {"size": [4]}, fixed=True)
    add_rows("adaptive_max_pool.ragged", lambda x: F.adaptive_max_pool1d(x, 2), {"size": [2]}, fixed=True)


def resizing() -> None:
    for label, axes, mode, options in [
        ("nearest", 2, "nearest", {}),
        ("nearest_exact", 2, "nearest-exact", {}),
        ("linear", 1, "linear", {}),
        ("bilinear", 2, "bilinear", {}),
        ("bilinear_corners", 2, "bilinear", {"align_corners": True}),
        ("trilinear", 3, "trilinear", {}),
        ("bicubic", 2, "bicubic", {}),
        ("bicubic_corners", 2, "bicubic", {"align_corners": True}),
        ("bilinear_antialias", 2, "bilinear", {"antialias": True}),
        ("bicubic_antialias", 2, "bicubic", {"antialias": True}),
    ]:
        attrs = {"mode": "bilinear" if "linear" in mode else mode.replace("-", "_"), **options}
        given: dict[str, Any] = {"mode": mode, **options}
        size, factors = [2, 7, 1][:axes], [1.7, 0.75, 2.0][:axes]
        sizes = [*SIZES[axes], (1,) * (axes + 1)]

        def resize(x: Tensor, size: list[int] = size, given: dict[str, Any] = given) -> Tensor:
            return F.interpolate(x, size, **given)

        def scale(x: Tensor, factors: list[float] = factors, given: dict[str, Any] = given) -> Tensor:
            return F.interpolate(x, scale_factor=factors, **given)

        add(f"resize.{label}", axes, resize, {"size": size, **attrs}, channels=1, sizes=sizes)
        if "corners" not in label:
            add(f"resize_by.{label}", axes, scale, {"scale_factor": factors, **attrs}, channels=1)
        if axes == 1:
            add_rows("resize.ragged", resize, {"size": size, **attrs}, fixed=True)
            add_rows("resize_by.ragged", scale, {"scale_factor": factors, **attrs})
    add("resize_by.copies", 2, lambda x: F.interpolate(x, scale_factor=2), {"scale_factor": [2], "mode": "nearest"})

    add("pixel_shuffle.image", 2, lambda x: F.pixel_shuffle(x, 2), {"factor": 2}, channels=8, sizes=[(2, 2, 1)])
    add("pixel_unshuffle.image", 2, lambda x: F.pixel_unshuffle(x, 2), {"factor": 2}, sizes=[(1, 4, 2), (2, 2, 2)])


def sampling() -> None:
    for axes, mode, padding, corners in [
        (2, "bilinear", "zeros", False),
        (2, "bilinear", "border", True),
        (2, "bilinear", "reflection", False),
        (2, "nearest", "reflection", True),
        (2, "bicubic", "zeros", True),
        (2, "bicubic", "reflection", False),
        (3, "bilinear", "zeros", True),
    ]:

        def expected(x: Tensor, grid: Tensor, options: Any = (mode, padding, corners)) -> Tensor:
            return F.grid_sample(x.movedim(-1, 1), grid, *options).movedim(1, -1)

        points = [2, 3, 1][:axes]
        family.add(
            f"grid_sample.{mode}_{padding}_{axes}d",
            [dense("x", [None] * (axes + 1) + [2]), dense("grid", [None] * (axes + 1) + [axes])],
            expected,
            [[normal(*size, 2), normal(size[0], *points, axes)] for size in [*SIZES[axes], (1,) * (axes + 1)]],
            {"mode": mode, "padding_mode": padding, "align_corners": corners},
            tolerance=1e-4,
        )


def norms() -> None:
    add("group_normalize.image", 2, lambda x: F.group_norm(x, 2), {"groups": 2}, channels=4)
    add_rows("group_normalize.ragged", lambda x: F.group_norm(x, 1), {"groups": 1})
    add("instance_normalize.image", 2, lambda x: F.group_norm(x, 2, eps=0.1), {"epsilon": 0.1})
    add_rows("instance_normalize.ragged", F.instance_norm, {})
    add("rms_normalize.steps", 1, lambda x: F.rms_norm(x.mT, [3], eps=1e-6).mT, {}, channels=3)
    add("l2_normalize.steps", 1, F.normalize, {}, channels=3)
    add_rows("l2_normalize.ragged", lambda x: F.normalize(x, dim=2), {"axes": [1]})
    family.add(
        "weight_normalize.middle",
        [dense("direction", [None, None, 2]), dense("gain", [None])],
        lambda v, g: v * g[:, None] / torch.linalg.vector_norm(v, dim=(0, 2), keepdim=True),
        [[normal(2, 3, 2), normal(3)], [normal(1, 1, 2), normal(1)], [normal(2, 0, 2), normal(0)]],
        {"axis": 1},
    )


for part in (convolutions, pools, resizing, sampling, norms):
    part()
family.write()
