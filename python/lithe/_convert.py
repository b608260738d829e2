"""Turns what users pass into arrays and values that the core can use in place."""

import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lithe import _bfloat16, _traps, dtypes
from lithe._loader import core
from lithe.errors import ArgumentTypeError, InvalidArgumentError
from lithe.specs import Dim, Ragged, RaggedTensorSpec, Spec, TensorArraySpec

Array = np.ndarray[Any, Any]
DType = np.dtype[Any]

NUMBERS = (bool, int, float, np.bool_, np.integer, np.floating)
LISTS = (list, tuple, range)
_OF_KIND: dict[str, DType] = {"f": dtypes.float32, "i": dtypes.int64, "u": dtypes.int64, "b": dtypes.bool}


def is_array(data: Any) -> bool:
    """Whether it is a dense array of any framework's."""
    kind = type(data)
    return hasattr(kind, "__dlpack__") or hasattr(kind, "__array__") or kind is memoryview


def holds_numbers(data: Any) -> bool:
    """Whether it is a number, or nested lists with only numbers."""
    return isinstance(data, NUMBERS) or (isinstance(data, LISTS) and all(map(holds_numbers, data)))


def _from_numbers(data: Any, dtype: DType | None) -> Array:
    try:
        array = np.array(data)
    except ValueError:
        raise _uneven() from None
    if array.dtype.kind not in _OF_KIND:
        if dtype is None or dtype.kind != "f":
            raise InvalidArgumentError("an integer does not fit in 64 bits")
        array = array.astype(np.float64)
    if dtype is None:
        keeps = isinstance(data, np.generic) and array.dtype in dtypes._NUMBERS
        dtype = array.dtype if keeps else _OF_KIND[array.dtype.kind] if array.size else dtypes.float32
    if array.size and array.dtype.kind not in {"f": "fiu", "i": "iu", "b": "b"}[dtype.kind]:
        got = {"f": "floats", "b": "bools"}.get(array.dtype.kind, "integers")
        raise ArgumentTypeError(f"the dtype must be {dtype}, but got {got}; convert them first")
    with np.errstate(over="ignore"):
        converted = _bfloat16.rounded(array) if dtype is dtypes.bfloat16 else array.astype(dtype)
    if dtype.kind != "b":
        lost = np.isinf(_bfloat16.widened(converted)) & np.isfinite(array) if dtype.kind == "f" else converted != array
        if lost.any():
            raise InvalidArgumentError(f"{array[lost].flat[0]} does not fit in {dtype}")
    return converted


def _uneven() -> InvalidArgumentError:
    return InvalidArgumentError("the rows of a dense tensor must have one shape; for rows that differ, declare a "
                                "RaggedTensorSpec or use RaggedTensor.from_list")


def _view(data: Any) -> Array:
    """The array of another framework, in place if it allows that."""
    if isinstance(data, np.ma.MaskedArray if "numpy.ma" in sys.modules else ()):
        raise ArgumentTypeError("a masked array would lose its mask; pass x.filled(value), and the mask beside it")
    if isinstance(data, _traps.Unknown):
        _traps.refuse("a value on the host", data, "Use it as it is, or return it")
    if isinstance(data, core.RaggedTensorBase | core.TensorArrayBase):
        raise ArgumentTypeError(f"expected a dense tensor, got a {type(data).__name__}")
    if isinstance(data, core.TensorBase) and core.value_dtype(data) is dtypes.bfloat16:
        return _bfloat16.bits_of(data)
    if isinstance(data, np.ndarray | core.TensorBase) or not hasattr(type(data), "__dlpack__"):
        if not is_array(data):
            try:
                data = memoryview(data)
            except TypeError:
                raise ArgumentTypeError(f"expected an array, a number or a list, got {type(data).__name__}") from None
        array = np.asarray(data)
        return array.view(dtypes._BITS) if array.dtype.kind == "V" and array.dtype.name == "bfloat16" else array
    try:
        if not hasattr(data, "resolve_neg"):
            return _bfloat16.from_dlpack(data)
        if str(data.dtype) == "torch.bfloat16":
            return _bfloat16.from_dlpack(data.detach().cpu().resolve_neg())
        # PyTorch's DLPack is slow, and refuses a tensor that has a gradient.
        return data.numpy(force=True)
    except (BufferError, RuntimeError, TypeError) as error:
        raise ArgumentTypeError(
            f"cannot read this {type(data).__name__} ({error}); pass a dense one on the CPU, of float32, float64, "
            "bfloat16, int32, int64 or bool"
        ) from error


