"""Lets a dim such as that of `x[:, :1]` broadcast, or be squeezed. It is `min(length, 1)`, and must be a fixed 1."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from lithe.torch.export.shape_rules import shape_rule

aten = torch.ops.aten
_LIBRARY = torch.library.Library("lithe", "FRAGMENT")
_LIBRARY.define("unit(Tensor(a) x, int axis) -> Tensor(a)")
UNIT = torch.ops.lithe.unit.default
shape_rule(UNIT)(lambda x, axis: x.select(axis, 0).unsqueeze(axis))
# Ops that broadcast though they are not marked as pointwise, and how many of their last axes do not.
_BROADCASTING = {
    **dict.fromkeys([aten.expand_as, aten.copy_, aten.masked_fill, aten.masked_fill_, aten.where], 0),
    aten.matmul: 2,
}


def _example(dim: Any) -> Any:
    return dim.node.hint if isinstance(dim, torch.SymInt) else dim


def _must_be_one(op: Any, args: Sequence[Any], index: int, axis: int) -> bool:
    """`axis` counts from the end."""
    kind, rank = op.overloadpacket, args[index].dim()
    if kind in (aten.squeeze, aten.squeeze_):
        axes = range(rank) if len(args) == 1 else [args[1]] if isinstance(args[1], int) else args[1]
        return axis % rank in [each % rank for each in axes]
    if kind in (aten.expand, aten.broadcast_to):
        return _example(args[1][axis]) not in (1, -1)
    if kind is aten.scaled_dot_product_attention:
        return index == 3 and _example([*args[0].shape[:-1], args[1].shape[-2]][axis]) != 1
    if (torch.Tag.pointwise in op.tags or kind in _BROADCASTING) and -axis > _BROADCASTING.get(kind, 0):
        return any(torch.is_tensor(x) and x.dim() >= -axis and _example(x.shape[axis]) != 1 for x in args)
    return False


def fixed(op: Any, args: Sequence[Any], trace: Callable[..., Any]) -> tuple[Any, ...]:
    """`args`, with a fixed 1 for each unknown dim that is 1 in the example, and that `op` needs to be."""
    changed = list(args)
    for index, x in enumerate(args):
        for axis, dim in enumerate(x.shape if torch.is_tensor(x) else ()):
            if isinstance(dim, torch.SymInt) and _example(dim) == 1 and _must_be_one(op, args, index, axis - x.dim()):
                changed[index] = trace(UNIT, changed[index], axis)
    return tuple(changed)
