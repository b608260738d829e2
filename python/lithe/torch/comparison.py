"""Runs a module in PyTorch and in Lithe, and finds where the two part."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

import lithe
from lithe.torch import dtypes, structures
from lithe.torch.export.weights import named_tensors
from lithe.torch.module import convert

# What is left of a gradient that is 0 in exact arithmetic is judged against the largest gradient, at this fraction.
_NOISE = 1e-3


@dataclasses.dataclass(frozen=True)
class Difference:
    """The first module whose numbers differ."""

    # Its path, which is empty for the whole model, and its class.
    module: str
    kind: str
    # Such as "output 0" or "gradient of weight".
    what: str
    # The largest difference, as a fraction of PyTorch's largest element.
    error: float

    def __str__(self) -> str:
        where = f"{self.module or 'the model'} ({self.kind})"
        return f"{where}: {self.what} differs by {self.error:.2g} of its largest element"


def compare(module: torch.nn.Module, *inputs: Any, tolerance: float = 1e-3, **keywords: Any) -> Difference | None:
    """None if `module(*inputs, **keywords)` has the same values, gradients and buffers in Lithe as in PyTorch.

    Otherwise the first module, in the order in which they finish, that differs on the inputs that PyTorch gave it.
    A model that draws random numbers is compared in eval mode. `module` is not changed.

    bfloat16 and float16 are compared as float32, in which Lithe computes. If the code cannot run so, PyTorch's own
    rounding is in the way, and the tolerance is at least 8 of its steps.
    """
    model = copy_of(module)
    call = structures.replace((inputs, keywords), np.ndarray, torch.from_numpy)
    tensors = [*named_tensors(model).values(), *structures.leaves(call, torch.Tensor)]
    if halves := dtypes.HALVES.intersection(x.dtype for x in tensors):
        wide, wide_call = copy_of(module)._apply(dtypes.widened), structures.replace(call, torch.Tensor, dtypes.widened)
        if _runs(wide, wide_call):
            model, call = wide, wide_call
        else:
            tolerance = max(tolerance, *(8 * torch.finfo(dtype).eps for dtype in halves))
    with torch.random.fork_rng(devices=[]):
        before = torch.get_rng_state()
        calls = _inner_calls(model, call)
        if not torch.equal(before, torch.get_rng_state()):
            calls = _inner_calls(model.eval(), call)
        whole = _difference("", model, call, tolerance)
        parts = (_difference(path, model.get_submodule(path), each, tolerance) for path, each in calls)
        return whole and next(filter(None, parts), whole)


def copy_of(module: torch.nn.Module) -> torch.nn.Module:
    """`deepcopy` refuses a computed tensor, such as the one that weight_norm leaves in an attribute."""
    held = [x for part in module.modules() for x in [*vars(part).values(), *part._buffers.values()]]
    return copy.deepcopy(module, {id(x): x.detach().clone() for x in held if torch.is_tensor(x) and not x.is_leaf})


def _copied(call: Any) -> Any:
    leaves, template = structures.flatten(call, torch.Tensor)
    return structures.unflatten(template, [x.detach().clone() for x in leaves])


def _runs(model: torch.nn.Module, call: Any) -> bool:
    try:
        with torch.random.fork_rng(devices=[]):
            _inner_calls(copy_of(model), call)
    except RuntimeError:
        return False
    return True


def _inner_calls(model: torch.nn.Module, call: Any) -> list[tuple[str, Any]]:
    """The arguments of each call of a submodule."""
    started: list[tuple[str, Any]] = []
    finished: list[tuple[str, Any]] = []
    hooks = []
    for path, part in list(model.named_modules())[1:]:
        hooks += [
            part.register_forward_pre_hook(
                lambda _, *given, path=path: started.append((path, _copied(given))),
                with_kwargs=True,
            ),
            part.register_forward_hook(lambda *_: finished.append(started.pop())),
        ]
    args, kwargs = _copied(call)
    with torch.no_grad():
        model(*args, **kwargs)
    for hook in hooks:
        hook.remove()
    # A complex tensor cannot enter a function.
    return [each for each in finished if not any(x.is_complex() for x in structures.leaves(each[1], torch.Tensor))]


def _difference(path: str, module: torch.nn.Module, call: Any, tolerance: float) -> Difference | None:
    for what, error in _errors(module, call):
        if not error <= tolerance:
            return Difference(path, type(module).__name__, what, error)
    return None


def _errors(module: torch.nn.Module, call: Any) -> Iterator[tuple[str, float]]:
    model = convert(module)
    tensors, template = structures.flatten(call, torch.Tensor)
    floats = [index for index, x in enumerate(tensors) if x.is_floating_point()]
    weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    sources = [*(tensors[index].detach().clone().requires_grad_() for index in floats), *weights.values()]
    given = [sources[floats.index(i)].clone() if i in floats else x.clone() for i, x in enumerate(tensors)]
    args, kwargs = structures.unflatten(template, given)
    outputs = structures.leaves(module(*args, **kwargs), torch.Tensor)
    seeds = {index: torch.randn_like(y) for index, y in enumerate(outputs) if y.requires_grad and sources}
    expected = (
        torch.autograd.grad([outputs[i] for i in seeds], sources, list(seeds.values()), materialize_grads=True)
        if seeds
        else ()
    )

    def traced(values: list[Any], cotangents: list[Any]) -> tuple[list[Any], list[Any]]:
        args, kwargs = structures.unflatten(template, values)
        results = structures.leaves(model(*args, **kwargs), lithe.Expr)
        wanted = [*(values[index] for index in floats), *(model.named_parameters()[name] for name in weights)]
        return results, lithe.vector_jacobian_product([results[i] for i in seeds], cotangents, wanted) if seeds else []

    run = lithe.function(traced, mode="training" if module.training else "inference")
    arrays = [dtypes.widened(x).numpy(force=True) for x in tensors]
    results, gradients = run(arrays, [dtypes.to_numpy(seed) for seed in seeds.values()])
    for index, (actual, output) in enumerate(zip(results, outputs)):
        yield f"output {index}", relative_error(actual, output)
    floor = _NOISE * max((largest(dtypes.to_numpy(gradient.to_dense())) for gradient in expected), default=0)
    for name, actual, gradient in zip([*(f"input {index}" for index in floats), *weights], gradients, expected):
        yield f"the gradient of {name}", relative_error(actual, gradient.to_dense(), floor)
    for name, buffer in module.named_buffers():
        yield f"the buffer {name}", relative_error(model.named_buffers()[name].read(), buffer)


def largest(values: Sequence[float] | np.ndarray[Any, Any]) -> float:
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


def relative_error(ours: Any, theirs: torch.Tensor, floor: float = 0) -> float:
    """As a fraction of PyTorch's largest element, or of `floor`. Infinite if shapes, infinities or NaNs differ."""
    actual, expected = np.asarray(ours, np.float64), dtypes.to_numpy(theirs).astype(np.float64)
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return float("inf")
    gap = float(np.abs(actual[finite] - expected[finite]).max(initial=0))
    return gap and gap / (max(largest(expected), floor) or 1)
