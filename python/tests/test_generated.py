"""How generated functions take arguments, give results and describe themselves."""

import inspect
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest

import lithe
from lithe import nn

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def run(body, *arguments):
    return lithe.function(body, backend="interpreter")(*(arguments or [X]))


def test_options_are_keywords_and_enums_are_strings():
    np.testing.assert_array_equal(run(lambda x: lithe.reduce_sum(x, axes=1, keepdims=True)), [[3], [12]])
    np.testing.assert_array_equal(run(lambda x: lithe.reduce_sum(x, (0, np.int64(1)))), 15)
    for padding in ("same", lithe.Padding.SAME):
        pooled = run(lambda x, padding=padding: lithe.max_pool(x[..., None], window=2, padding=padding))
        np.testing.assert_array_equal(np.asarray(pooled)[..., 0], [[1, 2], [4, 5]])
    assert nn.Conv2D(4, 3, padding="same").options["padding"] is lithe.Padding.SAME


def test_several_results_are_a_named_tuple():
    values, indices = top = run(lambda x: lithe.top_k(x, 1))
    assert isinstance(top, lithe.TopKResult) and top.values is values
    np.testing.assert_array_equal(indices, [[2], [2]])


def test_overloads_are_chosen_by_count_name_and_type():
    assert np.asarray(run(lambda x: lithe.range(3))).tolist() == [0, 1, 2]
    assert np.asarray(run(lambda x: lithe.range(1, 6, delta=2))).tolist() == [1, 3, 5]
    assert np.asarray(run(lambda x: lithe.pad(x[0], [(1, 0)], 7))).tolist() == [7, 0, 1, 2]
    assert np.asarray(run(lambda x: lithe.pad(x[0], [(1, 0)], "reflect"))).tolist() == [1, 0, 1, 2]
    generator = lithe.Generator(seed=1)
    assert np.all(run(lambda x: generator.bernoulli(x.shape, 1.0)))
    np.testing.assert_array_equal(run(lambda x: generator.bernoulli(lithe.DrawShape.like(x), lithe.sign(x))), X > 0)


def test_python_functions_take_and_give_structs_and_objects():
    embedding, block = nn.Embedding(rows=7, width=4), nn.TransformerEncoderLayer(4, 2, 3, rotary={})

    def cached(tokens, state):
        cache = lithe.KeyValueCache(tokens, state, 8)
        return lithe.DecodeStep(embedding.attend(block(embedding(tokens), causal=True, cache=cache)), cache.state)

    prompt = np.array([[1, 5]], np.int32)
    tokens = run(lambda x: lithe.generate(x, 3, cached), prompt).tokens.to_list()[0]
    logits = run(lambda x: embedding.attend(block(embedding(x), causal=True)), np.array([[1, 5, *tokens]], np.int32))
    assert np.asarray(logits)[0, 1:-1].argmax(-1).tolist() == tokens


@pytest.mark.parametrize("body, kind, message", [
    (lambda x: lithe.softmax(x, axis=1.5), TypeError, r"softmax: axis: expected an int, got float 1\.5"),
    (lambda x: lithe.softmax(x, axis=2**40), ValueError, "axis: .* too large"),
    (lambda x: lithe.reduce_sum(x, keepdims="no"), TypeError, "keepdims: expected True or False"),
    (lambda x: lithe.reduce_sum(x, "all"), TypeError, "axes: expected int"),
    (lambda x: lithe.leaky_relu(x, alpha=x), TypeError, "alpha: expected a Python number"),
    (lambda x: lithe.max_pool(x, window=2, padding="full"), ValueError, "padding: expected one of 'valid', 'same'"),
    (lambda x: lithe.transpose(x, 1, 0), TypeError, "no form of transpose"),
    (lambda x: lithe.transpose(x, [0, 0]), ValueError, r"^test_generated.py:\d+: Transpose"),
    (lambda x: lithe.matmul(x, x), ValueError, r"^test_generated.py:\d+: Matmul"),
    (lambda x: nn.MultiHeadAttention(rotary={"bass": 1}), TypeError, "rotary: RotaryOptions has no field 'bass'"),
    (lambda x: nn.Dense(kernel_initializer=3), TypeError, "kernel_initializer: expected a function"),
    (lambda x: lithe.Checkpoint().add(x), TypeError, "expected a lithe.Stateful"),
])
def test_a_bad_argument_is_named(body, kind, message):
    with pytest.raises(kind, match=message) as raised:
        run(body)
    assert isinstance(raised.value, lithe.Error)


def test_an_op_outside_a_trace_says_what_to_do():
    with pytest.raises(lithe.Error, match="lithe.tanh .*@lithe.function"):
        lithe.tanh(X)


def test_signatures_and_docstrings_follow_the_headers():
    parameters = inspect.signature(lithe.cumsum).parameters
    assert [(each.name, each.default) for each in parameters.values()][1:] == [
        ("axis", 0), ("exclusive", False), ("reverse", False)]
    assert "Running sums" in lithe.cumsum.__doc__ and "reverse: Whether it runs from the end." in lithe.cumsum.__doc__
    assert "By default init.glorot_uniform()" in nn.Dense.__doc__
    assert "transpose(x, permutation)" in lithe.transpose.__doc__
    assert repr(lithe.Adam(learning_rate=0.5)) == "Adam(learning_rate=0.5)"


def test_readers_take_paths_and_bytes(tmp_path):
    (tmp_path / "t.csv").write_text("a;label\n1,5;é\n")
    table = lithe.read_table_csv(tmp_path / "t.csv", separator=";", decimal_mark=",")
    assert (table.labels, np.asarray(table.features).tolist()) == (["é"], [[1.5]])
    np.testing.assert_array_equal(lithe.parse_npy(lithe.serialize_npy(X)), X)
    with pytest.raises(FileNotFoundError):
        lithe.read_conll(tmp_path / "none")


def test_mypy_accepts_a_typed_program_and_finds_its_mistakes(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text("""\
import lithe
from lithe import nn

class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Dense(units=3, activation="relu"), nn.Bidirectional(nn.Lstm(units=2)))

    def forward(self, x: lithe.Expr) -> lithe.Expr:
        return lithe.top_k(lithe.reduce_sum(self.body(x), [1], keepdims=True), 1).values

def train(data: lithe.Dataset) -> list[float]:
    adam = lithe.Adam(1e-3, schedule=lithe.schedule.cosine(9))
    return lithe.fit(Model(), adam, lithe.cross_entropy, data, checkpoints={"keep": 2}).curve("loss")

nn.Dense(unit=3)
lithe.init.normal(stddev="1")
""")
    environment = {**os.environ, "MYPYPATH": str(pathlib.Path(lithe.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    report = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["16", "17"], report
