"""Modules that hold others in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Self, overload

from lithe import errors
from lithe.nn._module import Layer, Module, Part, _is_free


class ModuleList(Module):
    """Any number of modules, named "0", "1" and so on. A plain list in an attribute does the same."""

    def __init__(self, modules: Iterable[Module] = (), *, name: str = "") -> None:
        super().__init__(name=name)
        for module in modules:
            self.add(module)

    def _name_for(self, module: Module) -> str:
        return str(len(self))

    def add(self, module: Module) -> Module:
        """Puts `module` last, and returns it."""
        if not isinstance(module, Module):
            raise errors.ArgumentTypeError(f"{type(self).__name__} holds modules, but got {module!r}")
        name = self._name_for(module)
        if name in self._named:
            raise errors.InvalidArgumentError(f'two modules are named "{name}": give each a name of its own')
        self.set_part(name, module)
        return module

    append = add

    def extend(self, modules: Iterable[Module]) -> Self:
        for module in modules:
            self.add(module)
        return self

    @property
    def size(self) -> int:
        return len(self)

    def __len__(self) -> int:
        return len(self._named)

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._named.values()))

    @overload
    def __getitem__(self, index: int | str) -> Module: ...
    @overload
    def __getitem__(self, index: slice) -> list[Module]: ...
    def __getitem__(self, index: int | str | slice) -> Part | list[Module]:
        return self.part(index) if isinstance(index, str) else list(self)[index]

    def __setitem__(self, index: int, module: Module) -> None:
        self.set_part(list(self._named)[index], module)


class Sequential(ModuleList, Layer):
    """Layers applied in order. Each is named by its own `name`, or else by its position.

        nn.Sequential([nn.Dense(units=64, activation="relu", name="hidden"), nn.Dense(units=10, name="logits")])
    """

    def __init__(self, *layers: Module | Iterable[Module], name: str = "") -> None:
        is_list = len(layers) == 1 and isinstance(layers[0], Iterable) and not isinstance(layers[0], Module)
        super().__init__(layers[0] if is_list else layers, name=name)  # type: ignore[arg-type]

    def _name_for(self, module: Module) -> str:
        return (_is_free(module) and module.name) or str(len(self))

    def set_part(self, name: str, part: Part | None) -> None:
        is_new = name not in self._named
        super().set_part(name, part)
        if is_new:
            self._note_new_weight()

    def forward(self, x: Any) -> Any:
        for layer in self:
            x = layer(x)
        return x
