"""Pickling and copying the objects that hold C++ ones.

A copy is made by the call that made the original, and is then given its attributes and its state.
"""

from __future__ import annotations

from typing import Any, NoReturn

import lithe
from lithe import _objects, errors

# Every copy has its own.
_PRIVATE = frozenset({"_handle", "_kept", "_recipe", "_lithe_functions"})


def refuse(original: _objects.Object) -> NoReturn:
    raise errors.ArgumentTypeError(f"this {type(original).__name__} cannot be pickled or copied; make another")


def attributes(original: _objects.Object) -> dict[str, Any]:
    """Those that a copy takes over."""
    return {name: value for name, value in vars(original).items() if name not in _PRIVATE}


def _state_of(original: _objects.Object) -> Any:
    if isinstance(original, lithe.Generator):
        return original.state.numpy()
    if isinstance(original, lithe.Stateful) and not isinstance(original, lithe.Checkpoint):
        return lithe.Checkpoint().add(original).save_to_buffer()
    # The other classes change in ways that nothing records.
    if not isinstance(original, lithe.Loss | lithe.nn.ActivationFunction | _objects.NativeFunction):
        refuse(original)
    return None


def reduce(original: _objects.Object) -> tuple[Any, ...]:
    """For all but modules."""
    recipe = original._recipe
    if recipe is None and isinstance(original, lithe.Vocabulary | lithe.Standardizer):
        recipe = type(original)()._recipe
    return *(recipe or refuse(original)), (attributes(original), _state_of(original))


def restore(copy: _objects.Object, own: dict[str, Any], state: Any) -> None:
    vars(copy).update(own)
    if isinstance(copy, lithe.Generator):
        copy.state.assign(state)
    elif state is not None:
        lithe.Checkpoint().add(copy).restore_from_buffer(state)  # type: ignore[call-overload]
