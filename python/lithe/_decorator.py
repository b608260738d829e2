"""`lithe.function`: its options, and when it traces."""

import copy
import os
import types
from collections.abc import Callable, Mapping
from typing import Any, overload

from lithe.errors import ArgumentTypeError
from lithe.functions import _BACKENDS, Function, InputSignature
from lithe.scopes import _MODES, _PRECISIONS, _choice
from lithe.specs import Spec


@overload
def function(
    body: Callable[..., Any], /, *, input_signature: InputSignature | None = ..., name: str | None = ...,
    mode: str | None = ..., backend: str | None = ..., dump_directory: str | os.PathLike[str] = ...,
    distributed: bool = ..., precision: str | None = ...,
) -> Function: ...
@overload
def function(
    *, input_signature: InputSignature | None = ..., name: str | None = ..., mode: str | None = ...,
    backend: str | None = ..., dump_directory: str | os.PathLike[str] = ..., distributed: bool = ...,
    precision: str | None = ...,
) -> Callable[[Callable[..., Any]], Function]: ...
def function(
    body: Callable[..., Any] | None = None, /, *, input_signature: InputSignature | None = None,
    name: str | None = None, mode: str | None = None, backend: str | None = None,
    dump_directory: str | os.PathLike[str] = "", distributed: bool = False, precision: str | None = None,
) -> Any:
    """A decorator that traces a function, and compiles it on its first call.

    Args:
        input_signature: A spec, or a nest of specs, for each parameter; or a dict of them by parameter. The body is
            traced once, now; a method's when it is first used. With none, the first call is traced, and a call that
            fits no trace is traced again with the dims that differed left unknown.
        name: Shown in messages. By default it is the function's.
        mode: "training" or "inference", for layers such as dropout.
        backend: "jit", "interpreter" or "finite_interpreter". By default LITHE_BACKEND decides, or else it is "jit".
        dump_directory: Gets the IR after each pass.
        distributed: Every rank of a job calls the function at once, each on its part of a batch.
        precision: With "bfloat16", products, convolutions and attention round their operands to that type, and sum in
            float32. By default it is that of a function that calls this one, or of its export, and else "float32".
    """
    options = {
        "mode": _choice("mode", mode, _MODES), "backend": _choice("backend", backend, _BACKENDS),
        "dump_directory": dump_directory, "distributed": bool(distributed),
        "precision": _choice("precision", precision, _PRECISIONS),
    }
    if not isinstance(input_signature, list | tuple | Mapping | Spec | None):
        raise ArgumentTypeError(f"an input_signature is a list of specs, but got {input_signature!r}")

    def decorate(body: Callable[..., Any]) -> Function:
        if not callable(body):
            raise ArgumentTypeError(
                f"lithe.function takes a function, but got {type(body).__name__}; pass specs as input_signature=[...]"
            )
        own_name = getattr(body, "__name__", type(body).__name__).strip("<>")
        made = Function(body, copy.copy(input_signature), options | {"name": name or own_name})
        if input_signature is not None and not _may_be_method(body):
            try:
                made._latest()
            except NameError:
                pass  # It may use a name that is defined further down.
        return made

    return decorate if body is None else decorate(body)


def _may_be_method(body: Any) -> bool:
    if not isinstance(body, types.FunctionType):
        return False
    return body.__qualname__.split(".")[-2:-1] not in ([], ["<locals>"]) or body.__code__.co_varnames[:1] == ("self",)
