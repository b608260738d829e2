"""Traces packed sequences, for which PyTorch reads the lengths on the host."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn.utils import rnn

from lithe.torch.export.patches import on_this_thread
from lithe.torch.export.shape_rules import shape_rule, size_from_data

aten = torch.ops.aten
_LIBRARY = torch.library.Library("lithe", "FRAGMENT")
# PyTorch's own op takes only a fixed length.
_LIBRARY.define(
    "unpack(Tensor data, Tensor batch_sizes, bool batch_first, Scalar filling, SymInt time) -> (Tensor, Tensor)"
)
UNPACK = torch.ops.lithe.unpack.default
# The attribute in which `batch_sizes` holds the number of sequences.
_BATCH = "lithe_batch"


def _batch(batch_sizes: torch.Tensor) -> Any:
    if not hasattr(batch_sizes, _BATCH):
        raise NotImplementedError("a PackedSequence must be made inside the module, by pack_padded_sequence")
    return getattr(batch_sizes, _BATCH)


@shape_rule(aten._pack_padded_sequence.default)
def _pack(x: torch.Tensor, lengths: torch.Tensor, batch_first: bool) -> tuple[torch.Tensor, ...]:
    batch_sizes = x.new_empty(size_from_data(x), dtype=torch.int64)
    setattr(batch_sizes, _BATCH, x.shape[0 if batch_first else 1])
    return x.new_empty(size_from_data(x), *x.shape[2:]), batch_sizes


@shape_rule(UNPACK)
def _unpack(
    data: torch.Tensor, batch_sizes: torch.Tensor, batch_first: bool, filling: Any, time: Any
) -> tuple[torch.Tensor, ...]:
    batch = _batch(batch_sizes)
    steps = data.new_empty(time, batch, *data.shape[1:])
    return steps.transpose(0, 1) if batch_first else steps, batch_sizes.new_empty(batch)


@shape_rule(aten.lstm.data, aten.gru.data, aten.rnn_tanh.data, aten.rnn_relu.data)
def _recurrent(
    data: torch.Tensor, batch_sizes: torch.Tensor, state: torch.Tensor | Sequence[torch.Tensor], *options: Any
) -> tuple[torch.Tensor, ...]:
    parts = [state] if isinstance(state, torch.Tensor) else state
    width = parts[0].shape[-1] * (2 if options[-1] else 1)
    return data.new_empty(data.shape[0], width), *(data.new_empty(part.shape) for part in parts)


def is_testing_total_length() -> bool:
    """Whether the running test is pad_packed_sequence's of its `total_length`, which the op's rule repeats."""
    return any(frame.f_code is rnn.pad_packed_sequence.__code__ for frame, _ in traceback.walk_stack(sys._getframe()))


def _with_state(forward: Callable[..., Any], layer: Any, input: Any, hx: Any = None) -> Any:
    if isinstance(input, rnn.PackedSequence) and hx is None:
        rows = (layer.num_layers * (2 if layer.bidirectional else 1), _batch(input.batch_sizes))
        hx = input.data.new_zeros(*rows, layer.proj_size or layer.hidden_size)
        hx = (hx, input.data.new_zeros(*rows, layer.hidden_size)) if layer.mode == "LSTM" else hx
    return forward(layer, input, hx)


def _state_size(original: Callable[..., Any], layer: Any, x: torch.Tensor, batch_sizes: Any) -> Any:
    if batch_sizes is None:
        return original(layer, x, None)
    layers, _, width = original(layer, x, [1])
    return layers, _batch(batch_sizes), width


@contextlib.contextmanager
def traceable() -> Iterator[None]:
    with (
        on_this_thread(torch._VF, "_pad_packed_sequence", lambda original, *args: UNPACK(*args)),
        on_this_thread(torch.nn.LSTM, "forward", _with_state),
        on_this_thread(torch.nn.GRU, "forward", _with_state),
        on_this_thread(torch.nn.RNN, "forward", _with_state),
        on_this_thread(torch.nn.RNNBase, "get_expected_hidden_size", _state_size),
        on_this_thread(torch.nn.LSTM, "get_expected_cell_size", _state_size),
    ):
        yield
