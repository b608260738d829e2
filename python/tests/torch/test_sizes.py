"""Sizes stay unknown, and nothing that export assumed about one goes unchecked."""

import math
import warnings

import numpy as np
import pytest
import torch
from agreement import check, check_function, traced
from torch import nn

import lithe
import lithe.torch

SIZES = [{"n": n} for n in (5, 1, 0, 2, 130)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if x.shape[0] == 1 else x + 1,
        lambda x: x.sum(0) if x.shape[0] > 0 else x.new_ones(3) + x.sum(0),
        lambda x: x[:100].exp() if x.size(0) > 100 else x,
        lambda x: x + 1 if x.numel() % 2 else x * x,
        lambda x: x * 2 if isinstance(x.shape[0], int) else x,
        lambda x: x.sort(0, descending=x.shape[0] > 2).values,
        lambda x: x[:100],
        lambda x: x[1:] - x[:-1],
        lambda x: x[-3:].sum(0) + x[::2].sum(0),
        lambda x: x.view(len(x), 3, 1) * torch.arange(len(x))[:, None, None],
        lambda x: x / math.sqrt(x.shape[0] + 1) + x.shape[0] / 3,
        lambda x: x.t().contiguous().view(-1),
        lambda x: x[: x.shape[0] // 2],
        lambda x: x[x[:, 0] > 0].sum(0),
        lambda x: x[: (x[:, 0] > 0).sum().item()],
        lambda x: torch.cat([x, x.new_zeros(max(4 - x.shape[0], 0), 3)]),
    ],
)
def test_every_size_gives_pytorchs_numbers(function):
    check_function(function, [["n", 3]], *SIZES)


def test_a_slice_of_one_row_broadcasts_and_squeezes():
    def function(x):
        y = (x - x[:1]) * x[-1:].expand_as(x) + torch.where(x[:1] > 0, x, 0)
        y[:1].squeeze(0).mul_(2)
        return y, x[:, None] @ x[:1, :, None], x[-1:].expand(4, -1), x[:1] * 2

    check_function(function, [["n", 3]], {"n": 5}, {"n": 1})


def test_a_harmless_decision_adds_no_branch():
    def function(x):
        shifted = x.clone()
        shifted[1:] = x[:-1]
        x = shifted
        rows = x.expand(x.shape[0], 3) if x.shape[0] != 1 else x
        return rows.sin() * (x.shape[0] > 1 and False or 2)

    run = traced(function, ["n", 3])
    np.testing.assert_allclose(run(np.ones((1, 3), "f")), np.full((1, 3), 2 * np.sin(1)), rtol=1e-6)
    assert "lithe.cond" not in run.ir_text() and "lithe.if" not in run.ir_text()


def test_a_models_own_check_fails_the_call():
    def function(x):
        if x.shape[0] > 10:
            raise ValueError("too long")
        return x + 1

    run = traced(function, ["length"])
    assert run(np.zeros(10, "f")).shape == (10,)
    with pytest.raises(lithe.Error, match=r"test_sizes.py:\d+.*length > 10.*ValueError: too long.*length is 11"):
        run(np.zeros(11, "f"))


def test_examples_are_found_for_a_model_that_needs_certain_sizes():
    model = nn.Sequential(nn.Conv1d(1, 2, 400, 50), nn.AdaptiveAvgPool1d(3), nn.Flatten(), nn.Linear(6, 2))
    check(model, [["batch", 1, "time"]], [[torch.randn(2, 1, 1000)], [torch.randn(1, 1, 400)]])
    check(nn.Linear(7, 2), [[None, None]], [[torch.randn(3, 7)]])


def test_a_copy_that_pytorch_skips_at_size_one_is_checked():
    def function(x):
        y = x * 2
        y.t().contiguous().add_(1)
        return y

    run = traced(function, ["n", 3])
    np.testing.assert_array_equal(run(np.ones((2, 3), "f")), 2)
    with pytest.raises(lithe.Error, match=r"contiguous.*clone\(\)"):
        run(np.ones((1, 3), "f"))


