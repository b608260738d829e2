"""Follows the blocks in which a module turns autocast off, to ask for full precision."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from lithe.torch.export.patches import on_this_thread


class AutocastBlocks:
    """The open blocks of `torch.autocast`, for any device."""

    def __init__(self) -> None:
        self._enabled: list[bool] = []

    @property
    def is_off(self) -> bool:
        return self._enabled[-1:] == [False]

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        def enter(original: Callable[..., Any], block: Any) -> Any:
            entered = original(block)
            self._enabled.append(bool(block._enabled))
            return entered

        def leave(original: Callable[..., Any], *args: Any) -> Any:
            del self._enabled[-1:]
            return original(*args)

        def is_enabled(original: Callable[..., bool], *args: Any, **kwargs: Any) -> bool:
            # This wrapper, of Hugging Face's, opens its block only if autocast is on.
            return sys._getframe(2).f_code.co_name == "maybe_autocast" or original(*args, **kwargs)

        with (
            on_this_thread(torch.autocast, "__enter__", enter),
            on_this_thread(torch.autocast, "__exit__", leave),
            on_this_thread(torch, "is_autocast_enabled", is_enabled),
        ):
            yield