def to_array(data: Any, dtype: DType | None = None) -> Array:
    """A contiguous array of one of Lithe's types. Numbers take `dtype`; arrays must have it already."""
    if holds_numbers(data):
        return _from_numbers(data, dtype)
    if isinstance(data, LISTS):
        rows = _to_rows(data, dtype)
        if len({row.shape for row in rows}) > 1:
            raise _uneven()
        return np.stack(rows)
    array = _view(data)
    if array.dtype == np.float16 and (dtype is None or dtype == dtypes.float32):
        array = array.astype(dtypes.float32)
    is_bfloat16 = array.dtype == dtypes._BITS
    if is_bfloat16 and (dtype is None or dtype is dtypes.bfloat16):
        return np.require(array, requirements=["C", "A"])
    native = dtypes.bfloat16 if is_bfloat16 else array.dtype.newbyteorder("=")
    if native != dtype and (dtype is not None or native not in dtypes._NUMBERS):
        wanted = _OF_KIND.get(native.kind, dtypes.float32) if dtype is None else dtype
        need = "which Lithe lacks" if dtype is None else f"not {dtype}"
        declare = f', or declare "{native}"' if native in dtypes._NUMBERS else ""
        how = f'lithe.Tensor(x, "{wanted}")' if is_bfloat16 or wanted is dtypes.bfloat16 else f'x.astype("{wanted}")'
        raise ArgumentTypeError(f"the dtype is {native}, {need}; convert it with {how}{declare}")
    if native.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        array = np.asarray(array.view(np.uint8) != 0)
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array if array.dtype.byteorder in "=|" else array.view(dtypes.as_dtype(native))
    return np.array(array, dtypes.as_dtype(native), order="C")


def _to_rows(rows: Sequence[Any], dtype: DType | None) -> list[Array]:
    """Arrays of one type: `dtype`, or else that of the first row that is an array."""
    if dtype is None:
        dtype = next((dtypes.as_dtype(to_array(row).dtype) for row in rows if not holds_numbers(row)), None)
    return [to_array(row, dtype) for row in rows]


def _complete(array: Array, dims: Sequence[Dim]) -> Array:
    """Gives an empty list the axes that it cannot show."""
    if array.size or array.ndim >= len(dims):
        return array
    return array.reshape(array.shape + tuple(dim if isinstance(dim, int) else 0 for dim in dims[array.ndim:]))


def _to_dense(data: Any, spec: Spec) -> Array:
    array = to_array(data, spec.dtype)
    return _complete(array, spec.shape) if isinstance(data, LISTS) else array


def _last_uneven_axis(rows: Sequence[Any]) -> int:
    """The last axis on which lengths differ, or 0."""
    lengths: dict[int, set[int]] = {}

    def note(item: Any, axis: int) -> None:
        if not isinstance(item, LISTS):
            for offset, dim in enumerate(() if isinstance(item, NUMBERS) else _view(item).shape):
                lengths.setdefault(axis + offset, set()).add(dim)
            return
        lengths.setdefault(axis, set()).add(len(item))
        if item and not isinstance(item[0], NUMBERS):
            for part in item:
                note(part, axis + 1)

    note(rows, 0)
    return max((axis for axis, seen in lengths.items() if len(seen) > 1), default=0)


