"""Lists of tensors on the host."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lithe._loader import core
from lithe.errors import InvalidArgumentError
from lithe.tensors import Tensor, _HostValue
from lithe.typing import DTypeLike, TensorLike


class TensorArray(_HostValue, core.TensorArrayBase):
    """A list of tensors whose shapes may differ."""

    __slots__ = ()

    def __new__(cls, elements: Iterable[TensorLike] = (), dtype: DTypeLike | None = None) -> "TensorArray":
        return core.array([Tensor(element, dtype) for element in elements])

    @staticmethod
    def empty(dtype: DTypeLike, element_shape: Sequence[int]) -> "TensorArray":
        """An empty array that remembers what it would hold."""
        return core.array_empty(dtype, element_shape)

    @staticmethod
    def unstack(tensor: TensorLike) -> "TensorArray":
        """An element for each position of the first axis."""
        whole = Tensor(tensor)
        if whole.rank == 0:
            raise InvalidArgumentError("a scalar has no axis to unstack")
        rows = [whole.row(i) for i in range(len(whole))]
        return TensorArray(rows) if rows else TensorArray.empty(whole.dtype, whole.shape[1:])

    @property
    def size(self) -> int:
        """The number of elements."""
        return len(self)

    @property
    def elements(self) -> list[Tensor]:
        """The elements, in place."""
        return [self.read(i) for i in range(len(self))]

    @property
    def element_shape(self) -> tuple[int | None, ...]:
        """The dims that the elements share, with None where they differ."""
        return core.array_element_shape(self)

    def read(self, index: int) -> Tensor:
        """One element."""
        return core.array_read(self, index)

    def append(self, element: TensorLike) -> None:
        """Adds an element at the end."""
        core.array_append(self, element)

    def stack(self) -> Tensor:
        """The elements along a new first axis."""
        return core.array_join(self, True)

    def concat(self) -> Tensor:
        """The elements joined along their first axis."""
        return core.array_join(self, False)

    def to_list(self) -> list[Any]:
        """Nested lists for each element."""
        return [element.to_list() for element in self]

    def __len__(self) -> int:
        return core.array_size(self)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.elements)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return self.read(chosen) if isinstance(chosen, int) else TensorArray(map(self.read, chosen))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorArray) and core.values_equal(self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        return (TensorArray, (self.elements,)) if self else (TensorArray.empty, (self.dtype, self.element_shape))
