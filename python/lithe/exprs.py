"""Traced values: what the body of a function computes with."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

import lithe
from lithe import _advice, _convert, _indexing, _operators, _traps, nest
from lithe._loader import core
from lithe.errors import ArgumentTypeError
from lithe.typing import DTypeLike, Operand, Size

Axes = int | Sequence[int] | None


def _to_operand(value: Any) -> Any:
    """For the extension module: an operand of a kind that it does not know itself."""
    if isinstance(value, _convert.NUMBERS):
        return np.asarray(value).item()
    if isinstance(value, core.RaggedTensorBase):
        return _ragged_constant(value)
    if isinstance(value, _convert.LISTS):
        traced = [leaf for leaf in nest.flatten(list(value))[0] if isinstance(leaf, _operators.Operators)]
        if traced:
            dtype = core.to_expr(traced[0], None).dtype
            return lithe.stack([core.to_expr(_operators.meet(item, dtype), dtype) for item in value])
    elif not _convert.is_array(value):
        raise ArgumentTypeError(
            f"{_traps.here()}: expected a traced value, a variable, an array or a number, got "
            f"{'None' if value is None else type(value).__name__}"
        )
    return core.tensor(value)


def _ragged_constant(value: Any) -> Expr:
    result = value.values
    for level, (dims, splits) in reversed(list(enumerate(value.partitions))):
        outer = (int(value.partitions[level - 1].splits[-1]),) if level else ()
        result = lithe.ragged_from_lengths(result, np.diff(splits).reshape(outer + dims))
    return result


def _dims(given: tuple[Any, ...]) -> list[Any]:
    """`f(2, 3)` and `f([2, 3])` are the same."""
    return list(given[0] if len(given) == 1 and isinstance(given[0], _convert.LISTS) else given)


class Expr(_traps.Unknown, _operators.Operators, core.ExprBase):
    """A dense or ragged tensor in a trace. It has NumPy's operators, indexing and usual methods, and never changes.

    It is valid only in the trace, branch or loop body that made it. `Expr(x)` reads a variable, or makes a constant.
    """

    __slots__ = ("_wide", "__weakref__")
    _wide: Expr

    def __new__(cls, value: Operand) -> Expr:
        return core.to_expr(value, None)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return core.expr_dtype(self)

    @property
    def shape(self) -> tuple[Any, ...]:
        """An int for each static dim, a `SizeExpr` for an unknown one, and None for a ragged one."""
        return core.expr_shape(self)

    @property
    def rank(self) -> int:
        """The number of axes, ragged ones included."""
        return len(self.shape)

    ndim = rank

    @property
    def size(self) -> Size:
        """The number of elements."""
        return lithe.element_count(self)

    def dim(self, axis: int) -> Size:
        """The size of an axis that is not ragged."""
        return core.expr_dim(self, axis)

    def type_string(self) -> str:
        """The type, as in messages: "f32[batch, ragged, 3]"."""
        return core.expr_type(self)

    @property
    def producer(self) -> str:
        """The name of the op that made the value, such as "Softmax"."""
        return core.expr_producer(self)

    def with_producer(self, producer: str) -> Expr:
        """The same value under another producer, such as a layer."""
        return core.expr_with_producer(self, producer)

    @property
    def mask(self) -> Expr | None:
        """For a padded value, a bool over its leading axes that is true on real steps."""
        return core.expr_mask(self)

    def with_mask(self, mask: Operand | None) -> Expr:
        """The same value with another mask, or with none."""
        return core.expr_with_mask(self, mask)

    @property
    def ragged_rank(self) -> int:
        """The number of ragged axes."""
        return sum(dim is None for dim in self.shape)

    @property
    def is_ragged(self) -> bool:
        """Whether any axis is ragged."""
        return self.ragged_rank > 0

    def is_ragged_axis(self, axis: int) -> bool:
        """Whether this axis is ragged."""
        return -self.rank <= axis < self.rank and self.shape[axis] is None

    @property
    def flat_values(self) -> Expr:
        """The elements as a dense `[total, dims after the last ragged axis...]`. A dense value gives itself."""
        return core.expr_flat_values(self)

    def with_flat_values(self, values: Operand) -> Expr:
        """The same rows around other flat values, which must be as many."""
        return core.expr_with_flat_values(self, values)

    def astype(self, dtype: DTypeLike) -> Expr:
        """`lithe.cast`."""
        return lithe.cast(self, dtype)

    def reshape(self, *shape: Size | Iterable[Size]) -> Expr:
        """`lithe.reshape`."""
        return lithe.reshape(self, _dims(shape))

    def flatten(self) -> Expr:
        """All elements as a vector."""
        return lithe.reshape(self.flat_values, [math.prod(self.flat_values.shape)])

    def transpose(self, *permutation: int | Iterable[int]) -> Expr:
        """Permutes the axes. As in NumPy, it reverses them by default."""
        return lithe.transpose(self, _dims(permutation) or list(reversed(range(self.rank))))

    def swapaxes(self, axis1: int, axis2: int) -> Expr:
        """Swaps two axes."""
        self.dim(axis1), self.dim(axis2)
        order = list(range(self.rank))
        order[axis1], order[axis2] = order[axis2], order[axis1]
        return lithe.transpose(self, order)

    @property
    def T(self) -> Expr:
        """The axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Expr:
        """The last two axes swapped."""
        return lithe.transpose(self)

    def squeeze(self, axis: int | None = None) -> Expr:
        """`lithe.squeeze`. By default it drops every axis of size 1, for which the shape must be static."""
        if axis is not None:
            return lithe.squeeze(self, axis)
        for dim in self.shape:
            if isinstance(dim, _traps.Unknown):
                _traps.refuse("squeeze() with no axis", dim, "Name the axis")
        x = self
        for each in reversed(range(self.rank)):
            x = lithe.squeeze(x, each) if self.shape[each] == 1 else x
        return x

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_sum`. Bools count as int64."""
        return lithe.reduce_sum(self.astype("int64") if self.dtype.kind == "b" else self, axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_mean`. Bools count as float32."""
        return lithe.reduce_mean(self.astype("float32") if self.dtype.kind == "b" else self, axis, keepdims=keepdims)

    def var(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_variance`."""
        return lithe.reduce_variance(self, axis, keepdims=keepdims)

    def std(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """The root of the variance."""
        return lithe.sqrt(self.var(axis, keepdims=keepdims))

    def prod(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_prod`."""
        return lithe.reduce_prod(self, axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_max`."""
        return lithe.reduce_max(self, axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_min`."""
        return lithe.reduce_min(self, axis, keepdims=keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_any` of `x != 0`."""
        return lithe.reduce_any(self.astype("bool"), axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Expr:
        """`lithe.reduce_all` of `x != 0`."""
        return lithe.reduce_all(self.astype("bool"), axis, keepdims=keepdims)

    def _position(self, op: Any, axis: int | None, keepdims: bool) -> Expr:
        if axis is None:
            return op(self.flatten(), 0).reshape([1] * self.rank * keepdims)
        return lithe.expand_dims(op(self, axis), axis) if keepdims else op(self, axis)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Expr:
        """`lithe.argmax`. As in NumPy, it counts through all elements by default."""
        return self._position(lithe.argmax, axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Expr:
        """`lithe.argmin`. As in NumPy, it counts through all elements by default."""
        return self._position(lithe.argmin, axis, keepdims)

    def cumsum(self, axis: int | None = None) -> Expr:
        """`lithe.cumsum`. As in NumPy, it runs through all elements by default."""
        return lithe.cumsum(self.flatten(), 0) if axis is None else lithe.cumsum(self, axis)

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Expr:
        """`lithe.clip`, where either bound may be None."""
        x = self if min is None else lithe.maximum(self, min)
        return x if max is None else lithe.minimum(x, max)

    def _keeping_number(self, op: Any) -> Expr:
        wide = _operators.wide_of(self)
        return op(self) if wide is None else _operators.traced_number(op(wide))

    def __neg__(self) -> Expr:
        return self._keeping_number(lithe.negative)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return self._keeping_number(lithe.abs)

    def __invert__(self) -> Expr:
        return lithe.logical_not(self) if self.dtype.kind == "b" else -1 - self

    def __getitem__(self, key: Any) -> Expr:
        return _indexing.index(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise ArgumentTypeError(
            f"{_traps.here()}: a traced value never changes; make a new one with lithe.select, lithe.update_slice or "
            "lithe.scatter"
        )

    def _static_length(self, use: str, advice: str) -> int:
        if self.rank == 0:
            raise ArgumentTypeError(f"{_traps.here()}: {use} needs an axis, but the value is a scalar")
        if not isinstance(self.shape[0], int):
            _traps.refuse(use, self.shape[0], advice)
        return self.shape[0]

    def __len__(self) -> int:
        return self._static_length("len()", "Write x.shape[0], which can stand in shapes and ops")

    def __iter__(self) -> Iterator[Expr]:
        length = self._static_length("a `for` loop or unpacking", "Write lithe.map or lithe.scan")
        return (self[i] for i in range(length))

    def __contains__(self, item: Any) -> bool:
        _traps.refuse("`in`", self, "Write (x == item).any()")

    def __round__(self, digits: int | None = None) -> NoReturn:
        _traps.refuse("round()", self, "Write lithe.round")

    def __format__(self, spec: str) -> str:
        return self._refuse_number("formatting a number") if spec else repr(self)

    def item(self) -> NoReturn:
        """An error: the value is not known yet."""
        self._refuse_number("a copy on the host")

    numpy = tolist = to_list = item

    if TYPE_CHECKING:

        def _binary(self, other: Any, /) -> Expr: ...

        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _binary
        __floordiv__ = __mod__ = __pow__ = __matmul__ = __and__ = __or__ = __xor__ = _binary
        __lt__ = __le__ = __gt__ = __ge__ = _binary
    else:

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"'Expr' object has no attribute {name!r}{_advice.in_place_of_method(name)}")

    def __repr__(self) -> str:
        return f"<lithe.Expr {self.type_string()}{'' if self.mask is None else ', masked'}>"

    def _unknown(self) -> str:
        return f"the value of a traced {self.type_string()}"

    def _refuse_number(self, use: str) -> NoReturn:
        advice = (
            "Keep it traced: lithe.cast changes its type, lithe.to_size makes a size of it, and lithe.while_loop loops "
            "on it. To see it, return it or use lithe.print"
        )
        if _operators.wide_of(self) is not None:
            advice += ". A number that is an argument is traced too; for a constant, use a closure"
        _traps.refuse(use, self, advice)

    def _other_ufunc(self, ufunc: Any, method: str, inputs: Any, options: Any) -> Any:
        self._refuse_numpy(ufunc.__name__)
