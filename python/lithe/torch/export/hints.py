"""Chooses the sizes of the examples that export needs, so that the model accepts them."""

from collections.abc import Mapping, Sequence

import sympy

LARGEST = 1 << 16


def initial(count: int) -> list[int]:
    """Distinct, and divisible by the strides of most models."""
    return [64 + 32 * index for index in range(count)]


def solve(
    hints: Sequence[int], dims: Mapping[sympy.Symbol, int], outcomes: Mapping[sympy.Basic, bool], least: int
) -> list[int] | None:
    """Sizes near `hints` that give `outcomes`, if a short search finds any. `dims` has each symbol's position."""
    outcomes = {condition: outcome for condition, outcome in outcomes.items() if condition.free_symbols <= dims.keys()}

    def misses(sizes: Sequence[int]) -> list[sympy.Basic]:
        values = {symbol: sympy.Integer(sizes[dim]) for symbol, dim in dims.items()}
        return [condition for condition, outcome in outcomes.items() if _holds(condition, values) is not outcome]

    sizes = list(hints)
    while missed := misses(sizes):
        involved = sorted({dims[symbol] for symbol in missed[0].free_symbols})
        constants = [abs(int(number)) for number in missed[0].atoms(sympy.Integer)]
        choices = [[dim] for dim in reversed(involved)] + [involved]
        trials = (
            [size if dim in chosen else old for dim, old in enumerate(sizes)]
            for size in _candidates([*constants, *sizes], least)
            for chosen in choices
        )
        better = next((trial for trial in trials if len(misses(trial)) < len(missed)), None)
        if better is None:
            return None
        sizes = better
    return sizes


def _candidates(near: Sequence[int], least: int) -> list[int]:
    sizes = [size * scale + step for scale in (1, 2) for step in (0, 1, -1) for size in near]
    sizes += [1 << power for power in range(5, LARGEST.bit_length())]
    sizes += [a * b for a in near for b in near] + list(range(64, -1, -1))
    return [size for size in dict.fromkeys(sizes) if least <= size <= LARGEST]


def _holds(condition: sympy.Basic, values: Mapping[sympy.Symbol, sympy.Integer]) -> bool | None:
    try:
        return bool(condition.xreplace(values))
    except (ZeroDivisionError, TypeError):
        return None
