"""Models as people write them by hand."""

import pytest
import torch
import torch.nn.functional as F
from agreement import check, check_function, traced
from torch import nn
from torch.distributions import Normal
from torch.nn.utils import parametrizations
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import lithe


class Model(nn.Module):
    def __init__(self, step, **parts):
        super().__init__()
        self.step = step
        for name, part in parts.items():
            is_buffer = type(part) is torch.Tensor
            self.register_buffer(name, part) if is_buffer else setattr(self, name, part)

    def forward(self, *inputs):
        return self.step(self, *inputs)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def rows(*counts):
    return [[torch.randn(count, 3)] for count in counts]


def tag(self, x, lengths):
    packed, state = self.rnn(pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False))
    return self.out(pad_packed_sequence(packed, batch_first=True)[0]), state


def encode(self, x, lengths):
    packed = pack_padded_sequence(x.transpose(0, 1), lengths)
    output, state = self.rnn(packed, x[None, :, 0].tanh())
    return *pad_packed_sequence(output, padding_value=-1, total_length=x.shape[1]), state, packed.data


@pytest.mark.parametrize(
    "make, lengths",
    [
        (lambda: Model(tag, rnn=nn.LSTM(3, 2, 2, bidirectional=True), out=nn.Linear(4, 2)), [2, 5, 1, 5]),
        (lambda: Model(encode, rnn=nn.GRU(3, 3)), [5, 5, 2, 1]),
    ],
)
def test_packed_sequences(make, lengths):
    calls = [[torch.randn(len(each), time, 3), torch.tensor(each)] for each, time in [(lengths, 6), ([1], 1), ([3], 3)]]
    check(make(), [["batch", "time", 3], ["batch"]], calls)


@pytest.mark.parametrize(
    "lengths, total, message", [([2, 0], 3, "from 1 to 3"), ([1, 2], 3, "falling"), ([3, 1], 2, "total_length is 2")]
)
def test_lengths_that_cannot_be_packed(lengths, total, message):
    run = traced(
        lambda x, n: pad_packed_sequence(pack_padded_sequence(x, n.long()), total_length=total), ["t", "n"], ["n"]
    )
    with pytest.raises(lithe.Error, match=message):
        run(torch.ones(3, 2), torch.tensor(lengths).float())


def gradient_penalty(self, x):
    mixed = (0.3 * x).detach().requires_grad_(True)
    scores = self.critic(mixed)
    (slope,) = torch.autograd.grad(scores, mixed, torch.ones_like(scores), create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean() + self.critic(x).mean()


def second_derivative(self, x):
    y, other = x.t().clone(), x.sin()
    y.requires_grad_()
    (first,) = torch.autograd.grad((self.critic(y.t()) * other).sum(), y, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), y, retain_graph=True)
    return first, second, torch.autograd.grad(first.square().sum(), self.critic[0].weight, create_graph=True)


@pytest.mark.parametrize("step", [gradient_penalty, second_derivative])
def test_gradients_inside_a_module(step):
    check(Model(step, critic=nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))), [["n", 3]], rows(4, 1))


def test_a_layer_that_is_dropped_with_probability_zero():
    check_function(lambda x: x if torch.rand([]) < 0.0 else x.sin(), [["n", 3]], {"n": 2})
    with pytest.raises(lithe.torch.ConversionError, match="torch.cond"):
        traced(lambda x: x if torch.rand([]) < 0.1 else x.sin(), [3])(torch.ones(3))


@pytest.mark.filterwarnings("ignore:.*uint8")
def test_bytes_as_masks_and_as_numbers():
    def step(self, x):
        mask = self.mask[: len(x)]
        small = (x > 0).byte() * 200 + mask * 100
        small -= 7
        numbers = small, ~small, small // 3, small.char(), (small.short() * 300), small.sum(), small.any(0)
        return x.masked_fill(mask == 0, 0), x[mask], x[1 - mask], x * small, [y.long() for y in numbers]

    module = Model(step, mask=torch.ones(5, 3, dtype=torch.uint8).tril())
    check(module, [["n", 3]], rows(4, 1))
    lithe.torch.convert(module).copy_to(module)
    assert module.mask.dtype == torch.uint8 and module.mask.sum() == 12


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("kind", [parametrizations, nn.utils])
def test_parametrised_weights_used_twice(kind, name):
    wrap = getattr(kind, name)
    check(Model(lambda self, x: self.layer(self.layer(x).tanh()), layer=wrap(nn.Linear(3, 3))), [["n", 3]], rows(4, 1))


def test_a_weight_that_forward_clamps():
    def step(self, x):
        self.layer.weight.data.clamp_(-0.2, 0.2)
        return self.layer(x)

    check(Model(step, layer=nn.Linear(3, 3)), [["n", 3]], rows(4, 1))


def test_a_weight_that_is_swapped_for_a_while():
    def step(self, x):
        exact = self.layer.weight.data
        self.layer.weight.data = exact.sign()
        signs = self.layer(x.detach())
        self.layer.weight.data = exact
        return signs + self.layer(x)

    check(Model(step, layer=nn.Linear(3, 3)), [["n", 3]], rows(4, 1))


def test_distributions_check_their_arguments_at_the_call():
    def divergence(x):
        return torch.distributions.kl_divergence(Normal(x, x.exp()), Normal(0.0, 1.0))

    check_function(divergence, [["n", 3]], {"n": 2}, {"n": 1})
    with pytest.raises(lithe.Error, match=r"test_architectures.py:\d+.*constraint"):
        traced(lambda x: Normal(x, x).entropy(), [3])(-torch.ones(3))


def test_a_mixture_of_experts():
    def step(self, x):
        weights, chosen = self.gate(x).softmax(-1).topk(2)
        total = torch.zeros_like(x)
        for index, expert in enumerate(self.experts):
            row, place = torch.where(chosen == index)
            total.index_add_(0, row, expert(x[row]) * weights[row, place, None])
        return total

    experts = nn.ModuleList(nn.Linear(3, 3) for _ in range(3))
    check(Model(step, gate=nn.Linear(3, 3), experts=experts), [["n", 3]], rows(6, 1, 0))


def test_attention_with_a_mask_buffer():
    def step(self, x):
        scores = (self.query(x) @ x.t()).masked_fill(self.mask[: len(x), : len(x)] == 0, -torch.inf)
        return F.softmax(scores, -1) @ x

    check(Model(step, query=nn.Linear(3, 3), mask=torch.ones(8, 8).tril()), [["n", 3]], rows(8, 1, 3, 0))
