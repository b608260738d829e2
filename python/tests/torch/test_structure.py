"""What survives of a module's structure, and how it mixes with the rest of Lithe."""

import collections
import copy
import dataclasses
import pickle

import numpy as np
import pytest
import torch
from agreement import Lambda, traced
from torch import nn

import lithe
import lithe.torch

IDS = lithe.TensorSpec(["batch"], "int64")


class Tied(nn.Module):
    def __init__(self, sparse=False):
        super().__init__()
        self.table = nn.Embedding(7, 4, sparse=sparse)
        self.body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Tanh())
        self.head = nn.Linear(4, 7)
        self.unused = nn.Linear(2, 2)
        if not sparse:
            self.head.weight = self.table.weight
        self.body[0].bias.requires_grad_(False)

    def forward(self, ids, labels=None):
        logits = self.head(self.body(self.table(ids)))
        return logits if labels is None else nn.functional.cross_entropy(logits, labels)


def training_step(model, optimizer):
    @lithe.function(input_signature=[IDS, IDS], mode="training")
    def step(ids, labels):
        loss = model(ids, labels=labels)
        optimizer.minimize(loss, model)
        return loss

    return step


def test_training_follows_pytorch_and_copies_back():
    torch.manual_seed(0)
    module = Tied()
    reference, model = copy.deepcopy(module), lithe.torch.convert(module)
    theirs = torch.optim.AdamW(reference.parameters(), 0.01, weight_decay=0.1)
    step = training_step(
        model, lithe.AdamW(learning_rate=0.01, weight_decay=0.1, epsilon=1e-8, epsilon_after_correction=True)
    )
    for size in (5, 2, 9):
        ids, labels = torch.randperm(9)[:size] % 7, torch.randint(7, (size,))
        theirs.zero_grad()
        expected = reference(ids, labels)
        expected.backward()
        theirs.step()
        assert float(step(ids, labels)) == pytest.approx(expected.item(), rel=1e-4)
    assert module.body[1].num_batches_tracked == 0 and module.training
    model.copy_to(module)
    torch.testing.assert_close(module.state_dict(), reference.state_dict(), rtol=1e-3, atol=1e-4)


def test_names_ties_and_frozen_weights():
    module = Tied()
    model = lithe.torch.convert(module)
    assert [v.name for v in model.trainable_variables] == [n for n, p in module.named_parameters() if p.requires_grad]
    assert model.head.weight is model.table.weight
    assert model.body[1].running_mean.name == "body.1.running_mean"
    model.body.set_trainable(False)
    assert not any(v.name.startswith("body") for v in model.trainable_variables)


