"""Gradient checkpointing gives the same numbers, and saves memory."""

import numpy as np
import pytest
import torch
import transformers
from agreement import check, check_function, traced
from torch import nn
from torch.utils.checkpoint import checkpoint

import lithe
import lithe.torch

SIZES = [{"n": 4}, {"n": 1}, {"n": 0}]


def saved(function, *args):
    return checkpoint(function, *args, use_reentrant=False) if torch.compiler.is_exporting() else function(*args)


def regions(module, *shapes, **options):
    return traced(module, *shapes, **options).ir_text().count("lithe.recompute")


@pytest.mark.parametrize("reentrant", [False, True])
def test_both_modes(reentrant):
    def function(x):
        return checkpoint(lambda y: y.tanh().sin(), x * 2, use_reentrant=reentrant and torch.compiler.is_exporting())

    check_function(function, [["n", 3]], *SIZES)
    assert regions(function, ["n", 3]) == 1


def side_result(x):
    kept = []
    y = saved(lambda x: kept.append(x.exp().T) or x.tanh().mul(2).relu_() * 3, x)
    return y.add_(1), kept[0] * x.shape[0]


def nested(x):
    return saved(lambda y: saved(torch.sin, y) * y, saved(torch.cos, x))


def writes_its_argument(x):
    y = x * 2
    return saved(lambda y: y.mul_(3).sin(), y) + y


def returns_a_view(x):
    y = x * 2
    saved(lambda y: y[:, :2], y).add_(1)
    return y


def returns_two_views(x):
    whole, part = saved(lambda x: (y := x.clone(), y[:, 1]), x)
    part.mul_(2)
    return whole


def selects_by_value(x):
    return saved(lambda x: x[x > 0], x).sum()


@pytest.mark.parametrize(
    "function, count",
    [(side_result, 1), (nested, 2), (writes_its_argument, 0), (returns_a_view, 0), (returns_two_views, 0),
     (selects_by_value, 0)],
)  # fmt: skip
def test_what_crosses_the_region(function, count):
    check_function(function, [["n", 3]], *SIZES)
    assert regions(function, ["n", 3]) == count


class Blocks(nn.Module):
    def __init__(self, block, run=saved):
        super().__init__()
        self.blocks, self.run = nn.ModuleList(block() for _ in range(8)), run

    def forward(self, x):
        for block in self.blocks:
            x = self.run(block, x)
        return x


def test_batch_norm_inside():
    torch.manual_seed(0)
    net = Blocks(lambda: nn.Sequential(nn.Conv1d(3, 3, 1), nn.BatchNorm1d(3), nn.Tanh()))
    check(net, [["n", 3, 5]], [[torch.randn(n, 3, 5)] for n in (4, 2)], tolerance=1e-3)
    assert regions(net, ["n", 3, 5]) == 8


def test_the_backward_pass_repeats_the_dropout():
    model = lithe.torch.convert(Blocks(lambda: nn.Dropout(0.1)))

    @lithe.function(mode="training")
    def step(x):
        y = model(x)
        return y, lithe.gradient(y.sum(), x)

    y, gradient = map(np.asarray, step(np.ones(200, np.float32)))
    assert 0 < np.count_nonzero(y) < 200
    np.testing.assert_allclose(gradient, y, rtol=1e-6)


def test_memory_is_saved():
    def run_with(run):
        model = lithe.torch.convert(Blocks(lambda: nn.Sequential(nn.Linear(4, 256), nn.Tanh(), nn.Linear(256, 4)), run))
        step = lithe.function(lambda x: lithe.gradient(model(x).sum(), model.named_parameters()), mode="training")
        step(np.ones((4096, 4), np.float32))

    # Each block's activation takes 4 MiB.
    lithe.set_memory_limit(24 << 20)
    try:
        run_with(saved)
        with pytest.raises(lithe.Error, match="memory"):
            run_with(lambda block, x: block(x))
    finally:
        lithe.set_memory_limit(0)


def test_hugging_faces_switch():
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=50, hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=2, use_cache=False
    )
    net = transformers.LlamaModel(config)
    net.gradient_checkpointing_enable()
    check(net, [["n", "length"]], [[torch.randint(50, size)] for size in [(2, 7), (1, 1)]])
    assert regions(net, ["n", "length"], dtype="int64") >= 2
