"""The primitives in which PyTorch writes some of its definitions of ops."""

from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import cast
from lithe.torch.registry import RULES, Call, rule
from lithe.torch.rules import arithmetic, creation, functions, reductions, shapes  # noqa: F401
from lithe.torch.rules.common import positions

# Those that take the arguments of an ATen op, in its order.
_SAME_NAME = (
    "abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor cat ceil clone cos "
    "cosh digamma eq erf erfc exp exp2 expm1 fill floor fmod full_like ge gt isfinite item le lgamma log log10 log1p "
    "log2 lt maximum minimum mul ne neg reciprocal remainder rsqrt scalar_tensor sign signbit sin sinh sqrt sub tan "
    "tanh trunc"
).split()
_OTHER_NAME = {
    "erf_inv": "erfinv",
    "pow": "pow.Tensor_Tensor",
    "rev": "flip",
    "round": "round.default",
    "shift_left": "bitwise_left_shift",
    "shift_right_arithmetic": "bitwise_right_shift",
    "transpose": "permute",
    "view_of": "alias",
}
for _prim, _op in (dict(zip(_SAME_NAME, _SAME_NAME)) | _OTHER_NAME).items():
    RULES[f"prims::{_prim}"] = RULES[f"aten::{_op}"]

rule("prims::reshape", "prims::collapse", "prims::collapse_view", "prims::split_dim", "prims::squeeze")(shapes.reshape)
rule("prims::convert_element_type", "prims::device_put")(creation.convert)
rule("prims::empty", "prims::empty_strided", "prims::empty_permuted")(creation.zeros)
rule("prims::full")(creation.full)
rule("prims::copy_strided")(lambda x, stride: x)
rule("prims::where", elementwise=True)(
    lambda condition, a, b, *, call: lithe.select(condition, cast(a, call.dtype), cast(b, call.dtype))
)


@arithmetic.promoting("prims::div")
def divide(a: Expr, b: Expr) -> Expr:
    return arithmetic.divide(a, b, rounding_mode=None if a.dtype.kind == "f" else "trunc")


@rule("prims::broadcast_in_dim")
def broadcast(x: Expr, shape: Any, places: Sequence[int], *, call: Call) -> Expr:
    sizes = dict(zip(places, x.shape))
    return shapes.expand(layout.reshape(x, [sizes.get(axis, 1) for axis in range(len(shape))]), call=call)


@rule("prims::iota")
def iota(length: Any, *, start: Any, step: Any, call: Call) -> Expr:
    return cast(positions(call.shape[0]), call.dtype) * cast(step, call.dtype) + cast(start, call.dtype)


def _reduction(name: str) -> Any:
    reduce = RULES[f"aten::{name}"].function
    return lambda x, dims, *, output_dtype, call: cast(x, call.dtype) if dims == [] else reduce(x, dim=dims, call=call)


for _name in ("sum", "prod", "amax", "amin"):
    rule(f"prims::{_name}", along="dims")(_reduction(_name))


@rule("prims::var", along="dims")
def variance(x: Expr, dims: Sequence[int], correction: float | None) -> Expr:
    return reductions.variance(x, dims, correction=correction, keepdim=False)
