"""Relatives of the gamma and the error function, and orthogonal polynomials."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import lithe
from lithe import Expr
from lithe.torch.dtypes import FLOAT64, INT64, cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import Call
from lithe.torch.rules.arithmetic import promoting
from lithe.torch.rules.common import positions

_ROOT_2, _ROOT_2_PI = math.sqrt(2), math.sqrt(2 * math.pi)


def in_float64(*ops: str, differentiable: bool = True) -> Callable[[Callable[..., Expr]], Callable[..., Expr]]:
    """Registers a function of floats whose formula needs spare digits."""

    def register(function: Callable[..., Expr]) -> Callable[..., Expr]:
        def apply(*operands: Any, call: Call) -> Expr:
            result = cast(function(*(cast(x, FLOAT64) for x in operands)), call.dtype)
            return result if differentiable else lithe.stop_gradient(result)

        promoting(*ops)(apply)
        return function

    return register


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """The constant comes first."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return lithe.Expr(total)


@promoting("polygamma", "special_polygamma")
def polygamma(order: int, x: Expr) -> Expr:
    if order > 100:
        raise Unsupported("its order is above 100")
    return lithe.polygamma(x, order)


@promoting("mvlgamma")
def multivariate_log_gamma(x: Expr, p: int) -> Expr:
    halves = lithe.Expr((np.arange(p) / 2).astype(x.dtype))
    return lithe.lgamma(x[..., None] - halves).sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


@promoting("special_entr")
def entropy(x: Expr) -> Expr:
    value = lithe.select(x < 0, -math.inf, lithe.select(x == 0, 0, -x * lithe.log(x)))
    result: Expr = lithe.custom_gradient([x], value, lambda seed: -seed * (1 + lithe.log(x)))
    return result


@promoting("special_ndtr")
def normal_cdf(x: Expr) -> Expr:
    return lithe.erfc(x * (-1 / _ROOT_2)) / 2


@in_float64("special_erfcx")
def scaled_erfc(x: Expr) -> Expr:
    tail = polynomial(1 / (2 * x * x), [(-1) ** k * math.prod(range(1, 2 * k, 2)) for k in range(14)])
    return lithe.select(x > 10, tail / (x * math.sqrt(math.pi)), lithe.exp(x * x) * lithe.erfc(x))


@in_float64("special_log_ndtr")
def log_normal_cdf(x: Expr) -> Expr:
    return lithe.select(x < -1, lithe.log(scaled_erfc(-x / _ROOT_2) / 2) - x * x / 2, lithe.log1p(-normal_cdf(-x)))


@in_float64("special_ndtri")
def normal_quantile(p: Expr) -> Expr:
    # 2 p - 1 loses the digits of a small p, so the tail takes Newton's steps from its leading terms.
    log_p = lithe.log(p)
    tail = -lithe.sqrt(-2 * log_p - lithe.log(-4 * math.pi * log_p))
    for _ in range(4):
        ratio = scaled_erfc(-tail / _ROOT_2) / 2
        tail = tail - (lithe.log(ratio) - tail * tail / 2 - log_p) * ratio * _ROOT_2_PI
    x = lithe.select((p > 0) & (p < 1e-3), tail, lithe.select(p < 0, math.nan, _ROOT_2 * lithe.erfinv(2 * p - 1)))
    result: Expr = lithe.custom_gradient([p], x, lambda seed: seed * _ROOT_2_PI * lithe.exp(x * x / 2))
    return result


def _zeta_of_positive(s: Expr, q: Expr) -> Expr:
    """Twelve terms, and Euler and Maclaurin's formula for the rest."""
    head = lithe.pow(q[..., None] + lithe.Expr(np.arange(12.0)), -s[..., None]).sum(-1)
    end = q + 12
    tail, factor = end / (s - 1) + 0.5, s / end
    for k, bernoulli in enumerate([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510], 1):
        tail = tail + factor * (bernoulli / math.factorial(2 * k))
        factor = factor * (s + 2 * k - 1) * (s + 2 * k) / (end * end)
    return head + tail * lithe.pow(end, -s)


