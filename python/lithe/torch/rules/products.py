"""Matrix products."""

from collections.abc import Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.registry import Call, rule
from lithe.torch.rules.arithmetic import add, multiply
from lithe.torch.rules.common import scaled


@rule("linear")
def linear(x: Expr, weight: Expr, bias: Expr | None) -> Expr:
    product = lithe.matmul(x, weight, transpose_b=weight.rank > 1)
    return product if bias is None else product + bias


@rule("matmul", "mm.default", "bmm.default", "mv", "dot", "vdot")
def matmul(a: Expr, b: Expr) -> Expr:
    return lithe.matmul(a, b)


def _plus(x: Expr, beta: Any, product: Expr, alpha: Any) -> Expr:
    """With a `beta` of 0, not even a NaN of `x` counts."""
    return scaled(product, alpha) if beta == 0 else scaled(x, beta) + scaled(product, alpha)


@rule("addmm.default", "addmv", "baddbmm.default")
def add_product(x: Expr, a: Expr, b: Expr, *, beta: Any, alpha: Any) -> Expr:
    return _plus(x, beta, lithe.matmul(a, b), alpha)


@rule("addbmm")
def add_products(x: Expr, a: Expr, b: Expr, *, beta: Any, alpha: Any) -> Expr:
    return _plus(x, beta, lithe.einsum("bij,bjk->ik", [a, b]), alpha)


@rule("outer", "ger", promote="result")
def outer(a: Expr, b: Expr) -> Expr:
    return multiply(a[:, None], b)


@rule("kron", promote="result")
def kronecker(a: Expr, b: Expr, *, call: Call) -> Expr:
    a, b = (layout.with_rank(x, len(call.shape)) for x in (a, b))
    blocks = a.reshape([size for dim in a.shape for size in (dim, 1)])
    within = b.reshape([size for dim in b.shape for size in (1, dim)])
    return multiply(blocks, within).reshape(call.shape)


@rule("addr", promote="result")
def add_outer(x: Expr, a: Expr, b: Expr, *, beta: Any, alpha: Any) -> Expr:
    product = scaled(outer(a, b), alpha)
    return product if beta == 0 else add(product, x, alpha=beta)


@rule("linalg_cross")
def cross(a: Expr, b: Expr, *, dim: int) -> Expr:
    return lithe.roll(a * lithe.roll(b, -1, dim) - lithe.roll(a, -1, dim) * b, -1, dim)


@rule("einsum")
def einsum(equation: str, operands: Sequence[Expr], *, path: Any) -> Expr:
    return lithe.einsum(equation.replace(" ", ""), list(operands))


@rule("bilinear")
def bilinear(a: Expr, b: Expr, weight: Expr, bias: Expr | None) -> Expr:
    product = lithe.einsum("...i,oij,...j->...o", [a, weight, b])
    return product if bias is None else product + bias
