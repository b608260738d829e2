"""lithe.function: arguments, results, retraces, rebinding, exports and profiles."""

import collections
import copy
import ctypes
import dataclasses
import functools
import gc
import pathlib
import subprocess
import types
import weakref

import numpy as np
import pytest
from programs import VECTOR, floats, line

import lithe

SCALAR = lithe.TensorSpec([], "float32")
Pair = collections.namedtuple("Pair", "first second")
interpreted = functools.partial(lithe.function, backend="interpreter")
ONE = np.ones(1, np.float32)


@dataclasses.dataclass
class Batch:
    x: object
    more: object


def lists(result):
    return lithe.nest.map(lithe.Tensor.to_list, result)


def test_one_compile_for_all_sizes_and_forms_of_call():
    @lithe.function(input_signature=[VECTOR, SCALAR])
    def f(x, scale=2.0, unused="text"):
        """Scales."""
        return x * scale

    # The second time, no Python code runs.
    for _ in range(2):
        assert lists([f(ONE), f([], 3), f(ONE, scale=4), f(scale=5.0, x=[1, 2]), f({"x": ONE, "scale": 6}),
                      f({"x": ONE, "other": 0})]) == [[2], [], [4], [5, 10], [6], [2]]
    assert (f.trace_count, f.compile_count, f.__doc__) == (1, 1, "Scales.")
    assert repr(f) == "<lithe.Function f(x: f32[n], scale: f32[]) -> (f32[n])>"
    for args, kwargs in [((), {}), ((ONE, 1, 2), {}), ((ONE,), {"x": ONE}), ((ONE,), {"unused": 1})]:
        with pytest.raises(TypeError, match="do not fit the signature"):
            f(*args, **kwargs)


@pytest.mark.parametrize("signature", [None, [Batch(VECTOR, {"a": [VECTOR, None], "b": Pair(VECTOR, VECTOR)})]])
def test_nests(signature):
    @interpreted(input_signature=signature)
    def f(batch):
        return Batch([batch.x, None], {"sum": Pair(batch.more["a"][0] - batch.more["b"].second, "text"), 3: ()})

    for k in (1, 2):
        result = f(Batch(ONE, {"b": Pair(ONE, k * ONE), "a": [5 * ONE, None]}))
        assert lists(result) == Batch([[1], None], {"sum": Pair([5 - k], "text"), 3: ()})
    assert f.trace_count == 1


def test_no_signature_relaxes_dims():
    f = interpreted(lambda x: x.sum(0))
    assert f.trace_count == 0
    for rows in (2, 3, 4, 0, 9):
        np.testing.assert_allclose(f(floats(rows, 3)), floats(rows, 3).sum(0), atol=1e-6)
    assert f([[1, 2]]).dtype == np.int64
    assert f.retrace_reasons[0] == 'argument "x": f32[2, 3] to f32[3, 3]' and f.trace_count == 3


def test_a_body_that_needs_static_sizes_gets_them():
    f = interpreted(lambda x: [row for row in x])
    assert [len(f(floats(n))) for n in (2, 3, 2, 3)] == [2, 3, 2, 3]


def test_numbers_cause_no_retrace_and_take_the_type_that_they_meet():
    @interpreted
    def f(x, k, rate=0.1):
        return x[:k] * (1 - rate) + k, lithe.zeros([k]), lithe.gradient(x * (2 * rate), rate)

    for x in (np.ones(3, np.float32), np.ones(3)):
        for k, options in [(1, {}), (2, {"rate": 0.3}), (3, {}), (np.int32(0), {"rate": np.float64(1e-9)})]:
            y, zeros, slope = f(x, k, **options)
            np.testing.assert_array_equal(y, x[:k] * (1 - float(options.get("rate", 0.1))) + int(k), strict=True)
            assert (len(zeros), float(slope)) == (k, 6)
    assert f.trace_count == 2
    g = interpreted(lambda x, k: (lithe.select(x > k, lithe.maximum(k, x), k), lithe.cast(k, "float64")))
    assert lists([g(ONE, 2), g(np.array([0.0, 1]), 0.1)]) == [([2], 2), ([0.1, 1], 0.1)]
    with pytest.raises(ValueError, match="does not fit in int32"):
        interpreted(lambda x, k: x + k)(np.zeros(1, np.int32), 2**40)


def test_other_arguments_choose_a_trace():
    @interpreted
    def f(x, w, double=False, axis=0, **options):
        return (x * (2 if double else 1) + w).sum(axis) * len(options.get("text", "a"))

    a, b = lithe.Variable(ONE), lithe.Variable(2 * ONE)
    for _ in range(2):
        assert lists([f(ONE, a), f(ONE, b), f(ONE, a, True), f(ONE, a, text="abc")]) == [2, 3, 3, 6]
    assert f.trace_count == 4


class Counter:
    def __init__(self, start):
        self.total = lithe.Variable(np.float32(start))

    @interpreted(input_signature=[SCALAR])
    def add(self, amount):
        self.total.assign_add(amount)
        return self.total


