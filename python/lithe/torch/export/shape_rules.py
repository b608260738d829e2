"""The shapes of ops whose own shape code in PyTorch would fix an unknown size."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

aten = torch.ops.aten
SHAPE_RULES: dict[Any, Callable[..., Any]] = {}
_Rule = TypeVar("_Rule", bound=Callable[..., Any])


def shape_rule(*ops: Any) -> Callable[[_Rule], _Rule]:
    """The function takes the op's arguments, and returns empty tensors like its results."""

    def register(function: _Rule) -> _Rule:
        SHAPE_RULES.update(dict.fromkeys(ops, function))
        return function

    return register


@shape_rule(aten.lstm.input, aten.gru.input, aten.rnn_tanh.input, aten.rnn_relu.input)
def _recurrent(
    x: torch.Tensor,
    state: torch.Tensor | Sequence[torch.Tensor],
    weights: Sequence[torch.Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[torch.Tensor, ...]:
    parts = [state] if isinstance(state, torch.Tensor) else state
    width = parts[0].shape[-1] * (2 if bidirectional else 1)
    return x.new_empty(*x.shape[:2], width), *(x.new_empty(part.shape) for part in parts)
