"""Solves and factorisations, from torch.linalg."""

import functools

import torch
from torch_cases import Family, Ragged, dense, normal, ragged

family = Family("linalg")
SQUARES = ["batch", "n", "n"]
# The fourth is large enough to be halved.
SIZES = [(2, 3), (1, 1), (2, 0), (1, 18), (0, 2)]
RECTANGLES = [(2, 4, 2), (2, 2, 4), (1, 3, 3), (1, 1, 1), (1, 0, 2), (1, 2, 0), (0, 2, 2)]


def spread(*shape: int) -> torch.Tensor:
    """Matrices whose singular values are well apart, and well away from 0."""
    u, s, vh = torch.linalg.svd(normal(*shape), full_matrices=False)
    return u * torch.linspace(2, 1, s.shape[-1]) @ vh


def positive(*shape: int) -> torch.Tensor:
    a = spread(*shape)
    return a @ a.mT


def signs(vectors: torch.Tensor) -> torch.Tensor:
    """What makes the largest element of each column positive."""
    if vectors.numel() == 0:
        return torch.ones(())
    return vectors.gather(-2, vectors.abs().argmax(-2, keepdim=True)).sign().detach()


def eigh(a: torch.Tensor, upper: bool) -> tuple[torch.Tensor, ...]:
    values, vectors = torch.linalg.eigh(a, "U" if upper else "L")
    return values, vectors * signs(vectors)


def svd(a: torch.Tensor) -> tuple[torch.Tensor, ...]:
    u, s, vh = torch.linalg.svd(a, full_matrices=False)
    return u * signs(u), s, (vh.mT * signs(u)).mT


def cholesky_solve(factor: torch.Tensor, b: torch.Tensor, upper: bool) -> torch.Tensor:
    return torch.cholesky_solve(b, factor.triu() if upper else factor.tril(), upper)


for upper in (False, True):
    side = "upper" if upper else "lower"
    sizes = SIZES[:1] if upper else SIZES
    # The other triangle holds something else, which must not be read.
    junk = functools.partial(torch.tril, diagonal=-1) if upper else functools.partial(torch.triu, diagonal=1)
    calls = [[positive(b, n, n) + junk(normal(b, n, n))] for b, n in sizes]
    attrs = {"upper": upper}
    a = [dense("a", SQUARES)]
    family.add(f"cholesky.{side}", a, functools.partial(torch.linalg.cholesky, upper=upper), calls, attrs)
    small = [call for call in calls if call[0].shape[-1] < 18]
    family.add(f"eigh.{side}", a, functools.partial(eigh, upper=upper), small, attrs, tolerance=1e-4)
    family.add(
        f"eigvalsh.{side}", a, functools.partial(torch.linalg.eigvalsh, UPLO="U" if upper else "L"), small, attrs
    )
    family.add(
        f"cholesky_solve.{side}",
        [dense("factor", SQUARES), dense("b", ["batch", "n", None])],
        functools.partial(cholesky_solve, upper=upper),
        [[positive(b, n, n), normal(b, n, 2)] for b, n in sizes],
        attrs,
    )

for upper, left, unit in [(False, True, False), (True, True, True), (True, False, False), (False, False, True)]:
    attrs = {"upper": upper, "left": left, "unitriangular": unit}
    family.add(
        "solve_triangular." + "_".join(["with", *(name for name, value in attrs.items() if value)]),
        [dense("a", SQUARES), dense("b", ["batch", "n", None] if left else ["batch", None, "n"])],
        functools.partial(torch.linalg.solve_triangular, upper=upper, left=left, unitriangular=unit),
        [[positive(b, n, n), normal(b, n, 2) if left else normal(b, 2, n)] for b, n in SIZES[: 5 if left else 3]],
        attrs,
    )

for label, a_dims, b_dims, shapes in [
    ("batch", SQUARES, ["batch", "n", None], [((b, n, n), (b, n, 2)) for b, n in SIZES] + [((1, 2, 2), (1, 2, 0))]),
    ("vector", SQUARES, ["n"], [((2, 3, 3), (3,)), ((0, 1, 1), (1,))]),
    ("one_matrix", ["n", "n"], [None, None, "n", None], [((3, 3), (2, 2, 3, 2)), ((2, 2), (0, 1, 2, 1))]),
    ("broadcast", [None, 1, 3, 3], [None, 3, 1], [((2, 1, 3, 3), (4, 3, 1)), ((0, 1, 3, 3), (1, 3, 1))]),
]:
    family.add(
        f"solve.{label}",
        [dense("a", a_dims), dense("b", b_dims)],
        torch.linalg.solve,
        [[spread(*a_shape), normal(*b_shape)] for a_shape, b_shape in shapes],
    )
family.add(
    "solve.right",
    [dense("a", SQUARES, "float64"), dense("b", ["batch", None, "n"], "float64")],
    functools.partial(torch.linalg.solve, left=False),
    [[spread(b, n, n), normal(b, 2, n)] for b, n in SIZES[:3]],
    {"left": False},
    tolerance=1e-11,
)

squares = [[spread(b, n, n)] for b, n in SIZES]
family.add("inverse.batch", [dense("a", SQUARES)], torch.linalg.inv, squares)
family.add("slogdet.batch", [dense("a", SQUARES)], torch.linalg.slogdet, squares)
family.add("logdet.batch", [dense("a", SQUARES)], torch.logdet, [[positive(b, n, n)] for b, n in SIZES[:3]])
family.add("det.batch", [dense("a", SQUARES)], torch.linalg.det, [[spread(b, n, n) / 1.5] for b, n in SIZES])
family.add(
    "inverse.ragged",
    [ragged("a", [None, None, 2, 2])],
    lambda a: Ragged(torch.linalg.inv(a.values), a.lengths),
    [[Ragged(spread(3, 2, 2), [2, 0, 1])], [Ragged(normal(0, 2, 2), [])]],
)

rectangles = [[spread(*shape)] for shape in RECTANGLES]
a = [dense("a", [None, None, None])]
family.add("qr.reduced", a, torch.linalg.qr, rectangles)
family.add(
    "qr.complete", a, functools.partial(torch.linalg.qr, mode="complete"), rectangles, {"complete": True}, derivatives=0
)
family.add("svd.reduced", a, svd, rectangles, {"full_matrices": False}, tolerance=1e-4)
family.add("svd.square", [dense("a", ["n", "n"], "float64")], svd, [[spread(4, 4)], [normal(0, 0)]], tolerance=1e-9)
family.add("svdvals.batch", a, torch.linalg.svdvals, rectangles)
family.write()
