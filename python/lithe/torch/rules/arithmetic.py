"""Functions of two or three elements that correspond."""

import functools
from collections.abc import Callable
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import BOOL, INT32, cast, is_float
from lithe.torch.registry import rule
from lithe.torch.rules.common import scaled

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


@promoting("div")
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


def _extreme(choose: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    def extreme(a: Expr, b: Expr) -> Expr:
        if a.dtype == BOOL:
            return cast(choose(cast(a, INT32), cast(b, INT32)), BOOL)
        # A tie shares the gradient.
        return lithe.select(a == b, 0.5 * a + 0.5 * b, choose(a, b)) if is_float(a) else choose(a, b)

    return extreme


promoting("maximum", "max.other")(_extreme(lithe.maximum))
promoting("minimum", "min.other")(_extreme(lithe.minimum))


@promoting("clamp", "clip", "clamp_min")
def clamp(x: Expr, low: Any = None, high: Any = None) -> Expr:
    x = x if low is None else lithe.maximum(x, cast(low, x.dtype))
    return x if high is None else lithe.minimum(x, cast(high, x.dtype))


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
    return lambda a, b: function(cast(a, INT32), cast(b, INT32)) if a.dtype == BOOL else function(a, b)


for _name, _function in {
    "eq": lithe.equal,
    "ne": lithe.not_equal,
    "lt": lithe.less,
    "le": lithe.less_equal,
    "gt": lithe.greater,
    "ge": lithe.greater_equal,
}.items():
    rule(_name, elementwise=True, promote="common")(_comparison(_function))
