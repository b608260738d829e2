"""Mathematical functions of one element."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import lithe
from lithe import Expr
from lithe.torch.cells import with_gradient_of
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
promoting("square")(lambda x: x * x)
promoting("frac")(lambda x: x - lithe.trunc(x))
promoting("deg2rad")(lambda x: x * (math.pi / 180))
promoting("rad2deg")(lambda x: x * (180 / math.pi))
promoting("angle")(lambda x: lithe.select(lithe.is_nan(x), lithe.stop_gradient(x), cast(x < 0, x.dtype) * math.pi))
rule("isposinf", elementwise=True)(_test(lambda x: x == math.inf, False))
rule("isneginf", elementwise=True)(_test(lambda x: x == -math.inf, False))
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


@promoting("round.decimals")
def round_to(x: Expr, *, decimals: int) -> Expr:
    if not is_float(x):
        return x
    scale = 10.0 ** abs(decimals)
    return lithe.round(x * scale) / scale if decimals >= 0 else lithe.round(x / scale) * scale


@promoting("sinc")
def sinc(x: Expr) -> Expr:
    angle = math.pi * x
    # The quotient's derivatives cancel near 0.
    return lithe.select(abs(angle) < 1e-3, 1 - angle * angle * (1 / 6 - angle * angle / 120), lithe.sin(angle) / angle)


@promoting("logit")
def logit(x: Expr, eps: float | None) -> Expr:
    x = x if eps is None else lithe.select(x < eps, eps, lithe.select(x > 1 - eps, 1 - eps, x))
    # Outside [0, 1], the gradient is NaN as the value is.
    return lithe.log(x / (1 - x)) * lithe.select((x < 0) | (x > 1), cast(math.nan, x.dtype), 1)


@promoting("nan_to_num")
def nan_to_num(x: Expr, nan: float | None, high: float | None, low: float | None) -> Expr:
    if not is_float(x):
        return x
    largest = float(np.finfo(x.dtype).max)
    high, low = largest if high is None else high, -largest if low is None else low
    finite = lithe.select(x == math.inf, high, lithe.select(x == -math.inf, low, x))
    return lithe.select(lithe.is_nan(x), nan or 0.0, finite)


def _powers_of_two(x: Expr) -> tuple[Expr, int]:
    """All that the type of `x` holds, and the exponent of the first."""
    kind = np.finfo(x.dtype)
    least = kind.minexp - kind.nmant
    return lithe.Expr(np.ldexp(1.0, np.arange(least, kind.maxexp)).astype(x.dtype)), least


@rule("frexp.Tensor", elementwise=True)
def frexp(x: Expr) -> list[Expr]:
    powers, least = _powers_of_two(x)
    place = lithe.maximum(lithe.search_sorted(powers, abs(x), right=True) - 1, 0)
    ordinary = lithe.is_finite(x) & (x != 0)
    mantissa = lithe.select(ordinary, x / lithe.gather(powers, place) / 2, x)
    return [mantissa, cast(lithe.select(ordinary, place + (least + 1), 0), INT32)]


@promoting("nextafter")
def next_after(x: Expr, target: Expr) -> Expr:
    powers, kind = _powers_of_two(x)[0], np.finfo(x.dtype)
    # Below a power of two, the numbers lie twice as close as above it.
    above, below = (lithe.search_sorted(powers, abs(x), right=right) for right in (True, False))
    place = lithe.select((target > x) == (x > 0), above, below) - 1
    power, sign = lithe.gather(powers, lithe.maximum(place, 0)), lithe.select(target > x, cast(1, x.dtype), -1)
    moved = lithe.select(lithe.is_inf(x), -sign * float(kind.max), (x / power + sign * float(kind.eps)) * power)
    moved = lithe.select(x == 0, lithe.select(target > x, powers[0], -powers[0]), moved)
    arrived = (x == target) | lithe.is_nan(target)
    return with_gradient_of(lithe.select(x == target, 0, x), lithe.select(arrived, target, moved))
