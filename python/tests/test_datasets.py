"""Datasets whose steps are written in Python."""

import numpy as np
import pytest

import lithe

ROWS = {"x": lithe.TensorSpec([None], "int32"), "y": lithe.TensorSpec([], "float32")}


def rows(epoch):
    reused = np.zeros(4, np.int32)
    for i in range(4):
        reused[:] = i
        yield reused[:i], epoch


def column(elements, name):
    return [element[name].to_list() for element in elements]


def test_a_generator_feeds_a_function():
    batches = lithe.Dataset.from_generator(ROWS, rows).ragged_batch(3).prefetch()
    assert column(batches, "x") == [[[], [1], [2, 2]], [[3, 3, 3]]]
    f = lithe.function(lambda x, y: x.sum(1).astype("float32") + y, input_signature=batches.signature())
    assert [f(batch).to_list() for batch in batches.iterate(epoch=2)] == [[2, 3, 6], [11]]


def test_steps():
    reused = np.zeros(1, np.int64)

    def double(element):
        reused[0] = 2 * element["x"]
        return {"x": reused}

    numbers = lithe.Dataset.from_tensors({"x": np.arange(6)})
    assert column(numbers.filter(lambda each: each["x"] % 2).map(double).batch(3), "x") == [[[2], [6], [10]]]
    assert column(numbers.window(2, shift=3), "x") == [[0, 1], [3, 4]]
    first, rest = numbers.shuffle(seed=1).split(0.5)
    assert len(first) == 3 and sorted(column([*first, *rest], "x")) == list(range(6))
    padded = lithe.Dataset.from_generator(ROWS, rows).take(2).padded_batch(2, padding={"x": -1})
    assert (column(padded, "x"), column(padded, "x_mask")) == ([[[-1], [1]]], [[[False], [True]]])
    with pytest.raises(ValueError):
        numbers.batch(0)


class Mine(Exception):
    pass


def fail(*_):
    raise Mine


def fail_later():
    yield [1], 0
    raise Mine


@pytest.mark.parametrize("make", [
    lambda: lithe.Dataset.from_generator(ROWS, fail),
    lambda: lithe.Dataset.from_generator(ROWS, fail_later),
    lambda: lithe.Dataset.from_generator(ROWS, rows).map(fail),
    lambda: lithe.Dataset.from_generator(ROWS, rows).map(fail, ROWS),
    lambda: lithe.Dataset.from_generator(ROWS, rows).filter(fail),
])
@pytest.mark.parametrize("then", [lambda data: data, lambda data: data.prefetch(), lambda data: data.split(0.5)[0]])
def test_an_exception_comes_out_as_itself(make, then):
    with pytest.raises(Mine):
        list(then(make()))


def test_a_wrong_element_names_its_field():
    with pytest.raises(TypeError, match='field "x".*astype'):
        list(lithe.Dataset.from_generator(ROWS, lambda: [{"x": np.zeros(1), "y": 0}]))


def test_a_checkpoint_keeps_the_position(tmp_path):
    data = lithe.Dataset.from_generator(ROWS, rows).prefetch()
    first, second = iter(data), iter(data)
    next(first), next(first)
    lithe.Checkpoint().add("data", first).save(tmp_path / "position")
    lithe.Checkpoint().add("data", second).restore(tmp_path / "position")
    assert column(second, "x") == [[2, 2], [3, 3, 3]]


def test_a_stray_stop_iteration_is_not_the_end():
    data = lithe.Dataset.from_tensors({"x": [1, 2]}).filter(lambda fields: next(iter(())))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(data)
