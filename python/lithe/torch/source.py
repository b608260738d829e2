"""The PyTorch module behind a converted one."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

import lithe
from lithe import nn
from lithe.torch import dtypes, structures
from lithe.torch.errors import ConversionError
from lithe.torch.export.module import Exporter, Input
from lithe.torch.export.program import Program
from lithe.torch.export.settings import TRACING
from lithe.torch.export.watcher import Outcomes

_MODAL_LAYERS = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


def named_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }


class Source:
    """The PyTorch module, and the graphs exported from it so far."""

    def __init__(
        self,
        module: torch.nn.Module,
        variables: Mapping[str, lithe.Variable],
        kept_in_eval: set[torch.nn.Module],
        generator: lithe.Generator,
    ) -> None:
        self.module, self.variables, self.kept_in_eval = module, dict(variables), kept_in_eval
        self.generator = generator
        self.members: dict[str, nn.Module] = {}
        self._was_training = module.training
        self._calls: list[tuple[Any, Any, Exporter, dict[Any, Program]]] = []

    def is_training(self) -> bool:
        mode = lithe.current_mode()
        if mode == lithe.Mode.UNSPECIFIED and self._was_training:
            for path, part in self.module.named_modules():
                if isinstance(part, _MODAL_LAYERS) and getattr(part, "p", 1) > 0 and part not in self.kept_in_eval:
                    lithe.fail_trace(
                        f"{path or 'the module'} is a {type(part).__name__}, which needs to know whether it trains: "
                        'give the function mode="training" or mode="inference"'
                    )
        return self._was_training if mode == lithe.Mode.UNSPECIFIED else mode == lithe.Mode.TRAINING

    def tracer(self, template: Any, inputs: Sequence[Input], training: bool) -> Any:
        key = (structures.describe(template), list(inputs), training)
        if not any(call[0] == key for call in self._calls):
            # The template is kept, so that no other object takes the id of one in it.
            self._calls.append((key, template, Exporter(self.module, template, inputs), {}))
        exporter, programs = next(call[2:] for call in self._calls if call[0] == key)

        def trace(forced: Outcomes) -> Program:
            if frozenset(forced.items()) not in programs:
                self._check_unchanged()
                with TRACING, self._in_mode(training):
                    programs[frozenset(forced.items())] = exporter.export(forced)
            return programs[frozenset(forced.items())]

        return trace

    def _check_unchanged(self) -> None:
        for name, tensor in named_tensors(self.module).items():
            variable = self.variables.get(name)
            if variable is None or (tensor.shape, tensor.dtype) != (variable.shape, dtypes.TO_TORCH[variable.dtype]):
                raise ConversionError(f"{name} of the PyTorch module has changed since convert; convert it again")
            if tensor.device.type != "cpu":
                raise ConversionError(f"{name} is on {tensor.device}; call .cpu() on the PyTorch module")
        hooked = [
            path for path, part in self.module.named_modules() if part._backward_hooks or part._backward_pre_hooks
        ]
        hooked += [name for name, weight in self.module.named_parameters() if weight._backward_hooks]
        if hooked:
            raise ConversionError(
                f"{hooked[0] or 'the module'} has a hook on its gradient, which would never run. Remove it, or write a "
                "torch.autograd.Function"
            )

    @contextlib.contextmanager
    def _in_mode(self, training: bool) -> Iterator[None]:
        before = [(part, part.training) for part in self.module.modules()]
        self.module.train(training)
        for part in self.kept_in_eval.intersection(self.module.modules()):
            part.training = False
        try:
            yield
        finally:
            for part, was_training in before:
                part.training = was_training