def test_a_sparse_table_is_updated_by_rows():
    model = lithe.torch.convert(Tied(sparse=True))
    step = training_step(model, lithe.Adam(learning_rate=0.1))
    step([0, 1], [1, 2])
    before = np.array(model.table.weight.read())
    step([2, 3], [1, 2])
    assert list((np.array(model.table.weight.read()) != before).any(1)) == [0, 0, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_a_traced_model_has_weights_of_its_own(duplicate):
    model = lithe.torch.convert(nn.Sequential(nn.Linear(2, 1, bias=False)))
    ones = np.ones((1, 2), "f")
    before = float(lithe.function(model)(ones)[0, 0])
    twin = duplicate(model)
    twin[0].weight.assign(ones)
    assert [float(lithe.function(each)(ones)[0, 0]) for each in (model, twin)] == [before, 2]


def test_copy_to_changes_nothing_on_an_error():
    model, other = lithe.torch.convert(Tied()), Tied()
    other.unused = nn.Linear(2, 3)
    before = copy.deepcopy(other.state_dict())
    with pytest.raises(lithe.Error, match=r"unused.weight is \[3, 2\]"):
        model.copy_to(other)
    torch.testing.assert_close(other.state_dict(), before)


@dataclasses.dataclass
class Result:
    total: torch.Tensor
    parts: dict
    note: str


Pair = collections.namedtuple("Pair", "first second")


def test_structured_arguments_and_results():
    model = lithe.torch.convert(
        Lambda(
            lambda xs, scale=1, shift=None: Result(
                (xs["a"] + xs["b"][0]) * scale, {"pair": Pair(xs["a"], shift), "rows": xs["a"].shape[0]}, "done"
            )
        )
    )

    @lithe.function(input_signature=[lithe.TensorSpec([None], "float32")])
    def run(x):
        result = model({"a": x, "b": [torch.tensor(2.0)]}, scale=3)
        assert (type(result), result.note, result.parts["pair"].second) == (Result, "done", None)
        return result.total, result.parts["pair"].first, result.parts["rows"]

    assert [np.asarray(y).tolist() for y in run([1.0, 2.0])] == [[9, 12], [1, 2], 2]


def test_each_distinct_call_is_exported_once(monkeypatch):
    exports, export = [], torch.export.export
    monkeypatch.setattr(torch.export, "export", lambda *a, **k: exports.append(1) or export(*a, **k))
    model = lithe.torch.convert(nn.Linear(3, 3))
    for _ in range(2):
        lithe.function(
            lambda x: model(model(x)) + model(x[0]), input_signature=[lithe.TensorSpec(["n", 3], "float32")]
        )(np.ones((2, 3), "f"))
    assert len(exports) == 2


def test_dropout_follows_the_mode():
    ones = np.ones(4000, "f")
    np.testing.assert_array_equal(traced(nn.Dropout(0.25), [None], mode="inference")(ones), ones)
    run = traced(nn.Dropout(0.25).eval(), [None])
    first, second = np.asarray(run(ones)), np.asarray(run(ones))
    assert set(first) == {0, np.float32(4 / 3)} and abs(first.mean() - 1) < 0.05 and (first != second).any()
    with pytest.raises(lithe.Error, match="mode="):
        traced(nn.Dropout(0.25), [None], mode=None)(ones)


def test_a_layer_set_to_eval_inside_a_training_module_stays_so():
    module = nn.Sequential(nn.BatchNorm1d(2).eval())
    np.testing.assert_allclose(traced(module, [None, 2])(np.full((3, 2), 5, "f")), 5, rtol=1e-4)


@pytest.mark.parametrize("trains", [False, True])
def test_a_network_in_eval_follows_the_mode_unless_it_is_frozen(trains):
    network = nn.Sequential(nn.Linear(2, 2), nn.Dropout()).eval().requires_grad_(trains)
    result = np.asarray(traced(nn.Sequential(network), [None, 2])(np.ones((50, 2), "f")))
    assert (result == 0).any() == trains


def test_fit_and_checkpoints_with_lithes_layers(tmp_path):
    x = np.random.default_rng(0).normal(size=(64, 2)).astype("f")
    data = lithe.Dataset.from_tensors({"x": x, "label": (x[:, 0] > 0).astype(np.int64)})

    def make(seed):
        torch.manual_seed(seed)
        body = lithe.torch.convert(nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1)))
        return lithe.nn.Sequential(body, lithe.nn.Dense(units=2)), lithe.Adam(0.05)

    def fit(model, adam):
        return lithe.fit(model, adam, lithe.sparse_cross_entropy, data, epochs=4, batch_size=16, progress=False).curve(
            "loss"
        )

    first, second = make(0), make(1)
    losses = fit(*first)
    assert losses[-1] < losses[0] / 2
    lithe.Checkpoint().add(first[0]).add(first[1]).save(tmp_path / "saved.safetensors")
    lithe.Checkpoint().add(second[0]).add(second[1]).restore(tmp_path / "saved.safetensors")
    assert list(fit(*second)) == list(fit(*first))


def test_channels_first_layers_have_no_transposes_between_them(tmp_path):
    def transposes(blocks):
        layers = [
            nn.Conv2d(4, 4, 3, padding=1),
            nn.BatchNorm2d(4),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            Lambda(lambda x: torch.cat([x, x * x.mean((2, 3), keepdim=True)], 1)[:, 2:6]),
            nn.GroupNorm(2, 4),
            nn.Upsample(scale_factor=2),
        ]
        dump = tmp_path / str(blocks)
        model = lithe.torch.convert(nn.Sequential(*(copy.deepcopy(layer) for layer in layers * blocks)))
        signature = [lithe.TensorSpec(["n", 4, 8, 8], "float32")]
        lithe.function(lambda x: model(x), input_signature=signature, mode="training", dump_directory=dump).compile()
        text = next(file for file in sorted(dump.rglob("*")) if "simplify" in file.name).read_text()
        return sum("transpose" in line and "[n, " in line for line in text.splitlines())

    assert transposes(3) == transposes(1) > 0
