"""LU and QR factorisations, and LAPACK's packed forms of them."""

from typing import Any

import lithe
from lithe import Expr
from lithe.torch.dtypes import INT32, INT64, cast
from lithe.torch.errors import Unsupported
from lithe.torch.registry import rule
from lithe.torch.rules.common import positions
from lithe.torch.rules.matrices import identity, strictly_lower_part, upper_part


def _pick(x: Expr, chosen: Expr, axis: int) -> Expr:
    """The one slice along `axis` that `chosen` marks. Unlike an index, this may be traced for an empty axis."""
    return lithe.select(chosen, x, 0).sum(axis, keepdims=True)


def _swap_rows(x: Expr, a: Expr, b: Expr) -> Expr:
    rows = positions(x.shape[-2])[:, None]
    return lithe.select(rows == a, _pick(x, rows == b, -2), lithe.select(rows == b, _pick(x, rows == a, -2), x))


def _row_order(pivots: Expr, rows: Any) -> Expr:
    """`[..., rows, 1]`: where each row comes from, after the swaps in `pivots`, which count from 1."""
    lithe.assert_(((pivots >= 1) & (pivots <= rows)).all(), "a pivot lies outside 1 to {}", rows)
    start = lithe.broadcast_to(positions(rows)[:, None], [*pivots.shape[:-1], rows, 1])
    swaps = positions(pivots.shape[-1]), lithe.transpose(cast(pivots, INT64) - 1, [-1, *range(pivots.rank - 1)])
    order: Expr = lithe.scan(start, swaps, lambda x, swap: (_swap_rows(x, swap[0], swap[1][..., None, None]), None))[0]
    return order


def _permutation(pivots: Expr, packed: Expr) -> Expr:
    rows = packed.shape[-2]
    return cast(_row_order(pivots, rows).mT == positions(rows)[:, None], packed.dtype)


def _steps_last(x: Expr) -> Expr:
    """From a scan's `[steps, batch..., 1, 1]` to `[batch..., steps]`."""
    return lithe.transpose(x[..., 0, 0], [*range(1, x.rank - 2), 0])


def _eliminate(a: Expr) -> tuple[Expr, Expr]:
    rows, columns = positions(a.shape[-2])[:, None], positions(a.shape[-1])

    def step(x: Expr, k: Expr) -> tuple[Expr, Expr]:
        sizes = lithe.select(rows >= k, abs(_pick(x, columns == k, -1)), -1)
        best = lithe.select((sizes == sizes.max(-2, keepdims=True)), rows, a.shape[-2]).min(-2, keepdims=True)
        best = lithe.select(best < a.shape[-2], best, k)
        x = _swap_rows(x, k, best)
        row, column = _pick(x, rows == k, -2), _pick(x, columns == k, -1)
        pivot = _pick(row, columns == k, -1)
        factors = column / lithe.select(pivot == 0, 1, pivot)
        changed = lithe.select(columns == k, factors, x - factors * row)
        return lithe.select((rows > k) & (columns >= k), changed, x), best

    packed, pivots = lithe.scan(a, positions(lithe.min_size(*a.shape[-2:])), step)
    return packed, cast(_steps_last(pivots) + 1, INT32)


def _fitted(x: Expr, rows: Any, columns: Any) -> Expr:
    """Cut, or padded with zeros."""
    added: list[Any] = [(0, lithe.max_size(wanted - size, 0)) for wanted, size in zip((rows, columns), x.shape[-2:])]
    return lithe.pad(x, [(0, 0)] * (x.rank - 2) + added)[..., :rows, :columns].reshape([*x.shape[:-2], rows, columns])


@rule("linalg_lu_factor_ex")
def lu_factor(a: Expr, *, pivot: bool, check_errors: bool) -> list[Expr]:
    if not pivot:
        raise Unsupported("PyTorch has it only with pivots on a CPU")
    packed, pivots = _eliminate(a)
    m, n = a.shape[-2:]

    def backward(seed: Expr) -> Expr:
        # Both factors are made square with the identity's rows or columns.
        lower = _fitted(strictly_lower_part(packed), m, m) + identity(m, a)
        upper = _fitted(upper_part(packed), n, n) + lithe.select(positions(n) >= m, identity(n, a), 0)
        inner = strictly_lower_part(lower.mT @ seed) + upper_part(seed @ upper.mT)
        inner = lithe.solve_triangular(upper.mT, lithe.solve_triangular(lower.mT, inner, upper=True), left=False)
        return _permutation(pivots, packed) @ inner

    steps = pivots.shape[-1]
    first_zero = lithe.select(lithe.diagonal(packed) == 0, positions(steps), steps).min(-1)
    info = cast(lithe.select(first_zero < steps, first_zero + 1, 0), INT32)
    if check_errors:
        lithe.assert_((info == 0).all(), "a pivot of the LU factorisation is 0")
    return [lithe.custom_gradient([a], packed, backward), pivots, info]


