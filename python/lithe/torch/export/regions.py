"""Traces branches, loops and custom gradients in line, between marks.

    torch.cond          "cond"(condition) ... "next"(results) ... "end"(results) -> results
    torch.while_loop    "while"(state) -> state ... "next"(condition) ... "end"(next state) -> last state
    autograd.Function   "gradient"(results) -> cotangents ... "next"(inputs) "end"(gradients) -> results
    torch.autograd.grad "vjp"(outputs and cotangents, inputs) -> gradients

PyTorch would trace the first two apart, where no decision is watched, would drop the third's backward pass,
and would trace the last as kernels that have no gradients.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch._higher_order_ops import utils as higher_order
from torch.fx.experimental import proxy_tensor, symbolic_shapes

from lithe.torch import structures
from lithe.torch.errors import Unsupported
from lithe.torch.export.patches import on_this_thread
from lithe.torch.export.shape_rules import shape_rule, size_from_data

_LIBRARY = torch.library.Library("lithe", "FRAGMENT")
_LIBRARY.define("mark(str kind, Tensor[] values, Tensor[] like, Tensor[] or_like) -> Tensor[]")
MARK = torch.ops.lithe.mark.default
torch.fx.node.has_side_effect(MARK)
# `x.data = value`, which leaves the old memory to the views of it.
_LIBRARY.define("set_data(Tensor(a!) x, Tensor value) -> ()")
SET_DATA = torch.ops.lithe.set_data.default
shape_rule(SET_DATA)(lambda x, value: None)
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)


@shape_rule(MARK)
def _mark_results(kind: str, values: Any, like: list[torch.Tensor], or_like: list[torch.Tensor]) -> list[torch.Tensor]:
    def either(x: Any, one: Any, other: Any) -> Any:
        return one if symbolic_shapes.statically_known_true(one == other) else size_from_data(x)

    return [x.new_empty([either(x, *dims) for dims in zip(x.shape, y.shape)]) for x, y in zip(like, or_like or like)]


def _mark(
    kind: str, values: Sequence[Any], like: Sequence[Any] = (), or_like: Sequence[Any] = ()
) -> list[torch.Tensor]:
    marked: list[torch.Tensor] = MARK(kind, list(values), list(like), list(or_like))
    return marked


def _tensors(nest: Any) -> list[torch.Tensor]:
    """The leaves in order, with a scalar for each number."""
    tensors = []

    def note(leaf: Any) -> None:
        if not isinstance(leaf, torch.Tensor):
            leaf = torch.full((), leaf, dtype=torch.float64 if isinstance(leaf, (float, torch.SymFloat)) else None)
        tensors.append(leaf)

    structures.replace(nest, (torch.Tensor, *_NUMBERS), note)
    return tensors


def _like(nest: Any, tensors: Sequence[torch.Tensor]) -> Any:
    parts = iter(tensors)
    return structures.replace(
        nest, (torch.Tensor, *_NUMBERS), lambda leaf: next(parts) if torch.is_tensor(leaf) else next(parts).item()
    )


def _cond(condition: Any, on_true: Callable[..., Any], on_false: Callable[..., Any], operands: Any) -> Any:
    _mark("cond", _tensors(condition))
    results = on_true(*operands)
    _mark("next", first := _tensors(results))
    second = _tensors(on_false(*operands))
    if [(x.dim(), x.dtype) for x in first] != [(x.dim(), x.dtype) for x in second]:
        raise Unsupported("the branches of torch.cond must return tensors of the same ranks and dtypes")
    return _like(results, _mark("end", second, first, second))


def _while(condition: Callable[..., Any], body: Callable[..., Any], state: Any, unused: Any) -> Any:
    initial = _tensors(state)
    current = _like(state, _mark("while", initial, initial))
    _mark("next", _tensors(condition(*current)))
    following = body(*current)
    return _like(following, _mark("end", _tensors(following), initial))


class _Context:
    """What the two passes of an autograd.Function share."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.needs_input_grad = tuple(map(_is_float, arguments))
        self.saved_tensors: tuple[Any, ...] = ()
        self.non_differentiable: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors: Any) -> None:
        self.non_differentiable = tensors

    def mark_dirty(self, *tensors: Any) -> None:
        raise Unsupported("an autograd.Function changes its input in place; return a new tensor")

    def save_for_forward(self, *tensors: Any) -> None:
        """Only forward mode reads them."""

    def set_materialize_grads(self, value: bool) -> None:
        """Cotangents are always tensors."""


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _apply(function: Any, arguments: Sequence[Any], tracked: bool) -> Any:
    """Runs in place of `function.forward`, with gradients off. `tracked` says whether they were on."""
    if function is torch.utils.checkpoint.CheckpointFunction:
        with torch.set_grad_enabled(tracked):
            return arguments[1](*arguments[3:])
    if torch.autograd.function._is_setup_context_defined(function.setup_context):
        context = _Context(arguments)
        returned = function.forward(*arguments)
        function.setup_context(context, arguments, returned)
    else:
        context = _Context(arguments := arguments[1:])
        returned = function.forward(context, *arguments)
    results = list(returned) if isinstance(returned, tuple) else [returned]
    places = [i for i, y in enumerate(results) if _is_float(y) and not any(y is x for x in context.non_differentiable)]
    backward = function.vjp if function.backward is torch.autograd.Function.backward else function.backward
    if not tracked or not places or backward is torch.autograd.Function.vjp:
        return returned

    outputs = [results[place] for place in places]
    seeds = dict(zip(places, _mark("gradient", outputs, outputs)))
    cotangents = [
        seeds[i] if i in seeds else torch.zeros_like(y) if torch.is_tensor(y) else None for i, y in enumerate(results)
    ]
    with torch.enable_grad():
        gradients = backward(context, *cotangents)
        pairs = zip(arguments, gradients if isinstance(gradients, tuple) else [gradients])
        reached = [(x, dx.sum_to_size(x.shape).to(x.dtype)) for x, dx in pairs if _is_float(x) and dx is not None]
    _mark("next", [x for x, _ in reached])
    for place, output in zip(places, _mark("end", [dx for _, dx in reached], outputs)):
        results[place] = output
    return tuple(results) if isinstance(returned, tuple) else results[0]


