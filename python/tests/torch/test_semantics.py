"""PyTorch's numbers, where Lithe's own would differ or have no meaning."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from agreement import Lambda, check, check_function, traced
from torch import nn

import lithe

SIZES = [{"n": 4}, {"n": 2}]


def write_through_views(x):
    y = x.clone()
    row, column = y[0], y.t()[1]
    y[:, 0] = 5
    row.mul_(2)
    y[1:, ::2] += x[:-1, 1:]
    y.view(-1)[2] = x.sum()
    y.diagonal().mul_(-3)
    y[y > 1] = 0
    return y, row + 1, column + 1


def reshape_in_place(x):
    y = x * 2
    y.unsqueeze_(0).transpose_(1, 2).relu_()
    return y


def write_without_gradient(x):
    y = x * x
    with torch.no_grad():
        z = y.sin()
        y += 1
    w = x + 1
    w.data.clamp_(0, 1)
    return y + z + w + x.detach()


def write_after_dropout(x):
    y = x * 2
    z = F.dropout(y, training=False)
    z += 1
    return y, z


def rebind_data(x):
    y = x * 2
    column, row = y[:, 0], y[0]
    y.data = y.data.round()
    row.data = row.data * 3
    with torch.no_grad():
        same = y.flatten(1), y.float()
    return y, column + 1, row + 1, same[0] + same[1]


def put_by_index(x):
    y = torch.zeros(5, 3)
    y[torch.tensor([-1, 0])] = x[:2]
    y[torch.tensor([1, 1]), torch.tensor([0, 2])] += x[0, :2]
    return y.index_add_(0, torch.tensor([2, 2]), x[-2:]), torch.add(x.detach(), 1, out=torch.empty_like(x))


@pytest.mark.parametrize(
    "function",
    [
        write_through_views,
        reshape_in_place,
        write_without_gradient,
        write_after_dropout,
        rebind_data,
        put_by_index,
        lambda x: x * x.sum().item(),
        lambda x: (
            x.long() / 2,
            x.int() + x.long(),
            (x > 0) + (x > 1),
            (x > 0) * 2.5,
            x.double() + x,
            x.int().sum() + x,
        ),
        lambda x: (x[torch.tensor([-1, -2])], x[:, torch.tensor([-3])], x[-1, -2]),
        lambda x: (x.round().max(1), torch.maximum(x, x), (x - x.detach()).amax(0), (x - x.detach()).max(1).values),
        lambda x: (x[:0].sum(0), x[:0].prod(), x[:0].norm(), (x - x.detach()).std(0), (x - x.detach()).norm(dim=1)),
        lambda x: (
            x,
            x.detach()
            .masked_fill(torch.tensor([True, False]).repeat(2)[: len(x), None], -torch.inf)
            .softmax(1)
            .isnan(),
        ),
        lambda x: F.cross_entropy(
            x, torch.tensor([1, -100, 0, 2])[: len(x)], torch.tensor([1.0, 2, 3]), label_smoothing=0.1
        ),
    ],
)
def test_functions(function):
    check_function(function, [["n", 3]], *SIZES)


def test_the_padding_row_gets_no_gradient():
    table = nn.Embedding(5, 3, padding_idx=1)
    nn.init.normal_(table.weight)
    check(table, [[None]], [[torch.tensor([1, 2, 1, 4])]])


@pytest.mark.parametrize("mode", ["training", "inference"])
@pytest.mark.parametrize(
    "norm",
    [
        lambda: nn.BatchNorm2d(3),
        lambda: nn.BatchNorm2d(3, momentum=None),
        lambda: nn.InstanceNorm2d(3, affine=True, track_running_stats=True),
    ],
)
def test_running_statistics(norm, mode):
    torch.manual_seed(0)
    calls = [[torch.randn(n, 3, h, 2) + 3] for n, h in [(4, 5), (1, 3), (2, 2)]]
    check(norm(), [["n", 3, "h", 2]], calls, mode=mode)


def test_a_rebound_buffer_is_updated():
    class Average(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(3))

        def forward(self, x):
            before = self.mean
            self.mean = 0.9 * self.mean + 0.1 * x.detach().mean(0)
            return x - self.mean, before

    check(Average(), [["n", 3]], [[torch.randn(n, 3)] for n in (4, 1, 2)])


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        context.factor = factor
        context.save_for_backward(x)
        return x.view_as(x)

    @staticmethod
    def backward(context, seed):
        return -context.factor * seed * context.saved_tensors[0], None


def test_a_custom_backward_pass_is_used():
    reverse = Reverse.apply
    check_function(lambda x: reverse(x.sin(), 0.5) + torch.no_grad()(reverse)(x, 2.0) * x, [["n", 3]], *SIZES)


def test_a_backward_pass_that_is_named_vjp():
    class Triple(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.round())
        vjp = staticmethod(lambda context, seed: seed * 3)

    check_function(lambda x: Triple.apply(x), [["n", 3]], {"n": 2})


def test_cond():
    class Gate(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(3, 3)

        def forward(self, x):
            if not torch.compiler.is_exporting():
                return self.layer(x) if x.sum() > 0 else x[:1].cos()
            return torch.cond(x.sum() > 0, lambda x: self.layer(x), lambda x: x[:1].cos(), (x,))

    check(Gate(), [["n", 3]], [[torch.rand(4, 3)], [-torch.rand(2, 3)], [torch.rand(1, 3)]])


def test_while_loop():
    def function(x):
        def goes_on(count, y):
            return y.abs().sum() < 50

        def step(count, y):
            return count + 1, y * 1.5 + x

        state = (torch.tensor(0), x)
        if torch.compiler.is_exporting():
            return torch.while_loop(goes_on, step, state)
        while goes_on(*state):
            state = step(*state)
        return state

    check(Lambda(function), [["n", 3]], [[torch.rand(4, 3)], [torch.full((1, 3), 20.0)]])


def test_a_global_that_the_module_does_not_use_may_be_rebound(monkeypatch):
    class Twice(nn.Module):
        def forward(self, x):
            return x * 2

    for _ in range(2):
        monkeypatch.setitem(globals(), "step", step := traced(Twice(), ["n"]))
        for _ in range(2):
            np.testing.assert_array_equal(step(np.ones(1, "float32")), [2])
            monkeypatch.setitem(globals(), "other", lithe.function(lambda x: x))
