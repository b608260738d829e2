"""Mathematical functions of one element."""

from collections.abc import Callable
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import BOOL, INT32, cast, is_float
from lithe.torch.registry import rule
from lithe.torch.rules.arithmetic import promoting

_Unary = Callable[[Expr], Expr]


def _unary(function: _Unary) -> _Unary:
    return lambda x: function(x)


def _rounding(function: _Unary) -> _Unary:
    return lambda x: function(x) if is_float(x) else x


def _test(function: _Unary, otherwise: bool) -> _Unary:
    return lambda x: function(x) if is_float(x) else lithe.full_like(x, otherwise, BOOL)


for _name in (
    "abs sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "sigmoid erf erfc erfinv lgamma digamma logical_not bitwise_not"
).split():
    promoting(_name)(_unary(getattr(lithe, _name)))
for _name in ("floor", "ceil", "trunc"):
    promoting(_name)(_rounding(getattr(lithe, _name)))

promoting("round.default")(_rounding(lithe.round))
promoting("neg")(_unary(lithe.negative))
promoting("reciprocal")(lambda x: 1 / x)
rule("isnan", elementwise=True)(_test(lithe.is_nan, False))
rule("isinf", elementwise=True)(_test(lithe.is_inf, False))
rule("isfinite", elementwise=True)(_test(lithe.is_finite, True))
rule("signbit", elementwise=True)(
    lambda x: lithe.sign_bit(x) if is_float(x) else cast(x, INT32 if x.dtype == BOOL else x.dtype) < 0
)


@promoting("sign", "sgn")
def sign(x: Expr) -> Expr:
    if is_float(x):
        return lithe.select(lithe.is_nan(x), 0, lithe.sign(x))
    return x if x.dtype == BOOL else lithe.sign(x)


@promoting("polygamma")
def polygamma(order: Any, x: Expr) -> Expr:
    return lithe.polygamma(x, order)
