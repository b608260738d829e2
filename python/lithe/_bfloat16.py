"""bfloat16 on the host. NumPy has no such type, but can move the bits, as arrays of `dtypes._BITS`."""

from typing import Any

import numpy as np

from lithe import dtypes
from lithe._loader import core

Array = np.ndarray[Any, Any]


class _Memory:
    """The bits of a tensor, for NumPy, which keeps this object alive."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3, "shape": tensor.shape, "typestr": "<u2", "data": core.tensor_memory(tensor)}


class _Relabelled:
    """Another framework's array, whose DLPack says uint16 in place of bfloat16."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.is_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.data.__dlpack__(**options)
        self.is_bfloat16 = core.relabel_dlpack(capsule, False)
        return capsule

    def __dlpack_device__(self) -> Any:
        return self.data.__dlpack_device__()


def from_dlpack(data: Any) -> Array:
    """An array of any type, in place."""
    relabelled = _Relabelled(data)
    array: Array = np.from_dlpack(relabelled)  # type: ignore[arg-type, unused-ignore]
    return array.view(dtypes._BITS) if relabelled.is_bfloat16 else array


def bits_of(tensor: Any) -> Array:
    """Those of a Tensor, in place."""
    return np.asarray(_Memory(tensor)).view(dtypes._BITS)


def to_dlpack(tensor: Any, **options: Any) -> Any:
    capsule = np.asarray(_Memory(tensor)).__dlpack__(**options)
    core.relabel_dlpack(capsule, True)
    return capsule


def rounded(array: Array) -> Array:
    """The bits of any numbers, each rounded once to nearest even."""
    if array.dtype == dtypes._BITS:
        return array
    if array.dtype not in dtypes._NUMBERS:
        array = array.astype(np.float64)
    return bits_of(core.tensor_cast(array, dtypes.bfloat16))


def widened(array: Array) -> Array:
    """float32 for bits, and any other array as it is."""
    return np.asarray(core.tensor_cast(array, dtypes.float32)) if array.dtype == dtypes._BITS else array
