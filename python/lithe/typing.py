"""Names for annotations."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, Union

if TYPE_CHECKING:
    import numpy as np

    from lithe.exprs import Expr
    from lithe.ragged import RaggedTensor
    from lithe.sizes import SizeExpr
    from lithe.tensor_array import TensorArray
    from lithe.tensors import Tensor
    from lithe.variables import Variable

DTypeLike: TypeAlias = Union["np.dtype[Any]", type, str]
"""A NumPy dtype, `lithe.bfloat16`, or the name of one."""

Size: TypeAlias = Union[int, "SizeExpr"]
"""A dim while tracing."""

Operand: TypeAlias = Union[
    "Expr", "Variable", "Tensor", "SizeExpr", "np.ndarray[Any, Any]", "np.generic", float, list[Any]
]
"""What an op takes."""

TensorLike: TypeAlias = Any
"""A Tensor, a NumPy array, anything with DLPack, a number or nested lists."""

Value: TypeAlias = Union["Tensor", "RaggedTensor", "TensorArray"]
"""An argument or a result on the host."""

ValueLike: TypeAlias = Any
"""A `Value`, a `TensorLike`, or a list of rows that differ in length."""

Fields: TypeAlias = dict[str, Any]
"""A `Value` for each name: an example or a batch."""

FieldsLike: TypeAlias = Mapping[str, Any]

Data: TypeAlias = Iterable[Any]
"""A Dataset; a tuple (inputs..., labels) or a dict of arrays; or a list or a loader of batches that are such."""

Nest: TypeAlias = Any
"""A value, or tuples, lists, dicts and dataclasses of nests."""
