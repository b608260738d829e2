"""Private training from Python."""

import numpy as np
import pytest

import lithe


def test_an_export_and_its_copies_repeat_no_noise(tmp_path):
    weight = lithe.Variable(np.zeros(4, np.float32), name="w")
    privacy, sgd = lithe.PrivateTraining(example_count=10, batch_size=2), lithe.Sgd()

    @lithe.function(input_signature=[lithe.TensorSpec(["batch", 4])])
    def step(x):
        privacy.minimize(sgd, {"x": x}, lambda example: (example["x"] * weight).sum(), variables=[weight])
        return lithe.Expr(weight)

    lithe.export({"step": step}, tmp_path / "step.lithe")
    runs = [step, *(lithe.load(tmp_path / "step.lithe")["step"] for _ in range(2))]
    assert len({each for run in runs for each in run(np.zeros((0, 4), np.float32)).numpy()}) == 12
    assert privacy.steps == 1


def test_ragged_examples_train_with_dropout_and_with_empty_batches():
    rows = lithe.RaggedTensor.from_list([[1, 1, 1], [2], [1, 1], [2, 2, 2, 2]] * 5, "int64")
    model = lithe.nn.Sequential(lithe.nn.Embedding(rows=40, width=20), lithe.nn.Dropout(rate=0.1), lithe.nn.Dense(20))
    privacy = lithe.PrivateTraining(example_count=20, batch_size=1, noise_multiplier=0.01, seed=0)
    batches, adam = privacy.batches(lithe.Dataset.from_tensors({"ids": rows})), lithe.Adam(learning_rate=0.05)

    @lithe.function(input_signature=[lithe.RaggedTensorSpec(["batch", lithe.Ragged()], "int64")], mode="training")
    def step(ids):
        return privacy.minimize(adam, ids, lambda x: lithe.sparse_cross_entropy(x[None], model(x[None])), model)

    losses = [step(batch["ids"]).numpy() for batch in batches]
    assert min(map(len, losses)) == 0
    first, *_, last = np.concatenate(losses)
    assert last < first / 4


def test_a_model_and_variables_together_are_refused():
    model, privacy = lithe.nn.Dense(1), lithe.PrivateTraining(example_count=10, batch_size=2)

    @lithe.function
    def step(x):
        privacy.minimize(lithe.Sgd(), x, lambda row: model(row[None]).sum(), model, variables=[])

    with pytest.raises(lithe.Error, match="either a model or a list"):
        step(np.zeros((1, 4), np.float32))
