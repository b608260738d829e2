"""Forward mode, Jacobians and Hessians. Each is that of the op `of`, with its `options`, by the op's input."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import functional
from torch_cases import Family, Ragged, dense, normal, ragged

family = Family("derivatives")
SHAPES = [(2, 3), (1, 1), (0, 2)]
Function = Callable[[Tensor], Tensor]


def pushed(function: Function, x: Tensor, tangent: Tensor) -> Tensor:
    return torch.func.jvp(function, (x,), (tangent,))[1]


def jacobian(function: Function, x: Tensor) -> Tensor:
    if x.numel() == 0:
        return x.new_zeros(*function(x).shape, *x.shape)
    return functional.jacobian(function, x, create_graph=True)


def slopes(function: Function) -> Function:
    return lambda x: torch.autograd.grad(function(x).sum(), x, create_graph=True)[0]


def curved(function: Function, x: Tensor, tangent: Tensor) -> Tensor:
    return functional.hvp(lambda x: function(x).sum(), x, tangent, create_graph=True)[1]


def add_all(of: str, function: Function, **options: Any) -> None:
    attrs = {"of": of, "options": options}
    x, tangent = dense("x", ["m", "n"]), dense("tangent", ["m", "n"])
    points = [[normal(*shape)] for shape in SHAPES]
    pairs = [[normal(*shape), normal(*shape)] for shape in SHAPES]
    family.add(f"jacobian_vector_product.{of}", [x, tangent], lambda *xt: pushed(function, *xt), pairs, attrs,
               derivatives=1)
    family.add(f"hessian_vector_product.{of}", [x, tangent], lambda *xt: curved(function, *xt), pairs, attrs,
               derivatives=1)
    family.add(f"jacobian.{of}", [x], lambda x: jacobian(function, x), points, attrs, derivatives=1)
    family.add(f"jacobian.{of}_forward", [x], lambda x: jacobian(function, x), points, {**attrs, "forward_mode": True},
               derivatives=1)
    family.add(f"hessian.{of}", [x], lambda x: jacobian(slopes(function), x), points, attrs, derivatives=1)


def along_rows(x: Ragged, tangent: Ragged) -> Ragged:
    rows = [pushed(lambda row: row.logcumsumexp(0), *pair) for pair in zip(x.rows(), tangent.rows())
            if len(pair[0])]
    return Ragged(torch.cat(rows) if rows else x.values + tangent.values, x.lengths)


add_all("cumprod", lambda x: x.cumprod(1), axis=1)
add_all("mish", F.mish)
family.add(
    "jacobian_vector_product.inverse",
    [dense("x", ["n", "n"]), dense("tangent", ["n", "n"])],
    lambda x, tangent: pushed(torch.linalg.inv, x, tangent),
    [[normal(n, n) + 4 * torch.eye(n), normal(n, n)] for n in (3, 1)],
    {"of": "inverse", "options": {}},
)
family.add(
    "jacobian_vector_product.ragged",
    [ragged("x", ["rows", "length"]), ragged("tangent", ["rows", "length"])],
    along_rows,
    [[Ragged(normal(sum(rows)), rows), Ragged(normal(sum(rows)), rows)] for rows in ([3, 0, 1], [])],
    {"of": "log_cumsum_exp", "options": {"axis": 1}},
    derivatives=1,
)
family.write()
