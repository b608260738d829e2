"""Data on the host whose rows differ in length."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lithe import _convert
from lithe._loader import core
from lithe.dtypes import as_dtype
from lithe.errors import ArgumentTypeError, InvalidArgumentError, OutOfRangeError
from lithe.tensors import Tensor, _HostValue
from lithe.typing import DTypeLike, TensorLike


def _integers(data: TensorLike) -> Any:
    return _convert.to_array(data, np.dtype(np.int64)) if _convert.holds_numbers(data) else data


def _group(items: list[Any], dims: Sequence[int], groups: int) -> list[Any]:
    """Nests `items` as `groups` lists of the shape `dims`."""
    for axis in reversed(range(len(dims))):
        items = [items[i * dims[axis]:(i + 1) * dims[axis]] for i in range(groups * math.prod(dims[:axis]))]
    return items


class RaggedTensor(_HostValue, core.RaggedTensorBase):
    """Flat values, divided into rows by one partition for each ragged axis.

    `RaggedTensor([[1, 2], [], [3]])` takes nested lists, or a list of arrays. The `ragged_rank` axes after the first
    are ragged. By default they reach to the last axis on which lengths differ, and there is at least one.
    """

    __slots__ = ()

    class Partition(NamedTuple):
        """A ragged axis, and the uniform axes just before it. Row r is `splits[r]:splits[r + 1]`."""

        uniform_dims: tuple[int, ...]
        splits: Tensor

    def __new__(cls, rows: Any, dtype: DTypeLike | None = None, ragged_rank: int = 0) -> "RaggedTensor":
        if ragged_rank < 0:
            raise InvalidArgumentError(f"ragged_rank must not be negative, but is {ragged_rank}")
        wanted = None if dtype is None else as_dtype(dtype)
        ragged = _convert.to_ragged(rows, wanted if _convert.holds_numbers(rows) else None, ragged_rank)
        return ragged if wanted is None or wanted == ragged.dtype else ragged.with_values(ragged.values.cast(wanted))

    @staticmethod
    def from_list(rows: Any, dtype: DTypeLike | None = None, ragged_rank: int = 0) -> "RaggedTensor":
        """As the constructor."""
        return RaggedTensor(rows, dtype, ragged_rank)

    @staticmethod
    def from_tensors(rows: Iterable[TensorLike], ragged_rank: int = 0) -> "RaggedTensor":
        """A row for each tensor."""
        return RaggedTensor(list(rows), None, ragged_rank)

    @staticmethod
    def from_splits(values: TensorLike, splits: TensorLike) -> "RaggedTensor":
        """Row r is `values[splits[r]:splits[r + 1]]`. Ragged `values` gain one more ragged axis."""
        return core.ragged_from_rows(values, _integers(splits), False)

    @staticmethod
    def from_lengths(values: TensorLike, lengths: TensorLike) -> "RaggedTensor":
        """Divides the first axis of `values` into rows of these lengths."""
        return core.ragged_from_rows(values, _integers(lengths), True)

    @staticmethod
    def from_partitions(values: TensorLike, partitions: Iterable[tuple[Sequence[int], Any]]) -> "RaggedTensor":
        """The general form, outermost partition first."""
        return core.ragged_from_partitions(values, [(dims, _integers(splits)) for dims, splits in partitions])

    @staticmethod
    def from_padded(padded: TensorLike, lengths: TensorLike) -> "RaggedTensor":
        """The first `lengths[r]` positions of each row r of `padded`."""
        return core.ragged_from_padded(padded, _integers(lengths))

    @staticmethod
    def concat(parts: Iterable["RaggedTensor"]) -> "RaggedTensor":
        """Joins one or more ragged tensors of one structure along the first axis."""
        return core.ragged_concat(parts)

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The dims, with None on each ragged axis."""
        return core.ragged_shape(self)

    @property
    def rank(self) -> int:
        """The number of axes, ragged ones included."""
        return len(self.shape)

    ndim = rank

    @property
    def ragged_rank(self) -> int:
        """The number of ragged axes."""
        return self.shape.count(None)

    @property
    def rows(self) -> int:
        """The size of the first axis."""
        return len(self)

    @property
    def values(self) -> Tensor:
        """The elements: `[total of the last ragged axis, dims after it...]`."""
        return core.ragged_values(self)

    @property
    def partitions(self) -> list[Partition]:
        """One for each ragged axis, outermost first."""
        return [RaggedTensor.Partition(*each) for each in core.ragged_partitions(self)]

    @property
    def splits(self) -> Tensor:
        """Those of the first ragged axis."""
        return self.partitions[0].splits

    def row_lengths(self) -> list[int]:
        """Those of the first ragged axis."""
        return np.diff(self.splits.numpy()).tolist()

    def with_values(self, values: TensorLike) -> "RaggedTensor":
        """The same rows over other values, whose first dim is the same."""
        return core.ragged_from_partitions(values, self.partitions)

    def slice(self, begin: int, end: int) -> "RaggedTensor":
        """Positions `begin` up to `end` of the first axis, sharing the values."""
        return core.ragged_slice(self, begin, end)

    def gather(self, indices: Iterable[int]) -> "RaggedTensor":
        """The given positions of the first axis, in the given order."""
        return core.ragged_gather(self, indices)

    def row(self, index: int) -> "Tensor | RaggedTensor":
        """One position of the first axis. It is dense if only the second axis is ragged."""
        one = self.slice(index, index + 1)
        (dims, splits), *later = one.partitions
        if len(dims) > 1:
            return RaggedTensor.from_partitions(one.values, [(dims[1:], splits), *later])
        if not later:
            return one.values
        return RaggedTensor.from_partitions(one.values, [((splits[1], *later[0][0]), later[0][1]), *later[1:]])

    def to_padded(self, padding: float = 0) -> Tensor:
        """Fills each ragged axis up to its longest row with `padding`."""
        return core.ragged_to_padded(self, float(padding))

    def to_list(self) -> list[Any]:
        """The elements as nested lists."""
        items = self.values.to_list()
        partitions = self.partitions
        for level, (dims, splits) in reversed(list(enumerate(partitions))):
            bounds = splits.to_list()
            rows = [items[begin:end] for begin, end in zip(bounds, bounds[1:])]
            items = _group(rows, dims, int(partitions[level - 1].splits[-1]) if level else 1)
        return items[0]

    tolist = to_list

    def __len__(self) -> int:
        return core.ragged_shape(self)[0]

    def __iter__(self) -> Iterator["Tensor | RaggedTensor"]:
        return map(self.row, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        try:
            chosen = range(len(self))[index]
        except IndexError:
            raise OutOfRangeError(f"row {index} is out of range for {self.type_string()}") from None
        if isinstance(chosen, int):
            return self.row(chosen)
        return self.slice(chosen.start, chosen.start + len(chosen)) if chosen.step == 1 else self.gather(chosen)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise ArgumentTypeError("a ragged tensor is no NumPy array; use its to_list(), to_padded() or values")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RaggedTensor) and core.values_equal(self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        return RaggedTensor.from_partitions, (self.values, core.ragged_partitions(self))
