"""Products in which each run of rows has a matrix of its own, as in a mixture of experts."""

import lithe
from lithe import Expr
from lithe.torch.errors import Unsupported
from lithe.torch.registry import rule


@rule("_grouped_mm", "transformers::grouped_mm_fallback")
def grouped_product(x: Expr, matrices: Expr, ends: Expr | None) -> Expr:
    if ends is None or (x.rank, matrices.rank) != (2, 3) or not isinstance(matrices.shape[0], int):
        raise Unsupported("it takes rows, a fixed number of matrices, and the end of each one's rows")
    bounds = [0, *(lithe.to_size(ends[group]) for group in range(matrices.shape[0]))]
    runs = [x[start:end] @ matrices[group] for group, (start, end) in enumerate(zip(bounds, bounds[1:]))]
    return lithe.update_slice(lithe.zeros([x.shape[0], matrices.shape[2]], x.dtype), lithe.concat(runs, 0), [0, 0])
