"""The state of Python and PyTorch while a graph is traced."""

import builtins
import contextlib
import logging
import math
import threading
import warnings
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.nn.modules.batchnorm import _BatchNorm

from lithe.torch.errors import Unsupported
from lithe.torch.export import signals
from lithe.torch.export.patches import on_this_thread
from lithe.torch.export.regions import SET_DATA

# Tracing changes Python's built-ins and PyTorch's classes, so threads take turns.
TRACING = threading.RLock()


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Gradients are on, and PyTorch is quiet: the importer itself reports the cause of a failure."""
    with TRACING, torch.inference_mode(False), torch.enable_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"torch\.|contextlib")
        level = logging.root.manager.disable
        logging.disable(logging.CRITICAL)
        try:
            with mock.patch.object(torch.fx.config, "do_not_emit_stack_traces", True):
                yield
        finally:
            logging.disable(level)


@contextlib.contextmanager
def stand_ins() -> Iterator[None]:
    """Replaces what would insist on a Python number, or would be lost from a graph."""
    length, root, batch_norm = builtins.len, math.sqrt, _BatchNorm.forward
    plain_data = vars(torch._C.TensorBase)["data"]
    attend = torch.nn.functional.scaled_dot_product_attention

    def size(value: Any) -> Any:
        return value.shape[0] if isinstance(value, torch.Tensor) and value.dim() else length(value)

    def square_root(value: Any) -> Any:
        return torch.sym_sqrt(value) if isinstance(value, (torch.SymInt, torch.SymFloat)) else root(value)

    def averaging_batch_norm(layer: Any, x: torch.Tensor) -> torch.Tensor:
        if layer.momentum is not None or not layer.training or not layer.track_running_stats:
            return batch_norm(layer, x)
        mean, variance = torch.zeros_like(layer.running_mean), torch.zeros_like(layer.running_var)
        result = torch.nn.functional.batch_norm(x, mean, variance, layer.weight, layer.bias, True, 1.0, layer.eps)
        count = layer.num_batches_tracked.add_(1)
        layer.running_mean.add_((mean - layer.running_mean) / count)
        layer.running_var.add_((variance - layer.running_var) / count)
        return result

    def attention(*args: Any, is_causal: Any = None, **kwargs: Any) -> Any:
        # `length > 1 and ...` gives the comparison itself where that is false.
        return attend(*args, **kwargs, **{} if is_causal is None else {"is_causal": bool(is_causal)})

    def gaussian_loss(
        gaussian: Any, input: torch.Tensor, target: torch.Tensor, var: Any, *args: Any, **kwargs: Any
    ) -> Any:
        # It has `if torch.any(var < 0): raise`.
        if torch.is_tensor(var):
            torch._assert_async(~(var < 0).any(), "gaussian_nll_loss has a negative variance")
        with (
            on_this_thread(torch, "any", lambda *negative: False),
            mock.patch.object(torch.nn.functional, "gaussian_nll_loss", gaussian),
        ):
            return gaussian(input, target, var, *args, **kwargs)

    def spaced(linspace: Any, start: Any, end: Any, steps: Any, *, dtype: Any = None, **options: Any) -> Any:
        if not isinstance(steps, torch.SymInt):
            return linspace(start, end, steps, dtype=dtype, **options)
        places = torch.arange(steps, dtype=torch.float64)
        values = start + places * (end - start) / torch.sym_max(steps - 1, 1)
        return values.detach().to(dtype or torch.get_default_dtype())

    def data(tensor: torch.Tensor) -> Any:
        return tensor.detach() if get_proxy_mode() else plain_data.__get__(tensor)

    def set_data(tensor: torch.Tensor, value: torch.Tensor) -> None:
        if not get_proxy_mode():
            return plain_data.__set__(tensor, value)
        if (tensor.dtype, str(tensor.shape)) != (value.dtype, str(value.shape)):
            raise Unsupported("it gives `.data` another shape or dtype. Make a new tensor")
        SET_DATA(tensor, value)

    def all_true(original: Any, valid: torch.Tensor) -> bool:
        # With this, torch.distributions checks its arguments.
        torch._assert_async(valid.all(), "an argument of a distribution is outside its support or its constraint")
        return True

    def refuse_vmap(*args: Any, **kwargs: Any) -> None:
        raise Unsupported("torch.vmap does not import. Write the function for a whole batch")

    def set_requires_grad(original: Any, tensor: torch.Tensor, requires_grad: bool = True) -> torch.Tensor:
        # The method would leave a node, and the attribute leaves none.
        if tensor.is_leaf or not requires_grad:
            tensor.requires_grad = requires_grad
        return tensor

    def refuse_hook(*args: Any) -> None:
        raise Unsupported("a hook on a gradient would never run. Write a torch.autograd.Function")

    with (
        mock.patch.object(builtins, "len", size),
        mock.patch.object(math, "sqrt", square_root),
        mock.patch.object(_BatchNorm, "forward", averaging_batch_norm),
        mock.patch.object(torch.nn.functional, "scaled_dot_product_attention", attention),
        on_this_thread(torch.nn.functional, "gaussian_nll_loss", gaussian_loss),
        on_this_thread(torch, "linspace", spaced),
        mock.patch.object(torch.Tensor, "data", property(data, set_data)),
        on_this_thread(torch, "istft", signals.inverse_stft),
        on_this_thread(torch.Tensor, "register_hook", refuse_hook),
        on_this_thread(torch.Tensor, "requires_grad_", set_requires_grad),
        on_this_thread(torch, "_is_all_true", all_true),
        on_this_thread(torch._functorch.vmap, "_flat_vmap", refuse_vmap),
        # It compares a mask's values with a causal one, only to choose a faster kernel.
        mock.patch.object(
            torch.nn.modules.transformer, "_detect_is_causal_mask", lambda mask, hint, size: hint is True
        ),
        mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
    ):
        yield
