"""A user's own op from a C function that ctypes has loaded. `lithe.custom_op` calls it."""

import ctypes
from typing import Any

from lithe.errors import ArgumentTypeError

# A registered function must stay callable.
_REGISTERED: list[Any] = []


def register_custom_op(name: str, function: Any) -> None:
    """Makes a C function the op `name` of this process: `register_custom_op("f", ctypes.CDLL(path).f)`.

    The function has the type `lithe_op_function` of lithe/c_op.h. Its address will do too.
    """
    # The generated modules import the package, which is not whole when this one is read.
    from lithe._generated.python_adapters import register_custom_op_address

    if not isinstance(function, int | ctypes.c_void_p | ctypes._CFuncPtr):  # type: ignore[attr-defined]
        raise ArgumentTypeError(f"a custom op is a C function from ctypes, or its address, but got {function!r}")
    register_custom_op_address(name, ctypes.cast(function, ctypes.c_void_p).value or 0)
    _REGISTERED.append(function)
