"""The ops of indexing_ops.h and table_ops.h."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_cases import Family, Ragged, dense, normal, ragged

family = Family("indexing")
LENGTHS = [3, 0, 1, 4]


def below(limit: int, *shape: int) -> Tensor:
    return torch.randint(limit, shape)


def ids(shape: list[int | None], name: str = "indices") -> dict[str, Any]:
    return dense(name, shape, "int64")


matrix = dense("x", [None, None])
cube = dense("x", [None, None, 3])
sequences = ragged("x", [None, None, 2])

family.add(
    "take_along_axis.middle",
    [cube, ids([None, None, 3])],
    lambda x, indices: x.gather(1, indices),
    [[normal(2, 4, 3), below(4, 2, 5, 3)], [normal(2, 0, 3), below(1, 2, 0, 3)]],
    {"axis": 1},
)
family.add(
    "take_along_axis.broadcast",
    [cube, ids([1, None, 1])],
    lambda x, indices: x.take_along_dim(indices, 1),
    [[normal(2, 4, 3), below(4, 1, 5, 1)]],
    {"axis": 1},
)
family.add(
    "take_along_axis.ragged",
    [sequences, ragged("indices", [None, None, 2], "int64")],
    lambda x, indices: [row.gather(0, at) for row, at in zip(x.rows(), indices.rows())],
    [[Ragged(normal(8, 2), LENGTHS), Ragged(below(3, 7, 2), [2, 0, 0, 5])]],
    {"axis": 1},
)
family.add(
    "gather_nd.pairs",
    [cube, ids([None, 2])],
    lambda x, indices: x[indices[:, 0], indices[:, 1]],
    [[normal(3, 4, 3), below(3, 7, 2)], [normal(0, 1, 3), below(1, 0, 2)]],
)
family.add(
    "gather_nd.batched",
    [cube, ids([None, None, 2])],
    lambda x, indices: x[torch.arange(len(x))[:, None], indices[..., 0], indices[..., 1]],
    [[normal(2, 4, 3), below(3, 2, 5, 2)]],
    {"batch_dims": 1},
)

with_zeros = normal(2, 7, 3) * (below(4, 2, 7, 3) > 0)
for mode, theirs in [("sum", "sum"), ("prod", "prod"), ("mean", "mean"), ("max", "amax"), ("min", "amin")]:
    for include_self in [True, False]:
        # Small integers tie. Without its own value, PyTorch still counts a place that ties, so none does.
        base = below(3, 2, 4, 3) + (0.0 if include_self else 0.5)
        updates = below(3, 2, 7, 3).float() if mode in ("max", "min") else with_zeros
        family.add(
            f"put_along_axis.{mode}" + ("" if include_self else "_without_self"),
            [cube, ids([None, None, 3]), dense("updates", [None, None, 3])],
            lambda x, at, src, how=theirs, own=include_self: x.scatter_reduce(1, at, src, how, include_self=own),
            [[base, below(3, 2, 7, 3), updates], [base, below(1, 2, 0, 3), normal(2, 0, 3)]],
            {"axis": 1, "reduce": mode, "include_self": include_self},
            derivatives=1 if mode == "prod" else 2,
        )
family.add(
    "put_along_axis.ragged",
    [ragged("x", [None, None]), ids([None, 1]), dense("updates", [None, 1])],
    lambda x, at, src: [row.scatter(0, *pair) for row, *pair in zip(x.rows(), at, src)],
    [[Ragged(normal(8), [3, 1, 4]), torch.tensor([[2], [0], [1]]), normal(3, 1)]],
    {"axis": 1},
)
family.add(
    "scatter.set_columns",
    [matrix, ids([None]), dense("updates", [None, None])],
    lambda x, at, src: x.index_copy(1, at, src),
    [[normal(3, 6), torch.tensor([4, 0, 2]), normal(3, 3)], [normal(0, 1), below(1, 1), normal(0, 1)]],
    {"axis": 1},
)
family.add(
    "scatter.mean_of_rows",
    [matrix, ids([None]), dense("updates", [None, None])],
    lambda x, at, src: x.index_reduce(0, at, src, "mean", include_self=False),
    [[normal(6, 5), below(4, 90), normal(90, 5)], [normal(0, 2), below(1, 0), normal(0, 2)]],
    {"reduce": "mean", "include_self": False},
)
family.add(
    "scatter_nd.sum",
    [cube, ids([None, 2]), dense("updates", [None, 3])],
    lambda x, at, src: x.index_put((at[:, 0], at[:, 1]), src, accumulate=True),
    [[normal(3, 4, 3), below(3, 9, 2), normal(9, 3)], [normal(0, 1, 3), below(1, 0, 2), normal(0, 3)]],
    {"reduce": "sum"},
)

family.add("nonzero.cube", [cube], torch.nonzero, [[with_zeros], [normal(2, 0, 3)], [torch.zeros(1, 1, 3)]])


def with_first_places(values: Tensor, inverse: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
    line = inverse.flatten().tolist()
    return values, inverse, counts, torch.tensor([line.index(i) for i in range(len(counts))], dtype=torch.int64)


everything = {"return_inverse": True, "return_counts": True}
kinds: list[tuple[str, Any, dict[str, Any]]] = [
    ("elements", lambda x: torch.unique(x, **everything), {}),
    ("neighbours", lambda x: torch.unique_consecutive(x, **everything), {"consecutive": True}),
    ("columns", lambda x: torch.unique(x, dim=1, **everything), {"axis": 1}),
]
for label, unique, attrs in kinds:
    family.add(
        f"unique.{label}",
        [ids([None, None], "x")],
        lambda x, unique=unique: with_first_places(*unique(x)),
        [[below(3, 2, 13) - 1], [below(3, 1, 1)], [below(3, 2, 0)]],
        attrs,
    )
steps = below(9, 3, 11).float().sort().values
family.add(
    "search_sorted.vector",
    [dense("sorted", [None]), dense("values", [None, None])],
    torch.searchsorted,
    [[steps[0], below(11, 3, 7) - 1], [normal(0), normal(1, 2)], [steps[0], normal(0, 2)]],
)
family.add(
    "search_sorted.rows",
    [dense("sorted", [None, None]), dense("values", [None, None])],
    lambda rows, values: torch.searchsorted(rows, values, right=True),
    [[steps, below(11, 3, 7) - 1], [normal(0, 3), normal(0, 2)]],
    {"right": True},
)
family.add(
    "bincount.at_least",
    [ids([None], "x")],
    lambda x: torch.bincount(x, minlength=3),
    [[below(9, 20)], [below(1, 2)], [below(1, 0)]],
    {"min_length": 3},
)

family.add(
    "repeat.evenly",
    [cube],
    lambda x: x.repeat_interleave(3, 1),
    [[normal(2, 2, 3)], [normal(1, 0, 3)]],
    {"counts": 3, "axis": 1},
)
family.add(
    "repeat.by_counts",
    [matrix, ids([None], "counts")],
    lambda x, counts: x.repeat_interleave(counts, 1),
    [[normal(2, 4), torch.tensor(LENGTHS)], [normal(2, 1), below(1, 1)]],
    {"axis": 1},
)
family.add(
    "repeat.ragged",
    [sequences, ragged("counts", [None, None], "int64")],
    lambda x, counts: [row.repeat_interleave(each, 0) for row, each in zip(x.rows(), counts.rows())],
    [[Ragged(normal(8, 2), LENGTHS), Ragged(below(3, 8), LENGTHS)]],
    {"axis": 1},
)
family.add(
    "roll.backwards",
    [cube],
    lambda x: x.roll(-7, 1),
    [[normal(2, 5, 3)], [normal(1, 1, 3)], [normal(2, 0, 3)]],
    {"shift": -7, "axis": 1},
)
family.add(
    "roll.ragged",
    [sequences],
    lambda x: [row.roll(2, 0) for row in x.rows()],
    [[Ragged(normal(8, 2), LENGTHS)]],
    {"shift": 2, "axis": 1},
)
for offset in [-2, 1]:
    family.add(
        f"diagonal.offset_{offset}",
        [cube],
        lambda x, offset=offset: x.diagonal(offset, 2, 0),
        [[normal(5, 2, 3)], [normal(1, 2, 3)], [normal(0, 1, 3)]],
        {"offset": offset, "axis1": 2, "axis2": 0},
    )
    family.add(
        f"diagonal_embed.offset_{offset}",
        [matrix],
        lambda x, offset=offset: torch.diag_embed(x, offset, 2, 0),
        [[normal(2, 3)], [normal(1, 0)]],
        {"offset": offset, "axis1": 2, "axis2": 0},
    )
family.add("matrix_trace.wide", [matrix], torch.trace, [[normal(3, 5)], [normal(0, 2)]])


def bags(table: Tensor, rows: Ragged, mode: str, weights: Ragged | None = None, padding: int | None = None) -> Tensor:
    offsets = torch.tensor([0, *rows.lengths]).cumsum(0)[:-1]
    factors = weights.values if weights else None
    return F.embedding_bag(rows.values, table, offsets, mode=mode, per_sample_weights=factors, padding_idx=padding)


table = dense("table", [None, 3])
bag_ids = ragged("ids", [None, None], "int64")
for mode in ["sum", "mean", "max"]:
    rows = below(3, 6, 3).float()
    family.add(
        f"embedding_bag.{mode}_ragged",
        [table, bag_ids],
        lambda table, at, mode=mode: bags(table, at, mode),
        [[rows, Ragged(below(6, 8), LENGTHS)], [rows, Ragged(below(6, 0), [0])]],
        {"mode": mode},
        derivatives=1,
    )
    family.add(
        f"embedding_bag.{mode}_padded",
        [table, ids([None, None], "ids")],
        lambda table, at, mode=mode: F.embedding_bag(at, table, mode=mode, padding_idx=0),
        [[rows, torch.tensor([[1, 0, 4], [0, 0, 0], [5, 5, 2]])]],
        {"mode": mode, "padding_id": 0},
        derivatives=1,
    )
family.add(
    "embedding_bag.weighted",
    [table, bag_ids, ragged("weights", [None, None])],
    lambda table, at, weights: bags(table, at, "sum", weights),
    [[normal(6, 3), Ragged(below(6, 8), LENGTHS), Ragged(normal(8), LENGTHS)]],
    {"mode": "sum"},
    derivatives=1,
)


def segment_softmax(x: Tensor, segment: Tensor) -> Tensor:
    together = (segment[:, None] == segment[None, :])[..., None]
    return (x - torch.where(together, x, -torch.inf).logsumexp(1)).exp() if len(x) else x


family.add(
    "segment_softmax.heads",
    [dense("x", [None, 2]), ids([None], "ids")],
    segment_softmax,
    [[3 * normal(11, 2) + 200, below(4, 11)], [normal(1, 2), below(4, 1)], [normal(0, 2), below(4, 0)]],
    {"segments": 5},
)

family.write()
