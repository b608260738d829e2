"""Counts the useful products of a training step, at two operations for each multiply-add."""

import math
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode
from zoo import Workload

aten = torch.ops.aten
Shape = list[int]


def _attention(q: Shape, k: Shape, v: Shape, dropout: float = 0, causal: bool = False, **_: Any) -> int:
    return math.prod(q[:-1]) * k[-2] * (q[-1] + v[-1]) * (1 if causal else 2)


def _attention_gradient(seed: Shape, q: Shape, k: Shape, v: Shape, *rest: Any, **_: Any) -> int:
    """Scores that are computed again are no useful work."""
    return 2 * _attention(q, k, v, causal=rest[3])


def _convolution_gradient(seed: Shape, x: Shape, w: Shape, *rest: Any, **_: Any) -> int:
    """PyTorch's own count ignores groups."""
    transposed, wanted = rest[4], rest[7]
    pixels = x if transposed else seed
    return 2 * math.prod([pixels[0], *pixels[2:], *w]) * int(sum(wanted[:2]))


def _recurrence(x: Shape, input_weights: Shape, state_weights: Shape, *rest: Any, **_: Any) -> int:
    return 2 * math.prod(x[:-1]) * (math.prod(input_weights) + math.prod(state_weights))


COUNTS = {
    aten._scaled_dot_product_flash_attention_for_cpu: _attention,
    aten._scaled_dot_product_flash_attention_for_cpu_backward: _attention_gradient,
    aten.convolution_backward: _convolution_gradient,
    aten.mkldnn_rnn_layer: _recurrence,
    aten.mkldnn_rnn_layer_backward: lambda *given, **named: 2 * _recurrence(*given),
}


def product_gflop(work: Workload) -> float:
    """The mean over the batches. Padding counts; the masked half of a causal attention op does not."""
    with FlopCounterMode(display=False, custom_mapping=COUNTS) as counter:
        for batch in work.batches:
            work.model(*batch).backward()
    return float(counter.get_total_flops() / len(work.batches) / 1e9)
