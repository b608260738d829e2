"""The data that fit, evaluate and predict take, and how its fields reach the model."""

import numpy as np
import pytest

import lithe
from lithe import nn

X = np.random.default_rng(1).normal(size=(40, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int64)
BATCHES = [(X[i:i + 16], Y[i:i + 16]) for i in range(0, 40, 16)]
QUICK = {"backend": "interpreter"}


class Stream:
    def __init__(self, elements):
        self.elements = elements

    def __iter__(self):
        return iter(self.elements)


def fitted(data, **options):
    model = nn.Dense(units=2)
    history = lithe.fit(model, lithe.Sgd(0.5), lithe.sparse_cross_entropy, data, epochs=2, shuffle=False,
                        progress=False, **QUICK, **options)
    return model, history


@pytest.mark.parametrize(("data", "options"), [
    ((X, Y), {"batch_size": 16}),
    ({"x": X, "y": Y}, {"batch_size": 16, "label": "y"}),
    (list(zip(X, Y)), {"batch_size": 16}),
    (Stream(list(zip(X, Y))), {"batch_size": 16}),
    (BATCHES, {}),
    (Stream([list(each) for each in BATCHES]), {}),
    ([({"x": x}, y) for x, y in BATCHES], {}),
])
def test_each_form_of_data_trains_as_a_dataset_does(data, options):
    dataset = lithe.Dataset.from_tensors({"x": X, "label": Y})
    expected, wanted = fitted(dataset, batch_size=16, validation=dataset)
    model, history = fitted(data, validation=data, **options)
    assert (history.steps, history.traces, history.epochs) == (6, 1, wanted.epochs)
    np.testing.assert_array_equal(model.kernel, expected.kernel)
    figures = lithe.evaluate(model, lithe.sparse_cross_entropy, data, **options, **QUICK)
    assert figures["loss"] == wanted.epochs[-1]["val_loss"]
    outputs = X @ model.kernel.numpy() + model.bias.numpy()
    np.testing.assert_allclose(lithe.predict(model, data, **options, **QUICK), outputs, atol=1e-6)
    np.testing.assert_allclose(lithe.predict(model, X, **QUICK), outputs, atol=1e-6)


def test_arrays_and_batches_mix(capfd):
    assert fitted((X, Y), validation=BATCHES[:2])[1].steps == 4
    assert "val_loss" in fitted(BATCHES[:2], validation=(X, Y))[1].epochs[0]
    assert "batch axis" not in capfd.readouterr().err


def test_rows_may_be_ragged_and_batches_of_any_length():
    rows, labels = [[1, 2, 3], [4], [2, 2]], [0, 1, 0]
    for data in ((rows, labels), Stream([(np.array([row]), np.array([y])) for row, y in zip(rows, labels)])):
        model = nn.Sequential(nn.Embedding(rows=5, width=2), nn.GlobalAveragePooling())
        lithe.fit(model, lithe.Sgd(), lithe.sparse_cross_entropy, data, progress=False, **QUICK)
        table = model[0].embeddings.numpy()
        np.testing.assert_allclose(lithe.predict(model, rows, **QUICK), [table[row].mean(0) for row in rows], atol=1e-7)


def test_a_list_of_arrays_is_rows_as_in_a_tuple():
    rows = [np.ones((3, 2), np.float32), np.zeros((1, 2), np.float32)]
    assert lithe.predict(nn.GlobalAveragePooling(), rows, **QUICK).tolist() == [[1, 1], [0, 0]]


class Affine(nn.Module):
    def forward(self, x, scale=1, offset=0):
        return x * scale + offset


def test_fields_go_to_the_parameters_of_their_names():
    def predict(data, **options):
        return lithe.predict(Affine(), data, **options, **QUICK).numpy().tolist()

    assert predict({"offset": [1.0], "scale": [10.0], "x": [2.0]}) == [21]
    assert predict({"x": [2.0], "offset": [1.0]}) == [3]
    assert predict(({"offset": [1.0], "x": [2.0]}, [7])) == [3]
    assert predict({"a": [2.0], "b": [10.0]}) == [20]
    with pytest.raises(lithe.Error, match='no parameter "index".*"offset" not to'):
        predict({"x": [2.0], "offset": [1.0], "index": [0.0]})
    with pytest.raises(lithe.Error, match="could be an input or the labels"):
        predict(([2.0], [10.0]))
    assert predict(([2.0], [10.0]), inputs=["x0", "x1"]) == [20]


def test_predictions_may_be_the_one_tensor_in_a_nest():
    class Wrapped(nn.Module):
        def forward(self, x, hidden=None):
            return {"hidden": hidden, "logits": 2 * x}

    np.testing.assert_array_equal(lithe.predict(Wrapped(), X, **QUICK), 2 * X)
    with pytest.raises(lithe.Error, match="its dict holds 2"):
        lithe.predict(Wrapped(), {"x": X, "hidden": X}, **QUICK)


@pytest.mark.parametrize(("data", "options", "message"), [
    (iter(BATCHES), {}, "read only once"),
    (X, {}, "no labels"),
    ([X, Y], {}, "no labels"),
    ("train.csv", {}, "but got str"),
    (Stream([]), {}, "no elements"),
    (BATCHES[0][:1] + ({"x0": X}, Y), {}, 'two fields named "x0"'),
    (Stream(BATCHES), {"validation_fraction": 0.5}, "split the data first"),
    (Stream(BATCHES[:1] * 64 + [(X[:, :2], Y)]), {}, r"\[40, 2\], but was f32\[batch, 3\] in the first 64"),
])
def test_other_data_is_refused(data, options, message):
    with pytest.raises(lithe.Error, match=message):
        fitted(data, **options)
