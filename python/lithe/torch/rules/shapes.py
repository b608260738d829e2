"""Ops that rearrange, join and cut tensors."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import along, axes_of
from lithe.torch.sizes import as_size

# PyTorch's `end` for a slice that runs to the end.
_NO_END = 2**63 - 1


@rule("view.default", "reshape", "_unsafe_view", "view_as", "reshape_as", "unflatten.int", "_reshape_alias", "ravel")
def reshape(x: Expr, *, call: Call, **shape: Any) -> Expr:
    return layout.reshape(x, call.shape)


@rule("flatten.using_ints")
def flatten(x: Expr, start: int, end: int) -> Expr:
    shape = list(x.shape) or [1]
    start, end = start % len(shape), end % len(shape) + 1
    return layout.reshape(x, [*shape[:start], math.prod(shape[start:end]), *shape[end:]])


@rule("unsqueeze")
def unsqueeze(x: Expr, dim: int) -> Expr:
    shape = list(x.shape)
    shape.insert(dim % (x.rank + 1), 1)
    return layout.reshape(x, shape)


@rule("squeeze")
def squeeze(x: Expr, dim: int | Sequence[int] | None = None, *, call: Call) -> Expr:
    axes, example = [] if dim == [] else axes_of(x, dim), call.arguments["self"]
    dropped = [axis for axis in axes if layout.is_one(example.shape[axis])]
    for axis in set(axes) - set(dropped):
        message = (
            f"squeeze would drop axis {axis} at this size and not at others, and a rank cannot depend on a size. "
            "Name the axes to drop, as in squeeze(-1)"
        )
        lithe.assert_(x.shape[axis] != 1, message)
    return layout.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@rule("permute")
def permute(x: Expr, dims: Sequence[int]) -> Expr:
    return layout.permute(x, [axis % x.rank for axis in dims])


@rule("transpose.int", "t", "swapaxes", "swapdims")
def transpose(x: Expr, a: int = 0, b: int = -1) -> Expr:
    order = list(range(x.rank))
    if order:
        order[a], order[b] = order[b], order[a]
    return layout.permute(x, order)


rule("mT", "mH", "adjoint")(lambda x: transpose(x, -2, -1))
rule("numpy_T", "matrix_H")(lambda x: layout.permute(x, range(x.rank)[::-1]))


@rule("movedim", "moveaxis")
def move_axes(x: Expr, source: int | list[int], destination: int | list[int]) -> Expr:
    if x.rank == 0:
        return x
    sources, places = ([axis % x.rank for axis in ([a] if isinstance(a, int) else a)] for a in (source, destination))
    order = [axis for axis in range(x.rank) if axis not in sources]
    for place, axis in sorted(zip(places, sources)):
        order.insert(place, axis)
    return layout.permute(x, order)


@rule("expand", "expand_as", "broadcast_to")
def expand(x: Expr, *, call: Call, **shape: Any) -> Expr:
    if layout.has_shape(x, call.shape):
        return x
    source, order = layout.stored(layout.with_rank(x, len(call.shape)))
    return layout.permute(lithe.broadcast_to(source, [call.shape[axis] for axis in layout.inverse(order)]), order)


@rule("meshgrid")
def meshgrid(vectors: Sequence[Expr], *, indexing: str = "ij") -> list[Expr]:
    axes = list(range(len(vectors)))
    axes[:2] = axes[:2][::-1] if indexing == "xy" else axes[:2]
    shape = [math.prod(vectors[axis].shape) for axis in axes]
    return [
        lithe.broadcast_to(x.reshape([shape[axis], *[1] * (len(shape) - axis - 1)]), shape)
        for x, axis in zip(vectors, axes)
    ]


@rule("repeat", "tile")
def repeat(x: Expr, repeats: Sequence[Any]) -> Expr:
    repeats = [1] * (x.rank - len(repeats)) + list(repeats)
    return lithe.tile(layout.with_rank(x, len(repeats)), list(map(as_size, repeats)))


@rule("slice.Tensor", along="dim")
def slice_(x: Expr, dim: int, start: Any, end: Any, step: Any) -> Expr:
    if not isinstance(step, int):
        raise Unsupported("its step is not a fixed number")
    start = None if isinstance(start, int) and start == 0 else start
    end = None if isinstance(end, int) and end >= _NO_END else end
    return along(x, dim, slice(start, end, None if step == 1 else step))


@rule("narrow", along="dim")
def narrow(x: Expr, dim: int, start: Any, length: Any) -> Expr:
    part = along(along(x, dim, slice(start, None)), dim, slice(None, as_size(length)))
    lithe.assert_(part.shape[dim] == as_size(length), "narrow needs {} elements, but finds {}", length, part.shape[dim])
    return part


@rule("select.int", along="dim")
def select(x: Expr, dim: int, index: Any) -> Expr:
    return along(x, dim, index)


@rule("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk", "tensor_split.sections")
def split(x: Expr, *, dim: int, call: Call, **sizes: Any) -> list[Expr]:
    source, order = layout.stored(x)
    parts = lithe.split(source, [call.shape_of(part)[dim] for part in call.result], order[dim])
    return [layout.permute(part, order) for part in parts]


@rule("chunk")
def chunk(x: Expr, count: int, dim: int, *, call: Call) -> list[Expr]:
    size = x.shape[dim]
    if not isinstance(size, int):
        message = f"a size of {{}} gives fewer than {count} chunks, and their number cannot depend on a size"
        lithe.assert_((size == 0) | ((size + count - 1) // count * (count - 1) < size), message, size)
    return split(x, dim=dim, call=call)


@rule("unbind.int", along="dim")
def unbind(x: Expr, dim: int) -> list[Expr]:
    return [along(x, dim, index) for index in range(x.shape[dim])]


@rule("cat", "concat.default", "concatenate.default", along="dim", promote="result")
def concatenate(tensors: Sequence[Expr], dim: int) -> Expr:
    # An empty vector may stand among tensors of any rank.
    rank = max(x.rank for x in tensors)
    return lithe.concat([x for x in tensors if x.rank == rank], dim if rank > 1 else 0)


@rule("stack", promote="result")
def stack(tensors: Sequence[Expr], dim: int) -> Expr:
    return lithe.stack(list(tensors), dim)


@rule("diff", promote="result")
def differences(x: Expr, n: int, dim: int, before: Expr | None, after: Expr | None) -> Expr:
    if n == 0:
        return x
    x = lithe.concat([part for part in (before, x, after) if part is not None], dim)
    for _ in range(n):
        later, earlier = along(x, dim, slice(1, None)), along(x, dim, slice(None, -1))
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x


@rule("flip")
def flip(x: Expr, dims: Sequence[int]) -> Expr:
    source, order = layout.stored(x)
    return layout.permute(lithe.reverse(source, [order[axis] for axis in dims]), order) if x.rank and dims else x


@rule("roll")
def roll(x: Expr, shifts: Sequence[Any], dims: Sequence[int]) -> Expr:
    if not dims or x.rank == 0:
        return lithe.roll(x.flatten(), shifts[0]).reshape(x.shape)
    source, order = layout.stored(x)
    for shift, axis in zip(shifts, dims):
        source = lithe.roll(source, shift, order[axis])
    return layout.permute(source, order)


@rule("pad")
def pad(x: Expr, amounts: Sequence[Any], mode: str, value: Any) -> Expr:
    pairs = list(zip(amounts[::2], amounts[1::2]))
    pairs = [*itertools.repeat((0, 0), x.rank - len(pairs)), *reversed(pairs)]
    source, order = layout.stored(x)
    pairs = [pairs[axis] for axis in layout.inverse(order)]
    added = [tuple(_positive_part(amount) for amount in pair) for pair in pairs]
    filling: Any = mode
    if mode == "constant":
        # Only a plain zero spares the pad a test of each position.
        value = 0 if value is None else value
        is_zero = isinstance(value, int | float) and value == 0 and x.dtype.kind == "f"
        filling = float(value) if is_zero else cast(value, x.dtype)
    if mode == "circular":
        # What is cut off does not come round.
        return layout.permute(lithe.pad(_cut(source, pairs), added, filling), order)
    return layout.permute(_cut(lithe.pad(source, added, filling) if x.rank else source, pairs), order)


def _cut(x: Expr, pairs: Sequence[Sequence[Any]]) -> Expr:
    """Applies the amounts of padding that are negative."""
    for axis, pair in enumerate(pairs):
        before, after = (_positive_part(-amount) for amount in pair)
        if not (lithe.provably_equal(before, 0) and lithe.provably_equal(after, 0)):
            x = along(x, axis, slice(before, x.shape[axis] - after))
    return x


def _positive_part(amount: Any) -> Any:
    return lithe.to_size(lithe.maximum(amount, 0)) if isinstance(amount, Expr) else lithe.max_size(amount, 0)


rule("constant_pad_nd")(lambda x, amounts, value: pad(x, amounts, "constant", value))
for _rank in (1, 2, 3):
    rule(f"reflection_pad{_rank}d")(lambda x, amounts: pad(x, amounts, "reflect", None))
    rule(f"replication_pad{_rank}d")(lambda x, amounts: pad(x, amounts, "replicate", None))
