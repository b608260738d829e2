"""Losses."""

from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import INT64, cast
from lithe.torch.registry import rule

NONE, MEAN, SUM = range(3)


def reduced(losses: Expr, reduction: int) -> Expr:
    """In a distributed trace, over the rows of all ranks."""
    if reduction == NONE:
        return losses
    source = layout.stored(losses)[0]
    if reduction == SUM:
        return _total(source)
    if not lithe.differs_by_rank(source):
        return source.mean()
    return _total(source) / cast(lithe.all_reduce(cast(source.size, INT64)), source.dtype)


def _total(x: Expr) -> Expr:
    return lithe.all_reduce(x.sum()) if lithe.differs_by_rank(x) else x.sum()


def _classes_last(x: Expr) -> Expr:
    return layout.channels_last(x) if x.rank > 1 else x


class _Labels:
    """Class ids, some of which are ignored."""

    def __init__(self, target: Expr, scores: Expr, weight: Expr | None, ignore_index: Any) -> None:
        target = target.reshape([]) if scores.rank == 1 else target
        self.counted = target != ignore_index
        self.ids = lithe.select(self.counted, target, 0)
        self.weights = None if weight is None else lithe.gather(weight, self.ids)

    def weighted(self, losses: Expr) -> Expr:
        return losses if self.weights is None else losses * self.weights

    def reduce(self, losses: Expr, reduction: int) -> Expr:
        losses = lithe.select(self.counted, losses, 0)
        if reduction != MEAN:
            return reduced(losses, reduction)
        return _total(losses) / _total(self.weighted(cast(self.counted, losses.dtype)))


@rule("cross_entropy_loss")
def cross_entropy(
    x: Expr, target: Expr, weight: Expr | None, reduction: int, ignore_index: Any, smoothing: float
) -> Expr:
    logits = _classes_last(x)
    uniform = smoothing / cast(logits.shape[-1], x.dtype) if smoothing else 0
    if target.dtype.kind == "f":
        labels = _classes_last(target) * (1 - smoothing) + uniform
        return reduced(lithe.softmax_cross_entropy(labels if weight is None else labels * weight, logits), reduction)
    classes = _Labels(target, logits, weight, ignore_index)
    losses = classes.weighted(lithe.sparse_softmax_cross_entropy(classes.ids, logits))
    if smoothing:
        spread = lithe.log_softmax(logits) if weight is None else lithe.log_softmax(logits) * weight
        losses = losses * (1 - smoothing) - spread.sum(-1) * uniform
    return classes.reduce(losses, reduction)


@rule("nll_loss_nd", "nll_loss", "nll_loss2d")
def negative_log_likelihood(x: Expr, target: Expr, weight: Expr | None, reduction: int, ignore_index: Any) -> Expr:
    scores = _classes_last(x)
    classes = _Labels(target, scores, weight, ignore_index)
    return classes.reduce(classes.weighted(-lithe.take_along_axis(scores, classes.ids[..., None])[..., 0]), reduction)


@rule("mse_loss", promote="result")
def mean_squared_error(x: Expr, target: Expr, reduction: int) -> Expr:
    return reduced(lithe.square(x - target), reduction)


@rule("binary_cross_entropy_with_logits", promote="result")
def sigmoid_cross_entropy(
    x: Expr, target: Expr, weight: Expr | None, positive_weight: Expr | None, reduction: int
) -> Expr:
    losses = lithe.sigmoid_cross_entropy(target, x)
    if positive_weight is not None:
        losses = losses + (positive_weight - 1) * target * lithe.softplus(-x)
    return reduced(losses if weight is None else losses * weight, reduction)
