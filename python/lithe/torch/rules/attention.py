"""Attention, which stays one op."""

from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import BOOL, cast
from lithe.torch.registry import Call, rule


@rule("scaled_dot_product_attention")
def attention(
    query: Expr,
    key: Expr,
    value: Expr,
    mask: Expr | None,
    dropout: float,
    causal: bool,
    *,
    scale: float | None,
    enable_gqa: bool,
    call: Call,
) -> Expr:
    rank = max(query.rank, key.rank, value.rank)
    # Below rank 4, what stands before the steps is a batch, and there is one head.
    has_heads = rank > 3 or enable_gqa

    def with_heads(x: Expr) -> Expr:
        x = layout.with_rank(x, rank)
        return x if has_heads else layout.reshape(x, [*x.shape[:-2], 1, *x.shape[-2:]])

    options: dict[str, Any] = {}
    if mask is not None:
        options = {"mask": with_heads(mask)} if mask.dtype == BOOL else {"bias": cast(with_heads(mask), query.dtype)}
    result = lithe.scaled_dot_product_attention(
        *(layout.move_axis(with_heads(x), -3, -2) for x in (query, key, value)),
        scale=scale,
        causal=causal,
        alignment="start",
        dropout=dropout,
        generator=call.generator if dropout else None,
        **options,
    )
    result = layout.move_axis(result, -2, -3)
    return result if has_heads else layout.reshape(result, [*result.shape[:-3], *result.shape[-2:]])