def _join(rows: Sequence[Any], dtype: DType | None, inner: Sequence[Dim]) -> Array:
    if all(isinstance(row, LISTS) for row in rows):
        return _complete(to_array(list(itertools.chain.from_iterable(rows)), dtype), (None, *inner))
    arrays = [array for row, array in zip(rows, _to_rows(rows, dtype)) if len(array) or not isinstance(row, LISTS)]
    arrays = [array for array in arrays if array.shape != (0,)] or [_complete(arrays[0], (None, *inner))]
    shapes = {array.shape[1:] for array in arrays}
    if len(shapes) > 1:
        raise InvalidArgumentError(f"the rows must agree after their last ragged axis, but have {sorted(shapes)}")
    return np.concatenate(arrays)


def to_ragged(data: Any, dtype: DType | None = None, ragged_rank: int = 0, inner: Sequence[Dim] = ()) -> Any:
    """A RaggedTensor from rows. `inner` are the dims after the ragged axes, in case no row shows them."""
    if isinstance(data, core.RaggedTensorBase):
        return data
    if not isinstance(data, (*LISTS, core.TensorArrayBase)) and not is_array(data):
        raise ArgumentTypeError(f"expected a RaggedTensor or a list of rows, got {type(data).__name__}")
    rows = list(_view(data) if is_array(data) and not isinstance(data, core.TensorArrayBase) else data)
    levels: list[Array] = []
    for axis in range(1, (ragged_rank or _last_uneven_axis(rows) or 1) + 1):
        if levels:
            rows = [part for row in rows for part in row]
        rows = [row if isinstance(row, LISTS + NUMBERS) else _view(row) for row in rows]
        try:
            levels.append(np.array([len(row) for row in rows], np.int64))
        except TypeError:
            raise InvalidArgumentError(f"axis {axis} is ragged, but a number stands where a row should") from None
    value = _join(rows, dtype, inner)
    for lengths in reversed(levels):
        value = core.ragged_from_rows(value, lengths, True)
    return value


def to_value(data: Any, spec: Spec | None = None) -> Any:
    """An array, a RaggedTensor or a TensorArray, as `spec` asks. The call checks its shape."""
    if isinstance(data, core.RaggedTensorBase | core.TensorArrayBase):
        return data
    # NumPy holds rows of different lengths as objects.
    if isinstance(data, np.ndarray) and data.dtype == object and data.ndim:
        data = data.tolist()
    if spec is None:
        return to_ragged(data) if isinstance(data, LISTS) and _last_uneven_axis(data) else to_array(data)
    if isinstance(data, LISTS) and isinstance(spec, TensorArraySpec):
        return core.array([_to_dense(element, spec) for element in data])
    if isinstance(data, LISTS) and isinstance(spec, RaggedTensorSpec):
        last = max(axis for axis, dim in enumerate(spec.shape) if isinstance(dim, Ragged))
        return to_ragged(data, spec.dtype, last, spec.shape[last + 1:])
    return _to_dense(data, spec)


def to_fields(fields: Any, signature: Sequence[Spec] = ()) -> dict[str, Any]:
    """A value for each name of a dict."""
    if not isinstance(fields, Mapping) or not all(isinstance(name, str) for name in fields):
        raise ArgumentTypeError(
            f'expected a dict from names to arrays, such as {{"x": x, "y": y}}, got {type(fields).__name__}'
        )
    specs = {spec.name: spec for spec in signature}
    return {name: labelled(f'field "{name}"', value, specs.get(name)) for name, value in fields.items()}


def labelled(label: str, data: Any, spec: Spec | None) -> Any:
    """`to_value`, with `label` before any error."""
    try:
        return to_value(data, spec)
    except InvalidArgumentError as error:
        expected = "" if spec is None else f"expected {spec}: "
        raise type(error)(f"{label}: {expected}{error}") from error.__cause__
