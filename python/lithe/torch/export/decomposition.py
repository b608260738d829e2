"""Traces PyTorch's own definition of an op that has no rule, in terms of simpler ops."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import _decomp, _guards
from torch._dispatch.python import enable_python_dispatcher
from torch.fx.experimental import proxy_tensor

from lithe.torch import errors, structures
from lithe.torch.errors import Unsupported
from lithe.torch.export import settings
from lithe.torch.export.module import RESULT_KINDS
from lithe.torch.export.program import Program
from lithe.torch.export.watcher import Outcomes, Watcher


def find(op: Any) -> Callable[..., Any] | None:
    """The composite that eager PyTorch runs comes first, since it has the very same gradients."""
    if op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
        return functools.partial(_composite, op)
    return _decomp.decomposition_table.get(op)


def _composite(op: Any, *args: Any, **kwargs: Any) -> Any:
    # A mode for torch functions would call the op itself.
    with torch._C.DisableTorchFunction():
        return op.decompose(*args, **kwargs)


def trace(definition: Callable[..., Any], template: Any, examples: Sequence[Any], forced: Outcomes) -> Program:
    """`template` is `(args, kwargs)`, with a slot for each of `examples`."""
    watcher, templates = Watcher(forced), []

    def call(*leaves: Any) -> Sequence[Any]:
        def run() -> list[Any]:
            args, kwargs = structures.unflatten(template, leaves)
            returned = definition(*args, **kwargs)
            if returned is NotImplemented:
                raise Unsupported("")
            results, layout = structures.flatten(returned, RESULT_KINDS)
            templates.append(layout)
            return results

        return watcher.run(run)

    mode = _guards.detect_fake_mode(examples) or torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)
    try:
        with settings.tracing(), mode, enable_python_dispatcher(), watcher.installed():
            # An op may change the shape of its operand in place.
            copies = [x.detach() if torch.is_tensor(x) else x for x in examples]
            graph = proxy_tensor.make_fx(call, pre_dispatch=True, _error_on_data_dependent_ops=False)(*copies)
    except Unsupported:
        raise
    except Exception as error:
        raise Unsupported(f"its definition in PyTorch cannot be traced ({errors.first_line(error)})") from error
    return Program(graph, list(range(len(examples))), templates[0], watcher.departures)
