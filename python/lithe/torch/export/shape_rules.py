"""The shapes of ops whose own shape code in PyTorch would fix an unknown size."""

import functools
import itertools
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


def _resized(x: torch.Tensor, dim: int, length: Any) -> list[Any]:
    return [length if axis == dim % x.dim() else size for axis, size in enumerate(x.shape)]


def _parts(x: torch.Tensor, dim: int, lengths: Sequence[Any]) -> list[torch.Tensor]:
    """Views that follow one another along `dim`."""
    starts = itertools.accumulate(lengths, initial=0)
    with proxy_tensor.disable_proxy_modes_tracing():
        return [
            x.as_strided(_resized(x, dim, length), x.stride(), x.storage_offset() + start * x.stride(dim))
            for start, length in zip(starts, lengths)
        ]


@shape_rule(aten.narrow.Tensor)
def _narrow(x: torch.Tensor, dim: int, start: torch.Tensor, length: int) -> torch.Tensor:
    return _parts(x, dim, [length])[0]


@shape_rule(aten.chunk.default)
def _chunk(x: torch.Tensor, count: int, dim: int = 0) -> list[torch.Tensor]:
    """An unknown size is taken to give all `count` chunks, which the op's rule checks."""
    if count < 1 or isinstance(x.size(dim), int):
        with proxy_tensor.disable_proxy_modes_tracing():
            return list(x.chunk(count, dim))
    length = (x.shape[dim] + count - 1) // count
    return _parts(x, dim, [length] * (count - 1) + [torch.sym_max(x.shape[dim] - length * (count - 1), 0)])


@shape_rule(aten.tensor_split.sections)
def _sections(x: torch.Tensor, count: int, dim: int = 0) -> list[torch.Tensor]:
    torch._check(count > 0, lambda: f"tensor_split needs at least 1 section, but got {count}")
    return _parts(x, dim, [(x.size(dim) + count - 1 - index) // count for index in range(count)])


@shape_rule(aten.diff.default)
def _differences(x: torch.Tensor, n: int = 1, dim: int = -1, prepend: Any = None, append: Any = None) -> torch.Tensor:
    torch._check(n >= 0, lambda: f"the order of a difference cannot be negative, but got {n}")
    parts = [x, *(part for part in (prepend, append) if n and part is not None)]
    length = torch.sym_max(sum(part.size(dim) for part in parts) - n, 0)
    return x.new_empty(_resized(x, dim, length), dtype=functools.reduce(torch.promote_types, [y.dtype for y in parts]))


@shape_rule(aten.take_along_dim.default)
def _take_along(x: torch.Tensor, index: torch.Tensor, dim: int | None = None) -> torch.Tensor:
    if dim is None:
        return x.new_empty([index.numel()])
    return x.new_empty(torch.broadcast_shapes(_resized(x, dim, 1), index.shape))


@shape_rule(aten.kron.default)
def _kronecker(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    pairs = itertools.zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1)
    return a.new_empty([m * n for m, n in pairs][::-1], dtype=torch.promote_types(a.dtype, b.dtype))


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


@shape_rule(aten.masked_select.default)
def _masked_select(x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """PyTorch would bound the count by the size of `x` before it is broadcast."""
    with proxy_tensor.disable_proxy_modes_tracing():
        return torch.masked_select(*torch.broadcast_tensors(x, mask))
