"""New tensors, copies and conversions."""

from collections.abc import Callable
from typing import Any

import numpy as np

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import FLOAT64, INT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import positions


@rule("zeros", "new_zeros", "empty", "new_empty", "empty_strided", "new_empty_strided", "empty_permuted")
def zeros(*, call: Call, **shape: Any) -> Expr:
    return lithe.zeros(call.shape, call.dtype)


@rule("ones", "new_ones")
def ones(*, call: Call, **shape: Any) -> Expr:
    return lithe.ones(call.shape, call.dtype)


@rule("full", "new_full")
def full(*, fill_value: Any, call: Call, **shape: Any) -> Expr:
    return lithe.full(call.shape, cast(fill_value, call.dtype))


@rule("scalar_tensor")
def scalar(value: Any, *, call: Call) -> Expr:
    return cast(value, call.dtype)


@rule("zeros_like", "empty_like", "zero", elementwise=True)
def zeros_like(x: Expr, *, call: Call) -> Expr:
    return lithe.zeros_like(x, call.dtype)


@rule("ones_like", elementwise=True)
def ones_like(x: Expr, *, call: Call) -> Expr:
    return lithe.ones_like(x, call.dtype)


@rule("full_like", "fill", elementwise=True)
def full_like(x: Expr, value: Any, *, call: Call) -> Expr:
    return lithe.full_like(x, cast(value, call.dtype), call.dtype)


@rule("arange")
def arange(*, end: Any, start: Any = 0, step: Any = 1, call: Call) -> Expr:
    exact = FLOAT64 if call.dtype.kind == "f" else INT64
    if all(isinstance(x, (int, lithe.SizeExpr)) for x in (start, end, step)):
        exact = INT64
    steps = cast(positions(call.shape[0]), exact)
    if not (isinstance(start, int) and isinstance(step, int) and (start, step) == (0, 1)):
        steps = cast(start, exact) + steps * cast(step, exact)
    return cast(steps, call.dtype)


def spaced(start: Any, end: Any, steps: Any, dtype: np.dtype[Any]) -> Expr:
    """Evenly spaced floats, counted from the nearer end. The ends are first rounded to `dtype`."""
    exact = dtype if dtype.kind == "f" else FLOAT64
    start, end = (lithe.stop_gradient(cast(cast(x, dtype), exact)) for x in (start, end))
    place, last = cast(positions(steps), exact), cast(steps - 1, exact)
    step = (end - start) / lithe.maximum(last, 1)
    return lithe.select((2 * place < last) | (place == 0), start + step * place, end - step * (last - place))


@rule("linspace")
def linspace(start: Any, end: Any, steps: Any, *, call: Call) -> Expr:
    return cast(spaced(start, end, call.shape[0], call.dtype), call.dtype)


@rule("logspace")
def logspace(start: Any, end: Any, steps: Any, base: float, *, call: Call) -> Expr:
    exponents = cast(spaced(start, end, call.shape[0], call.dtype), FLOAT64)
    return cast(lithe.pow(cast(base, FLOAT64), exponents), call.dtype)


def _triangle_indices(keep: Callable[[Expr, Any], Expr]) -> Callable[..., Expr]:
    def indices(rows: Any, columns: Any, offset: Any, *, call: Call) -> Expr:
        return cast(lithe.nonzero(keep(positions(columns) - positions(rows)[:, None], offset)).T, call.dtype)

    return indices


rule("tril_indices")(_triangle_indices(lithe.less_equal))
rule("triu_indices")(_triangle_indices(lithe.greater_equal))


@rule("eye")
def eye(*, call: Call, **shape: Any) -> Expr:
    rows, columns = call.shape
    return lithe.eye(rows, columns=columns, dtype=call.dtype)


@rule(
    "clone", "alias", "contiguous", "lift_fresh", "lift_fresh_copy", "resolve_conj", "resolve_neg", "_conj", "positive"
)
def same(x: Expr) -> Expr:
    return x


@rule("detach")
def detach(x: Expr) -> Expr:
    return layout.detached(x)


@rule("to", "_to_copy", "type_as")
def convert(x: Expr, *, call: Call, other: Expr | None = None) -> Expr:
    source, order = layout.stored(x)
    return layout.permute(cast(source, call.dtype), order)


@rule("copy", elementwise=True)
def copy(x: Expr, source: Any) -> Expr:
    return lithe.broadcast_like(cast(source, x.dtype), x)


@rule("item", "_local_scalar_dense")
def item(x: Expr) -> Expr:
    wide = {"f": FLOAT64, "i": INT64}.get(x.dtype.kind, x.dtype)
    return lithe.stop_gradient(cast(x.reshape([]), wide))
