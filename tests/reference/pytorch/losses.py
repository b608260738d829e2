"""Losses. Where PyTorch's mean is over nothing, and so NaN, Lithe's is 0."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_cases import Family, Ragged, dense, normal, ragged

family = Family("losses")
WEIGHTS = [0.5, 2.0, 0.0, 1.25]
SIZES = (7, 1, 0)


def weights() -> Tensor:
    return torch.tensor(WEIGHTS, dtype=torch.float64)


def mean(losses: Tensor) -> Tensor:
    return losses.sum() / max(losses.numel(), 1)


def ids(n: int) -> Tensor:
    return torch.tensor([1, -100, 3, 0, 2, -100, 1][:n], dtype=torch.int64)


def on_floats(name: str, loss: Callable[..., Tensor], labels: Callable[[int], Tensor], **attrs: Any) -> None:
    signature = [dense("labels", ["n", 4]), dense("predictions", ["n", 4])]
    family.add(name, signature, loss, [[labels(n), 2 * normal(n, 4)] for n in SIZES], attrs)


def on_ids(name: str, loss: Callable[..., Tensor], **attrs: Any) -> None:
    calls = [[ids(n), 2 * normal(n, 4)] for n in SIZES] + [[torch.tensor([-100, -100]), normal(2, 4)]]
    signature = [dense("labels", ["n"], "int64"), dense("predictions", ["n", 4])]
    family.add(name, signature, loss, calls, {"ignore_index": -100, **attrs})


def reals(n: int) -> Tensor:
    return normal(n, 4)


def probabilities(n: int) -> Tensor:
    return normal(n, 4).softmax(-1)


def bits(n: int) -> Tensor:
    return (normal(n, 4) > 0).float()


def class_entropy(y: Tensor, x: Tensor, smoothing: float = 0) -> Tensor:
    if (y == -100).all():
        return x.sum() * 0
    return F.cross_entropy(x, y, weights(), label_smoothing=smoothing)


def focal_terms(y: Tensor, x: Tensor, gamma: float) -> Tensor:
    return -(weights() * y * (1 - x.softmax(-1)) ** gamma * x.log_softmax(-1)).sum(-1)


def sparse_focal(y: Tensor, x: Tensor, gamma: float, smoothing: float = 0) -> Tensor:
    y, x = y[y != -100], x[y != -100]
    terms = focal_terms(F.one_hot(y, 4) * (1 - smoothing) + smoothing / 4, x, gamma)
    return terms.sum() / (weights()[y].sum() if len(y) else 1)


def binary_focal(y: Tensor, x: Tensor) -> Tensor:
    hit = x.sigmoid() * y + (1 - x.sigmoid()) * (1 - y)
    return (0.25 * y + 0.75 * (1 - y)) * (1 - hit) ** 2 * (F.softplus(x) - x * y)


def ragged_entropy(y: Ragged, x: Ragged) -> Tensor:
    return class_entropy(y.values, x.values)


on_floats("huber_loss.mean", lambda y, x: mean(F.huber_loss(x, y, "none", 1.5)), reals, delta=1.5)
on_floats(
    "kl_divergence.mean", lambda y, x: mean(F.kl_div(x.log_softmax(-1), y, reduction="none").sum(-1)), probabilities
)
on_floats("cosine_loss.each", lambda y, x: 1 - F.cosine_similarity(x, y), reals, reduction="none")
on_floats(
    "cross_entropy.class_weights",
    lambda y, x: mean(F.cross_entropy(x, y, weights(), reduction="none", label_smoothing=0.1)),
    probabilities,
    class_weights=WEIGHTS,
    label_smoothing=0.1,
)
on_floats(
    "binary_cross_entropy.class_weights",
    lambda y, x: mean(3 * y * F.softplus(-x) + 0.5 * (1 - y) * F.softplus(x)),
    probabilities,
    class_weights=[0.5, 3],
)
on_floats(
    "focal_loss.sum",
    lambda y, x: focal_terms(y, x, 1.5).sum(),
    probabilities,
    class_weights=WEIGHTS,
    gamma=1.5,
    reduction="sum",
)
on_floats("binary_focal_loss.each", binary_focal, bits, alpha=0.25, reduction="none")

on_ids("sparse_cross_entropy.ignored", lambda y, x: F.cross_entropy(x, y, reduction="none"), reduction="none")
on_ids("sparse_cross_entropy.class_weights", class_entropy, class_weights=WEIGHTS)
on_ids(
    "sparse_cross_entropy.smoothed", lambda y, x: class_entropy(y, x, 0.2), class_weights=WEIGHTS, label_smoothing=0.2
)
on_ids("sparse_focal_loss.root", lambda y, x: sparse_focal(y, x, 0.5), class_weights=WEIGHTS, gamma=0.5)
on_ids(
    "sparse_focal_loss.smoothed", lambda y, x: sparse_focal(y, x, 2, 0.25), class_weights=WEIGHTS, label_smoothing=0.25
)
family.add(
    "sparse_cross_entropy.ragged",
    [ragged("labels", ["rows", "length"], "int64"), ragged("predictions", ["rows", "length", 4])],
    ragged_entropy,
    [[Ragged(ids(sum(rows)), rows), Ragged(normal(sum(rows), 4), rows)] for rows in ([3, 0, 4], [1], [])],
    {"class_weights": WEIGHTS, "ignore_index": -100},
)
family.write()
