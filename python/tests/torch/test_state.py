"""What a module keeps in Python is followed or refused, and the module itself never changes."""

import collections
import copy
import dataclasses
import io
import threading
import types

import numpy as np
import pytest
import torch
from agreement import Lambda, check, traced
from torch import nn

import lithe
import lithe.torch
from lithe.torch import ConversionError

ONES = np.ones((2, 3), "f")
ROWS = [[torch.linspace(-1, n, 3 * n).reshape(n, 3)] for n in (4, 1, 2)]
STEPS, SCALE = 0, 1.0


class Model(nn.Module):
    def __init__(self, step, **attributes):
        super().__init__()
        torch.manual_seed(0)
        self.step, self.layer = step, nn.Linear(3, 3)
        self.register_buffer("mean", torch.zeros(3))
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, x):
        return self.step(self, x)


def initialise_once(self, x):
    if not self.held:
        self.layer.bias.data.copy_(x.mean(0))
        self.held = True
    return self.layer(x)


def initialise_beside_a_cache(self, x):
    self.table = torch.arange(3)
    return initialise_once(self, x) + self.table


def count_rows(self, x):
    self.held += x.shape[0]
    return x if self.held < 1000 else -x


def queue(self, x):
    self.held.append(x.detach())
    return torch.cat(list(self.held)).sum(0) if len(self.held) > 5 else x


def in_a_dict(self, x):
    self.held["last"] = self.held.get("last", 0) + x.detach().sum()
    return x * self.held["last"]


def warm_up(self, x):
    self.held.steps += 1
    return x if self.held.steps < 100 else -x


def count_in_a_global(self, x):
    global STEPS
    STEPS += 1
    return x * STEPS


def change_dtype(self, x):
    self.mean = self.mean + x.double().mean(0)
    return x + self.mean


@pytest.mark.parametrize(
    "step, held, message",
    [
        (initialise_once, False, "carries `held`"),
        (initialise_beside_a_cache, False, "carries `held`"),
        (count_rows, 0, "carries `held`"),
        (queue, [], "carries `held`"),
        (queue, collections.deque(maxlen=9), "carries `held`"),
        (in_a_dict, {}, "carries `held.last`"),
        (warm_up, types.SimpleNamespace(steps=0), "carries `held.steps`"),
        (count_in_a_global, None, "carries `STEPS`"),
        (change_dtype, None, "carries `mean`"),
    ],
)
def test_state_is_refused_wherever_it_is_kept(step, held, message):
    module, before = Model(step, held=held), copy.deepcopy(held)
    with pytest.raises(ConversionError, match=message):
        traced(module, [None, 3])(ONES)
    assert module.held is held and held == before and STEPS == 0


def test_a_generator_of_the_modules_own_is_refused():
    module = Model(lambda self, x: x if self.held.random() < 0.9 else -x, held=np.random.default_rng(0))
    with pytest.raises(ConversionError, match="torch.rand"):
        traced(module, [None, 3])(ONES)


def test_features_that_a_hook_collects():
    def step(self, x):
        self.found.clear()
        self.layer(x)
        return self.found[0].sin()

    module = Model(step, found=[])
    module.layer.register_forward_pre_hook(lambda layer, args: args[0] * 2)
    module.layer.register_forward_hook(lambda layer, args, y: module.found.append(y))
    result = traced(module, [None, 3])(ONES)
    assert module.found == []
    np.testing.assert_allclose(result, module(torch.tensor(ONES)).detach(), rtol=1e-5)


def test_a_cache_that_grows_with_the_length():
    def step(self, x):
        if x.shape[0] > self.length:
            self.length, self.table = x.shape[0], torch.arange(x.shape[0]).float().sin()
        return x * self.table[: x.shape[0], None]

    check(Model(step, length=2, table=torch.arange(2.0).sin()), [["n", 3]], ROWS)


def test_a_new_trace_sees_what_has_changed_in_python(monkeypatch):
    module = Lambda(lambda x, options: x * options.factor * module.factors[0] * SCALE)
    module.factors, options = [1.0], types.SimpleNamespace(factor=1.0)
    model = lithe.torch.convert(module)

    def result():
        return float(lithe.function(lambda x: model(x, options))(np.float32(1)))

    assert result() == 1
    module.factors[0] = 2.0
    assert result() == 2
    options.factor = 3.0
    assert result() == 6
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert result() == 30
    module.register_forward_hook(lambda module, args, y: -y)
    assert result() == -30


