"""Specs: the element types and partly known shapes of arguments."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np

from lithe._loader import core
from lithe.dtypes import as_dtype
from lithe.errors import ArgumentTypeError
from lithe.typing import DTypeLike


@dataclasses.dataclass(frozen=True)
class Ragged:
    """A dim that differs from row to row. Those of one name have equal row lengths."""

    name: str = ""

    def __repr__(self) -> str:
        return f"Ragged({self.name!r})" if self.name else "Ragged()"


Dim: TypeAlias = int | str | Ragged | None
"""A size; None if it is unknown; or a name, for unknown sizes that are equal."""


def _to_dim(dim: Any) -> Dim:
    if dim is Ragged:
        return Ragged()
    if dim is None or isinstance(dim, str) or (isinstance(dim, Ragged) and isinstance(dim.name, str)):
        return dim or None
    if isinstance(dim, int | np.integer) and not isinstance(dim, bool):
        return int(dim)
    raise ArgumentTypeError(f"a dim is a number, None, a name or lithe.Ragged(name), but got {dim!r}")


class Spec:
    """The type of one argument or result: a `TensorSpec`, a `RaggedTensorSpec` or a `TensorArraySpec`."""

    def __init__(self, shape: Iterable[Dim | type[Ragged]], dtype: DTypeLike = "float32", name: str = "") -> None:
        if isinstance(shape, str | type) or not isinstance(shape, Iterable):
            raise ArgumentTypeError(
                f'a spec takes its shape first, as in {type(self).__name__}([None, 3], "float32"), but got {shape!r}'
            )
        if not isinstance(name, str):
            raise ArgumentTypeError(f"the name of a spec is a string, but got {name!r}")
        self._shape = tuple(_to_dim(dim) for dim in shape)
        if isinstance(self, RaggedTensorSpec) and not self.ragged_rank:
            self._shape = self._shape[:1] + tuple(Ragged() if dim is None else dim for dim in self._shape[1:])
        self._dtype = as_dtype(dtype)
        self._name = name
        core.validate([self])

    @property
    def shape(self) -> tuple[Dim, ...]:
        """The dims. For a tensor array, those of one element."""
        return self._shape

    dims = shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return self._dtype

    @property
    def name(self) -> str:
        """Empty if it has none. An argument then takes the name of its parameter."""
        return self._name

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def ragged_rank(self) -> int:
        """The number of ragged axes."""
        return sum(isinstance(dim, Ragged) for dim in self._shape)

    def with_name(self, name: str) -> Self:
        """The same spec under another name."""
        named = copy.copy(self)
        named._name = name
        return named

    def _key(self) -> tuple[Any, ...]:
        return type(self), self._shape, self._dtype, self._name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        return core.spec_text(self)

    def __repr__(self) -> str:
        name = f", name={self._name!r}" if self._name else ""
        return f"{type(self).__name__}({list(self._shape)}, {self._dtype.name!r}{name})"


class TensorSpec(Spec):
    """A dense tensor: `TensorSpec(["batch", None, 3], "float32")`."""


class RaggedTensorSpec(Spec):
    """A tensor with ragged axes. If no dim is `Ragged`, each None after the first axis is."""


class TensorArraySpec(Spec):
    """A list of any number of tensors. A dim of None may differ between them; a named one may not."""


def validate(signature: Iterable[Spec]) -> None:
    """Refuses two arguments of one name, and a dim's name that is both ragged and uniform."""
    core.validate(signature)
