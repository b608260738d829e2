"""Eigenvalues and singular values, and what is computed from them.

A function of a matrix has a gradient of its own, since that of the vectors is infinite where values repeat.
"""

from typing import Any

import numpy as np

import lithe
from lithe import Expr
from lithe.torch.dtypes import INT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import positions
from lithe.torch.rules.matrices import symmetric_part

rule("linalg_eigh")(lambda a, triangle: list(lithe.eigh(a, upper=triangle.upper() == "U")))
rule("linalg_eigvalsh")(lambda a, triangle: lithe.eigvalsh(a, upper=triangle.upper() == "U"))
rule("linalg_svdvals")(lambda a: lithe.svdvals(a))


@rule("linalg_svd")
def svd(a: Expr, full_matrices: bool) -> list[Expr]:
    u, s, vh = lithe.svd(a, full_matrices=full_matrices)
    if full_matrices:
        # PyTorch passes no gradient through the extra vectors.
        u = lithe.select(positions(u.shape[-1]) < s.shape[-1], u, lithe.stop_gradient(u))
        vh = lithe.select(positions(vh.shape[-2])[:, None] < s.shape[-1], vh, lithe.stop_gradient(vh))
    return [u, s, vh]


@rule("svd")
def svd_with_columns(a: Expr, some: bool, compute_uv: bool) -> list[Expr]:
    if not compute_uv:
        u, v = (lithe.zeros([*a.shape[:-2], size, size], a.dtype) for size in a.shape[-2:])
        return [u, lithe.svdvals(a), v]
    u, s, vh = svd(a, not some)
    return [u, s, vh.mT]


def _significant(a: Expr, values: Expr, atol: Any, rtol: Any) -> Expr:
    """Which of the singular values or eigenvalues of `a` do not count as 0."""
    absolute = cast(0 if atol is None else atol, a.dtype)
    default = float(np.finfo(a.dtype).eps) * cast(lithe.max_size(*a.shape[-2:]), a.dtype)
    relative = lithe.select(absolute > 0, 0, default) if rtol is None else cast(rtol, a.dtype)
    return abs(values) > lithe.maximum(absolute, relative * abs(values).max(-1))[..., None]


@rule("linalg_matrix_rank")
def rank(a: Expr, *, hermitian: bool, tol: Any = None, atol: Any = None, rtol: Any = None) -> Expr:
    values = lithe.eigvalsh(a) if hermitian else lithe.svdvals(a)
    limits = (atol, rtol) if tol is None else (tol, 0)
    return cast(_significant(a, values, *limits), INT64).sum(-1)


@rule("linalg_pinv")
def pseudoinverse(a: Expr, *, hermitian: bool = False, rcond: Any = None, atol: Any = None, rtol: Any = None) -> Expr:
    if hermitian:
        values, u = lithe.eigh(a)
        vh = u.mT
    else:
        u, values, vh = lithe.svd(a, full_matrices=False)
    kept = _significant(a, values, atol, rtol if rcond is None else rcond)
    inverse = vh.mT @ (lithe.select(kept | lithe.is_nan(values), 1 / values, 0)[..., None] * u.mT)

    def backward(seed: Expr) -> Expr:
        # Through the inverse itself, through the space of the columns, and through that of the rows.
        within = inverse @ seed.mT
        columns = (seed.mT - a @ within) @ (inverse @ inverse.mT)
        rows = inverse.mT @ (within - within @ (inverse @ a))
        return columns + rows - inverse.mT @ (seed @ inverse.mT)

    result: Expr = lithe.custom_gradient([a], inverse, backward)
    return result


@rule("linalg_lstsq")
def least_squares(a: Expr, b: Expr, rcond: float | None, *, driver: str | None, call: Call) -> list[Expr]:
    driver, is_vector = (driver or "gelsy").lower(), b.rank < a.rank
    b = b[..., None] if is_vector else b
    rcond = 0.0 if driver == "gels" else float(np.finfo(a.dtype).eps) / 2 if rcond and rcond < 0 else rcond
    x = pseudoinverse(a, rcond=rcond) @ b
    values = lithe.svdvals(lithe.stop_gradient(a))
    values = lithe.broadcast_to(values, [*x.shape[:-2], values.shape[-1]])
    found = cast(_significant(a, values, None, rcond), INT64).sum(-1)
    residuals = nothing = lithe.zeros([0], a.dtype)
    if driver != "gelsy" and call.arguments["self"].shape[-2] > call.arguments["self"].shape[-1]:
        message = f"the residuals of lstsq with {driver} need independent columns; use the default driver"
        lithe.assert_((found == a.shape[-1]).all(), message)
        residuals = lithe.square(a @ x - b).sum(-2)
    return [
        x[..., 0] if is_vector else x,
        residuals,
        cast(nothing, INT64) if driver == "gels" else found,
        values if driver in ("gelsd", "gelss") else nothing,
    ]


def _sums_of_pairs(values: Expr) -> Expr:
    return values[..., None] + values[..., None, :]


@rule("linalg_matrix_sqrth")
def square_root(a: Expr) -> Expr:
    values, vectors = lithe.eigh(a)
    roots = lithe.sqrt(lithe.maximum(values, 0))

    def backward(seed: Expr) -> Expr:
        return vectors @ (vectors.mT @ symmetric_part(seed) @ vectors / _sums_of_pairs(roots)) @ vectors.mT

    result: Expr = lithe.custom_gradient([a], vectors @ (roots[..., None] * vectors.mT), backward)
    return result


@rule("linalg_polar")
def polar(a: Expr) -> list[Expr]:
    u, s, vh = lithe.svd(a, full_matrices=False)

    def backward(seed: Expr) -> Expr:
        turned = seed @ vh.mT
        within = u.mT @ turned
        return (u @ ((within - within.mT) / _sums_of_pairs(s)) + (turned - u @ within) / s[..., None, :]) @ vh

    rotation = lithe.custom_gradient([a], u @ vh, backward)
    return [rotation, symmetric_part(rotation.mT @ a)]
