"""Lookups in embedding tables, and reductions over runs of rows.

A table is only ever gathered from, so that its gradient and a `sparse=True` update cost the rows that are named.
"""

import math
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import INT64, cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import from_either_end, positions
from lithe.torch.rules.reductions import vector_norm


@rule("embedding")
def embedding(table: Expr, ids: Expr, padding_idx: Any, scale_by_frequency: bool, *, sparse: bool) -> Expr:
    rows = lithe.gather(table, ids)
    if scale_by_frequency:
        uses = cast(lithe.gather(lithe.bincount(ids.flatten(), length=table.shape[0]), ids), table.dtype)
        rows = lithe.custom_gradient([rows], rows, lambda seed: seed / uses[..., None])
    if padding_idx < 0:
        return rows
    return lithe.select((ids == padding_idx)[..., None], lithe.stop_gradient(rows), rows)


@rule("embedding_renorm")
def limit_norms(table: Expr, ids: Expr, limit: float, p: float, *, call: Call) -> Expr:
    ids = from_either_end(ids.flatten(), table.shape[0])
    rows = lithe.gather(table, ids)
    norms = vector_norm(rows, p, -1, True, call=call)
    return lithe.scatter(table, ids, lithe.select(norms > limit, rows * (limit / (norms + 1e-7)), rows))


@rule("embedding_bag")
def embedding_bag(
    table: Expr,
    ids: Expr,
    offsets: Expr,
    scale_by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Expr | None,
    include_last_offset: bool,
    padding_idx: int | None = None,
) -> list[Expr | None]:
    if scale_by_frequency:
        raise Unsupported("its argument `scale_grad_by_freq` is not supported")
    if padding_idx is not None and padding_idx < 0:
        if not isinstance(table.shape[0], int):
            raise Unsupported("its `padding_idx` counts from the end of a table of unknown size")
        padding_idx += table.shape[0]
    splits = cast(offsets, INT64)
    if not include_last_offset:
        splits = lithe.concat([splits, cast(ids.shape[0], INT64)[None]])
    bags = lithe.ragged_from_splits(ids, splits)
    combined = lithe.embedding_bag(
        table,
        bags,
        mode=("sum", "mean", "max")[mode],
        weights=None if weights is None else bags.with_flat_values(weights),
        padding_id=padding_idx,
    )
    return [combined, None, None, None]


@rule("segment_reduce")
def segment_reduce(
    x: Expr, reduce: str, *, lengths: Expr | None, offsets: Expr | None, axis: int, unsafe: bool, initial: Any
) -> Expr:
    axis %= x.rank
    if offsets is None:
        offsets = lithe.pad(lithe.cumsum(cast(lengths, INT64), -1), [(0, 0)] * axis + [(1, 0)])
    offsets = cast(offsets, INT64)
    sizes = offsets[..., 1:] - offsets[..., :-1]
    lithe.assert_((sizes >= 0).all() & (offsets <= x.shape[axis]).all(), "a segment lies outside the data")

    def like_x(part: Expr) -> Expr:
        return layout.reshape(part, [*part.shape, *[1] * (x.rank - axis - 1)])

    # The elements before the first segment and after the last go to two more.
    ids = lithe.search_sorted(offsets, lithe.broadcast_to(positions(x.shape[axis]), x.shape[: axis + 1]), right=True)
    start = {"max": -math.inf, "min": math.inf, "prod": 1}.get(reduce, 0) if initial is None else initial
    totals = lithe.full([*x.shape[:axis], offsets.shape[-1] + 1, *x.shape[axis + 1 :]], cast(start, x.dtype))
    totals = lithe.put_along_axis(totals, like_x(ids), x, axis, mode="sum" if reduce == "mean" else reduce)
    totals = totals[(slice(None),) * axis + (slice(1, -1),)]
    if reduce != "mean":
        return totals
    return totals / cast(like_x(sizes if initial is None else lithe.maximum(sizes, 1)), x.dtype)
