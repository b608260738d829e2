"""Element types. They are NumPy's dtypes, but for `bfloat16`, which NumPy lacks."""

import builtins
from typing import Any, cast

import numpy as np

from lithe.errors import ArgumentTypeError
from lithe.typing import DTypeLike


class _BFloat16:
    """It is no NumPy dtype, since `astype` to any that could hold the bits would give wrong numbers."""

    name, kind, itemsize = "bfloat16", "f", 2

    def __eq__(self, other: object) -> builtins.bool:
        return other is self or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


bfloat16 = cast("np.dtype[Any]", _BFloat16())
"""For storage: an op computes in float32, and rounds its result once."""
float32 = np.dtype("float32")
float64 = np.dtype("float64")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
bool = np.dtype("bool")

# In the order of C++'s DType.
_ALL: tuple[np.dtype[Any], ...] = (float32, float64, int32, int64, bool, bfloat16)
_SHORT_NAMES = ("f32", "f64", "i32", "i64", "bool", "bf16")
_NUMBERS = {dtype: number for number, dtype in enumerate(_ALL)}
# The type of the arrays in which the package holds bfloat16. Users never get one.
_BITS = np.dtype([("bfloat16", np.uint16)], align=True)


def _number_of(dtype: Any) -> int:
    found = dtype
    if not isinstance(dtype, np.dtype):
        if type(dtype).__module__ == "torch":
            found = str(dtype).removeprefix("torch.")
        if isinstance(found, str) and found in _SHORT_NAMES:
            return _SHORT_NAMES.index(found)
        if bfloat16 == found:
            return _NUMBERS[bfloat16]
        try:
            found = np.dtype(found) if found is not None else None
        except (TypeError, ValueError):
            found = None
    number = None if found is None else _NUMBERS.get(found if found.isnative else found.newbyteorder("="))
    # JAX's arrays have the dtype of the package ml_dtypes.
    if number is None and found is not None and (found == _BITS or found.name == "bfloat16"):
        return _NUMBERS[bfloat16]
    if number is None:
        raise ArgumentTypeError(
            f"{dtype!r} is not a dtype of Lithe's: use float32, float64, bfloat16, int32, int64 or bool")
    return number


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The dtype for a type or its name, if Lithe has it."""
    return _ALL[_number_of(dtype)]


def dtype_name(dtype: DTypeLike) -> str:
    """The name in messages: "f32", "f64", "bf16", "i32", "i64" or "bool"."""
    return _SHORT_NAMES[_number_of(dtype)]


def size_of(dtype: DTypeLike) -> int:
    """The size of one element in bytes."""
    return as_dtype(dtype).itemsize


def is_float(dtype: DTypeLike) -> builtins.bool:
    """Whether it is float32, float64 or bfloat16."""
    return as_dtype(dtype).kind == "f"


def is_integer(dtype: DTypeLike) -> builtins.bool:
    """Whether it is int32 or int64."""
    return as_dtype(dtype).kind == "i"
