"""The shapes of ops whose own shape code in PyTorch would fix an unknown size."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch.fx.experimental import proxy_tensor, symbolic_shapes

aten = torch.ops.aten
SHAPE_RULES: dict[Any, Callable[..., Any]] = {}
_Rule = TypeVar("_Rule", bound=Callable[..., Any])


def shape_rule(*ops: Any) -> Callable[[_Rule], _Rule]:
    """The function takes the op's arguments, and returns empty tensors like its results."""

    def register(function: _Rule) -> _Rule:
        SHAPE_RULES.update(dict.fromkeys(ops, function))
        return function

    return register


def size_from_data(x: Any) -> Any:
    """A new size, in the trace that `x` is from, of which PyTorch knows nothing."""
    with x.fake_mode.shape_env.ignore_fresh_unbacked_symbols():
        size = x.fake_mode.shape_env.create_unbacked_symint()
    symbolic_shapes._constrain_range_for_size(size)
    return size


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


@shape_rule(aten.cov.default, aten.corrcoef.default)
def _covariance(x: torch.Tensor, **options: Any) -> torch.Tensor:
    dtype = x.dtype if x.is_floating_point() else torch.get_default_dtype()
    is_scalar = x.dim() < 2 or isinstance(x.shape[0], int) and x.shape[0] == 1
    return x.new_empty([] if is_scalar else [x.shape[0]] * 2, dtype=dtype)


@shape_rule(aten.unique_consecutive.default)
def _unique_consecutive(x: torch.Tensor, inverse: bool = False, counts: bool = False, dim: int | None = None) -> Any:
    """PyTorch's own shapes are wrong for a negative `dim`."""
    with proxy_tensor.disable_proxy_modes_tracing():
        return aten.unique_consecutive.default(x, inverse, counts, dim if dim is None else dim % max(x.dim(), 1))


@shape_rule(aten.narrow.Tensor)
def _narrow(x: torch.Tensor, dim: int, start: torch.Tensor, length: int) -> torch.Tensor:
    with proxy_tensor.disable_proxy_modes_tracing():
        shape = [length if axis == dim % x.dim() else size for axis, size in enumerate(x.shape)]
        return x.as_strided(shape, x.stride(), x.storage_offset())


@shape_rule(aten.lstm_cell.default, aten.gru_cell.default, aten.rnn_tanh_cell.default, aten.rnn_relu_cell.default)
def _cell(x: torch.Tensor, state: torch.Tensor | Sequence[torch.Tensor], *weights: Any, **biases: Any) -> Any:
    if isinstance(state, torch.Tensor):
        return x.new_empty(state.shape)
    return tuple(x.new_empty(part.shape) for part in state)


@shape_rule(aten.ctc_loss.IntList, aten.ctc_loss.Tensor)
def _ctc_loss(
    x: torch.Tensor, targets: Any, frames: Any, steps: Any, blank: int = 0, reduction: int = 1, *options: Any
) -> torch.Tensor:
    return x.new_empty(() if reduction else x.shape[1:-1])


@shape_rule(aten.embedding_bag.default, aten.embedding_bag.padding_idx)
def _embedding_bag(table: torch.Tensor, ids: torch.Tensor, offsets: torch.Tensor, *options: Any) -> tuple[Any, ...]:
    """The other results serve PyTorch's backward pass, and what they hold depends on the kernel."""
    includes_last_offset = len(options) > 4 and options[4]
    return table.new_empty(offsets.shape[0] - includes_last_offset, table.shape[1]), None, None, None


@shape_rule(aten.linalg_lstsq.default)
def _least_squares(a: torch.Tensor, b: torch.Tensor, rcond: Any = None, *, driver: str | None = None) -> Any:
    driver, (m, n) = (driver or "gelsy").lower(), a.shape[-2:]
    sides = () if b.dim() < a.dim() else b.shape[-1:]
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[: b.dim() - 1 - len(sides)])
    return (
        a.new_empty(*batch, n, *sides),
        a.new_empty((*batch, *(sides or [1])) if driver != "gelsy" and m > n else 0),
        a.new_empty(0 if driver == "gels" else batch, dtype=torch.int64),
        a.new_empty((*batch, torch.sym_min(m, n)) if driver in ("gelsd", "gelss") else 0),
    )


@shape_rule(aten.affine_grid_generator.default)
def _affine_grid(theta: torch.Tensor, size: Sequence[int], align_corners: bool) -> torch.Tensor:
    return theta.new_empty(size[0], *size[2:], len(size) - 2)


@shape_rule(aten.max_pool1d.default)
def _max_pool(x: torch.Tensor, *options: Any) -> torch.Tensor:
    with proxy_tensor.disable_proxy_modes_tracing():
        return x.new_empty(aten.max_pool1d_with_indices.default(x, *options)[0].shape)
