"""Branches, loops and gradients on nests."""

import dataclasses

import numpy as np
import pytest
from programs import floats, run

import lithe


@dataclasses.dataclass(frozen=True)
class State:
    total: object
    unused: object = None


def test_cond():
    def body(x):
        return lithe.cond(x.sum() > 0, lambda: {"a": x, "b": x[0]}, lambda: {"b": 7, "a": -x})

    assert lithe.nest.map(lithe.Tensor.to_list, run(body, np.array([1.0, 2]))) == {"a": [1, 2], "b": 1}
    assert lithe.nest.map(lithe.Tensor.to_list, run(body, np.array([-3.0]))) == {"a": [3], "b": 7}
    with pytest.raises(TypeError, match="on_false must have a tuple or list of 2 where it has a value"):
        run(lambda x: lithe.cond(x[0] > 0, lambda: (x, x), lambda: x), floats(1))


def test_while_loop():
    def body(x):
        _, state = lithe.while_loop((0, State(x)), lambda i, _: i < 3, lambda s: (s[0] + 1, State(s[1].total * 2)))
        grown = lithe.while_loop(x, lambda y: y.shape[0] < 5, lambda y: lithe.concat([y, y]), changing=[(0, 0)])
        return state, grown

    state, grown = run(body, np.array([1, 2], np.float32), backend="jit")
    assert (state.total.to_list(), state.unused, grown.shape) == ([8, 16], None, (8,))


def test_scans_and_arrays():
    @lithe.function(input_signature=[lithe.RaggedTensorSpec(["n", None], "float32")], backend="interpreter")
    def f(x):
        last, sums = lithe.ragged_scan(lithe.zeros([x.shape[0]]), x, lambda s, step: (s + step, {"sum": s + step}))
        start = lithe.TensorArrayExpr.growing("float32", [])
        array, nothing = lithe.scan(start, last, lambda seen, each: (seen.append(each), None), reverse=True)
        return sums["sum"], array, array[-1], nothing

    sums, array, final, nothing = f([[1, 2], [], [4]])
    assert (sums.to_list(), array.to_list(), float(final), nothing) == ([[1, 3], [], [4]], [4, 0, 3], 3, None)


def test_map_spreads_a_tuple():
    rows = lithe.RaggedTensorSpec(["batch", lithe.Ragged("length")], "float32")

    @lithe.function(input_signature=[rows, rows])
    def f(a, b):
        sums = lithe.map((a, b), lambda y, x: (y[None] * x[None]).sum() * x.shape[0])
        return lithe.reduce_sum(sums) / lithe.element_count(b)

    assert float(f([[1, 2], [], [3]], [[1, 1], [], [2]])) == 4


def test_gradients_take_the_form_of_their_sources():
    w = lithe.Variable(np.float32(3))

    def body(x):
        y = lithe.recompute(lambda: {"y": w * x**3})["y"]
        first = lithe.gradient(y, {"x": x, "w": [w]})
        return first, lithe.gradient(first["x"], x), lithe.vector_jacobian_product([y], [2 * x], x)

    result = lithe.nest.map(lithe.Tensor.to_list, run(body, np.array([1, 2], np.float32)))
    assert result == ({"x": [9, 36], "w": [9]}, [18, 36], [18, 144])


def test_custom_gradient():
    def body(x, y):
        out = lithe.custom_gradient({"x": x, "y": y}, (x * y, x), lambda g: {"y": None, "x": 5 * g[0] + g[1]})
        return lithe.gradient(out[0] + out[1] + lithe.stop_gradient(x), [x, y])

    assert [each.to_list() for each in run(body, floats(1), floats(1))] == [[6], [0]]


def test_an_exception_in_a_body_comes_out_as_itself():
    mine = KeyError("mine")

    def fail(*_):
        raise mine

    for body in (lambda x: lithe.cond(x[0] > 0, fail, fail), lambda x: lithe.map(x, fail), fail,
                 lambda x: lithe.scan(0, x, fail), lambda x: lithe.gradient(lithe.custom_gradient(x, x, fail), x)):
        with pytest.raises(KeyError) as error:
            run(body, floats(2))
        assert error.value is mine and not lithe.is_tracing()


def test_print_and_its_sink():
    lines = []
    lithe.set_print_sink(lines.append)
    try:
        run(lambda x: lithe.print("{} rows:", x.shape[0], x), np.array([1, 2]))
        lithe.set_print_sink(lambda line: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(lithe.print, floats(1))
    finally:
        lithe.set_print_sink(None)
    assert lines == ["2 rows: [1, 2]"]


@pytest.mark.parametrize("backend", ["jit", "interpreter"])
def test_a_tensor_arrays_error_in_a_map_names_its_row(backend):
    thirds = lithe.function(lambda rows: lithe.map(rows, lambda row: lithe.TensorArrayExpr.unstack(row).read(2)),
                            input_signature=[lithe.RaggedTensorSpec(["b", lithe.Ragged("n")])], backend=backend)
    with pytest.raises(lithe.Error, match=r"index 2 is out of range.*\n.*in row 2 of the Map at test_control_flow"):
        thirds(lithe.RaggedTensor.from_lengths(np.ones(8, np.float32), [3, 3, 2]))
