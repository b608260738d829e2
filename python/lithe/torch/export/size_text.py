"""Refuses code that computes with the text of an unknown size, which while it is traced is a name such as "s77".

A string cannot be followed through Python, and messages show sizes everywhere. So the expression that asks for the
text must look like a message: it has words, or prints or logs, and compares nothing afterwards.
"""

import contextlib
import dis
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from lithe.torch import errors
from lithe.torch.export.patches import on_this_thread

_SHOWING = {"print", "write", "warn", "debug", "info", "warning", "error", "_assert"}
_AS_TEXT = (
    "an unknown size is turned into text outside a message, as by str(n) or f'{n}', but has no digits until the call. "
    "Compare the size itself, or give that dim a number in the input signature"
)


def _lines(step: dis.Instruction) -> range:
    first, last = (step.positions or (None, None))[:2]
    return range(first, last + 1) if first and last else range(0)


@functools.lru_cache(maxsize=256)
def _is_message(code: types.CodeType, offset: int, line: int) -> bool:
    steps = list(dis.get_instructions(code))
    around = [_lines(step) for step in steps if step.opname.startswith(("CALL", "BUILD_STRING", "RAISE"))]
    lines = max((span for span in around if line in span), key=len, default=range(line, line + 1))
    steps = [step for step in steps if _lines(step) and _lines(step)[0] in lines and _lines(step)[-1] in lines]
    if any(step.offset > offset and step.opname in ("COMPARE_OP", "CONTAINS_OP") for step in steps):
        return False
    return any(isinstance(step.argval, str) and (" " in step.argval or step.argval in _SHOWING) for step in steps)


@contextlib.contextmanager
def only_in_messages() -> Iterator[None]:
    """It refuses at the end of the block, since any text may go into an exception."""
    refusals: list[errors.Unsupported] = []

    def text(original: Callable[[Any], str], size: Any) -> str:
        caller = sys._getframe(2)
        if errors.is_users(caller.f_code.co_filename) and size.node.expr.free_symbols:
            if not _is_message(caller.f_code, caller.f_lasti, caller.f_lineno):
                refusals.append(errors.refusal_at(caller, _AS_TEXT))
        return original(size)

    with contextlib.ExitStack() as patches:
        for kind in (torch.SymInt, torch.SymFloat, torch.SymBool):
            patches.enter_context(on_this_thread(kind, "__repr__", text))
        yield
    if refusals:
        raise refusals[0]
