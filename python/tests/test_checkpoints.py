"""Checkpoints, within Python and between the two languages."""

import os
import subprocess

import numpy as np
import pytest

import lithe
from lithe import nn


class Tagger(nn.Module):
    """As in checkpoint_peer.cc."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(rows=9, width=4)
        self.blocks = [nn.TransformerEncoderLayer(width=4, heads=2, feed_forward=3, dropout=0.2)]
        self.gru = nn.Bidirectional(nn.Gru(units=2, return_sequences=True))
        self.head = nn.Sequential(nn.Dropout(rate=0.3), nn.Dense(units=3, name="logits"))

    def forward(self, words):
        return self.head(self.gru(self.blocks[0](self.embedding(words))))


def step_in_python(out, source=None):
    model, adam = Tagger(), lithe.Adam(learning_rate=0.1)
    checkpoint = lithe.Checkpoint().add(model).add(adam)
    if source:
        checkpoint.restore(source)

    @lithe.function(input_signature=[lithe.TensorSpec([None, None], "int32")], mode="training", backend="interpreter")
    def step(words):
        adam.minimize(lithe.sparse_cross_entropy(words % 3, model(words)), model)

    step([[4, 8], [1, 5]])
    checkpoint.save(out)


def step_in_cpp(out, source=None):
    subprocess.run([os.environ["LITHE_CHECKPOINT_PEER"], out, *([source] if source else [])], check=True)


def tensors(path):
    return {name: np.asarray(value).tolist() for name, value in lithe.read_safetensors(path).tensors.items()}


@pytest.mark.skipif("LITHE_CHECKPOINT_PEER" not in os.environ, reason="ctest builds and names the C++ program")
def test_a_run_has_the_same_bits_in_either_language_and_moves_between_them(tmp_path):
    step_in_python(tmp_path / "p")
    step_in_cpp(tmp_path / "c")
    assert "blocks/0/self/query/kernel" in tensors(tmp_path / "p")
    assert tensors(tmp_path / "p") == tensors(tmp_path / "c")
    step_in_cpp(tmp_path / "pc", tmp_path / "p")
    step_in_python(tmp_path / "cp", tmp_path / "c")
    assert tensors(tmp_path / "pc") == tensors(tmp_path / "cp") != tensors(tmp_path / "p")
    assert tensors(tmp_path / "pc")["adam/iterations"] == 2


def saved_names(*parts):
    checkpoint = lithe.Checkpoint()
    for part in parts:
        checkpoint.add(part)
    return sorted(lithe.parse_safetensors(checkpoint.save_to_buffer()).tensors)


def test_a_shared_part_is_saved_once_under_its_place_in_what_is_saved():
    first, second = nn.Module(), nn.Module()
    first.encoder = nn.Dense(units=2, use_bias=False)
    first.again = first.encoder
    first.scale = first.tied = lithe.Variable(np.float32(2))
    second.body, second.factor = first.encoder, first.scale
    first.encoder.build(lithe.TensorSpec([None, 3], "float32"))
    assert saved_names(first) == ["encoder/kernel", "scale"]
    assert saved_names(second) == ["body/kernel", "factor"]


@pytest.mark.parametrize("how", ["adopted later", "shared"])
def test_a_restore_before_the_first_trace_reaches_a_layer_that_moves(how):
    spec, trained = lithe.TensorSpec([None, 3], "float32"), nn.Dense(units=2, bias_initializer=lithe.init.ones())
    trained.build(spec)
    fresh, owner, user = nn.Dense(units=2), nn.Module(), nn.Module()
    if how == "shared":
        owner.a = user.b = fresh
        lithe.Checkpoint().add(user).restore_from_buffer(lithe.Checkpoint().add("b", trained).save_to_buffer())
    else:
        lithe.Checkpoint().add(fresh).restore_from_buffer(lithe.Checkpoint().add(trained).save_to_buffer())
        owner.a = fresh
    fresh.build(spec)
    assert fresh.bias.name == "a/bias"
    assert np.asarray(fresh.bias.read()).tolist() == [1, 1]


def test_a_checkpoint_keeps_its_parts_alive_and_sees_later_ones():
    model = nn.Module()
    model.items = []
    checkpoint = lithe.Checkpoint().add(model).add("mean", lithe.RunningMean())
    model.items.append(lithe.Variable(np.float32(1)))
    del model
    assert "items/0" in saved_names(checkpoint)


def test_state_of_your_own():
    class Notes(lithe.Stateful):
        def __init__(self, data):
            super().__init__()
            self.data = data

        def list_state(self, state):
            state.add_bytes("notes", self.data, lambda saved: lambda: setattr(self, "data", saved))

    notes = Notes(b"")
    saved = lithe.Checkpoint().add(Notes(b"\xff\x00a")).save_to_buffer()
    report = lithe.Checkpoint().add(notes).restore_from_buffer(saved)
    assert (notes.data, report.loaded) == (b"\xff\x00a", ["notes"])


def test_a_partial_restore_and_a_manager(tmp_path):
    words = lithe.Vocabulary.build([["a", "b", "a"]])
    manager = lithe.CheckpointManager(lithe.Checkpoint().add("words", words), tmp_path, keep=1)
    manager.save()
    path = manager.save()
    assert manager.paths() == [path]
    restored = lithe.Vocabulary()
    checkpoint = lithe.Checkpoint().add("words", restored).add(lithe.Sgd())
    with pytest.raises(lithe.Error, match="sgd"):
        checkpoint.restore(path)
    assert checkpoint.restore(path, **lithe.PARTIAL_RESTORE).missing
    assert restored.tokens == ["<pad>", "<unk>", "a", "b"]
    assert restored.decode(restored.encode([["b", "?"], []])) == [["b", "<unk>"], []]


def test_import_pytorch(tmp_path):
    weight = np.arange(6, dtype=np.float32).reshape(2, 3)
    lithe.write_safetensors(tmp_path / "w", lithe.Safetensors({"head.weight": weight}))
    model = nn.Sequential(nn.Dense(units=2, use_bias=False, name="logits"))
    model.build(lithe.TensorSpec([None, 3], "float32"))
    assert lithe.import_pytorch(tmp_path / "w", model, {"logits": "head"}).loaded == ["logits/kernel"]
    np.testing.assert_array_equal(model.logits.kernel.read(), weight.T)
