"""Specs, host values, and what a call takes for them."""

import copy
import pickle

import numpy as np
import pytest
from programs import VECTOR, floats

import lithe


def identity(spec):
    return lithe.function(lambda x: x, input_signature=[spec], backend="interpreter")


def test_specs():
    spec = lithe.TensorSpec(["batch", None, 3], np.float32, name="x")
    assert str(spec) == "f32[batch, ?, 3]"
    assert repr(spec) == "TensorSpec(['batch', None, 3], 'float32', name='x')"
    assert pickle.loads(pickle.dumps(spec)) == spec != spec.with_name("y")
    assert lithe.RaggedTensorSpec([None, None, 2], "int32") == lithe.RaggedTensorSpec([None, lithe.Ragged, 2], "i32")


@pytest.mark.parametrize("shape, dtype, builtin", [
    ([-1], "float32", ValueError), ([1.5], "float32", TypeError), ([1], "float16", TypeError), ([1], None, TypeError),
    ("float32", [1], TypeError), ([lithe.Ragged("n")], "int32", ValueError),
])
def test_bad_specs(shape, dtype, builtin):
    with pytest.raises(builtin) as error:
        lithe.TensorSpec(shape, dtype)
    assert isinstance(error.value, lithe.Error)


def test_contiguous_data_is_shared_in_both_directions():
    array = floats(3, 4)
    tensor = lithe.Tensor(array)
    assert np.shares_memory(array, np.asarray(tensor)) and np.shares_memory(array, np.from_dlpack(tensor))
    assert np.shares_memory(array, lithe.RaggedTensor.from_lengths(array, [1, 2]).values)


def test_an_axis_that_a_tensor_lacks_is_an_error():
    x = lithe.Tensor(np.zeros((2, 3), np.float32))
    assert (x.dim(0), x.dim(-1)) == (2, 3)
    with pytest.raises(lithe.errors.OutOfRangeError, match=r"axis 2 is out of range for f32\[2, 3\]"):
        x.dim(2)


def test_a_view_keeps_its_memory():
    view = np.asarray(identity(VECTOR)(np.arange(100_000, dtype=np.float32)))
    identity(VECTOR)(np.zeros(100_000, np.float32))
    assert view[-1] == 99_999


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize("change", [
    np.asfortranarray, unaligned, lambda x: x[::-1, ::2], lambda x: x.astype(">f4"), lambda x: x[:0],
    lambda x: np.broadcast_to(x[0], x.shape), lambda x: x.astype(np.dtype("f4").newbyteorder("<")),
])
def test_any_layout_gives_the_values(change):
    f = identity(lithe.TensorSpec([None, None], "float32"))
    f(floats(3, 4))
    array = change(floats(3, 4))
    np.testing.assert_array_equal(f(array), array)


def test_dlpack_lists_and_numbers():
    f = identity(lithe.TensorSpec([None, 2], "float32"))
    array = floats(2, 3).T
    for given in (OnlyDlpack(array), array.tolist(), list(array), lithe.Variable(array)):
        np.testing.assert_array_equal(f(given), array)
    assert f([]).shape == (0, 2)
    scalar = identity(lithe.TensorSpec([], "float32"))
    assert [float(scalar(each)) for each in (2, 2.5, np.float64(3), np.int8(4))] == [2, 2.5, 3, 4]


@pytest.mark.parametrize("dtype, given, message", [
    ("float32", np.zeros(2), r'argument "x".*float64.*astype\("float32"\)'),
    ("int32", np.zeros(2, np.int64), r'astype\("int32"\)'),
    ("int32", [1.5], "floats"),
    ("int32", [2**31], "does not fit in int32"),
    ("int64", [2**63], "does not fit"),
    ("int64", [2**80], "does not fit"),
    ("float32", [1e300], "does not fit in float32"),
    ("float32", [[1], [2, 3]], "RaggedTensorSpec"),
    ("float32", "text", "got str"),
    ("float32", [None], "got NoneType"),
    ("float32", np.ma.array(floats(2), mask=[0, 1]), "mask"),
    ("float32", floats(2, 2), "rank is 2"),
])
def test_data_that_does_not_fit(dtype, given, message):
    f = identity(lithe.TensorSpec([None], dtype))
    f([])
    with pytest.raises(lithe.Error, match=message):
        f(given)


def test_bools_with_other_bytes():
    assert identity(lithe.TensorSpec([3], "bool"))(np.array([0, 2, 1], np.uint8).view(bool)).to_list() == [0, 1, 1]


def test_bools_with_other_bytes_on_later_calls():
    same = identity(lithe.TensorSpec([None], "bool"))
    for _ in range(2):
        assert np.asarray(same(np.array([2, 0], np.uint8).view(bool))).view(np.uint8).tolist() == [1, 0]