@in_float64("special_zeta")
def zeta(s: Expr, q: Expr) -> Expr:
    fraction = q - lithe.floor(q)
    positive_terms = _zeta_of_positive(s, lithe.select(q > 0, q, fraction))
    negative_terms = lithe.pow(-1.0, s) * (_zeta_of_positive(s, 1 - fraction) - _zeta_of_positive(s, 1 - q))
    total = lithe.select(q > 0, positive_terms, lithe.select(fraction == 0, math.inf, positive_terms + negative_terms))
    return lithe.select(s == 1, math.inf, lithe.select(s < 1, math.nan, total))


def _incomplete_gamma(a: Expr, x: Expr, upper: bool) -> Expr:
    """The series for the lower part below a + 1, and the continued fraction for the upper part above it."""
    a, x = a + lithe.zeros_like(x), x + lithe.zeros_like(a)
    largest = lithe.maximum(lithe.select(abs(x - a) < a / 2, a, 0).max(), 0)
    lithe.assert_(largest <= 1e9, "the incomplete gamma function is limited to an `a` of 1e9 where x is near it")
    below = x < a + 1

    def step(rest: Expr, index: Expr) -> tuple[Expr, None]:
        k = cast(index + 1, FLOAT64)
        return lithe.select(below, x / (a + k) * (1 + rest), k * (k - a) / (x + 2 * k + 1 - a - rest)), None

    terms = positions(lithe.to_size(cast(120 + 10 * lithe.sqrt(largest), INT64)))
    rest = lithe.scan(lithe.zeros_like(x), terms, step, reverse=True)[0]
    part = lithe.exp(a * lithe.log(x) - x - lithe.lgamma(a)) * lithe.select(
        below, (1 + rest) / a, 1 / (x + 1 - a - rest)
    )
    value = lithe.select(below != upper, part, 1 - part)
    value = lithe.select((x == 0) | lithe.is_inf(a), float(upper), value)
    value = lithe.select((a == 0) & (x > 0) | lithe.is_inf(x), float(not upper), value)
    return lithe.select((a < 0) | (x < 0) | (a == x) & ((a == 0) | lithe.is_inf(a)), math.nan, value)


in_float64("igamma")(lambda a, x: _incomplete_gamma(a, x, upper=False))
in_float64("igammac")(lambda a, x: _incomplete_gamma(a, x, upper=True))

# From x, a degree k, and the polynomials of degrees k and k - 1, to that of degree k + 1.
_Recurrence = Callable[[Expr, Expr, Expr, Expr], Expr]


def _orthogonal(name: str, linear: Callable[[Expr], Expr], following: _Recurrence, shifted: bool = False) -> None:
    @promoting(f"special_{'shifted_' * shifted}{name}")
    def evaluate(x: Any, n: Any, *, call: Call) -> Expr:
        x, n = cast(x, call.dtype), lithe.trunc(cast(n, call.dtype))
        x, n = lithe.broadcast_like(2 * x - 1 if shifted else x, x + n), lithe.select(lithe.is_finite(n), n, -1)
        highest = lithe.maximum(n.max(), 1)
        lithe.assert_(highest <= 1e6, "the degree of a polynomial is limited to 1e6, but is {}", highest)

        def step(pair: tuple[Expr, Expr], index: Expr) -> tuple[tuple[Expr, Expr], None]:
            k = cast(index + 1, x.dtype)
            return (lithe.select(k < n, following(x, k, *pair), pair[0]), pair[0]), None

        degrees = positions(lithe.to_size(cast(highest - 1, INT64)))
        value = lithe.scan((linear(x), lithe.ones_like(x)), degrees, step)[0][0]
        return lithe.stop_gradient(lithe.select(n < 0, 0, lithe.select(n == 0, 1, value)))


for _kind, _linear in {
    "t": lambda x: x,
    "u": lambda x: 2 * x,
    "v": lambda x: 2 * x - 1,
    "w": lambda x: 2 * x + 1,
}.items():
    for _shifted in (False, True):
        _orthogonal(f"chebyshev_polynomial_{_kind}", _linear, lambda x, k, p, q: 2 * x * p - q, _shifted)
_orthogonal("hermite_polynomial_h", lambda x: 2 * x, lambda x, k, p, q: 2 * x * p - 2 * k * q)
_orthogonal("hermite_polynomial_he", lambda x: x, lambda x, k, p, q: x * p - k * q)
_orthogonal("laguerre_polynomial_l", lambda x: 1 - x, lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1))
_orthogonal("legendre_polynomial_p", lambda x: x, lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1))
