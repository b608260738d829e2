"""What cannot be imported is refused, in the model's own terms."""

import importlib
import random

import numpy as np
import pytest
import torch
from agreement import Lambda, check_function, traced
from torch import nn

import lithe
import lithe.torch
from lithe.torch import ConversionError, registry

ONES = np.ones((2, 3), "f")


def custom_op(name):
    @torch.library.custom_op(f"lithe_test::{name}", mutates_args=())
    def op(x: torch.Tensor, factor: float = 2.0) -> torch.Tensor:
        return x * factor

    op.register_fake(lambda x, factor=2.0: torch.empty_like(x))
    op.register_autograd(lambda context, seed: (seed * 2, None))
    return op


FIRST, SECOND, RULED, MISRULED = map(custom_op, ["first", "second", "ruled", "misruled"])


def test_one_error_lists_every_unsupported_op():
    module = nn.Sequential(Lambda(lambda x: FIRST(x)), nn.Tanh(), Lambda(lambda x: SECOND(x)))
    with pytest.raises(
        ConversionError, match=r"(?s)first.*test_refusals.py:\d+: in 0\n.*second.*test_refusals.py:\d+: in 2"
    ):
        traced(module, [None, 3])(ONES)


def test_a_user_registers_a_rule():
    lithe.torch.rule(RULED)(lambda x, factor: x * factor)
    check_function(lambda x: RULED(x), [["n", 3]], {"n": 2})


def test_compare_finds_the_first_module_that_differs():
    lithe.torch.rule(MISRULED)(lambda x, factor: x + lithe.stop_gradient(x))
    layers = [
        nn.Linear(3, 3),
        nn.Dropout(),
        nn.Sequential(nn.Tanh(), Lambda(lambda x: MISRULED(x))),
        Lambda(lambda x: MISRULED(x)),
    ]
    difference = lithe.torch.compare(nn.Sequential(*layers), torch.randn(2, 3))
    assert (difference.module, difference.what) == ("2.1", "the gradient of input 0")
    assert lithe.torch.compare(nn.Sequential(*layers[:2], nn.BatchNorm1d(3)), torch.randn(4, 3)) is None


def test_control_flow_on_data():
    with pytest.raises(ConversionError, match=r"test_refusals.py:\d+.*torch.cond"):
        traced(lambda x: x if x.sum() > 0 else -x, [None, 3])(ONES)


class Remembers(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.count, self.last, self.total = step, 0, None, torch.zeros(3)

    def forward(self, x):
        return self.step(self, x)


def count(self, x):
    self.count += 1
    return x * self.count


def carry(self, x):
    self.last = x.detach() if self.last is None else self.last + x.detach()
    return x + self.last


def hook(self, x):
    y = x * 2
    y.register_hook(lambda seed: -seed)
    return y


@pytest.mark.parametrize(
    "step, message",
    [
        (count, "carries `count`"),
        (carry, "carries `last`"),
        (lambda self, x: x + self.total.add_(1), "register_buffer"),
        (lambda self, x: x * random.random(), "torch.rand"),
        (lambda self, x: torch.vmap(torch.sin)(x), r"test_refusals.py:\d+.*whole batch"),
        (lambda self, x: x.sum().backward(), "minimize"),
        (hook, "autograd.Function"),
    ],
)
def test_what_a_graph_would_freeze_is_refused(step, message):
    module = Remembers(step)
    with pytest.raises(ConversionError, match=message):
        traced(module, [None, 3])(ONES)
    assert (module.count, module.last, module.total.sum()) == (0, None, 0)


def test_a_cache_and_a_note_are_no_state():
    def step(self, x):
        if self.last is None:
            self.last = torch.arange(3)
        self.seen = x
        return x + self.last

    np.testing.assert_array_equal(traced(Remembers(step), [None, 3])(ONES), ONES + [0, 1, 2])


def test_run_time_errors_and_the_profiler_name_the_module():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.words = nn.Embedding(5, 300)
            self.out = nn.Linear(300, 300)

        def forward(self, ids):
            return self.out(self.words(ids))

    run = traced(Model(), [None], dtype="int64")
    with pytest.raises(lithe.Error, match=r"test_refusals.py:\d+: in words.*7"):
        run([1, 7])
    with lithe.Profiler() as profiler:
        run([1, 2] * 50)
    assert "test_refusals.py" in str(profiler) and "out" in str(profiler)


def test_an_untested_version_is_named(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "9.1.0")
    with pytest.raises(ConversionError, match=r"(?s)\.float\(\).*PyTorch 9.1.0 is not tested"):
        lithe.torch.convert(nn.Linear(2, 2).to(torch.float8_e5m2))


def test_every_rule_is_for_an_op_that_exists():
    for definer in ("transformers.integrations.moe", "torch.nn.modules.linear_cross_entropy"):
        importlib.import_module(definer)
    for key in registry.RULES:
        library, name = key.split("::")
        found = getattr(torch.ops, library)
        for part in name.split("."):
            found = getattr(found, part, None)
        assert found is not None, key