def test_a_read_only_array_stays_so(tmp_path):
    np.save(tmp_path / "x.npy", floats(4, 2))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for tensor in (lithe.Tensor(mapped), lithe.Tensor(mapped).slice(1, 3)):
        with pytest.raises(ValueError, match="read-only"):
            np.asarray(tensor)[0] = 1
    assert np.asarray(lithe.Tensor(mapped).clone()).flags.writeable
    for element in lithe.Dataset.from_tensors({"x": mapped}).batch(2):
        batch = np.asarray(element["x"])
        assert batch.flags.writeable != np.shares_memory(batch, mapped)


def test_a_result_acts_as_an_array():
    x = lithe.Tensor([[1.0, 2.0], [3.0, 4.0]])
    assert (x.shape, x.dtype, len(x), x.sum(), x[1, 0], (2 * x - 1).max()) == ((2, 2), np.float32, 2, 10, 3, 7)
    assert repr(x) == "<lithe.Tensor f32[2, 2]: [[1, 2], [3, 4]]>"
    assert f"{lithe.Tensor(0.125):.2f}" == "0.12" and [5, 6][lithe.Tensor(1)] == 6 and lithe.Tensor(1.0) < 2
    with pytest.raises(TypeError, match="one element"):
        float(x)


@pytest.mark.parametrize("shape, rows", [
    ([None, None], [[1, 2], [], [3]]),
    ([None, None], []),
    ([None, None], [[], []]),
    ([None, None, 2], [[], [[1, 2], [3, 4]]]),
    ([None, None, 2], [[]]),
    ([None, None, None], [[[1], []], [], [[2, 3]]]),
    ([None, 2, None], [[[1], []], [[4], [2, 3]]]),
    ([None, None, 2, None], [[[[1], []]], []]),
])
def test_ragged_rows(shape, rows):
    f = identity(lithe.RaggedTensorSpec(shape, "int32"))
    result = f(rows)
    assert f(rows) == result
    assert result.to_list() == rows == [row.to_list() for row in result]
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_list_of_arrays_fits_a_ragged_or_an_array_spec():
    rows = [floats(2, 3), floats(0, 3), floats(4, 3)[::2], []]
    for spec in (lithe.RaggedTensorSpec([None, None, 3], "float32"), lithe.TensorArraySpec([None, 3], "float32")):
        f = identity(spec)
        for given in (rows, rows, rows[:2], rows[:1], []):
            assert f(given).to_list() == [np.asarray(row).tolist() for row in given]
        with pytest.raises(TypeError, match="astype"):
            f([np.zeros((1, 3))])
        with pytest.raises(ValueError):
            f([floats(1, 3), floats(1, 2)])


def test_ragged_constructors():
    expected = lithe.RaggedTensor([[1, 2], [], [3]])
    assert lithe.RaggedTensor.from_padded(OnlyDlpack(np.array([[1, 2], [0, 0], [3, 0]])), [2, 0, 1]) == expected
    assert lithe.RaggedTensor.from_splits([1, 2, 3], [0, 2, 2, 3]) == expected
    assert (expected.shape, expected.row_lengths(), expected[::-2].to_list()) == ((3, None), [2, 0, 1], [[3], [1, 2]])
    assert lithe.RaggedTensor([floats(1, 2), floats(3, 4)]).shape == (2, None, None)
    with pytest.raises(ValueError):
        lithe.RaggedTensor.from_lengths([1, 2], [3])


def test_values_pickle():
    for value in (lithe.Tensor(True), lithe.Tensor(floats(0, 2)), lithe.TensorArray([[1], [2, 3]]),
                  lithe.TensorArray.empty("int32", [2])):
        again = pickle.loads(pickle.dumps(value))
        assert (again.to_list(), again.type_string()) == (value.to_list(), value.type_string())


def test_variables_on_the_host():
    start = floats(2)
    w = lithe.Variable("w", start)
    other = copy.deepcopy(w)
    w.assign(1)
    w.assign_add([1, 2])
    w.numpy()[:] = 0
    assert (w.read().to_list(), (w * 2).tolist(), repr(w)) == ([2, 3], [4, 6], "<lithe.Variable 'w' f32[2]>")
    assert other.numpy().tolist() == start.tolist() and w in [None, other, w] and w != other
    with pytest.raises(TypeError, match='"w".*astype'):
        w.assign(np.zeros(2))
    with pytest.raises(TypeError, match="assign_add"):
        w += 1
    with pytest.raises(ValueError):
        lithe.assign_variables([other, w], [0, floats(3)])
    assert other.numpy().tolist() == start.tolist()