def test_an_attribute_cannot_be_set_on_the_converted_module():
    model = lithe.torch.convert(Model(None, temperature=1.0))
    for name, value in [("temperature", 2.0), ("layer", lithe.nn.Dense(units=3))]:
        with pytest.raises(lithe.Error, match="Set it on the PyTorch module"):
            setattr(model, name, value)


def test_a_weight_that_is_also_in_a_plain_list():
    module = Model(lambda self, x: (x @ self.held[0] + self.layer(x), self.held[1]))
    module.held = [module.layer.weight, module.layer.bias]
    check(module, [["n", 3]], ROWS)


def test_tensors_that_share_memory_with_a_weight_are_refused():
    module = Model(lambda self, x: x @ self.held)
    module.held = module.layer.weight.detach().t()
    with pytest.raises(ConversionError, match=r"test_state.py:\d+.*shares memory with `layer.weight`"):
        traced(module, [None, 3])(ONES)
    module.decoder = nn.Parameter(module.layer.weight.t())
    with pytest.raises(ConversionError, match="decoder and layer.weight are two tensors in the same memory"):
        lithe.torch.convert(module)
    lithe.torch.convert(nn.ParameterList(torch.ones(2, 4).chunk(2, 1)))


def test_tied_buffers():
    def make(step):
        module = Model(step)
        module.layer.register_buffer("mean", module.mean)
        return module

    check(make(lambda self, x: x * self.mean.add_(x.detach().mean(0)).clone() + self.layer.mean), [["n", 3]], ROWS)
    with pytest.raises(ConversionError, match="tied buffer `mean`"):
        traced(make(lambda self, x: setattr(self, "mean", x.sum(0)) or x), [None, 3])(ONES)


def test_a_weight_that_forward_freezes_for_a_while():
    def step(self, x):
        self.layer.requires_grad_(False)
        frozen = self.layer(x)
        self.layer.requires_grad_(True)
        return frozen * self.layer(x.cos())

    check(Model(step), [["n", 3]], ROWS)


def test_forward_sees_which_weights_train():
    model = lithe.torch.convert(Model(lambda self, x: x * self.layer.bias.requires_grad))
    for trainable in (True, False):
        model.set_trainable(trainable)
        assert float(lithe.function(lambda x: model(x))(np.float32(1))) == trainable


def test_a_train_method_that_changes_weights_is_refused():
    class Merges(nn.Linear):
        def train(self, mode=True):
            self.weight.data += 1
            return super().train(mode)

    module = Merges(3, 3)
    before = module.weight.clone()
    with pytest.raises(ConversionError, match=r"test_state.py:\d+.*train\(\)"):
        traced(module, [None, 3], mode="inference")(ONES)
    assert torch.equal(module.weight, before)


def test_a_python_result_that_depends_on_a_size_is_refused():
    with pytest.raises(ConversionError, match="another form for some sizes"):
        traced(lambda x: (x + 1, 1.0 if x.shape[0] > 1 else 2.0), [None, 3])(ONES)


def test_classes_with_slots():
    @dataclasses.dataclass(slots=True, frozen=True)
    class Box:
        value: torch.Tensor

    model = lithe.torch.convert(Lambda(lambda box: Box(box.value + 1)))
    assert float(lithe.function(lambda x: model(Box(x)).value)(np.float32(1))) == 2


def test_other_threads_go_on_and_a_refusal_leaves_nothing_behind(capfd):
    found = []

    def train():
        x = torch.ones(3, requires_grad=True)
        x.register_hook(lambda seed: seed * 2)
        nn.Identity()(x).sum().backward()
        found.append(x.grad.tolist())

    def step(x):
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()
        printed.write(str(found))
        return x if x.sum() > 0 else -x

    def patched():
        owners = (torch.Tensor, nn.Module, nn.LSTM, torch.autograd, torch.autograd.function.BackwardCFunction)
        return [len, *(dict(vars(owner)) for owner in owners)]

    printed = io.StringIO()
    traced(lambda x: x + 1, [None, 3])(ONES)
    before = patched()
    with pytest.raises(ConversionError, match="control flow"):
        traced(step, [None, 3])(ONES)
    assert printed.getvalue() == "[[2.0, 2.0, 2.0]]"
    assert patched() == before and capfd.readouterr() == ("", "")
