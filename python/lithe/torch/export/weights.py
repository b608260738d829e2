"""Watches how traced code reaches the module's parameters and buffers."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch._subclasses import fake_tensor

from lithe.torch.errors import Unsupported


def named_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }


def memory_of(tensor: torch.Tensor) -> int | None:
    return tensor.untyped_storage()._cdata if tensor.layout == torch.strided else None


class Weights:
    """`real` has the whole model's tensors, and `fake` export's stand-ins for those of the part that is traced."""

    def __init__(self, real: Mapping[str, torch.Tensor], fake: Mapping[str, torch.Tensor]) -> None:
        self._fakes = {id(real[name]): tensor for name, tensor in fake.items()}
        self._names = {memory_of(tensor): name for name, tensor in real.items() if tensor.numel()}
        self._trained = {id(tensor): tensor for tensor in fake.values() if tensor.requires_grad}

    def operand(self, tensor: torch.Tensor, detach: Callable[[torch.Tensor], Any]) -> Any:
        """What an op must take for `tensor`.

        Export swaps only the tensors that are registered, so it would take a weight in a plain list for a constant. Nor
        does a graph show that `requires_grad` was off for a while.
        """
        tensor = self._fakes.get(id(tensor), tensor)
        if not fake_tensor.is_fake(tensor) and (name := self._names.get(memory_of(tensor))):
            raise Unsupported(
                f"it uses a tensor that shares memory with `{name}`, and would not follow its changes. Take the view "
                "in forward, or keep a clone()"
            )
        return detach(tensor) if id(tensor) in self._trained and not tensor.requires_grad else tensor

    def restore(self) -> None:
        for tensor in self._trained.values():
            tensor.requires_grad = True
