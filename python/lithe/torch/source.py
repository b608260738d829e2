"""The PyTorch module behind a converted one."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import lithe
from lithe import nn
from lithe.torch import dtypes, errors, structures
from lithe.torch.errors import ConversionError
from lithe.torch.export.module import Exporter, Input
from lithe.torch.export.program import Program
from lithe.torch.export.settings import TRACING
from lithe.torch.export.snapshot import Snapshot
from lithe.torch.export.watcher import Outcomes
from lithe.torch.export.weights import named_tensors

_MODAL_LAYERS = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


class _RefuseOps(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise ConversionError(
            f"{errors.current_place()}: the module's train() computes with tensors, as in merging weights, which a "
            "traced function cannot repeat. Decide on self.training in forward"
        )


def frozen_in_eval(root: torch.nn.Module) -> set[torch.nn.Module]:
    """What was set to eval() on purpose inside a module that trains: single layers, and networks with frozen weights.

    A pretrained network comes in eval() unasked, so one whose weights train follows the trace's mode.
    """
    parts = [part for parent in root.modules() if parent.training for part in parent.children() if not part.training]
    frozen = [part for part in parts if not part._modules or not any(x.requires_grad for x in part.parameters())]
    return {each for part in frozen for each in part.modules() if not each.training}


@dataclasses.dataclass
class Model:
    """What all parts of a converted module share."""

    module: torch.nn.Module
    kept_in_eval: set[torch.nn.Module]
    generator: lithe.Generator
    converted: nn.Module
    variables: dict[str, lithe.Variable]

    def read(self, variable: lithe.Variable) -> lithe.Expr:
        """Reads a variable as Lithe's own layers do, so that a Lora adapts it."""
        if len(variable.shape) < 2:
            return lithe.Expr(variable)
        name = next(name for name, each in self.variables.items() if each is variable)
        return nn.Module.weight(self.converted, name, variable.shape, dtype=variable.dtype)


class Source:
    """The PyTorch module, and the graphs exported from it so far."""

    def __init__(self, module: torch.nn.Module, variables: Mapping[str, lithe.Variable], model: Model) -> None:
        self.module, self.variables, self.model = module, dict(variables), model
        self.members: dict[str, nn.Module] = {}
        self._was_training = module.training
        self._calls: list[tuple[Any, Any, Exporter, dict[Any, Program]]] = []
        # Python's state when those calls were exported.
        self._state: Snapshot | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy exports anew, since graphs cannot be pickled."""
        return {**vars(self), "members": {}, "_calls": [], "_state": None}

    def is_training(self) -> bool:
        mode = lithe.current_mode()
        if mode == lithe.Mode.UNSPECIFIED and self._was_training:
            for path, part in self.module.named_modules():
                if (
                    isinstance(part, _MODAL_LAYERS)
                    and getattr(part, "p", 1) > 0
                    and part not in self.model.kept_in_eval
                ):
                    lithe.fail_trace(
                        f"{path or 'the module'} is a {type(part).__name__}, which needs to know whether it trains: "
                        'give the function mode="training" or mode="inference"'
                    )
        return self._was_training if mode == lithe.Mode.UNSPECIFIED else mode == lithe.Mode.TRAINING

    def tracer(self, template: Any, inputs: Sequence[Input], training: bool) -> Any:
        with TRACING:
            if self._state is None or any(change.key != "training" for change in self._state.changes()):
                self._state, self._calls = Snapshot(self.module), []
        key = (structures.describe(template), list(inputs), training, [x.trainable for x in self.variables.values()])
        if not any(call[0] == key for call in self._calls):
            around = {f"the model's {name}": x for name, x in named_tensors(self.model.module).items()}
            exporter = Exporter(self.module, template, inputs, around | named_tensors(self.module))
            # The template is kept, so that no other object takes the id of one in it.
            self._calls.append((key, template, exporter, {}))
        exporter, programs = next(call[2:] for call in self._calls if call[0] == key)

        def trace(forced: Outcomes) -> Program:
            if frozenset(forced.items()) not in programs:
                with TRACING, self._in_mode(training):
                    programs[frozenset(forced.items())] = exporter.export(forced)
            return programs[frozenset(forced.items())]

        return trace

    def _check_unchanged(self) -> None:
        for name, tensor in named_tensors(self.module).items():
            variable = self.variables.get(name)
            if variable is None or (dtypes.as_held(tensor).shape, dtypes.FROM_TORCH.get(tensor.dtype)) != (
                variable.shape,
                variable.dtype,
            ):
                raise ConversionError(f"{name} of the PyTorch module has changed since convert; convert it again")
            if tensor.device.type != "cpu":
                raise ConversionError(f"{name} is on {tensor.device}; call .cpu() on the PyTorch module")
        hooked = [
            path for path, part in self.module.named_modules() if part._backward_hooks or part._backward_pre_hooks
        ]
        weights = self.module.named_parameters()
        hooked += [name for name, x in weights if x._backward_hooks or x._post_accumulate_grad_hooks]
        if hooked:
            raise ConversionError(
                f"{hooked[0] or 'the module'} has a hook on its gradient, which would never run. Remove it, or write a "
                "torch.autograd.Function"
            )

    @contextlib.contextmanager
    def _in_mode(self, training: bool) -> Iterator[None]:
        self._check_unchanged()
        before, flags = Snapshot(self.module), [(x, x.requires_grad) for x in self.module.parameters()]
        try:
            with _RefuseOps():
                self.module.train(training)
            for part in self.model.kept_in_eval.intersection(self.module.modules()):
                part.training = False
            for name, weight in self.module.named_parameters():
                if not weight.is_inference():
                    weight.requires_grad = self.variables[name].trainable
            yield
        finally:
            before.restore()
            for weight, flag in flags:
                if weight.requires_grad != flag:
                    weight.requires_grad = flag
