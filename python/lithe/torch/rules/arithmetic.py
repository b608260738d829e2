"""Functions of two or three elements that correspond."""

import functools
import math
from collections.abc import Callable
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.cells import with_gradient_of
from lithe.torch.dtypes import BOOL, FLOAT32, cast, is_float
from lithe.torch.registry import rule
from lithe.torch.rules.common import ordered, scaled

promoting = functools.partial(rule, elementwise=True, promote="result")


@promoting("add")
def add(a: Expr, b: Expr, *, alpha: Any = 1) -> Expr:
    return a | scaled(b, alpha) if a.dtype == BOOL else a + scaled(b, alpha)


@promoting("sub")
def subtract(a: Expr, b: Expr, *, alpha: Any = 1) -> Expr:
    return a - scaled(b, alpha)


@promoting("rsub")
def subtract_from(a: Expr, b: Expr, *, alpha: Any = 1) -> Expr:
    return b - scaled(a, alpha)


@promoting("mul")
def multiply(a: Expr, b: Expr) -> Expr:
    return a & b if a.dtype == BOOL else a * b


@promoting("div", "divide", "true_divide")
def divide(a: Expr, b: Expr, *, rounding_mode: str | None = None) -> Expr:
    if rounding_mode == "floor":
        return lithe.floor_div(a, b)
    if rounding_mode == "trunc":
        return lithe.trunc(a / b) if is_float(a) else lithe.floor_div(a - lithe.fmod(a, b), b)
    return a / b


