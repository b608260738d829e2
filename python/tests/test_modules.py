"""Modules, layers and cells, supplied and written in Python."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

import lithe
from lithe import nn

ROWS = lithe.TensorSpec([None, 3], "float32")
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def traced(body, *specs, mode="training"):
    return lithe.function(body, input_signature=list(specs or [ROWS]), mode=mode, backend="interpreter")


def names(module):
    return [variable.name for variable in module.variables]


def scalar(value=1.0, **options):
    return lithe.Variable(np.float32(value), **options)


def test_the_tagger_learns_with_one_compile():
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = nn.Embedding(rows=9000, width=50)
            self.lstm = nn.Lstm(units=50, return_sequences=True)
            self.logits = nn.Dense(units=17)

        def forward(self, words):
            return self.logits(self.lstm(self.embedding(words)))

    model, adam = Tagger(), lithe.Adam(learning_rate=1e-3)
    rows = lithe.RaggedTensorSpec(["batch", lithe.Ragged("length")], "int32")

    @lithe.function(input_signature=[rows, rows], mode="training")
    def step(words, tags):
        loss = lithe.sparse_cross_entropy(tags, model(words))
        adam.minimize(loss, model)
        return loss

    losses = [float(step([[4, 8, 15], [16]], [[1, 2, 3], [0]])) for _ in range(3)]
    step([[1]], [[2]])
    assert losses[0] == pytest.approx(np.log(17), abs=0.05) and losses[0] > losses[1] > losses[2]
    assert step.compile_count == 1
    assert names(model) == ["embedding/embeddings", "lstm/kernel", "lstm/recurrent_kernel", "lstm/bias",
                            "logits/kernel", "logits/bias"]
    assert model.children == [model.embedding, model.lstm, model.logits]
    assert "  lstm: Lstm(units=50, return_sequences=True)\n" in repr(model)
    assert "logits" in model.summary()


def test_lists_tuples_and_dicts_name_their_parts_even_when_filled_later():
    model = nn.Module(name="net")
    model.pairs = [(scalar(), 3, scalar())]
    model.heads = {}
    model.heads["left"] = nn.Dropout()
    model.heads["noise"] = lithe.Generator(seed=3)
    assert names(model) == ["net/pairs/0/0", "net/pairs/0/2", "net/heads/noise", "net/heads/left/generator"]
    model.pairs = model.pairs[0][::-1]
    del model.heads
    assert names(model) == ["net/pairs/0", "net/pairs/2"]


def test_parts_take_any_name_and_a_call_any_arguments():
    class Imported(nn.Module):
        def forward(self, x, *, scale=None):
            return {"y": x * self.part("0").part("path") + self.part("name"), "scale": scale}

    model, child, tied = Imported(), nn.Module(), scalar(2)
    model.set_part("0", child)
    child.set_part("path", tied)
    model.set_part("forward", tied)
    model.set_part("name", scalar(1, trainable=False))
    assert sorted(names(model)) == ["0/path", "name"]
    assert [variable.name for variable in model.trainable_variables] == ["0/path"]
    assert model.find_variable("forward") is tied
    np.testing.assert_array_equal(traced(lambda x: model(x, scale="s")["y"])(X), 2 * X + 1)


def test_a_layer_that_two_models_share_is_trained_by_each_once():
    first, second, sgd = nn.Module(), nn.Module(), lithe.Sgd(learning_rate=1)
    first.dense = nn.Dense(units=1, use_bias=False, kernel_initializer=lithe.init.zeros())
    second.body = nn.Sequential(first.dense)
    second.again = first.dense
    traced(lambda x: sgd.minimize(lithe.reduce_sum(second.body(x)), second))(X)
    assert names(second) == ["dense/kernel"]
    np.testing.assert_array_equal(first.dense.kernel.read(), -X.sum(0)[:, None])


def test_a_model_that_becomes_a_part_goes_on_training_as_if_it_had_not():
    def train(adopt):
        encoder, adam, outer = nn.Sequential(nn.Dropout(), nn.Dense(units=1)), lithe.Adam(0.1), nn.Module()
        for _ in range(2):
            traced(lambda x: adam.minimize(lithe.square(encoder(x)).sum(), encoder))(X)
            outer.encoder = encoder if adopt else None
        return np.asarray(encoder[1].kernel.read()).tolist(), adam.variables[-1].name

    assert train(adopt=False)[0] == train(adopt=True)[0]
    assert train(adopt=True)[1] == "adam/encoder/1/bias/v"


def test_a_weight_is_tied_by_assignment():
    first, second = nn.Dense(units=3), nn.Dense(units=3)
    model = nn.Sequential(first, second)
    first.build(ROWS)
    second.kernel = first.kernel
    kernel = np.asarray(first.kernel.read())
    np.testing.assert_allclose(traced(model)(X), X @ kernel @ kernel, rtol=1e-5)
    assert names(model) == ["0/kernel", "0/bias", "1/bias"]


@pytest.mark.parametrize("change", [
    lambda model: setattr(model, "scale", scalar(5)),
    lambda model: setattr(model, "dense", nn.Dense(units=2)),
    lambda model: setattr(model.dense, "bias", lithe.Variable(np.ones(2, np.float32))),
    lambda model: model.set_part("offset", scalar(5)),
    lambda model: model.more.__setitem__(0, scalar(5)),
])
def test_rebinding_after_the_trace_is_noticed(change):
    model = nn.Module()
    model.scale, model.dense, model.more = scalar(), nn.Dense(units=2), [scalar()]
    model.set_part("offset", scalar())
    step = traced(lambda x: model.dense(x) * model.scale + model.part("offset") + model.more[0])
    step(X)
    change(model)
    with pytest.raises(lithe.Error, match="after"):
        step(X)


def test_a_layer_that_nothing_would_train_is_refused():
    stray, sgd = nn.Dense(units=1), lithe.Sgd()

    class Model(nn.Layer):
        def forward(self, x):
            return stray(x * self.weight("scale", [3]))

    model = Model()
    with pytest.raises(lithe.Error, match="not its own"):
        traced(lambda x: sgd.minimize(lithe.reduce_sum(model(x)), model))(X)


def test_a_layer_with_weights_a_mask_and_an_initialiser_of_its_own():
    class Scale(nn.Layer):
        def forward(self, x):
            count = lambda request: np.arange(*request.shape, dtype=request.dtype)  # noqa: E731
            return x * self.weight("scale", [x.shape[-1]], initializer=count)

        def output_mask(self, x, y):
            return x[:, 0] > 0

    class Doubled(nn.Activation):
        def forward(self, x):
            return 2 * super().forward(x)

    model = nn.Sequential(Doubled(lambda x: x + 1), Scale())
    y, mask = traced(lambda x: (model(x - 2).with_mask(None), model(x - 2).mask))(X)
    np.testing.assert_array_equal(np.asarray(y)[1], [0, 6, 16])
    assert np.asarray(mask).tolist() == [False, True]
    assert names(model) == ["1/scale"]


def test_a_cell_of_your_own_runs_both_ways_on_ragged_rows():
    class Sum(nn.Cell):
        def state_widths(self):
            return [1]

        def step(self, x, state):
            return [state[0] + x * self.weight("gain", [], initializer=lithe.init.ones())]

    both = nn.Bidirectional(nn.Rnn(Sum(), return_sequences=True), nn.Rnn(Sum(), return_sequences=True))
    run = traced(both, lithe.RaggedTensorSpec([None, lithe.Ragged(), 1], "float32"))
    assert run([[[1], [2]], [[5]]]).to_list() == [[[1, 3], [3, 2]], [[5, 5]]]
    assert names(both) == ["forward/gain", "backward/gain"]
    assert isinstance(both.forward_layer.cell, Sum)


def test_the_parts_of_a_supplied_layer_are_attributes_and_outlive_it():
    layer = nn.TransformerEncoderLayer(width=4, heads=2, feed_forward=5)
    layer.build(lithe.TensorSpec([None, None, 4], "float32"))
    hidden = layer.ffn0
    with pytest.raises(lithe.Error, match="ffn0"):
        layer.ffn0 = nn.Dense(units=5)
    del layer
    gc.collect()
    hidden.trainable = False
    assert isinstance(hidden, nn.Dense) and hidden.options["units"] == 5
    assert (hidden.kernel.shape, hidden.kernel.trainable) == ((4, 5), False)


def test_lora_lasts_as_long_as_its_base():
    model = nn.Sequential(nn.Dense(units=2))
    model.build(ROWS)
    nn.Lora(model, rank=1)
    gc.collect()
    model.build(ROWS)
    assert [variable.name for variable in model.trainable_variables] == ["lora/0.kernel.lora_a", "lora/0.kernel.lora_b"]
    model.lora = model.children[-1]
    model.lora.merge()
    saved = lithe.Checkpoint().add(model).save_to_buffer()
    assert sorted(lithe.parse_safetensors(saved).tensors) == ["0/bias", "0/kernel"]


class Mistake(Exception):
    pass


@pytest.mark.parametrize("where", ["forward", "initialiser", "activation", "cell"])
def test_an_exception_comes_out_as_itself_and_leaves_the_model_usable(where):
    failing = {where}

    def passing(place, value):
        if place in failing:
            raise Mistake(place)
        return value

    class Cell(nn.GruCell):
        def step(self, x, state):
            return passing("cell", super().step(x, state))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.Rnn(Cell(units=2))
            self.dense = nn.Dense(units=1, activation=lambda x: passing("activation", x),
                                  bias_initializer=lambda request: passing("initialiser", lithe.init.ones()(request)))

        def forward(self, x):
            return passing("forward", self.dense(self.rnn(x[:, None])))

    model = Model()
    with pytest.raises(Mistake, match=where):
        traced(model)(X)
    assert names(model) == []
    failing.clear()
    assert traced(model, lithe.TensorSpec([None, 2], "float32"))(X[:, :2]).shape == (2, 1)


def test_mistakes_say_what_to_write():
    class Forgetful(nn.Module):
        def __init__(self, assigns):
            self.size = 3
            if assigns:
                self.dense = nn.Dense(units=1)

    parent, child = nn.Module(), nn.Module()
    parent.child = child
    for mistake, message in [
        (lambda: Forgetful(True), r"super\(\).__init__\(\) first in Forgetful"),
        (lambda: Forgetful(False).variables, r"super\(\).__init__"),
        (lambda: setattr(parent, "other", Forgetful(False)), r"super\(\).__init__"),
        (lambda: setattr(child, "parent", parent), "weakref.proxy"),
        (lambda: setattr(parent, "path", scalar()), "set_part"),
        (lambda: traced(parent)(X), "must define the method forward"),
        (lambda: traced(nn.Layer())(X), "must define the method forward"),
        (lambda: nn.Dense(units=1)(X), "@lithe.function"),
        (lambda: nn.Dense(units="1"), "Dense: units: expected an int"),
        (lambda: traced(nn.Dropout(), mode=None)(X), 'trace with mode="training" or mode="inference"'),
        (lambda: nn.Sequential(nn.Flatten), "Flatten"),
        (lambda: traced(nn.Sequential(nn.Dense(units=1, activation="rel")))(X), r"in 0: .*rel"),
        (lambda: traced(lambda x: nn.Embedding(rows=1, width=1)(x))(X), r"test_modules.py:\d+"),
    ]:
        with pytest.raises(lithe.Error, match=message):
            mistake()
    child.parent = weakref.proxy(parent)
    assert parent.children == [child] and not hasattr(parent, "other")


def test_a_model_is_freed_even_through_cycles_with_its_own_methods():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.dense = nn.Dense(units=1, activation=self.activate)
            self.adam = lithe.Adam(schedule=self.activate)
            self.checkpoint = lithe.Checkpoint().add(self)

        def activate(self, x):
            return x

        def forward(self, x):
            return self.dense(x)

    model = Model()
    model.build(ROWS)
    references = [weakref.ref(model), weakref.ref(model.dense)]
    del model
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_exit_with_live_models_is_quiet():
    program = """
import lithe
from lithe import nn
model = nn.Sequential(nn.Bidirectional(nn.Lstm(units=2, activation=lambda x: x)), nn.Dense(units=1))
model.build(lithe.TensorSpec([None, None, 3], "float32"))
model.itself = lambda: model
kept = [lithe.Checkpoint().add(model), nn.Lora(model), lithe.schedule.warm_up(3, lambda step: step), model[0].children]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
