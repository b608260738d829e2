"""Packed sequences: the real rows of each step in turn, and how many each step has."""

from collections.abc import Callable
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import INT64, cast
from lithe.torch.export.packed import UNPACK
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import positions
from lithe.torch.rules.recurrent import LAYERS
from lithe.torch.sizes import as_size


def _real(batch_sizes: Expr, batch: Any) -> Expr:
    return positions(batch) < batch_sizes[:, None]


def _packed(steps: Expr, real: Expr) -> Expr:
    return lithe.boolean_mask(steps.reshape([real.size, *steps.shape[2:]]), real.flatten())


def _padded(data: Expr, real: Expr, filling: Any) -> Expr:
    rows = lithe.maximum(lithe.cumsum(cast(real, INT64).flatten()) - 1, 0).reshape(real.shape)
    mask = real.reshape([*real.shape, *[1] * (data.rank - 1)])
    return lithe.select(mask, lithe.gather(data, rows), cast(filling, data.dtype))


@rule("_pack_padded_sequence")
def pack(x: Expr, lengths: Expr, batch_first: bool) -> list[Expr]:
    steps = layout.move_axis(x, 1, 0) if batch_first else x
    time, batch = steps.shape[:2]
    lithe.assert_(lengths.shape[0] == batch, "there are {} lengths for {} sequences", lengths.shape[0], batch)
    lithe.assert_(batch > 0, "an empty batch cannot be packed")
    lithe.assert_(((lengths > 0) & (lengths <= time)).all(), "each length to pack must be from 1 to {}", time)
    lithe.assert_((lengths[1:] <= lengths[:-1]).all(), "the lengths must be in falling order, or enforce_sorted=False")
    real = positions(time)[:, None] < lengths
    return [_packed(steps, real), cast(real, INT64).sum(1)[: lithe.to_size(lengths.max())]]


@rule(UNPACK)
def unpack(data: Expr, batch_sizes: Expr, batch_first: bool, filling: Any, time: Any, *, call: Call) -> list[Expr]:
    time, longest, batch = as_size(time), batch_sizes.shape[0], call.shape_of(call.result[1])[0]
    lithe.assert_(time >= longest, "total_length is {}, but a sequence has length {}", time, longest)
    real = _real(lithe.update_slice(lithe.zeros([time], INT64), batch_sizes, [0]), batch)
    steps = _padded(data, real, filling)
    return [layout.move_axis(steps, 0, 1) if batch_first else steps, cast(real, INT64).sum(0)]


def _on_packed(run: Callable[..., list[Expr]]) -> Callable[..., list[Expr]]:
    def layers(data: Expr, batch_sizes: Expr, initial: Any, *options: Any, call: Call) -> list[Expr]:
        batch = (initial[0] if isinstance(initial, list) else initial).shape[1]
        real = _real(batch_sizes, batch)
        steps, *finals = run(_padded(data, real, 0), initial, *options, False, call=call, real=real)
        return [_packed(steps, real).reshape([data.shape[0], steps.shape[2]]), *finals]

    return layers


for _name, _run in LAYERS.items():
    rule(f"{_name}.data")(_on_packed(_run))
