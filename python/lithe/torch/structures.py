"""Finds and replaces the tensors in a module's arguments and results, whatever holds them."""

import collections
import enum
import types
from collections.abc import Callable
from typing import Any

import torch

_OPAQUE = (type, enum.Enum, types.FunctionType, types.MethodType, types.ModuleType, torch.nn.Module)


def replace(value: Any, kinds: type | tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    """`value` with `change(leaf)` for each leaf of `kinds`. Whatever holds no such leaf is kept, and not copied."""
    entered: set[int] = set()

    def visit(part: Any) -> Any:
        if isinstance(part, kinds):
            return change(part)
        if id(part) in entered or isinstance(part, _OPAQUE):
            return part
        entered.add(id(part))
        try:
            return _rebuild(part, visit)
        finally:
            entered.remove(id(part))

    return visit(value)


def _rebuild(value: Any, visit: Callable[[Any], Any]) -> Any:
    if isinstance(value, (list, tuple)):
        parts = [visit(part) for part in value]
        if all(new is old for new, old in zip(parts, value)):
            return value
        if isinstance(value, torch.Size):
            return tuple(parts)
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)

    old_items = value if isinstance(value, dict) else {}
    old_fields = getattr(value, "__dict__", {})
    items = {key: visit(item) for key, item in old_items.items()}
    fields = {name: visit(field) for name, field in old_fields.items()}
    if all(items[key] is old_items[key] for key in items) and all(fields[key] is old_fields[key] for key in fields):
        return value
    # No constructor runs, since it may insist on PyTorch's tensors.
    copy = type(value).__new__(type(value))  # type: ignore[call-overload]
    base = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
    for key, item in items.items():
        base.__setitem__(copy, key, item)
    if fields:
        copy.__dict__.update(fields)
    return copy


class Slot:
    """Stands for a leaf in a template."""

    def __init__(self, index: int) -> None:
        self.index = index


def flatten(value: Any, kinds: type | tuple[type, ...]) -> tuple[list[Any], Any]:
    """The distinct leaves of `value`, and a template for `unflatten`."""
    leaves: list[Any] = []
    slots: dict[int, Slot] = {}

    def note(leaf: Any) -> Slot:
        if id(leaf) not in slots:
            slots[id(leaf)] = Slot(len(leaves))
            leaves.append(leaf)
        return slots[id(leaf)]

    return leaves, replace(value, kinds, note)


def unflatten(template: Any, leaves: Any) -> Any:
    return replace(template, Slot, lambda slot: leaves[slot.index])


def describe(template: Any) -> Any:
    """A value that compares equal for equal templates. An object that it cannot look into equals only itself."""
    if isinstance(template, Slot):
        return Slot, template.index
    if isinstance(template, (list, tuple)):
        return type(template), [describe(part) for part in template]
    if isinstance(template, dict):
        return type(template), [(key, describe(item)) for key, item in template.items()]
    if isinstance(template, (bool, int, float, str, types.NoneType, enum.Enum, torch.dtype, torch.device)):
        return type(template), template
    if flatten(template, Slot)[0]:
        return type(template), describe(vars(template))
    return object, id(template)
