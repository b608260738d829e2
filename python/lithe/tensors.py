"""Dense tensors on the host."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lithe import _bfloat16, _convert
from lithe._loader import core
from lithe.dtypes import as_dtype, bfloat16
from lithe.errors import ArgumentTypeError, OutOfRangeError
from lithe.specs import Spec
from lithe.typing import DTypeLike, TensorLike


class _HostValue:
    """What the three kinds of value share."""

    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return core.value_dtype(self)

    def to_spec(self, name: str = "") -> Spec:
        """The tightest spec that the value fits."""
        return core.value_spec(self, name)

    def type_string(self) -> str:
        """The type, as in messages: "f32[2, 3]"."""
        return core.value_type(self)

    def __str__(self) -> str:
        return core.value_text(self)

    def __repr__(self) -> str:
        return f"<lithe.{type(self).__name__} {self.type_string()}: {self}>"


class _Dense:
    """What follows from a static shape."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self.shape)

    ndim = rank

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)


def _in_numpy(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Tensor", *others: Any) -> Any:
        if any(isinstance(other, core.ExprBase | core.SizeExprBase | core.VariableBase) for other in others):
            return NotImplemented
        return function(*others, np.asarray(self)) if reflected else function(np.asarray(self), *others)

    return method


class Tensor(_HostValue, _Dense, core.TensorBase):
    """A dense row-major array. It shares its memory with NumPy and DLPack, and computes as a NumPy array does.

    `Tensor(data)` uses a contiguous array in place, and copies anything else. Python's floats become float32, and its
    integers int64. `dtype` converts an array too.

    NumPy has no bfloat16, so it gets a read-only float32 copy of such a tensor. DLPack, as in `torch.from_dlpack`,
    shares it as it is.
    """

    __slots__ = ()

    def __new__(cls, data: TensorLike, dtype: DTypeLike | None = None) -> "Tensor":
        if dtype is None:
            return core.tensor(data)
        if _convert.holds_numbers(data):
            return core.tensor(_convert.to_array(data, as_dtype(dtype)))
        array = _convert.to_array(data) if isinstance(data, _convert.LISTS) else _convert._view(data)
        if as_dtype(dtype) is bfloat16:
            return core.tensor(_bfloat16.rounded(array))
        return core.tensor(_bfloat16.widened(array).astype(as_dtype(dtype), copy=False))

    @staticmethod
    def stack(tensors: Iterable[TensorLike]) -> "Tensor":
        """Joins one or more tensors along a new first axis."""
        return core.array_join(tensors, True)

    @staticmethod
    def concat(tensors: Iterable[TensorLike]) -> "Tensor":
        """Joins one or more tensors along their first axis."""
        return core.array_join(tensors, False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The dims."""
        return core.tensor_shape(self)

    @property
    def byte_size(self) -> int:
        """The size of the elements in bytes."""
        return self.size * self.dtype.itemsize

    def dim(self, axis: int) -> int:
        """The size of an axis."""
        if not -self.rank <= axis < self.rank:
            raise OutOfRangeError(f"axis {axis} is out of range for {self.type_string()}")
        return self.shape[axis]

    def numpy(self) -> np.ndarray[Any, Any]:
        """The elements, in place. For bfloat16, a read-only copy as float32, which is exact."""
        return np.asarray(self)

    def to_list(self) -> Any:
        """The elements as nested lists."""
        return np.asarray(self).tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        item = core.tensor_item(self)
        if item is None:
            raise ArgumentTypeError(f"only a tensor of one element is a number, but this is {self.type_string()}")
        return item

    def clone(self) -> "Tensor":
        """A tensor with its own copy of the elements."""
        return core.tensor(_convert._view(self).copy())

    def cast(self, dtype: DTypeLike) -> "Tensor":
        """Float to integer truncates and saturates, and NaN gives 0. To bool is `x != 0`."""
        return core.tensor_cast(self, dtype)

    def reshape(self, *shape: Any) -> "Tensor":
        """The same elements under another shape. One dim may be -1, for whatever is left."""
        return core.tensor_reshape(self, shape[0] if len(shape) == 1 and isinstance(shape[0], Iterable) else shape)

    def slice(self, begin: int, end: int, axis: int = 0) -> "Tensor":
        """Positions `begin` up to `end` of an axis."""
        return core.tensor_slice(self, begin, end, axis)

    def row(self, index: int) -> "Tensor":
        """One position of the first axis, without that axis."""
        return self.slice(index, index + 1).reshape(self.shape[1:])

    def gather(self, indices: Iterable[int]) -> "Tensor":
        """The given positions of the first axis, in the given order."""
        return core.tensor_gather(self, indices)

    def one_hot(self, depth: int, dtype: DTypeLike = "float32") -> "Tensor":
        """Adds a last axis of `depth` to integers in [0, depth)."""
        return core.tensor_one_hot(self, depth, dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'Tensor' object has no attribute {name!r}")
        return getattr(np.asarray(self), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if self.dtype is bfloat16:
            if copy is False:
                raise ValueError("NumPy has no bfloat16, so it needs a copy of this tensor")
            wide = np.asarray(self.cast("float32"), dtype)
            # A write would not reach the tensor.
            wide.flags.writeable = bool(copy)
            return wide
        array = np.asarray(self, dtype)
        return array.copy() if copy else array

    def __dlpack__(self, **options: Any) -> Any:
        if self.dtype is bfloat16:
            return _bfloat16.to_dlpack(self, **options)
        return np.asarray(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (_convert._view(self).copy(),)

    def __float__(self) -> float:
        item = core.tensor_item(self)
        return float(self.item() if item is None else item)

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __index__(self) -> int:
        return operator.index(np.asarray(self))

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    __len__ = _in_numpy(len)
    __iter__ = _in_numpy(iter)
    __neg__ = _in_numpy(operator.neg)
    __pos__ = _in_numpy(operator.pos)
    __abs__ = _in_numpy(abs)
    __invert__ = _in_numpy(operator.invert)
    __add__, __radd__ = _in_numpy(operator.add), _in_numpy(operator.add, True)
    __sub__, __rsub__ = _in_numpy(operator.sub), _in_numpy(operator.sub, True)
    __mul__, __rmul__ = _in_numpy(operator.mul), _in_numpy(operator.mul, True)
    __truediv__, __rtruediv__ = _in_numpy(operator.truediv), _in_numpy(operator.truediv, True)
    __floordiv__, __rfloordiv__ = _in_numpy(operator.floordiv), _in_numpy(operator.floordiv, True)
    __mod__, __rmod__ = _in_numpy(operator.mod), _in_numpy(operator.mod, True)
    __pow__, __rpow__ = _in_numpy(operator.pow), _in_numpy(operator.pow, True)
    __matmul__, __rmatmul__ = _in_numpy(operator.matmul), _in_numpy(operator.matmul, True)
    __and__, __rand__ = _in_numpy(operator.and_), _in_numpy(operator.and_, True)
    __or__, __ror__ = _in_numpy(operator.or_), _in_numpy(operator.or_, True)
    __xor__, __rxor__ = _in_numpy(operator.xor), _in_numpy(operator.xor, True)
    __eq__, __ne__ = _in_numpy(operator.eq), _in_numpy(operator.ne)
    __lt__, __le__ = _in_numpy(operator.lt), _in_numpy(operator.le)
    __gt__, __ge__ = _in_numpy(operator.gt), _in_numpy(operator.ge)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        parts += tuple(bound for part in parts if isinstance(part, slice) for bound in (part.start, part.stop))
        if any(isinstance(part, core.ExprBase | core.SizeExprBase) for part in parts):
            return core.to_expr(self, None)[key]
        return np.asarray(self)[key]
