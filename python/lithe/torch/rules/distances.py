"""Distances between vectors."""

import math

import lithe
from lithe import Expr
from lithe.torch.dtypes import FLOAT32, FLOAT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import positions
from lithe.torch.rules.reductions import root, vector_norm

# With more rows than this, PyTorch takes Euclidean distances from a matrix product, which is faster and less exact.
_FEW_ROWS = 25
_BY_SIZE, _BY_PRODUCT, _BY_DIFFERENCES = range(3)


def _lengths(differences: Expr, p: float, call: Call) -> Expr:
    if p != math.inf:
        return vector_norm(differences, p, -1, False, call=call)
    largest = lithe.maximum(abs(differences).max(-1), 0)

    def backward(seed: Expr) -> Expr:
        # Each of the ties gets all of it.
        return lithe.select(abs(differences) == largest[..., None], seed[..., None] * lithe.sign(differences), 0)

    result: Expr = lithe.custom_gradient([differences], largest, backward)
    return result


@rule("cdist", "_cdist_forward")
def all_distances(a: Expr, b: Expr, p: float, mode: int | None, *, call: Call) -> Expr:
    rows = a.shape[-2], b.shape[-2]
    is_large = mode == _BY_PRODUCT or any(isinstance(size, int) and size > _FEW_ROWS for size in rows)
    # In float64, the product is as exact as float32's differences, so it serves any number of rows.
    widens = not is_large and a.dtype == FLOAT32 and not all(isinstance(size, int) for size in rows)
    if p != 2 or mode == _BY_DIFFERENCES or not (is_large or widens):
        return _lengths(a[..., :, None, :] - b[..., None, :, :], p, call)
    a, b = (cast(x, FLOAT64 if widens else x.dtype) for x in (a, b))
    squares = (a * a).sum(-1)[..., None] + (b * b).sum(-1)[..., None, :] - 2 * lithe.matmul(a, b, transpose_b=True)
    return cast(root(lithe.maximum(squares, 0)), call.dtype)


@rule("pdist", "_pdist_forward")
def distances_of_pairs(x: Expr, p: float, *, call: Call) -> Expr:
    size = x.shape[0]
    rows, pairs = positions(size), positions(call.shape[0])
    starts = rows * size - rows * (rows + 1) // 2
    first = lithe.search_sorted(starts, pairs, right=True) - 1
    second = pairs - lithe.gather(starts, first) + first + 1
    return _lengths(lithe.gather(x, first) - lithe.gather(x, second), p, call)