def test_each_object_has_its_own_method():
    a, b = Counter(0), Counter(10)
    assert lists([a.add(1), b.add(1), a.add(amount=2)]) == [1, 11, 3] and a.add.compile_count == 1
    shallow, deep = copy.copy(a), copy.deepcopy(a)
    shallow.total = lithe.Variable(np.float32(20))
    assert lists([shallow.add(1), deep.add(1), a.add(2)]) == [21, 4, 5]
    gone = weakref.ref(b)
    del b
    gc.collect()
    assert gone() is None


def test_a_module_whose_forward_is_a_function():
    class Model(lithe.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = [lithe.nn.Dense(units=2)]

        @interpreted
        def forward(self, x):
            return self.layers[0](x)

    model = Model()
    assert model(floats(3, 1)).shape == (3, 2) and [each.name for each in model.variables][0] == "layers/0/kernel"
    model.layers[0] = lithe.nn.Dense(units=2)
    with pytest.raises(lithe.Error, match="`self.layers.*` was rebound"):
        model(floats(3, 1))


def test_nested_calls():
    counter = Counter(0)
    mode = interpreted(lambda x: x + (1 if lithe.current_mode() == "training" else 0))
    f = interpreted(lambda x: mode(counter.add(x[0]) + counter.add(1)), input_signature=[VECTOR], mode="training")
    assert float(f([2])) == 6 and f.variables[0] is counter.total and counter.add.compile_count == 0


def test_variables_are_made_outside_or_on_purpose():
    with pytest.raises(lithe.Error, match="VariableCreationScope"):
        interpreted(lambda: lithe.Variable(ONE))()

    @interpreted
    def f():
        with lithe.VariableCreationScope():
            made = lithe.Variable(0 * ONE)
            made.assign(interpreted(lambda x: x + 1)(np.asarray(made)))
        made.assign_add(1)
        return made

    assert lists([f(), f()]) == [[2], [3]]


def test_rebinding_a_captured_name_is_an_error():
    w, rate, calls = lithe.Variable(ONE), 0.5, 0

    def helper(x):
        nonlocal calls
        calls += 1
        return x * w * rate

    f = interpreted(lambda x: helper(x))
    f(ONE)
    rate, calls = float("0.5"), 0
    assert lists([f(ONE), f(ONE)]) == [[0.5], [0.5]]
    rate = 2.0
    with pytest.raises(RuntimeError, match=line(1) + " `rate` was rebound"):
        f(ONE)
    f.reset()
    assert f(ONE).to_list() == [2]
    w = lithe.Variable(ONE)
    with pytest.raises(lithe.Error, match=r"w.assign\(value\)"):
        f(ONE)
    w = None
    assert f(ONE).to_list() == [2]


@pytest.mark.parametrize("change", [
    lambda model: setattr(model.counters[0], "total", lithe.Variable(1.0)), lambda model: model.counters.pop(),
    lambda model: model.options.update(rate=3), lambda model: setattr(model, "shift", (1,)),
    lambda model: model.scales.reverse(),
])
def test_rebinding_inside_an_object_is_an_error(change):
    model = types.SimpleNamespace(counters=[Counter(0)], options={"rate": 2, "epoch": 0}, shift=(0,), note=0)
    model.scales = [1, 2]
    f = interpreted(lambda: model.counters[0].add(model.options["rate"]) * model.scales[0] + model.shift[0])
    f()
    model.note = model.options["epoch"] = 1
    assert float(f()) == 4
    change(model)
    with pytest.raises(lithe.Error, match="`model.*` was rebound"):
        f()


@pytest.mark.parametrize("change", [
    lambda model: setattr(model, "activation", lithe.relu), lambda model: model.steps.append(lithe.exp),
    lambda model: model.steps.__setitem__(0, lambda x: x), lambda model: setattr(model, "table", [2.0] * 20),
    lambda model: setattr(model, "options", {"keepdims": False}), lambda model: model.rates.update(first=3),
    lambda model: model.scales.__setitem__(1, 3), lambda model: model.layers.add(lithe.nn.Activation("relu")),
])
def test_rebinding_functions_and_tables_is_an_error(change):
    model = types.SimpleNamespace(
        activation=lithe.tanh, steps=[lithe.abs], table=[1.0] * 20, options={"keepdims": True}, rates={"first": 2},
        scales=[1, 2], layers=lithe.nn.Sequential(lithe.nn.Activation("tanh")), log=[0], counts={"traces": 0})

    def body(x):
        model.log.append(1)
        model.counts["traces"] += 1
        for step in model.steps:
            x = step(x)
        results = {}
        results["sum"] = (model.activation(x) * model.table).sum(**model.options) * model.rates["first"]
        return results, model.layers(x) * model.scales[1], [x for _ in model.log]

    f = interpreted(body)
    f(ONE)
    f(np.ones(20, np.float32))
    model.log, model.counts["traces"] = [], 0
    f(ONE)
    change(model)
    with pytest.raises(lithe.Error, match="model.* was rebound"):
        f(ONE)


def test_captured_data_is_watched_as_a_whole_and_weights_one_by_one():
    examples = [{"size": i, "words": [1, 2]} for i in range(1000)]
    weights = [{"size": 1, "w": lithe.Variable(1.0)} for _ in range(40)]
    f = interpreted(lambda: weights[39]["w"] * len(examples) + examples[0]["size"])
    f()
    assert sum(binding.label.startswith("examples") for binding in f._traces[0].bindings) == 1
    examples, earlier = [], examples
    with pytest.raises(lithe.Error, match="`examples` was rebound"):
        f()
    examples, weights[39]["w"] = earlier, lithe.Variable(2.0)
    with pytest.raises(lithe.Error, match="`weights.*` was rebound"):
        f()


def test_a_failed_call_changes_nothing_and_names_its_line(tmp_path):
    total = lithe.Variable("total", 0.0)

    @lithe.function(input_signature=[VECTOR, {"at": lithe.TensorSpec([], "int32")}])
    def step(x, where):
        total.assign_add(1)
        return x[where["at"]], total

    place = line(-2)
    with pytest.raises(IndexError, match=place):
        step(ONE, {"at": 1})
    assert lists(step(ONE, {"at": 0})) == (1, 1)

    lithe.export({"step": step}, tmp_path / "step.lithe")
    loaded = lithe.load(tmp_path / "step.lithe")
    with pytest.raises(IndexError, match=place):
        loaded["step"](ONE, 1)
    assert lists(loaded["step"]([3, 4], where_at=1)) == (4, 2)
    assert (list(loaded), float(loaded.get_variable("total")), float(total)) == (["step"], 2, 1)
    with pytest.raises(KeyError, match="'step'"):
        loaded["other"]
    with pytest.raises(FileNotFoundError):
        lithe.load(tmp_path / "absent.lithe")


def test_a_speedup_is_predicted_and_errors_pass_through():
    double = lithe.function(lambda x: x * 2)
    x = np.ones(100_000, np.float32)
    few, many = lithe.predict_speedup(lambda: double(x), [2, 32], rounds=1)
    assert (few.threads, many.threads) == (2, 32)
    assert many.seconds / many.speedup == pytest.approx(sum(entry.predicted_seconds for entry in many.entries))
    assert "A prediction for 32 threads" in str(many) and "test_functions.py" in many.table()
    with pytest.raises(ZeroDivisionError):
        lithe.predict_speedup(lambda: 1 / 0)
    with pytest.raises(lithe.Error, match="from 1 to"):
        lithe.predict_speedup(lambda: double(x), [2**40])


def test_profiler_and_limits(tmp_path):
    f = lithe.function(lambda x: lithe.tanh(x[:, None] * x), input_signature=[VECTOR])
    with lithe.Profiler() as profiler:
        f(floats(300)), f(floats(300))
    f(floats(300))
    assert [(it.line + ":", it.runs) for it in profiler.entries() if it.line != "(runtime)"] == [(line(-4), 2)]
    profiler.write_chrome_trace(tmp_path / "trace.json")
    lithe.set_memory_limit(1 << 20)
    try:
        with pytest.raises(MemoryError):
            f(floats(1000))
    finally:
        lithe.set_memory_limit(0)


def test_a_c_function_is_an_op(tmp_path):
    (tmp_path / "op.c").write_text("""
        #include "lithe/c_op.h"
        int triple(const lithe_op_call* call) {
          for (int64_t i = 0; i < call->inputs[0].count; ++i)
            ((float*)call->outputs[0].data)[i] = 3 * ((float*)call->inputs[0].data)[i];
          return 0;
        }""")
    headers = pathlib.Path(__file__).parents[2] / "runtime/include"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", headers, tmp_path / "op.c", "-o", tmp_path / "op.so"], check=True)
    lithe.register_custom_op("triple", ctypes.CDLL(str(tmp_path / "op.so")).triple)

    @lithe.function(input_signature=[VECTOR])
    def f(x):
        [y] = lithe.custom_op("triple", [x], [lithe.CustomOutput(x.dtype, x.shape)],
                              gradient=lambda inputs, outputs, cotangents: [3 * cotangents[0]])
        return y, lithe.gradient(y * y, x)

    assert lists(f([1, 2])) == ([3, 6], [18, 36])


def test_an_int_shares_the_trace_of_a_parameter_that_is_declared_a_float():
    @lithe.function
    def affine(x, scale: float, offset=0.0):
        return x * scale + offset

    x = np.float32([2])
    calls = [(1, 0), (1.5, 0.5), (3, 1), (3, 2), (np.int32(2), 0.25)]
    assert [affine(x, *each).item() for each in calls] == [2, 3.5, 7, 8, 4.25]
    assert affine.trace_count == 1
