"""Evaluates PyTorch's formulas for sizes and scalars on Lithe's."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch

import lithe
from lithe.torch.dtypes import BOOL, FLOAT64, INT64, cast
from lithe.torch.errors import Unsupported

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def as_size(value: Any) -> Any:
    """For a shape. An integer that came from data, by `.item()`, is a traced scalar until then."""
    return lithe.to_size(value) if isinstance(value, lithe.Expr) else value


def _on_floats(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*(cast(value, FLOAT64) for value in values))


def _arithmetic(on_sizes: Callable[[Any, Any], Any], on_values: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def pair(a: Any, b: Any) -> Any:
        if all(isinstance(x, (int, lithe.SizeExpr)) for x in (a, b)):
            return on_sizes(a, b)
        floats = any(isinstance(x, float) or isinstance(x, lithe.Expr) and x.dtype.kind == "f" for x in (a, b))
        return on_values(*(cast(x, FLOAT64 if floats else INT64) for x in (a, b)))

    return lambda *values: functools.reduce(pair, values)


def _logical(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: functools.reduce(function, (cast(value, BOOL) for value in values))


def _rounded(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: cast(function(cast(value, FLOAT64)), INT64)


_multiply = _arithmetic(operator.mul, operator.mul)
_floor_divide = _arithmetic(operator.floordiv, lithe.floor_div)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, int) and exponent > 0:
        return _multiply(*[base] * exponent)
    return _on_floats(lithe.pow)(base, exponent)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": _arithmetic(operator.add, operator.add),
    "Mul": _multiply,
    "Pow": _power,
    "Max": _arithmetic(lithe.max_size, lithe.maximum),
    "Min": _arithmetic(lithe.min_size, lithe.minimum),
    **dict.fromkeys(["FloorDiv", "CleanDiv"], _floor_divide),
    **dict.fromkeys(["Mod", "PythonMod"], _arithmetic(operator.mod, lithe.floor_mod)),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], _on_floats(lithe.divide)),
    **dict.fromkeys(["FloorToInt", "floor"], _rounded(lithe.floor)),
    **dict.fromkeys(["CeilToInt", "ceiling"], _rounded(lithe.ceil)),
    "TruncToInt": _rounded(lambda value: value),
    "RoundToInt": _rounded(lithe.round),
    "PowByNatural": lambda base, exponent: _rounded(lithe.round)(_power(base, exponent)),
    "FloatPow": _on_floats(lithe.pow),
    "ToFloat": _on_floats(lambda value: value),
    "Identity": lambda value: value,
    "Abs": lambda value: lithe.abs(value),
    **{f"OpaqueUnaryFn_{name}": _on_floats(getattr(lithe, name)) for name in ("sqrt", "exp", "log", "sin", "cos")},
    "OpaqueUnaryFn_log2": _on_floats(lambda value: lithe.log(value) / math.log(2)),
    "Equality": _arithmetic(operator.eq, operator.eq),
    "Unequality": _arithmetic(operator.ne, operator.ne),
    "StrictLessThan": _arithmetic(operator.lt, operator.lt),
    "LessThan": _arithmetic(operator.le, operator.le),
    "StrictGreaterThan": _arithmetic(operator.gt, operator.gt),
    "GreaterThan": _arithmetic(operator.ge, operator.ge),
    "And": _logical(lithe.logical_and),
    "Or": _logical(lithe.logical_or),
    "Not": lambda value: lithe.logical_not(cast(value, BOOL)),
}


class Sizes:
    """What is known in one graph or region of it. A region starts from a copy, since its values stay inside."""

    def __init__(self, outer: "Sizes | None" = None) -> None:
        self._known: dict[sympy.Basic, Any] = dict(outer._known) if outer else {}

    def of(self, value: Any) -> Any:
        """A number, a size or a traced scalar."""
        return self.evaluate(value.node.expr) if isinstance(value, SYMBOLIC) else value

    def evaluate(self, formula: sympy.Basic) -> Any:
        if formula not in self._known:
            self._known[formula] = self._compute(formula)
        return self._known[formula]

    def _compute(self, formula: Any) -> Any:
        if isinstance(formula, sympy.logic.boolalg.BooleanAtom):
            return bool(formula)
        if formula.is_Number:
            return int(formula) if formula.is_Integer else float(formula)
        if type(formula).__name__ not in _FUNCTIONS:
            raise Unsupported(f"it has a size that Lithe cannot compute: {formula}")
        return _FUNCTIONS[type(formula).__name__](*map(self.evaluate, formula.args))

    def knows(self, value: Any) -> bool:
        return not isinstance(value, SYMBOLIC) or value.node.expr.free_symbols <= self._known.keys()

    def bind(self, expected: Any, actual: Any) -> None:
        """Gives its value to a symbol that is met for the first time."""
        if not isinstance(expected, SYMBOLIC):
            return
        for formula in (expected.node._expr, expected.node.expr):
            # PyTorch writes a bool from data as `symbol == 1`.
            is_flag = isinstance(formula, sympy.Eq) and formula.rhs == 1
            symbol = formula.lhs if is_flag else formula
            if symbol.is_Symbol and symbol not in self._known:
                self._known[symbol] = cast(actual, INT64) if is_flag else actual

    def match(self, expected: Any, actual: Any, what: str) -> None:
        """Fails the call unless a dim is what PyTorch's graph takes it for."""
        self.bind(expected, actual)
        if not self.knows(expected):
            return
        wanted = self.of(expected)
        if isinstance(wanted, lithe.Expr) or not lithe.provably_equal(wanted, actual):
            message = f"{what} has size {{}}, but the PyTorch module was exported for {{}} there"
            lithe.assert_(lithe.equal(cast(actual, INT64), cast(wanted, INT64)), message, actual, wanted)
        if isinstance(expected, torch.SymInt) and not expected.node.expr.is_Atom:
            self._known[expected.node.expr] = actual

    def describe(self, formula: sympy.Basic) -> str:
        """`formula` with the names of the user's dims."""
        names = {s: sympy.Symbol(str(self._known[s])) for s in formula.free_symbols if s in self._known}
        with sympy.evaluate(False):
            named = formula.xreplace(names)
        return f"{named.lhs} {named.rel_op} {named.rhs}" if named.is_Relational else str(named)
