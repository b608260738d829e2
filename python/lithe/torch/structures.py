"""Finds and replaces the tensors in a module's arguments and results, whatever holds them."""

import collections
import contextlib
import enum
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

_PLAIN = (bool, int, float, str, bytes, types.NoneType, enum.Enum, torch.dtype, torch.device, np.generic, range)
_MAX_DEPTH = 8
_OPAQUE: tuple[type, ...] = (type, enum.Enum, types.FunctionType, types.MethodType, types.ModuleType, torch.nn.Module)
_OPAQUE += (torch.SymInt, torch.SymFloat, torch.SymBool)


def replace(value: Any, kinds: type | tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    """`value` with `change(leaf)` for each leaf of `kinds`. Whatever holds no such leaf is kept, and not copied."""
    entered: set[int] = set()

    def visit(part: Any) -> Any:
        if isinstance(part, kinds):
            return change(part)
        if id(part) in entered or isinstance(part, _PLAIN) or isinstance(part, _OPAQUE):
            return part
        entered.add(id(part))
        try:
            return _rebuild(part, visit)
        finally:
            entered.remove(id(part))

    return visit(value)


def _rebuild(value: Any, visit: Callable[[Any], Any]) -> Any:
    if isinstance(value, (list, tuple, collections.deque)):
        parts = [visit(part) for part in value]
        if all(new is old for new, old in zip(parts, value)):
            return value
        if isinstance(value, torch.Size):
            return tuple(parts)
        if isinstance(value, collections.deque):
            return collections.deque(parts, value.maxlen)
        # Not a named tuple's own constructor, which may insist on PyTorch's tensors.
        kind: Any = type(value)
        return tuple.__new__(kind, parts) if hasattr(value, "_fields") else kind(parts)

    old_items = value if isinstance(value, dict) else {}
    old_fields = _fields(value)
    items = {key: visit(item) for key, item in old_items.items()}
    fields = {name: visit(field) for name, field in old_fields.items()}
    if all(items[key] is old_items[key] for key in items) and all(fields[key] is old_fields[key] for key in fields):
        return value
    # No constructor runs, since it may insist on PyTorch's tensors.
    copy = type(value).__new__(type(value))  # type: ignore[call-overload]
    base = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
    for key, item in items.items():
        base.__setitem__(copy, key, item)
    for name, field in fields.items():
        copy.__dict__.update({name: field}) if name in getattr(value, "__dict__", ()) else object.__setattr__(
            copy, name, field
        )
    if isinstance(value, collections.defaultdict):
        copy.default_factory = value.default_factory
    return copy


def _fields(value: Any) -> dict[str, Any]:
    """The attributes, with those in `__slots__`."""
    fields = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        for name, member in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(member, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    fields[name] = member.__get__(value)
    return fields


def leaves(value: Any, kinds: type | tuple[type, ...]) -> list[Any]:
    """The leaves of `kinds` in order, each as often as it stands in `value`."""
    found: list[Any] = []
    replace(value, kinds, found.append)
    return found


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


def describe(template: Any, depth: int = 0) -> Any:
    """A value that compares equal for equal templates. An object that it cannot look into equals only itself."""
    kind = type(template)
    if isinstance(template, Slot):
        return Slot, template.index
    if isinstance(template, _PLAIN):
        return kind, repr(template)
    if isinstance(template, (list, tuple, collections.deque)):
        return kind, [describe(part, depth) for part in template]
    if isinstance(template, (set, frozenset, slice)):
        return kind, repr(template)
    if depth > _MAX_DEPTH or isinstance(template, _OPAQUE):
        return object, id(template)
    if isinstance(template, dict):
        return kind, [(key, describe(item, depth + 1)) for key, item in template.items()]
    return (kind, describe(fields, depth)) if (fields := _fields(template)) else (object, id(template))
