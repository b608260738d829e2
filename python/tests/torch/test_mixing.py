"""A converted module with Lithe's ranks, adapters, groups, control flow and exports."""

import collections
import pathlib
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from agreement import Lambda
from torch import nn

import lithe
import lithe.torch

ROWS = lithe.TensorSpec(["n", 3], "float32")
X = np.random.default_rng(0).normal(size=(4, 3)).astype("f")


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 2))


def training_step(model, optimizer, variables=None):
    @lithe.function(input_signature=[ROWS], mode="training")
    def step(x):
        loss = lithe.square(model(x) - 1).mean()
        optimizer.minimize(loss, variables or model)
        return loss

    return step


def changed(model, module):
    return {
        name for name, x in module.named_parameters() if not torch.equal(x, torch.from_dlpack(model.part(name).read()))
    }


def python(program, *launcher):
    done = subprocess.run([*launcher, sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


RANKS = """
import copy, torch, lithe, lithe.torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(2, 3, 2, bias=False), nn.BatchNorm1d(3), nn.Tanh())

    def forward(self, x, labels, by_hand=False):
        y = checkpoint(self.body, x, use_reentrant=False) if torch.compiler.is_exporting() else self.body(x)
        ones = torch.ones_like(y)
        decomposed = F.soft_margin_loss(y, ones) + F.kl_div(y, ones / 9, reduction="sum")
        return y.mean() if by_hand else F.cross_entropy(y.sum(2), labels) + F.mse_loss(y, ones) + decomposed

job, rank = lithe.MpiJob(), lithe.this_rank()
torch.manual_seed(0)
module = Model()
model, ours, theirs = lithe.torch.convert(module), lithe.Sgd(0.1), torch.optim.SGD(module.parameters(), 0.1)
options = dict(mode="training", distributed=True)
options["input_signature"] = [lithe.TensorSpec(["n", 2, 4], "float32"), lithe.TensorSpec(["n"], "int64")]

@lithe.function(**options)
def step(x, labels):
    ours.minimize(loss := model(x, labels), model)
    return loss

for split in (2, 5):
    x, labels = torch.randn(5, 2, 4) + 3, torch.tensor([0, -100, 2, 1, 1])
    share = slice(split, None) if rank else slice(split)
    theirs.zero_grad()
    (expected := module(x, labels)).backward()
    theirs.step()
    torch.testing.assert_close(float(step(x[share], labels[share])), expected.item(), rtol=1e-4, atol=0)
model.copy_to(trained := copy.deepcopy(module))
torch.testing.assert_close(trained.state_dict(), module.state_dict(), rtol=1e-3, atol=1e-5)
try:
    lithe.function(lambda x, labels: ours.minimize(model(x, labels, True), model), **options)(x, labels)
except lithe.Error as error:
    print("refused;" if "rank" in str(error) else error, end="")
"""


@pytest.mark.skipif(
    not (pathlib.Path(lithe.__file__).parent / "_lithe_mpi.so").exists() or not shutil.which("mpirun"),
    reason="needs MPI",
)
def test_two_ranks_equal_pytorch_on_the_joined_batch():
    assert python(RANKS, "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2") == "refused;" * 2


def test_lora_adapts_weights_by_name_and_merges():
    module = network()
    model = lithe.torch.convert(module)
    lora = lithe.nn.Lora(model, rank=2, targets=["0.weight"])
    model[3].set_trainable(True)
    step = training_step(model, lithe.Adam(0.05))
    for _ in range(3):
        step(X)
    assert changed(model, module) == {"3.weight", "3.bias"}
    adapted = lithe.function(lambda x: model(x), mode="inference")(X)
    lora.merge()
    assert changed(model, module) == {"0.weight", "3.weight", "3.bias"}
    model.copy_to(module)
    np.testing.assert_allclose(module.eval()(torch.tensor(X)).detach(), adapted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("targets", "adapted"),
    [((), {"1", "2.query", "2.value"}), (["*.query"], {"2.query"}), (["0/2"], {"2.query", "2.value"})],
)
def test_lora_finds_the_weights_of_modules(targets, adapted):
    pair = nn.Sequential(collections.OrderedDict(query=nn.Linear(4, 4), value=nn.Linear(4, 2)))
    model = lithe.torch.convert(nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 4), pair))
    whole = lithe.nn.Sequential(model, lithe.nn.Dense(units=1))
    with pytest.raises(lithe.Error, match="whole converted model"):
        lithe.nn.Lora(model[2])
    lithe.nn.Lora(whole, rank=1, targets=targets)
    whole.build(lithe.TensorSpec(["n"], "int64"))
    expected = {f"lora/0.{name}.weight.lora_a" for name in adapted} | (set() if targets else {"lora/1.kernel.lora_a"})
    assert {each.name for each in whole.trainable_variables if each.name.endswith("_a")} == expected


def test_groups_pick_weights_by_pytorchs_names():
    module = network()
    model = lithe.torch.convert(module)
    groups = [lithe.ParameterGroup(names=["0", "*.bias"], learning_rate=0)]
    training_step(model, lithe.Adam(0.1, groups=groups))(X)
    assert changed(model, module) == {"1.weight", "3.weight"}


def test_a_weight_that_was_frozen_in_pytorch_thaws():
    module = network().requires_grad_(False)
    model = lithe.torch.convert(module)
    model.set_trainable(True)
    model[0].set_trainable(False)
    assert [x.name for x in model.trainable_variables] == ["1.weight", "1.bias", "3.weight", "3.bias"]


def test_a_weight_that_gets_no_gradient_does_not_decay():
    module = Lambda(lambda x: module.student(x) + torch.no_grad()(module.teacher)(x) + module.offset.detach())
    module.student, module.teacher, module.offset = nn.Linear(3, 2), nn.Linear(3, 2), nn.Parameter(torch.ones(2))
    model = lithe.torch.convert(module)
    training_step(model, lithe.AdamW(0.1, weight_decay=0.5))(X)
    assert changed(model, module) == {"student.weight", "student.bias"}


def test_inside_a_branch_and_a_loop():
    module = network()
    model, batches = lithe.torch.convert(module), torch.randn(3, 4, 3)

    @lithe.function(input_signature=[lithe.TensorSpec(["steps", "n", 3], "float32")], mode="training")
    def run(xs):
        def step(total, x):
            y = lithe.cond(x[0, 0] > 0, lambda: model(x), lambda: x[:, :2])
            return total + lithe.sin(y).sum(), y

        total = lithe.scan(lithe.constant(0.0, "float32"), xs, step)[0]
        return total, lithe.gradient(total, model[0].weight)

    batches[:, 0, 0] = torch.tensor([1, -1, 2])
    total, gradient = run(batches)
    expected = sum((module(x) if x[0, 0] > 0 else x[:, :2]).sin().sum() for x in batches)
    expected.backward()
    np.testing.assert_allclose(total, expected.item(), rtol=1e-4)
    np.testing.assert_allclose(gradient, module[0].weight.grad, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(model[1].running_var.read(), module[1].running_var, rtol=1e-4)


def test_an_exported_step_goes_on_training(tmp_path):
    step = training_step(lithe.torch.convert(network()), lithe.Adam(0.05))
    step(X)
    lithe.export({"step": step}, tmp_path / "step.lithe")
    loaded = lithe.load(tmp_path / "step.lithe")["step"]
    for rows in (X, X[:2]):
        assert float(loaded(rows)) == pytest.approx(float(step(rows)), rel=1e-5)
