"""Finds the state that a module keeps in Python, which a graph would freeze at its first value."""

import collections
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch

from lithe.torch import structures
from lithe.torch.errors import Unsupported
from lithe.torch.export.replay import Log
from lithe.torch.export.snapshot import Change, Snapshot
from lithe.torch.export.weights import memory_of, named_tensors

_NUMBERS = (int, float, torch.SymInt, torch.SymFloat)


class PythonState:
    """What a module and its arguments held before its first run."""

    def __init__(self, root: torch.nn.Module, arguments: Any, log: Log, inputs: Sequence[torch.Tensor]) -> None:
        self._log, self._data = log, [*inputs, *root.parameters()]
        self._module, self._arguments = Snapshot(root), Snapshot(arguments)
        self._uses = collections.Counter(id(x) for part in root.modules() for x in part._buffers.values())
        # What the first run left behind that may matter to the next, and what the latest run did.
        self._left: list[Change] | None = None
        self._latest: list[Change] = []

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        try:
            with mock.patch.dict(torch.nn.modules.module._global_buffer_registration_hooks, clear=True):
                yield
        finally:
            self._arguments.restore()
            self._module.restore()

    def buffer_updates(self) -> list[tuple[Any, Any]]:
        """Ends a run, and gives the old and the new tensor of each `self.buffer = ...`."""
        if self._module.has_drawn() or self._arguments.has_drawn():
            raise Unsupported(
                "it draws from Python's or NumPy's random numbers, so every call would repeat the first draw. "
                "Draw with torch.rand or torch.randint, or turn that part of the model off"
            )
        changes = list(self._module.changes())
        self._latest = [change for change in changes if not _updates_buffer(change)]
        if self._left is None:
            self._left = self._without_caches(self._latest, changes)
        for change in filter(_updates_buffer, changes):
            if self._uses[id(change.old)] > 1:
                raise Unsupported(f"it rebinds the tied buffer `{change.path}`, which unties it. Use copy_ on it")
        return [(change.old, change.new) for change in changes if _updates_buffer(change)]

    def refuse_memory(self, repeats: Callable[[], bool]) -> None:
        """`repeats` runs the module, and says whether it asked for the ops of its first run."""
        if not self._left:
            return
        for change in self._left:
            change.apply()
        is_same = repeats()
        first = {(id(change.holder), change.key): change.new for change in self._left}
        grown = {id(change.holder) for change in self._left if not isinstance(change.key, str)}
        # A counter or a growing list may decide something many calls later.
        carried = [
            change
            for change in self._latest
            if change.holder.owner is not None
            and (
                isinstance(change.new, _NUMBERS) and str(change.new) != str(first[place])
                if (place := (id(change.holder), change.key)) in first
                else id(change.holder) in grown
            )
        ]
        if carried or not is_same:
            paths = [change.path for change in carried or self._left if "_flat_weight" not in change.path]
            names = " or ".join(f"`{path}`" for path in list(dict.fromkeys(paths))[:3])
            raise Unsupported(
                f"it carries {names} from one call to the next. Keep that in a buffer of a fixed shape and dtype "
                "(register_buffer), or pass it in and return it"
            )

    def _without_caches(self, changes: list[Change], every_change: list[Change]) -> list[Change]:
        """Leaves out the tensors that any call would compute alike, and the flags and sizes that are set beside them.

        A flag counts after all in a module that has changed its weights or buffers, which it may do only once.
        """
        tensors = [[structures.flatten(value, torch.Tensor)[0] for value in (c.new, c.old)] for c in changes]
        varying = [bool(new) and self._log.depends(new, [*self._data, *old]) for new, old in tensors]
        caching = {c.holder.owner for c, (new, _), varies in zip(changes, tensors, varying) if new and not varies}
        written = {memory_of(x) for x in self._log.written()} if caching else set()
        written |= {memory_of(change.new) for change in every_change if _updates_buffer(change)}
        writing = {
            x for x in caching if x is not None and not written.isdisjoint(map(memory_of, named_tensors(x).values()))
        }
        return [
            change
            for change, varies in zip(changes, varying)
            if varies
            or change.holder.owner not in caching
            or _steps(change)
            or (type(change.new) is bool and change.holder.owner in writing)
        ]


def _steps(change: Change) -> bool:
    return type(change.new) in (int, float) and type(change.old) in (int, float) and abs(change.new - change.old) <= 1


def _updates_buffer(change: Change) -> bool:
    old, new, owner = change.old, change.new, change.holder.owner
    if owner is None or change.holder.target is not owner._buffers or not all(map(torch.is_tensor, (old, new))):
        return False
    return bool(old.dtype == new.dtype) and list(map(str, old.shape)) == list(map(str, new.shape))