rule("linalg_lu_factor")(lambda a, *, pivot: lu_factor(a, pivot=pivot, check_errors=True)[:2])
rule("_lu_with_info")(lambda a, pivot, check_errors: lu_factor(a, pivot=pivot, check_errors=False))


@rule("lu_unpack")
def lu_unpack(packed: Expr, pivots: Expr, unpack_data: bool, unpack_pivots: bool) -> list[Expr]:
    m, n = packed.shape[-2:]
    k, nothing = lithe.min_size(m, n), lithe.zeros([0], packed.dtype)
    factors = [_fitted(strictly_lower_part(packed), m, k) + identity(m, packed, k), _fitted(upper_part(packed), k, n)]
    return [_permutation(pivots, packed) if unpack_pivots else nothing, *(factors if unpack_data else [nothing] * 2)]


@rule("linalg_lu")
def lu(a: Expr, *, pivot: bool) -> list[Expr]:
    packed, pivots, _ = lu_factor(a, pivot=pivot, check_errors=False)
    return lu_unpack(packed, pivots, True, True)


@rule("linalg_lu_solve")
def lu_solve(packed: Expr, pivots: Expr, b: Expr, *, left: bool = True, adjoint: bool = False) -> Expr:
    if not left:
        return lu_solve(packed, pivots, b.mT, adjoint=not adjoint).mT
    permutation = _permutation(pivots, packed)
    if adjoint:
        inner = lithe.solve_triangular(packed.mT, b)
        return permutation @ lithe.solve_triangular(packed.mT, inner, upper=True, unitriangular=True)
    return lithe.solve_triangular(
        packed, lithe.solve_triangular(packed, permutation.mT @ b, unitriangular=True), upper=True
    )


rule("lu_solve")(lambda b, packed, pivots: lu_solve(packed, pivots, b))


@rule("linalg_qr")
def qr(a: Expr, mode: str) -> list[Expr]:
    q, r = lithe.qr(a, complete=mode == "complete")
    return [lithe.zeros([0], a.dtype) if mode == "r" else q, r]


@rule("geqrf")
def reflectors(a: Expr) -> list[Expr]:
    rows, columns = positions(a.shape[-2])[:, None], positions(a.shape[-1])

    def step(x: Expr, k: Expr) -> tuple[Expr, Expr]:
        column = _pick(x, columns == k, -1)
        head, tail = _pick(column, rows == k, -2), lithe.select(rows > k, column, 0)
        rest = (tail * tail).sum(-2, keepdims=True)
        image = lithe.select(rest == 0, head, -lithe.copy_sign(lithe.sqrt(head * head + rest), head))
        tau = lithe.select(rest == 0, 0, (image - head) / image)
        vector = lithe.select(rows == k, 1, lithe.select(rest == 0, 0, tail / (head - image)))
        reflected = x - tau * vector * (vector * x).sum(-2, keepdims=True)
        changed = lithe.select(columns == k, lithe.select(rows == k, image, vector), reflected)
        return lithe.select((rows >= k) & (columns >= k), changed, x), tau

    packed, tau = lithe.scan(a, positions(lithe.min_size(*a.shape[-2:])), step)
    return [packed, _steps_last(tau)]


@rule("ormqr")
def reflect(packed: Expr, tau: Expr, x: Expr, left: bool, transpose: bool) -> Expr:
    """All the reflections at once are I - V T Vᵀ, where (I + diag(tau) triu(Vᵀ V, 1)) T = diag(tau)."""
    if not left:
        return reflect(packed, tau, x.mT, True, not transpose).mT
    m, k = packed.shape[-2], tau.shape[-1]
    vectors = _fitted(strictly_lower_part(packed), m, k) + identity(m, packed, k)
    system = tau[..., None] * (vectors.mT @ vectors)
    weights = lithe.solve_triangular(system, tau[..., None] * (vectors.mT @ x), upper=not transpose, unitriangular=True)
    return x - vectors @ weights


@rule("linalg_householder_product")
def householder_product(packed: Expr, tau: Expr) -> Expr:
    return reflect(packed, tau, identity(packed.shape[-2], packed, packed.shape[-1]), True, False)
