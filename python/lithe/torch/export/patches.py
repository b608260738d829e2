"""Replaces a function for the thread that traces, since a data loader may be at work on another."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any
from unittest import mock


def on_this_thread(owner: Any, name: str, replacement: Callable[..., Any]) -> contextlib.AbstractContextManager[Any]:
    """`replacement` takes the original function, and then its arguments."""
    original, thread = getattr(owner, name), threading.get_ident()

    def either(*args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != thread:
            return original(*args, **kwargs)
        return replacement(original, *args, **kwargs)

    return mock.patch.object(owner, name, either)
