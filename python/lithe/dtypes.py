"""Element types. They are NumPy's dtypes."""

import builtins
from typing import Any

import numpy as np

from lithe.errors import ArgumentTypeError
from lithe.typing import DTypeLike

float32 = np.dtype("float32")
float64 = np.dtype("float64")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
bool = np.dtype("bool")

# In the order of C++'s DType.
_ALL: tuple[np.dtype[Any], ...] = (float32, float64, int32, int64, bool)
_SHORT_NAMES = ("f32", "f64", "i32", "i64", "bool")
_NUMBERS = {dtype: number for number, dtype in enumerate(_ALL)}


def _number_of(dtype: Any) -> int:
    found = dtype
    if not isinstance(dtype, np.dtype):
        if type(dtype).__module__ == "torch":
            found = str(dtype).removeprefix("torch.")
        if isinstance(found, str) and found in _SHORT_NAMES:
            return _SHORT_NAMES.index(found)
        try:
            found = np.dtype(found) if found is not None else None
        except (TypeError, ValueError):
            found = None
    number = None if found is None else _NUMBERS.get(found if found.isnative else found.newbyteorder("="))
    if number is None:
        raise ArgumentTypeError(f"{dtype!r} is not a dtype of Lithe's: use float32, float64, int32, int64 or bool")
    return number


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The NumPy dtype for a type or its name, if Lithe has it."""
    return _ALL[_number_of(dtype)]


def dtype_name(dtype: DTypeLike) -> str:
    """The name in messages: "f32", "f64", "i32", "i64" or "bool"."""
    return _SHORT_NAMES[_number_of(dtype)]


def size_of(dtype: DTypeLike) -> int:
    """The size of one element in bytes."""
    return as_dtype(dtype).itemsize


def is_float(dtype: DTypeLike) -> builtins.bool:
    """Whether it is float32 or float64."""
    return as_dtype(dtype).kind == "f"


def is_integer(dtype: DTypeLike) -> builtins.bool:
    """Whether it is int32 or int64."""
    return as_dtype(dtype).kind == "i"
