"""Python's operators on traced values, sizes and variables."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import lithe
from lithe import _convert, dtypes
from lithe._loader import core

if TYPE_CHECKING:
    from lithe.exprs import Expr

# Lithe's op for each of Python's operators.
_OPS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_div",
    "mod": "floor_mod", "pow": "pow", "matmul": "matmul", "eq": "equal", "ne": "not_equal", "lt": "less",
    "le": "less_equal", "gt": "greater", "ge": "greater_equal", "and": "bitwise_and", "or": "bitwise_or",
    "xor": "bitwise_xor", "lshift": "left_shift", "rshift": "right_shift",
}
_ON_BOOLS = {"and": "logical_and", "or": "logical_or", "xor": "not_equal"}
_OF_UFUNC = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "true_divide": "truediv",
    "floor_divide": "floordiv", "remainder": "mod", "power": "pow", "matmul": "matmul", "equal": "eq",
    "not_equal": "ne", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge",
    "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "left_shift": "lshift", "right_shift": "rshift",
}


def traced_number(wide: Expr) -> Expr:
    """Stands for a Python number, given as a float64 or an int64: it takes the type that it meets."""
    number = lithe.cast(wide, dtypes.float32 if wide.dtype.kind == "f" else wide.dtype)
    number._wide = wide
    return number


def number_argument(given: Expr) -> Expr:
    """The same, such that every gradient for `given` passes through the result."""
    if given.dtype.kind != "f":
        return traced_number(given)
    number = lithe.cast(given, dtypes.float32)
    back = lithe.cast(number, dtypes.float64)
    exact = lithe.add(back, core.stop_gradient(lithe.subtract(given, back)))
    number._wide = lithe.select(lithe.is_finite(back), exact, given)
    return number


def wide_of(value: Any) -> Any:
    """The exact form of a traced number, or None."""
    return getattr(value, "_wide", None) if isinstance(value, core.ExprBase) else None


def meet(value: Any, dtype: np.dtype[Any]) -> Any:
    """Gives a traced number or a list of numbers the type `dtype`, if it can have it."""
    if isinstance(value, _convert.LISTS) and _convert.holds_numbers(value):
        return _convert.to_array(value, dtype)
    wide = wide_of(value)
    if wide is None or value.dtype == dtype or dtype.kind not in ("f", wide.dtype.kind):
        return value
    narrow = lithe.cast(wide, dtype)
    if dtype.kind == "i":
        core.assert_(lithe.equal(lithe.cast(narrow, wide.dtype), wide), f"{{}} does not fit in {dtype}", [wide])
    return narrow


def _is_number(value: Any) -> bool:
    return isinstance(value, (*_convert.NUMBERS, core.SizeExprBase)) or wide_of(value) is not None


def _is_real(value: Any) -> bool:
    return isinstance(value, float) or (hasattr(value, "dtype") and value.dtype.kind == "f")


def _on_numbers(name: str, operands: list[Any]) -> Expr:
    """Computes in 64 bits, as Python would."""
    operands = [each if wide_of(each) is None else each._wide for each in operands]
    real = name == "truediv" or any(map(_is_real, operands))
    real = real or (name == "pow" and not (isinstance(operands[1], int | np.integer) and operands[1] >= 0))
    dtype = dtypes.float64 if real else dtypes.int64
    lhs, rhs = (lithe.cast(x, dtype) if isinstance(x, lithe.Expr) else core.to_expr(x, dtype) for x in operands)
    result = _power(lhs, operands[1]) if name == "pow" and not real else getattr(lithe, _OPS[name])(lhs, rhs)
    return result if result.dtype == dtypes.bool else traced_number(result)


def _power(base: Any, exponent: int) -> Expr:
    """By squaring, so that it is exact for integers."""
    if exponent < 2:
        return core.to_expr(base, None) if exponent else lithe.ones_like(base)
    half = lithe.square(_power(base, exponent // 2))
    return lithe.multiply(half, base) if exponent % 2 else half


def apply(name: str, lhs: Any, rhs: Any) -> Any:
    """The operator `name`, such as "add", inside a trace."""
    operands = [lhs, rhs]
    if not all(isinstance(each, (Operators, *_convert.NUMBERS, *_convert.LISTS)) or _convert.is_array(each)
               for each in operands):
        return NotImplemented
    core.require_trace("an operator")
    if all(map(_is_number, operands)):
        return _on_numbers(name, operands)
    typed = next((each for each in operands if not _is_number(each) and not isinstance(each, _convert.LISTS)), None)
    if typed is not None:
        is_traced = isinstance(typed, lithe.Expr | lithe.Variable)
        dtype = typed.dtype if is_traced else dtypes.as_dtype(_convert.to_array(typed).dtype)
        lhs, rhs = meet(lhs, dtype), meet(rhs, dtype)
        if dtype.kind == "b" and name in _ON_BOOLS:
            return getattr(lithe, _ON_BOOLS[name])(lhs, rhs)
        if name == "pow" and type(rhs) is int and (rhs == 2 or (dtype.kind == "i" and rhs >= 0)):
            return _power(lhs, rhs)
    return getattr(lithe, _OPS[name])(lhs, rhs)


def _meeting(op: Callable[..., Expr], first: int) -> Callable[..., Expr]:
    """`op`, whose operands from `first` on have one type, which a traced number among them takes."""

    @functools.wraps(op)
    def meeting(*args: Any, **kwargs: Any) -> Expr:
        operands = [*args[first:], *(each for name, each in kwargs.items() if name != "condition")]
        if any(wide_of(each) is not None for each in operands):
            typed = [x.dtype for x in operands if isinstance(x, lithe.Expr | lithe.Variable) and not _is_number(x)]
            dtype = typed[0] if typed else dtypes.float32 if any(map(_is_real, operands)) else dtypes.int64
            args = (*args[:first], *(meet(each, dtype) for each in args[first:]))
            kwargs = {name: each if name == "condition" else meet(each, dtype) for name, each in kwargs.items()}
        return op(*args, **kwargs)

    return meeting


def teach_ops(ops: dict[str, Any]) -> None:
    """Makes the elementwise ops in the namespace `ops` treat a traced number as the operators do."""
    for name in {*_OPS.values(), "maximum", "minimum", "clip", "atan2", "select"} & ops.keys():
        ops[name] = _meeting(ops[name], 1 if name == "select" else 0)
    cast = ops["cast"]
    ops["cast"] = functools.wraps(cast)(lambda x, dtype: cast(x if wide_of(x) is None else x._wide, dtype))


def on_host(name: str, *operands: Any) -> Any:
    """The operator `name` on host values."""
    return getattr(operator, f"__{name}__")(*operands)


def _binary(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._operate(name, self, other)


def _reflected(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._operate(name, other, self)


class Operators:
    """Sends each binary operator to `_operate`."""

    __slots__ = ()

    def _operate(self, name: str, lhs: Any, rhs: Any) -> Any:
        return apply(name, lhs, rhs)

    def _other_ufunc(self, ufunc: Any, method: str, inputs: Any, options: Any) -> Any:
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        # `array * x` arrives here, and is no mistake.
        if method == "__call__" and not options and ufunc.__name__ in _OF_UFUNC:
            if isinstance(inputs[0], np.ndarray | np.generic):
                return self._operate(_OF_UFUNC[ufunc.__name__], *inputs)
        return self._other_ufunc(ufunc, method, inputs, options)

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("truediv"), _reflected("truediv")
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")
    __lshift__, __rlshift__ = _binary("lshift"), _reflected("lshift")
    __rshift__, __rrshift__ = _binary("rshift"), _reflected("rshift")

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    __eq__, __ne__ = _binary("eq"), _binary("ne")
    __lt__, __le__ = _binary("lt"), _binary("le")
    __gt__, __ge__ = _binary("gt"), _binary("ge")
    __hash__ = object.__hash__
