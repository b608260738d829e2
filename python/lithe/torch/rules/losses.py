"""Losses."""

import math
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.dtypes import INT64, cast
from lithe.torch.registry import Call, rule
from lithe.torch.rules.common import positions
from lithe.torch.rules.products import linear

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


def reduces_over_ranks(arguments: dict[str, Any]) -> bool:
    """Whether these are the arguments of a loss whose sum or mean must cover all ranks."""
    operands = (x for x in arguments.values() if isinstance(x, Expr))
    return arguments.get("reduction") in (MEAN, SUM) and any(map(lithe.differs_by_rank, operands))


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


@rule("binary_cross_entropy", promote="result")
def binary_cross_entropy(x: Expr, target: Expr, weight: Expr | None, reduction: int) -> Expr:
    inside = (x >= 0) & (x <= 1) & (target >= 0) & (target <= 1)
    lithe.assert_(inside.all(), "binary_cross_entropy needs inputs and targets between 0 and 1")
    target = layout.reshape(target, x.shape)
    log_yes, log_no = lithe.log(x), lithe.log1p(-x)
    losses = lithe.custom_gradient(
        [x, target],
        (target - 1) * lithe.maximum(log_no, -100) - target * lithe.maximum(log_yes, -100),
        lambda seed: [seed * (x - target) / lithe.maximum((1 - x) * x, 1e-12), seed * (log_no - log_yes)],
    )
    return reduced(losses if weight is None else losses * weight, reduction)


@rule("huber_loss", promote="result")
def huber(x: Expr, target: Expr, reduction: int, delta: float) -> Expr:
    error = x - target
    return reduced(lithe.select(abs(error) < delta, error * error / 2, delta * (abs(error) - delta / 2)), reduction)


@rule("l1_loss", promote="result")
def mean_absolute_error(x: Expr, target: Expr, reduction: int) -> Expr:
    return reduced(abs(x - target), reduction)


@rule("smooth_l1_loss", promote="result")
def smooth_l1(x: Expr, target: Expr, reduction: int, beta: float) -> Expr:
    return huber(x, target, reduction, beta) / beta if beta else mean_absolute_error(x, target, reduction)


@rule("torch_nn::_linear_cross_entropy_batch_chunked")
def linear_cross_entropy(
    x: Expr,
    matrix: Expr,
    target: Expr,
    bias: Expr | None,
    weight: Expr | None,
    reduction: str,
    ignore_index: Any,
    smoothing: float,
    *chunking: Any,
    call: Call,
) -> list[Expr]:
    """The other results are gradients that PyTorch keeps for its own backward pass."""
    mode = ("none", "mean", "sum").index(reduction)
    loss = cross_entropy(linear(x, matrix, bias), target, weight, mode, ignore_index, smoothing)
    return [loss, *(lithe.zeros(call.shape_of(unused), x.dtype) for unused in call.result[1:])]


@rule("torch_nn::_linear_cross_entropy_batch_chunked_no_reduction")
def linear_cross_entropies(
    x: Expr, matrix: Expr, target: Expr, bias: Expr | None, weight: Expr | None, ignore_index: Any, *chunking: Any
) -> Expr:
    return cross_entropy(linear(x, matrix, bias), target, weight, NONE, ignore_index, 0)


def _lengths(given: Any) -> Expr:
    return lithe.stack([cast(n, INT64) for n in given]) if isinstance(given, list) else cast(given, INT64).flatten()


@rule("ctc_loss")
def ctc(
    x: Expr, targets: Expr, input_lengths: Any, target_lengths: Any, blank: int, reduction: int, zero_infinity: bool
) -> Expr:
    scores = layout.move_axis(x, 1, 0) if x.rank == 3 else x[None]
    frames, steps, labels = _lengths(input_lengths), _lengths(target_lengths), cast(targets, INT64)
    if labels.rank == 1:
        labels = lithe.to_padded(lithe.ragged_from_lengths(labels, steps))
    losses = lithe.ctc_loss(labels, scores, blank=blank, from_logits=False, logit_lengths=frames, label_lengths=steps)
    impossible = losses == math.inf

    def backward(seed: Expr) -> Expr:
        # PyTorch's gradient has this term too, which a log_softmax before it cancels.
        factor = lithe.select(impossible, 0.0 if zero_infinity else math.nan, seed)[:, None, None]
        return lithe.select((positions(scores.shape[1]) < frames[:, None])[..., None], lithe.exp(scores) * factor, 0)

    losses = lithe.select(impossible, 0, losses) if zero_infinity else losses
    losses = losses + lithe.custom_gradient([scores], lithe.zeros_like(losses), backward)
    if reduction == MEAN:
        losses = losses / cast(lithe.maximum(steps, 1), x.dtype)
    return reduced(losses if x.rank == 3 else losses[0], reduction)
