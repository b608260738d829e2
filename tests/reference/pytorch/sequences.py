"""Attention with windows and offsets, rotary positions, CTC and the CRF."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch_cases import Family, Ragged, dense, normal, ragged

Tensor = torch.Tensor
family = Family("sequences")


def attend(q: Tensor, k: Tensor, v: Tensor, level: int, causal: bool, window: int = 0) -> Tensor:
    """On `[..., steps, heads, width]`. Key `level` is level with the first query."""
    lag = level + torch.arange(q.shape[-3])[:, None] - torch.arange(k.shape[-3])
    allowed = ((lag >= 0) | (not causal)) & ((lag.abs() < window) | (window == 0))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        heads = [x.transpose(-3, -2) for x in (q, k, v)]
        return F.scaled_dot_product_attention(heads[0], heads[1], heads[2], allowed, enable_gqa=True).transpose(-3, -2)


def qkv(batch: int, queries: int, keys: int) -> list[Tensor]:
    return [normal(batch, queries, 4, 3), normal(batch, keys, 2, 3), normal(batch, keys, 2, 2)]


def rows_of(lengths: list[int], *dims: int) -> Ragged:
    return Ragged(normal(sum(lengths), *dims), lengths)


def specs(kind: Callable[..., dict[str, Any]]) -> list[dict[str, Any]]:
    return [kind("query", [None, None, 4, 3]), kind("key", [None, None, 2, 3]), kind("value", [None, None, 2, 2])]


def add_window(label: str, causal: bool, alignment: str) -> None:
    def one(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend(q, k, v, k.shape[-3] - q.shape[-3] if alignment == "end" else 0, causal, window=2)

    attrs = {"causal": causal, "alignment": alignment, "window": 2}
    calls = [qkv(2, 4, 6), qkv(1, 5, 2), qkv(1, 1, 1), qkv(0, 2, 2)]
    family.add(f"scaled_dot_product_attention.{label}", specs(dense), one, calls, attrs)
    family.add(
        f"scaled_dot_product_attention.{label}_ragged",
        specs(ragged),
        lambda q, k, v: list(map(one, q.rows(), k.rows(), v.rows())),
        [[rows_of([4, 0, 2], 4, 3), rows_of([4, 1, 5], 2, 3), rows_of([4, 1, 5], 2, 2)]],
        attrs,
    )


add_window("causal_window", True, "end")
add_window("window", False, "start")
family.add(
    "scaled_dot_product_attention.offset",
    [*specs(dense), dense("query_offset", [], "int64")],
    lambda q, k, v, offset: attend(q, k, v, int(offset), True, window=3),
    [[*qkv(2, 2, 8), torch.tensor(4)], [*qkv(1, 3, 3), torch.tensor(0)], [*qkv(1, 0, 2), torch.tensor(2)]],
    {"causal": True, "window": 3},
)
family.add(
    "scaled_dot_product_attention.offset_of_each_row",
    [*specs(dense), dense("query_offset", [None], "int32")],
    lambda q, k, v, offsets: torch.stack([attend(q[i], k[i], v[i], int(at), True) for i, at in enumerate(offsets)]),
    [[*qkv(3, 2, 7), torch.tensor([4, 0, 2])]],
    {"causal": True},
)


def rotate(x: Tensor, positions: Tensor, base: float = 10000, interleaved: bool = False, dims: int = 8) -> Tensor:
    angles = positions[..., None, None].double() * base ** (-torch.arange(0, dims, 2).double() / dims)
    first, second = (x[..., :dims:2], x[..., 1:dims:2]) if interleaved else x[..., :dims].chunk(2, -1)
    turned = torch.complex(first, second) * torch.polar(torch.ones_like(angles), angles)
    pairs = torch.stack([turned.real, turned.imag], -1 if interleaved else -2)
    return torch.cat([pairs.flatten(-2), x[..., dims:]], -1)


family.add(
    "rotary_embedding.halves",
    [dense("x", [None, None, 2, 8])],
    lambda x: rotate(x, torch.arange(x.shape[1])),
    [[normal(2, 5, 2, 8)], [normal(1, 1, 2, 8)], [normal(2, 0, 2, 8)]],
)
family.add(
    "rotary_embedding.interleaved_part_ragged",
    [ragged("x", [None, None, 2, 8])],
    lambda x: [rotate(row, torch.arange(len(row)), 100, True, 6) for row in x.rows()],
    [[rows_of([3, 0, 4], 2, 8)], [rows_of([0], 2, 8)]],
    {"base": 100, "interleaved": True, "dims": 6},
)
family.add(
    "rotary_embedding.late_positions",
    [dense("x", [None, None, 2, 8]), dense("positions", [None, None], "int64")],
    rotate,
    [[normal(2, 2, 2, 8), torch.tensor([[7, 1000003], [-2, 65537]])]],
)


def ctc(
    labels: Tensor, log_p: Tensor, frames: list[int], counts: list[int], blank: int, zero_infinity: bool
) -> Tensor:
    # PyTorch refuses a batch with no frames, so each gets one that no row counts.
    padded = F.pad(log_p, (0, 0, 0, 1)).transpose(0, 1)
    return F.ctc_loss(padded, labels, tuple(frames), tuple(counts), blank, "none", zero_infinity)


def ragged_ctc(labels: Ragged, logits: Ragged) -> Tensor:
    if not logits.lengths:
        return logits.values.sum(1)
    log_p = torch.nn.utils.rnn.pad_sequence(logits.rows(), batch_first=True).log_softmax(2)
    return ctc(labels.values, log_p, list(logits.lengths), list(labels.lengths), 0, True)


def ids(*rows: list[int]) -> Ragged:
    return Ragged(torch.tensor([label for row in rows for label in row], dtype=torch.int64), list(map(len, rows)))


family.add(
    "ctc_loss.ragged",
    [ragged("labels", [None, None], "int32"), ragged("logits", [None, None, 5])],
    ragged_ctc,
    [
        # Repeats that just fit and that do not, no labels, no frames, and neither.
        [ids([1, 2, 2, 4], [3, 3], [3, 3], [], [1], [], [4]), rows_of([11, 3, 2, 4, 0, 0, 1], 5)],
        [ids(torch.randint(1, 5, (40,)).tolist()), rows_of([150], 5)],
        [ids(), rows_of([], 5)],
    ],
    {"zero_infinity": True},
    derivatives=1,
)
family.add(
    "ctc_loss.lengths_and_last_blank",
    [
        dense("labels", [None, None], "int64"),
        dense("logits", [None, None, None]),
        dense("input_lengths", [None], "int64"),
        dense("target_lengths", [None], "int32"),
    ],
    lambda labels, x, frames, counts: ctc(labels, x.log_softmax(2), frames.tolist(), counts.tolist(), 3, False),
    [[torch.tensor([[0, 1, 0], [2, -1, 9]]), normal(2, 7, 4), torch.tensor([7, 4]), torch.tensor([3, 1])]],
    {"blank": 3},
    derivatives=1,
)


def all_paths(row: Tensor, transitions: Tensor, start: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
    """Every path through a row, and its score."""
    paths = torch.tensor(list(itertools.product(range(row.shape[1]), repeat=len(row))), dtype=torch.int64)
    scores = row[torch.arange(len(row)), paths].sum(1) + transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + start[paths[:, :1]].sum(1) + end[paths[:, -1:]].sum(1)


def log_likelihood(tags: Ragged, emissions: Ragged, *weights: Tensor) -> Tensor:
    chains = zip([all_paths(row, *weights) for row in emissions.rows()], tags.rows())
    return torch.cat([scores.log_softmax(0)[(paths == row).all(1)] for (paths, scores), row in chains])


def marginals(emissions: Ragged, *weights: Tensor) -> list[Tensor]:
    chains = [all_paths(row, *weights) for row in emissions.rows()]
    return [torch.einsum("p,ptk->tk", scores.softmax(0), torch.eye(3).double()[paths]) for paths, scores in chains]


def log_partition(emissions: Ragged, *weights: Tensor) -> Tensor:
    return torch.stack([all_paths(row, *weights)[1].logsumexp(0) for row in emissions.rows()])


def decode(emissions: Ragged, *weights: Tensor) -> tuple[list[Tensor], Tensor]:
    chains = [all_paths(row, *weights) for row in emissions.rows()]
    return [paths[scores.argmax()] for paths, scores in chains], torch.stack([scores.max() for _, scores in chains])


chain = [
    ragged("emissions", [None, None, 3]),
    dense("transitions", [3, 3]),
    dense("start_transitions", [3]),
    dense("end_transitions", [3]),
]
chain_calls = [[rows_of(lengths, 3), normal(3, 3), normal(3), normal(3)] for lengths in ([4, 0, 1, 6], [0])]
family.add(
    "crf_log_likelihood.ragged",
    [ragged("tags", [None, None], "int32"), *chain],
    log_likelihood,
    [[ids([0, 2, 2, 1], [], [1], [1, 0, 0, 2, 1, 2]), *chain_calls[0]], [ids([]), *chain_calls[1]]],
)
family.add("crf_log_partition.ragged", chain, log_partition, chain_calls)
family.add("crf_marginals.ragged", chain, marginals, chain_calls)
family.add("crf_decode.ragged", chain, decode, chain_calls, derivatives=0)


def greedy(logits: Ragged) -> tuple[Ragged, Tensor]:
    best = [row.log_softmax(1).max(1) for row in logits.rows()]
    merged = [each.indices.unique_consecutive() for each in best]
    return ids(*(row[row != 0].tolist() for row in merged)), torch.tensor([each.values.sum().item() for each in best])


family.add(
    "ctc_greedy_decode.ragged",
    [ragged("logits", [None, None, 3])],
    greedy,
    [[rows_of([12, 0, 1, 5], 3)], [rows_of([], 3)]],
    derivatives=0,
)
family.write()