@promoting("pow.Tensor_Scalar")
def power_of_number(x: Expr, exponent: Any) -> Expr:
    if not isinstance(exponent, (int, float)):
        return power(x, cast(exponent, x.dtype))
    if exponent == 0:
        return lithe.ones_like(x)
    if not is_float(x) or exponent in (1, 2, 3):
        half = power_of_number(x, int(exponent) // 2)
        return x if exponent == 1 else multiply(multiply(half, half), x) if exponent % 2 else multiply(half, half)
    if exponent in (-1, -2):
        return 1 / power_of_number(x, -exponent)
    return lithe.sqrt(x) if exponent == 0.5 else lithe.rsqrt(x) if exponent == -0.5 else lithe.pow(x, exponent)


@promoting("pow.Tensor_Tensor", "pow.Scalar")
def power(x: Expr, exponent: Expr) -> Expr:
    if is_float(x):
        return lithe.pow(x, exponent)
    result, square = lithe.ones_like(x), x
    for bit in range(8 * x.dtype.itemsize - 1):
        result = lithe.select(lithe.right_shift(exponent, bit) % 2 == 1, result * square, result)
        square = square * square
    return lithe.select((exponent < 0) & (abs(x) != 1), 0, result)


def _extreme(a: Expr, b: Expr, largest: bool) -> Expr:
    if not is_float(a):
        return cast((lithe.maximum if largest else lithe.minimum)(ordered(a), ordered(b)), a.dtype)
    # A tie shares the gradient, and beside a NaN both get all of it.
    share = lithe.select(a == b, cast(0.5, a.dtype), 1)
    a_wins, b_wins = (a > b, a < b) if largest else (a < b, a > b)
    return lithe.select(a_wins, a, lithe.select(b_wins, b, share * a + share * b))


def _known_extreme(a: Expr, b: Expr, largest: bool) -> Expr:
    plain = _extreme(a, b, largest)
    return with_gradient_of(plain, lithe.select(a != a, b, lithe.select(b != b, a, plain)))


promoting("maximum", "max.other")(lambda a, b: _extreme(a, b, largest=True))
promoting("minimum", "min.other")(lambda a, b: _extreme(a, b, largest=False))
promoting("fmax", "prims::fmax")(lambda a, b: _known_extreme(a, b, largest=True))
promoting("fmin", "prims::fmin")(lambda a, b: _known_extreme(a, b, largest=False))


def _clipped(x: Expr, low: Any, high: Any) -> Expr:
    x = x if low is None else lithe.maximum(x, low)
    return x if high is None else lithe.minimum(x, high)


@promoting("clamp", "clip", "clamp_min")
def clamp(x: Expr, low: Any = None, high: Any = None) -> Expr:
    """Between numbers. The gradient at a bound is 0."""
    low, high = (None if bound is None else cast(bound, x.dtype) for bound in (low, high))
    if not is_float(x):
        return _clipped(x, low, high)
    inside = x < high if low is None else x > low if high is None else (x > low) & (x < high)
    return lithe.select(inside, x, lithe.stop_gradient(_clipped(x, low, high)))


@promoting("clamp.Tensor", "clip.Tensor", "clamp_min.Tensor")
def clamp_between_tensors(x: Expr, low: Expr | None = None, high: Expr | None = None) -> Expr:
    raised = x if low is None else _extreme(x, low, largest=True)
    if high is None:
        return raised
    lowered = _extreme(raised, high, largest=False)
    # Bounds that meet share no gradient.
    return lowered if low is None else lithe.select(low == high, _clipped(x, low, high), lowered)


promoting("clamp_max.Tensor")(lambda x, high: _extreme(x, high, largest=False))


@promoting("clamp_max")
def clamp_max(x: Expr, high: Any) -> Expr:
    return clamp(x, None, high)


@promoting("where.self", "where.Scalar", "where.ScalarSelf", "where.ScalarOther")
def where(condition: Expr, a: Expr, b: Expr) -> Expr:
    return lithe.select(condition, a, b)


@rule("masked_fill", elementwise=True)
def masked_fill(x: Expr, mask: Expr, value: Any) -> Expr:
    return lithe.select(mask, cast(value, x.dtype), x)


@promoting("addcmul")
def add_product(x: Expr, a: Expr, b: Expr, *, value: Any = 1) -> Expr:
    return x + scaled(a, value) * b


@promoting("addcdiv")
def add_quotient(x: Expr, a: Expr, b: Expr, *, value: Any = 1) -> Expr:
    return x + scaled(a, value) / b


@promoting("lerp")
def lerp(start: Expr, end: Expr, weight: Any) -> Expr:
    weight, gap = cast(weight, start.dtype), end - start
    # Exact at both ends.
    return lithe.select(abs(weight) < 0.5, start + weight * gap, end - (1 - weight) * gap)


@promoting("hypot", "prims::hypot")
def hypot(a: Expr, b: Expr) -> Expr:
    largest = lithe.stop_gradient(lithe.maximum(abs(a), abs(b)))
    scale = lithe.select((largest > 0) & lithe.is_finite(largest), largest, 1)
    length = scale * lithe.sqrt(lithe.square(a / scale) + lithe.square(b / scale))
    return lithe.select(lithe.is_inf(a) | lithe.is_inf(b), math.inf, length)


@promoting("logaddexp")
def log_add_exp(a: Expr, b: Expr, *, unit: float = 1.0) -> Expr:
    """`unit` is the natural logarithm of the base."""
    high, low = lithe.select(a > b, a, b), lithe.select(a > b, b, a)
    total = high + lithe.log1p(lithe.exp((low - high) * unit)) / unit
    return lithe.select(lithe.is_inf(a) & (a == b), 0.5 * a + 0.5 * b, total)


promoting("logaddexp2")(lambda a, b: log_add_exp(a, b, unit=math.log(2)))


@promoting("xlogy")
def x_log_y(x: Expr, y: Expr) -> Expr:
    return lithe.select((x == 0) & ((y <= 0) | (y == math.inf)), 0, x * lithe.log(y))


@promoting("heaviside")
def heaviside(x: Expr, at_zero: Expr) -> Expr:
    return x | at_zero if x.dtype == BOOL else lithe.select(x == 0, at_zero, cast(x > 0, x.dtype))


@rule("isclose", elementwise=True)
def is_close(a: Expr, b: Expr, rtol: float, atol: float, equal_nan: bool) -> Expr:
    same = (a == b) | (a != a) & (b != b) if equal_nan else a == b
    if rtol == 0 and atol == 0:
        return same
    a, b = (x if is_float(x) else cast(x, FLOAT32) for x in (a, b))
    error = abs(a - b)
    return same | lithe.is_finite(error) & (error <= atol + abs(rtol * b))


def _binary(function: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: function(a, b)


for _names, _function in {
    ("floor_divide",): lithe.floor_div,
    ("remainder",): lithe.floor_mod,
    ("fmod",): lithe.fmod,
    ("atan2",): lithe.atan2,
    ("copysign",): lithe.copy_sign,
    ("bitwise_and", "__and__"): lithe.bitwise_and,
    ("bitwise_or", "__or__"): lithe.bitwise_or,
    ("bitwise_xor", "__xor__"): lithe.bitwise_xor,
    ("bitwise_left_shift", "__lshift__"): lithe.left_shift,
    ("bitwise_right_shift", "__rshift__"): lithe.right_shift,
}.items():
    promoting(*_names)(_binary(_function))

for _name, _function in {"and": lithe.logical_and, "or": lithe.logical_or, "xor": lithe.not_equal}.items():
    promoting(f"logical_{_name}")(_binary(_function))


def _comparison(function: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: function(ordered(a), ordered(b))


for _name, _function in {
    "eq": lithe.equal,
    "ne": lithe.not_equal,
    "lt": lithe.less,
    "le": lithe.less_equal,
    "gt": lithe.greater,
    "ge": lithe.greater_equal,
}.items():
    rule(_name, elementwise=True, promote="common")(_comparison(_function))
