"""Systems of equations, determinants and the matrix exponential.

The `_ex` forms fail the call where PyTorch would give an `info` that is not 0.
"""

import math
from collections.abc import Callable
from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import INT32, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import positions


def identity(rows: Any, like: Expr, columns: Any = None) -> Expr:
    return lithe.eye(rows, columns=columns, dtype=like.dtype)


def upper_part(x: Expr, diagonal: int = 0) -> Expr:
    return lithe.select(positions(x.shape[-1]) - positions(x.shape[-2])[:, None] >= diagonal, x, 0)


def strictly_lower_part(x: Expr) -> Expr:
    return lithe.select(positions(x.shape[-1]) < positions(x.shape[-2])[:, None], x, 0)


def symmetric_part(x: Expr) -> Expr:
    return (x + x.mT) / 2


def _with_info(op: Callable[..., Expr]) -> Callable[..., list[Expr]]:
    return lambda a, *, check_errors, **options: [op(a, **options), lithe.zeros(a.shape[:-2], INT32)]


rule("linalg_cholesky")(lambda a, *, upper: lithe.cholesky(a, upper=upper))
rule("linalg_cholesky_ex")(_with_info(lambda a, upper: lithe.cholesky(a, upper=upper)))
rule("linalg_inv")(lambda a: lithe.inverse(a))
rule("linalg_inv_ex")(_with_info(lambda a: lithe.inverse(a)))
rule("linalg_det")(lambda a: lithe.det(a))
rule("linalg_slogdet")(lambda a: list(lithe.slogdet(a)))
rule("logdet")(lambda a: lithe.logdet(a))


@rule("_linalg_check_errors")
def check_info(info: Expr, name: str, *, is_matrix: bool) -> None:
    lithe.assert_((info == 0).all(), f"{name} met a matrix that it cannot factor")


@rule("cholesky_solve")
def cholesky_solve(b: Expr, factor: Expr, upper: bool) -> Expr:
    """In PyTorch, the triangle that is not read gets a gradient too, as if the whole factor made the matrix."""
    x = lithe.cholesky_solve(factor, b, upper=upper)

    def backward(seed: Expr) -> list[Expr]:
        of_b = lithe.cholesky_solve(factor, seed, upper=upper)
        of_matrix = -2 * symmetric_part(of_b @ x.mT)
        return [of_b, factor @ of_matrix if upper else of_matrix @ factor]

    operands = [lithe.broadcast_to(each, [*x.shape[:-2], *each.shape[-2:]]) for each in (b, factor)]
    result: Expr = lithe.custom_gradient(operands, x, backward)
    return result


@rule("cholesky_inverse")
def cholesky_inverse(factor: Expr, upper: bool) -> Expr:
    return cholesky_solve(identity(factor.shape[-1], factor), factor, upper)


@rule("linalg_solve")
def solve(a: Expr, b: Expr, *, left: bool, call: Call) -> Expr:
    if len(call.shape) < a.rank:
        return lithe.solve(a, b[..., None])[..., 0]
    return lithe.solve(a, b, left=left)


@rule("linalg_solve_ex")
def solve_with_info(a: Expr, b: Expr, *, left: bool, check_errors: bool, call: Call) -> list[Expr]:
    return [solve(a, b, left=left, call=call), lithe.zeros(a.shape[:-2], INT32)]


@rule("linalg_solve_triangular")
def solve_triangular(a: Expr, b: Expr, *, upper: bool, left: bool, unitriangular: bool) -> Expr:
    return lithe.solve_triangular(a, b, upper=upper, left=left, unitriangular=unitriangular)


@rule("triangular_solve")
def triangular_solve(b: Expr, a: Expr, upper: bool, transpose: bool, unitriangular: bool) -> list[Expr]:
    x = lithe.solve_triangular(a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unitriangular)
    return [x, lithe.broadcast_to(a, [*x.shape[:-2], *a.shape[-2:]])]


@rule("linalg_matrix_exp")
def matrix_exp(a: Expr) -> Expr:
    """Halves each matrix until its norm is at most 1, sums 20 terms of the series, and squares as often."""
    norm = lithe.maximum(abs(lithe.stop_gradient(a)).sum(-2, keepdims=True).max(-1, keepdims=True), 1)
    halvings = lithe.select(lithe.is_finite(norm), lithe.ceil(lithe.log2(norm)), 0)
    small = a * lithe.exp2(-halvings)
    square = small @ small
    powers, fourth = [identity(a.shape[-1], a), small, square, square @ small], square @ square

    def four_terms(first: int) -> Any:
        return sum(power * (1 / math.factorial(first + i)) for i, power in enumerate(powers))

    total = four_terms(16)
    for first in (12, 8, 4, 0):
        total = total @ fourth + four_terms(first)
    rounds = positions(lithe.to_size(cast(lithe.maximum(halvings.max(), 0), INT32)))
    squared: Expr = lithe.scan(
        total, rounds, lambda x, done: (lithe.select(cast(done, a.dtype) < halvings, x @ x, x), None)
    )[0]
    return squared
