"""Bessel's and Airy's functions: a power series near 0, and an asymptotic one or an integral beyond it."""

import functools
import itertools
import math

import numpy as np

import lithe
from lithe import Expr
from lithe.torch.rules.special import in_float64, polynomial

_TERMS = 36
# The digamma function at 1, 2, 3...
_DIGAMMA = list(itertools.accumulate((1 / k for k in range(1, _TERMS + 1)), initial=-float(np.euler_gamma)))


def _series(x: Expr, order: int, sign: int, logarithmic: bool = False) -> Expr:
    """I for a `sign` of 1, and J for -1. The `logarithmic` one is what K and Y add to them."""
    coefficients = [
        sign**k
        * (_DIGAMMA[k] + _DIGAMMA[k + order] if logarithmic else 1)
        / math.gamma(k + 1)
        / math.gamma(k + order + 1)
        for k in range(_TERMS)
    ]
    total = polynomial(x * x / 4, coefficients)
    return total * x / 2 if order else total


def _hankel(order: float) -> list[float]:
    """The coefficients of 1 / x in the asymptotic series."""
    return [math.prod((4 * order**2 - (2 * j - 1) ** 2) / (8 * j) for j in range(1, k + 1)) for k in range(24)]


def _wave(x: Expr, order: float, phase: float) -> Expr:
    """J for a large x, or with a `phase` of pi / 2, Y."""
    even, odd = (polynomial(-1 / (x * x), _hankel(order)[start::2]) for start in (0, 1))
    shift = (order / 2 + 1 / 4) * math.pi + phase
    cosine = lithe.cos(x) * math.cos(shift) + lithe.sin(x) * math.sin(shift)
    sine = lithe.sin(x) * math.cos(shift) - lithe.cos(x) * math.sin(shift)
    return lithe.sqrt(2 / math.pi / x) * (even * cosine - odd / x * sine)


def _with_parity(value: Expr, x: Expr, order: int) -> Expr:
    return lithe.select(x < 0, -value, value) if order else value


def _j(order: int, x: Expr) -> Expr:
    return lithe.select(abs(x) < 13, _series(x, order, -1), _with_parity(_wave(abs(x), order, 0), x, order))


def _y(order: int, x: Expr) -> Expr:
    near = 2 * lithe.log(x / 2) * _series(x, order, -1) - _series(x, order, -1, logarithmic=True) - 2 * order / x
    return lithe.select(x == 0, -math.inf, lithe.select(x < 13, near / math.pi, _wave(x, order, math.pi / 2)))


def modified_bessel(order: int, scaled: bool, x: Expr) -> Expr:
    near = _series(x, order, 1)
    far = _with_parity(polynomial(-1 / abs(x), _hankel(order)) * lithe.rsqrt(2 * math.pi * abs(x)), x, order)
    if scaled:
        return lithe.select(abs(x) < 20, near * lithe.exp(-abs(x)), far)
    return lithe.select(abs(x) < 20, near, far * lithe.exp(abs(x)))


def _scaled_k_integral(order: float, x: Expr) -> Expr:
    """exp(x) K for x above 2, by the trapezoidal rule on the integral of 2 exp(-u²) cosh(order t) / √(2 x + u²)."""
    nodes = 0.3 * np.arange(22)
    u, weights = lithe.Expr(nodes), lithe.Expr(np.where(nodes == 0, 0.3, 0.6) * np.exp(-(nodes**2)))
    t = 2 * lithe.asinh(u * lithe.rsqrt(2 * x)[..., None])
    return (weights * lithe.cosh(order * t) * lithe.rsqrt(2 * x[..., None] + u * u)).sum(-1)


def _k(order: int, scaled: bool, x: Expr) -> Expr:
    near = _series(x, order, 1, logarithmic=True) / 2 - lithe.log(x / 2) * _series(x, order, 1)
    near, far = 1 / x - near if order else near, _scaled_k_integral(order, x)
    near, far = (near * lithe.exp(x), far) if scaled else (near, far * lithe.exp(-x))
    return lithe.select(x == 0, math.inf, lithe.select(x < 2, near, far))


for _order in (0, 1):
    in_float64(("i0", "special_i1")[_order])(functools.partial(modified_bessel, _order, False))
    in_float64(f"special_i{_order}e")(functools.partial(modified_bessel, _order, True))
    for _name, _function in {
        "bessel_j": functools.partial(_j, _order),
        "bessel_y": functools.partial(_y, _order),
        "modified_bessel_i": functools.partial(modified_bessel, _order, False),
        "modified_bessel_k": functools.partial(_k, _order, False),
        "scaled_modified_bessel_k": functools.partial(_k, _order, True),
    }.items():
        in_float64(f"special_{_name}{_order}", differentiable=False)(_function)


@in_float64("special_spherical_bessel_j0", differentiable=False)
def spherical_j0(x: Expr) -> Expr:
    return lithe.select(lithe.is_inf(x), 0, lithe.select(x == 0, 1, lithe.sin(x) / x))


@in_float64("special_airy_ai", differentiable=False)
def airy(x: Expr) -> Expr:
    def part(shift: float) -> Expr:
        coefficients = [3**-shift / math.gamma(k + 1) / math.gamma(k + shift) for k in range(_TERMS)]
        return polynomial(x * x * x / 9, coefficients)

    root = lithe.sqrt(abs(x))
    zeta = 2 / 3 * abs(x) * root
    left = root / 3 * (_wave(zeta, 1 / 3, 0) + _wave(zeta, -1 / 3, 0))
    right = root / (math.pi * math.sqrt(3)) * _scaled_k_integral(1 / 3, zeta) * lithe.exp(-zeta)
    return lithe.select(x < -7, left, lithe.select(x > 2.1, right, part(2 / 3) - x * part(4 / 3)))