def _grad(
    original: Callable[..., Any],
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[torch.Tensor, ...]:
    results, sources, seeds = ([x] if torch.is_tensor(x) else x for x in (outputs, inputs, grad_outputs))
    if is_grads_batched or allow_unused and not materialize_grads or torch._C._are_functorch_transforms_active():
        raise Unsupported(
            "gradients inside a module import only as torch.autograd.grad, without is_grads_batched, and with "
            "materialize_grads=True in place of allow_unused"
        )
    seeds = [torch.ones_like(y) if seed is None else seed for y, seed in zip(results, seeds or [None] * len(results))]
    with torch.set_grad_enabled(create_graph):
        return tuple(_mark("vjp", [*results, *seeds], list(sources)))


def _refuse_backward(*args: Any, **kwargs: Any) -> None:
    raise Unsupported("it calls backward(). Return the loss, for optimizer.minimize, or use torch.autograd.grad")


@contextlib.contextmanager
def traced_in_line() -> Iterator[None]:
    def higher_order_op(original: Any, wrapper: Callable[..., Any], args: Any, kwargs: Any = None) -> Any:
        trace = {"_cond_op_wrapper": _cond, "_while_loop_op_wrapper": _while}.get(wrapper.__name__)
        if trace is None:
            raise Unsupported("of PyTorch's higher-order ops, only torch.cond and torch.while_loop import")
        return trace(*args)

    def before_apply(context: Any) -> None:
        """`apply` is in C, and models keep it under other names, but it makes a context just before `forward` runs."""
        if proxy_tensor.get_proxy_mode() is None:
            return
        function, tracked = context._forward_cls, torch.is_grad_enabled()

        def forward(*arguments: Any) -> Any:
            replaced.stop()
            return _apply(function, arguments, tracked)

        replaced = mock.patch.object(function, "forward", staticmethod(forward))
        replaced.start()

    with (
        on_this_thread(higher_order, "_hop_compile_and_call", higher_order_op),
        on_this_thread(torch.autograd, "grad", _grad),
        on_this_thread(torch.autograd, "backward", _refuse_backward),
        mock.patch.object(torch.autograd.function.BackwardCFunction, "__init__", before_apply),
    ):
        yield
