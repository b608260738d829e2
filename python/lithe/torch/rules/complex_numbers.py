"""Ops on complex tensors, each of which is held as a real one with a last axis of 2."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

import lithe
from lithe import Expr
from lithe.torch import registry
from lithe.torch.dtypes import cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import Call, Rule


@dataclasses.dataclass
class Complex:
    real: Any
    imag: Any

    @staticmethod
    def of(value: Any) -> "Complex":
        """From a real value or a number too."""
        if isinstance(value, (Complex, complex)):
            return Complex(value.real, value.imag)
        return Complex(value, lithe.zeros_like(value) if isinstance(value, Expr) else 0)

    @staticmethod
    def from_pairs(pairs: Expr) -> "Complex":
        return Complex(pairs[..., 0], pairs[..., 1])

    def pairs(self) -> Expr:
        return lithe.stack([lithe.broadcast_like(self.real, self.imag), lithe.broadcast_like(self.imag, self.real)], -1)

    def map(self, change: Callable[[Any], Any]) -> "Complex":
        return Complex(change(self.real), change(self.imag))

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag)


class _OnComplex(Rule):
    """Its function takes and returns `Complex` in place of pairs."""

    def apply(self, arguments: dict[str, Any], call: Call) -> Any:
        def opened(value: Any, example: Any) -> Any:
            if isinstance(value, list):
                return list(map(opened, value, example))
            return Complex.from_pairs(value) if torch.is_tensor(example) and example.is_complex() else value

        def closed(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(closed, value))
            return value.pairs() if isinstance(value, Complex) else value

        return closed(self._call({name: opened(x, call.arguments[name]) for name, x in arguments.items()}, call))


def complex_rule(*names: str) -> Callable[[Any], Any]:
    """Like `rule`, for the uses of an op that have a complex operand or result."""

    def register(function: Any) -> Any:
        for name in names:
            registry.COMPLEX_RULES[registry.key_of(name)] = _OnComplex(function, False, None, None)
        return function

    return register


def _real_rule(arguments: dict[str, Any], call: Call) -> Any:
    rule = registry.find(call.op)
    if rule is None:
        raise Unsupported()
    return rule.apply(arguments, call)


_OPERANDS = ("self", "other", "src", "tensors", "values", "value", "fill_value")


@complex_rule(
    *"view.default reshape view_as reshape_as flatten unflatten unsqueeze squeeze permute transpose t expand".split(),
    *"slice select narrow split split_with_sizes chunk unbind cat stack flip roll repeat pad constant_pad_nd".split(),
    *"clone alias contiguous detach lift_fresh_copy resolve_conj to _to_copy type_as copy zeros zeros_like".split(),
    *"new_zeros zero empty empty_like new_empty full full_like new_full fill index index_select gather".split(),
    *"expand_as index_put where masked_fill add sub rsub neg sum mean cumsum".split(),
)
def _on_each_part(*, call: Call, **arguments: Any) -> Any:
    example = call.result[0] if isinstance(call.result, (list, tuple)) else call.result
    if call.dtype.kind != "f":
        raise Unsupported("it converts complex numbers to integers or bools")

    def compute(part: str) -> Any:
        def taken(value: Any) -> Any:
            return list(map(taken, value)) if isinstance(value, list) else getattr(Complex.of(value), part)

        operands = {name: taken(x) for name, x in arguments.items() if name in _OPERANDS and x is not None}
        return _real_rule(arguments | operands, call)

    if not example.is_complex():
        return compute("real")
    real, imag = compute("real"), compute("imag")
    return list(map(Complex, real, imag)) if isinstance(real, list) else Complex(real, imag)


def _product(multiply: Callable[..., Expr], operands: Sequence[Any], call: Call) -> Complex:
    """Multiplies out a function that is linear in each operand."""
    choices = [[x.real, x.imag] if isinstance(x, (Complex, complex)) else [x] for x in operands]
    terms: list[list[Expr]] = [[], []]
    for chosen in itertools.product(*map(enumerate, choices)):
        power_of_i = sum(index for index, _ in chosen)
        term = multiply(*(cast(part, call.dtype) for _, part in chosen))
        terms[power_of_i % 2].append(-term if power_of_i % 4 > 1 else term)
    return Complex(*(functools.reduce(lithe.add, part) for part in terms))


complex_rule("mul")(lambda a, b, *, call: _product(lithe.multiply, [a, b], call))
complex_rule("matmul", "mm", "bmm")(lambda a, b, *, call: _product(lithe.matmul, [a, b], call))


@complex_rule("einsum")
def einsum(equation: str, operands: Sequence[Any], *, path: Any, call: Call) -> Complex:
    return _product(lambda *parts: lithe.einsum(equation.replace(" ", ""), list(parts)), operands, call)


def _scaled_down(z: Complex) -> tuple[Complex, Expr]:
    """`z` over its larger part, so that its square neither overflows nor vanishes, and that part."""
    larger = lithe.stop_gradient(lithe.maximum(abs(z.real), abs(z.imag)))
    larger = lithe.select((larger == 0) | lithe.is_inf(larger), 1, larger)
    return z.map(lambda part: part / larger), larger


@complex_rule("div")
def divide(a: Any, b: Any, *, call: Call) -> Complex:
    if not isinstance(b, (Complex, complex)):
        return Complex.of(a).map(lambda part: cast(part, call.dtype) / cast(b, call.dtype))
    unit, larger = _scaled_down(Complex.of(b).map(lambda part: cast(part, call.dtype)))
    squared = unit.real * unit.real + unit.imag * unit.imag
    return _product(lithe.multiply, [a, unit.conjugate()], call).map(lambda part: part / squared / larger)


@complex_rule("abs")
def magnitude(z: Complex) -> Expr:
    unit, larger = _scaled_down(z)
    squared = unit.real * unit.real + unit.imag * unit.imag
    return lithe.select(squared == 0, 0, lithe.sqrt(squared)) * larger


@complex_rule("polar")
def polar(length: Expr, angle: Expr) -> Complex:
    return Complex(length * lithe.cos(angle), length * lithe.sin(angle))


@complex_rule("pow.Tensor_Scalar")
def power(z: Complex, exponent: Any, *, call: Call) -> Complex:
    if not isinstance(exponent, (int, float)):
        raise Unsupported("its exponent is not a fixed real number")
    if exponent in (2, 3):
        return _product(lambda *parts: functools.reduce(lithe.multiply, parts), [z] * int(exponent), call)
    result: Complex = polar(lithe.pow(magnitude(z), exponent), lithe.atan2(z.imag, z.real) * exponent)
    return result


complex_rule("exp")(lambda z: polar(lithe.exp(z.real), z.imag))
complex_rule("log")(lambda z: Complex(lithe.log(magnitude(z)), lithe.atan2(z.imag, z.real)))
complex_rule("angle")(lambda z: lithe.atan2(z.imag, z.real))
complex_rule("real")(lambda z: z.real)
complex_rule("imag")(lambda z: z.imag)
complex_rule("conj", "_conj", "conj_physical")(lambda z: z.conjugate())
complex_rule("complex")(lambda real, imag: Complex(real, imag))
# The result is what it is held as.
complex_rule("view_as_complex")(lambda pairs: pairs)
complex_rule("view_as_real")(lambda z: z)
