"""What Python holds around a module: its attributes, the containers in them, and the variables of the user's code."""

import collections
import dataclasses
import enum
import functools
import operator
import random
import site
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from lithe.torch import errors

# How many containers deep it looks below a module, which may refer to a whole trainer with its data.
MAX_DEPTH = 4
ABSENT: Any = type("Absent", (), {})()
PLAIN = (bool, int, float, str, bytes, types.NoneType)
_LEAVES = (*PLAIN, torch.Tensor, type, enum.Enum, types.ModuleType)
_INSTALLED = (*site.getsitepackages(), errors.STANDARD_LIBRARY)


@dataclasses.dataclass
class Holder:
    """Something that can change, and what it held."""

    path: str
    target: Any
    # The module that it belongs to. None for an argument, a global or a closure's variable.
    owner: torch.nn.Module | None
    # For globals: those that matter.
    names: tuple[str, ...] | None = None
    held: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def read(self) -> dict[Any, Any]:
        target = self.target
        if isinstance(target, dict):
            return dict(dict.items(target)) if self.names is None else {n: target[n] for n in self.names if n in target}
        if isinstance(target, types.CellType):
            return {} if target == types.CellType() else {"": target.cell_contents}
        return dict.fromkeys(target, True) if isinstance(target, set) else dict(enumerate(target))

    def write(self, items: dict[Any, Any]) -> None:
        target = self.target
        if isinstance(target, types.CellType):
            target.cell_contents = items.get("")
        elif isinstance(target, dict):
            base: Any = collections.OrderedDict if isinstance(target, collections.OrderedDict) else dict
            for key in self.read().keys() - items.keys():
                base.__delitem__(target, key)
            for key, item in items.items():
                base.__setitem__(target, key, item)
        else:
            target.clear()
            target.update(items) if isinstance(target, set) else target.extend(items.values())


@dataclasses.dataclass
class Change:
    holder: Holder
    key: Any
    old: Any
    new: Any

    @property
    def path(self) -> str:
        is_named = isinstance(self.key, str) and not isinstance(self.holder.target, set)
        return _joined(self.holder.path, self.key) if is_named else self.holder.path

    def apply(self) -> None:
        items = {**self.holder.read(), self.key: self.new}
        self.holder.write({key: item for key, item in items.items() if item is not ABSENT})


class Snapshot:
    # With no `__dict__`, a function's search for what its trace captured stays out of the globals held here.
    __slots__ = ("_draws", "_generators", "_holders", "_seen")

    def __init__(self, root: Any) -> None:
        self._holders: list[Holder] = []
        self._generators: list[Any] = [random, np.random]
        self._seen: dict[int, Any] = {}
        for path, module in root.named_modules() if isinstance(root, torch.nn.Module) else ():
            self._visit_module(path, module)
        self._visit("", root, None, 0)
        self._draws = list(map(_state_of, self._generators))

    def changes(self) -> Iterator[Change]:
        for holder in self._holders:
            old, new = holder.held, holder.read()
            if old.keys() == new.keys() and all(map(operator.is_, old.values(), new.values())):
                continue
            for key in {**old, **new}:
                a, b = old.get(key, ABSENT), new.get(key, ABSENT)
                if a is not b and not (type(a) is type(b) and isinstance(a, PLAIN) and a == b):
                    yield Change(holder, key, a, b)

    def restore(self) -> None:
        for holder in {id(change.holder): change.holder for change in self.changes()}.values():
            holder.write(holder.held)

    def has_drawn(self) -> bool:
        """Whether Python's or NumPy's random numbers have moved on since it was last asked."""
        before, self._draws = self._draws, list(map(_state_of, self._generators))
        return before != self._draws

    def _visit_module(self, path: str, module: torch.nn.Module) -> None:
        self._seen[id(module)] = module
        self._hold(Holder(path, vars(module), module), 0)
        self._visit(path, type(module).forward, None, 0)

    def _hold(self, holder: Holder, depth: int) -> None:
        holder.held = holder.read()
        self._holders.append(holder)
        for key, item in holder.held.items():
            if not isinstance(item, _LEAVES) and key != "_modules":
                is_named = isinstance(key, str) and key not in ("_buffers", "_parameters")
                self._visit(_joined(holder.path, key) if is_named else holder.path, item, holder.owner, depth + 1)

    def _visit(self, path: str, value: Any, owner: torch.nn.Module | None, depth: int) -> None:
        if id(value) in self._seen or depth > MAX_DEPTH or isinstance(value, _LEAVES):
            return
        self._seen[id(value)] = value
        if isinstance(value, (dict, list, set, collections.deque, types.CellType)):
            self._hold(Holder(path, value, owner), depth)
        elif isinstance(value, (random.Random, np.random.RandomState, np.random.Generator)):
            self._generators.append(value)
        elif isinstance(value, (tuple, types.MethodType, functools.partial)):
            for part in _parts(value):
                self._visit(path, part, owner, depth)
        elif isinstance(value, types.FunctionType):
            self._visit_function(value, depth)
        elif hasattr(value, "__dict__") and _is_data(type(value)):
            self._hold(Holder(path, vars(value), owner), depth)

    def _visit_function(self, function: types.FunctionType, depth: int) -> None:
        code = function.__code__
        if not code.co_filename.startswith(_INSTALLED):
            self._hold(Holder("", function.__globals__, None, code.co_names), depth)
            for name, cell in zip(code.co_freevars, function.__closure__ or ()):
                self._visit(name, cell, None, depth)
        self._visit("", vars(function).get("__wrapped__"), None, depth)


def _parts(value: Any) -> tuple[Any, ...]:
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    return value if isinstance(value, tuple) else (value.func, *value.args, *value.keywords.values())


def _is_data(kind: type) -> bool:
    """Loggers, queues and the like change on their own, and must not be put back."""
    package = kind.__module__.partition(".")[0]
    is_machinery = package in ("torch", "lithe", "logging", "threading", "queue", "multiprocessing", "_io", "builtins")
    return not is_machinery and not issubclass(kind, torch.nn.Module)


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}".strip(".")


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return str(generator.bit_generator.state)
    if hasattr(generator, "get_state"):
        _, keys, *position = generator.get_state()
        return keys.tobytes(), position
    return object() if isinstance(generator, random.SystemRandom) else generator.getstate()
