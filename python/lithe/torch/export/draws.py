"""Settles `if torch.rand([]) < 0`, which is how models drop a layer with a probability that is 0."""

import operator
from collections.abc import Sequence
from typing import Any

import torch

from lithe.torch.export.replay import Op
from lithe.torch.export.weights import memory_of

aten = torch.ops.aten
_ORDERS = {aten.lt.Scalar: operator.lt, aten.le.Scalar: operator.le, aten.gt.Scalar: operator.gt}
_ORDERS[aten.ge.Scalar] = operator.ge
_BELOW_ONE = 1 - 2**-53


def certain_truth(ops: Sequence[Op], op: Any, args: Any) -> bool | None:
    """The result of `op`, if it reads a test that ends `ops` and that every uniform draw passes, or every one fails."""
    if op is not aten.is_nonzero.default or len(ops) < 2:
        return None
    draw, test = ops[-2:]
    if draw.op is not aten.rand.default or test.op not in _ORDERS or not isinstance(test.args[1], (int, float)):
        return None
    if memory_of(test.args[0]) != memory_of(draw.result) or args[0] is not test.result:
        return None
    outcomes = {_ORDERS[test.op](end, test.args[1]) for end in (0.0, _BELOW_ONE)}
    return outcomes.pop() if len(outcomes) == 1 else None