def test_squeeze_of_an_unknown_dim_is_checked():
    run = traced(lambda x: x.squeeze(), ["n", 1])
    assert run(np.zeros((3, 1), "f")).shape == (3,)
    with pytest.raises(lithe.Error, match=r"squeeze\(-1\)"):
        run(np.zeros((1, 1), "f"))


@pytest.mark.parametrize("function", [lambda x: sum(x[i] for i in range(x.shape[0])), lambda x: x * int(x.shape[0])])
def test_an_unknown_size_as_a_python_number_is_refused(function):
    with pytest.raises(lithe.torch.ConversionError, match=r"test_sizes.py:\d+.*input signature"):
        traced(function, ["n"])(np.zeros(64, "f"))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if x.t().is_contiguous() else x * 3,  # In PyTorch, true for one row.
        lambda x: x * x.is_contiguous(),
        lambda x: x * 2 if x.is_contiguous() or (x + 1).is_contiguous() else x,
        lambda x: x * 2 if x.shape[0] == 1 and x.t().is_contiguous() else x,
    ],
)
def test_a_result_that_depends_on_strides_is_refused(function):
    with pytest.raises(lithe.Error, match=r"(?s)test_sizes.py:\d+.*is_contiguous\(\)"):
        traced(function, ["n", 3])(np.ones((1, 3), "f"))


def test_code_that_only_makes_sure_of_strides_imports():
    def function(x):
        assert x.is_contiguous()
        if x.shape[0] > 10:
            raise ValueError("too long")
        y = x.sin().t()
        if not y.is_contiguous():
            y = y.contiguous()
        return y.view(-1) if y.is_contiguous() else y.reshape(-1)

    check_function(function, [["n", 3]], {"n": 4}, {"n": 1})
    with pytest.raises(lithe.Error, match="too long"):
        traced(function, ["n", 3])(np.ones((11, 3), "f"))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if str(x.shape[0]) == "3" else x,
        lambda x: x * {"3x3": 2}.get(f"{x.shape[0]}x{x.shape[1]}", 1),
        lambda x: x * 2 if str(x.shape) == "torch.Size([3, 3])" else x,
        lambda x: x * len(repr(x.shape[0] / 2)),
        lambda x: x * len(str(x.shape[0])) if x.shape[0] < 5 else x,
    ],
)
def test_an_unknown_size_as_text_is_refused(function):
    with pytest.raises(lithe.Error, match=r"(?s)test_sizes.py:\d+.*into text"):
        traced(function, ["n", 3])(np.ones((3, 3), "f"))


def test_messages_may_show_unknown_sizes():
    def function(x):
        print(x.shape)
        torch._assert(x.shape[0] < 100, f"there are {x.shape[0]} rows")
        warnings.warn(
            "the shape of the input is "
            f"{x.shape}",
            stacklevel=1,
        )
        if x.shape[0] > 80:
            raise ValueError(str(x.shape[0]))
        return x * len(str(x.shape[1]))

    with pytest.warns(UserWarning, match="the shape"):
        check_function(function, [["n", 3]], {"n": 4})


def test_a_size_is_an_argument():
    class Crop(nn.Module):
        def forward(self, x, n):
            return x[:n] * n

    model = lithe.torch.convert(Crop())
    run = lithe.function(lambda x, y: model(x, y.shape[0]), input_signature=[lithe.TensorSpec([None], "float32")] * 2)
    np.testing.assert_array_equal(run(np.ones(5, "f"), np.ones(2, "f")), [2, 2])


@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True),
        lambda: nn.LSTM(3, 4, bias=False, proj_size=2),
        lambda: nn.GRU(3, 4, 2, bidirectional=True),
        lambda: nn.RNN(3, 4, nonlinearity="relu", batch_first=True),
    ],
)
def test_recurrent_layers_take_any_length(layer):
    torch.manual_seed(0)
    check(layer(), [["a", "b", 3]], [[torch.randn(a, b, 3)] for a, b in [(5, 7), (1, 1), (2, 1)]])
