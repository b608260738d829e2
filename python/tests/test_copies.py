"""Pickles and deep copies of modules, optimisers and the like."""

import copy
import pickle

import numpy as np
import pytest
from programs import floats

import lithe
from lithe import nn

X = floats(2, 5, 4)
SPEC = lithe.TensorSpec([None, None, 4], "float32")
COPIES = pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = lithe.Variable(np.float32(2))
        self.noise, self.other_noise = self.add_generator(), lithe.Generator(3)
        self.first, self.second = nn.Dense(4, activation=self.bend), nn.Dense(4, kernel_initializer=lithe.init.zeros())
        self.second.borrowed = self.scale
        self.blocks = [nn.TransformerEncoderLayer(width=4, heads=2, feed_forward=8), nn.BatchNorm(), self.first]
        self.rest = nn.Sequential(nn.Bidirectional(nn.Lstm(3, return_sequences=True)), nn.Dropout(0.5))

    def bend(self, x):
        return lithe.tanh(x) * self.scale

    def forward(self, x):
        x = self.second(self.first(x)) + self.weight("offset", [4])
        for block in self.blocks:
            x = block(x)
        return self.rest(x) + self.noise.uniform([6]) + self.other_noise.uniform([6])


def trainer(model, optimizer):
    def step(x):
        loss = (model(x) ** 2).mean()
        optimizer.minimize(loss, model)
        return loss

    return lithe.function(step, input_signature=[SPEC], mode="training", backend="interpreter")


def facts(model):
    return [(each.name, each.trainable, each.numpy().tolist()) for each in model.variables]


@COPIES
def test_a_copy_goes_on_training_to_the_same_bits(duplicate):
    model = Model()
    adam = lithe.AdamW(0.1, schedule=lithe.schedule.warm_up(5), groups=[lithe.no_decay_on_biases_and_norms()])
    model.first.build(SPEC)
    model.second.kernel = model.first.kernel
    step = trainer(model, adam)
    step(X)
    adam.learning_rate = 0.05
    other, other_adam = duplicate(duplicate((model, adam)))
    assert facts(other) == facts(model) and other.second.kernel is other.first.kernel is not model.first.kernel
    other_step = trainer(other, other_adam)
    assert [float(step(X)) for _ in range(2)] == [float(other_step(X)) for _ in range(2)]
    assert facts(other) == facts(model)
    other_saved, saved = (lithe.Checkpoint().add(m).add(o) for m, o in [(other, other_adam), (model, adam)])
    assert other_saved.save_to_buffer() == saved.save_to_buffer()


@COPIES
def test_a_copy_freezes_and_thaws_as_its_original(duplicate):
    model = Model()
    model.seed = 7
    unbuilt = duplicate(model)
    for each in (model, unbuilt):
        each.build(SPEC)
    assert facts(unbuilt) == facts(model)
    model.trainable = False
    model.second.trainable = True
    other = duplicate(model)
    assert facts(other) == facts(model) and (other.trainable, other.second.trainable) == (False, True)
    model.trainable = other.trainable = True
    assert facts(other) == facts(model)


@COPIES
def test_a_copy_of_a_part_takes_the_name_of_its_new_place(duplicate):
    model = nn.Module()
    model.online = nn.Sequential(nn.Dense(2), nn.Gru(2))
    model.online.build(SPEC)
    model.target = duplicate(model.online)
    assert [(name.replace("online", "target"), *rest) for name, *rest in facts(model.online)] == facts(model.target)
    assert len(model.variables) == 2 * len(model.online.variables)


@COPIES
def test_other_objects(duplicate):
    vocabulary = duplicate(lithe.Vocabulary.from_tokens(["a", "b"], unknown_id=0))
    assert (vocabulary.tokens, vocabulary.id("c")) == (["a", "b"], 0)
    scaler = lithe.Standardizer.fit(X[0])
    assert duplicate(scaler).mean == scaler.mean
    metrics, loss = duplicate(([lithe.Accuracy()], lithe.Loss(lithe.sparse_cross_entropy, label_smoothing=0.1)))
    data = lithe.Dataset.from_tensors({"x": X[0], "label": np.zeros(5, np.int32)})
    history = lithe.fit(nn.Dense(2), lithe.Sgd(), loss, data, batch_size=5, metrics=metrics, progress=False,
                        callbacks=duplicate([lithe.EarlyStopping(monitor="loss")]), backend="interpreter")
    assert "accuracy" in history.epochs[0]


def test_what_a_copy_would_lose_is_refused():
    built, waiting = nn.Sequential(nn.Dense(2)), nn.Sequential(nn.Dense(2))
    built.build(SPEC)
    lithe.Checkpoint().add(waiting).restore_from_buffer(lithe.Checkpoint().add(built).save_to_buffer())
    lora = nn.Lora(built)
    for original, message in [(waiting, "not made yet"), (waiting[0], "not made yet"), (built[0], "Lora"),
                              (lora, "Lora"), (lithe.Checkpoint(), "cannot be pickled")]:
        with pytest.raises(lithe.Error, match=message):
            copy.deepcopy(original)
    with pytest.raises(lithe.Error, match="deepcopy"):
        copy.copy(built)
