"""Lets the model's own code treat unknown sizes as the Python numbers that they stand for."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from lithe.torch.export.patches import on_this_thread

_PYTORCH = os.path.dirname(torch.__file__) + os.sep
_EXAMPLES = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}


def _is_instance(value: Any, kinds: Any) -> bool:
    return isinstance(value, kinds) or type(value) in _EXAMPLES and isinstance(_EXAMPLES[type(value)], kinds)


@contextlib.contextmanager
def counted_as_numbers(root: torch.nn.Module) -> Iterator[None]:
    """`isinstance(size, int)` holds in the files that define the modules. PyTorch's own must tell the two apart."""
    held = [value for kind in {type(part) for part in root.modules()} for value in (kind.forward, kind.__init__)]
    held += [value for part in root.modules() for value in vars(part).values() if callable(value)]
    files = {id(scope): scope for value in held if (scope := getattr(value, "__globals__", None))}.values()
    scopes = [x for x in files if "isinstance" not in x and not str(x.get("__file__")).startswith(_PYTORCH)]
    for scope in scopes:
        scope["isinstance"] = _is_instance
    try:
        yield
    finally:
        for scope in scopes:
            del scope["isinstance"]


@contextlib.contextmanager
def compared_at_once() -> Iterator[None]:
    """A comparison of sizes in the model's code is a decision, and gives a bool, for an op that takes nothing else."""

    def compare(original: Callable[..., Any], a: Any, b: Any) -> Any:
        result = original(a, b)
        is_models = not sys._getframe(2).f_code.co_filename.startswith((_PYTORCH, os.path.dirname(__file__)))
        return bool(result) if is_models and isinstance(result, torch.SymBool) and result.node.has_hint() else result

    with contextlib.ExitStack() as patches:
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            patches.enter_context(on_this_thread(torch.SymInt, f"__{name}__", compare))
        yield
