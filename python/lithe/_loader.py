"""Loads the extension module."""

import atexit
import os
import sys
import threading
from typing import TYPE_CHECKING, Any

import numpy  # noqa: F401  (so that it is not loaded with the flags below)

if TYPE_CHECKING:
    from lithe import _core as core

    generated: Any
else:
    # Another framework may have made its own Protobuf, Abseil or LLVM global. A replaced allocator must stay in
    # charge of all memory, though.
    _flags = sys.getdlopenflags()
    _own_allocator = any(word in os.environ.get("LD_PRELOAD", "") for word in ("malloc", "san."))
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_LOCAL | (0 if _own_allocator else os.RTLD_DEEPBIND))
    try:
        from lithe._lithe import core, generated
    finally:
        sys.setdlopenflags(_flags)

core.set_main_thread(threading.main_thread().ident)
os.register_at_fork(after_in_child=lambda: core.set_main_thread(threading.get_ident()))
atexit.register(core.set_print_sink, None)

__all__ = ["core", "generated"]
