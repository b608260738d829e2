"""Finds the state that a module keeps in Python, which a graph would freeze at its first value."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch

from lithe.torch import structures
from lithe.torch.errors import Unsupported


def _random_state() -> Any:
    _, keys, position, *_ = np.random.get_state()
    return random.getstate(), np.asarray(keys).tobytes(), position


class PythonState:
    """The attributes and buffers of a module and all below it, as they were before a run."""

    def __init__(self, root: torch.nn.Module) -> None:
        self._saved = [(path, part, dict(vars(part)), dict(part._buffers)) for path, part in root.named_modules()]
        self._random = _random_state()
        self._read_first: dict[tuple[int, str], bool] = {}

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Notes which attributes are read before they are written, and afterwards puts all of them back."""
        set_attribute = torch.nn.Module.__setattr__

        def read(module: torch.nn.Module, name: str) -> Any:
            self._read_first.setdefault((id(module), name), True)
            return object.__getattribute__(module, name)

        def write(module: torch.nn.Module, name: str, value: Any) -> None:
            self._read_first.setdefault((id(module), name), False)
            set_attribute(module, name, value)

        try:
            with (
                mock.patch.object(torch.nn.Module, "__getattribute__", read),
                mock.patch.object(torch.nn.Module, "__setattr__", write),
                mock.patch.dict(torch.nn.modules.module._global_buffer_registration_hooks, clear=True),
            ):
                yield
        finally:
            for _, module, attributes, buffers in self._saved:
                vars(module).update(attributes)
                for name in vars(module).keys() - attributes.keys():
                    del vars(module)[name]
                module._buffers.clear()
                module._buffers.update(buffers)

    def buffer_updates(self, varies: Callable[[Sequence[Any], Sequence[Any]], bool]) -> list[tuple[Any, Any]]:
        """The old and the new tensor of each `self.buffer = ...`. It refuses any other state that the next run reads.

        `varies(new, old)` says whether tensors depend on data or on `old`. Those that do not are only a cache.
        """
        if _random_state() != self._random:
            raise Unsupported(
                "it draws from Python's or NumPy's random numbers, so every call would repeat the first draw. "
                "Draw with torch.rand or torch.randint, or turn that part of the model off"
            )
        updates = []
        for path, module, attributes, buffers in self._saved:
            for name, new in {**vars(module), **module._buffers}.items():
                old = buffers.get(name, attributes.get(name))
                if new is old or name.startswith("_flat_weight"):
                    continue
                if name in buffers and _same_shape(old, new):
                    updates.append((old, new))
                    continue
                counts = type(new) in (int, float) and type(old) in (int, float) and new != old
                tensors = [structures.flatten(value, torch.Tensor)[0] for value in (new, old)]
                if self._read_first.get((id(module), name)) and (counts or varies(*tensors)):
                    raise Unsupported(
                        f"it carries `{f'{path}.{name}'.lstrip('.')}` from one call to the next. Keep that in a buffer "
                        "of a fixed shape (register_buffer), or pass it in and return it"
                    )
        return updates


def _same_shape(old: Any, new: Any) -> bool:
    return torch.is_tensor(old) and torch.is_tensor(new) and list(map(str, old.shape)) == list(map(str, new.shape))
