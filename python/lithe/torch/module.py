"""A PyTorch module as a Lithe one."""

import inspect
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

import lithe
from lithe import errors as lithe_errors
from lithe import nn
from lithe.torch import dtypes, errors, layout, structures
from lithe.torch.cells import Cell, VariableCell
from lithe.torch.errors import ConversionError, Unsupported
from lithe.torch.export.module import Input, Unknown
from lithe.torch.export.program import Program
from lithe.torch.export.weights import memory_of, named_tensors
from lithe.torch.graph import Import
from lithe.torch.operations import Context, constant_cell
from lithe.torch.sizes import Sizes
from lithe.torch.source import Model, Source, frozen_in_eval

_ARGUMENT_KINDS = (lithe.Expr, lithe.SizeExpr, lithe.Variable, lithe.Tensor, np.ndarray, torch.Tensor)
MAX_PLACES_SHOWN = 3


def convert(module: torch.nn.Module) -> "ConvertedModule":
    """A Lithe module that computes what `module` does, with a copy of its parameters and buffers.

    Those of bfloat16 or float16 become float32, in which the module then computes and trains.
    """
    if not isinstance(module, torch.nn.Module):
        raise lithe_errors.ArgumentTypeError(f"convert takes a torch.nn.Module, but got {type(module).__name__}")
    # torch.compile's wrapper.
    module = getattr(module, "_orig_mod", module)
    for path, part in module.named_modules():
        if isinstance(part, torch.jit.ScriptModule):
            raise ConversionError(
                f"{path or 'the module'} is TorchScript, with no Python code to export; use the module it came from"
            )
    tables = (torch.nn.Embedding, torch.nn.EmbeddingBag)
    sparse = {
        id(part._parameters.get("weight")) for part in module.modules() if isinstance(part, tables) and part.sparse
    }
    tensors = named_tensors(module)
    variables: dict[int, lithe.Variable] = {}
    for name, tensor in tensors.items():
        if id(tensor) not in variables:
            variables[id(tensor)] = _variable(name, tensor)
            variables[id(tensor)].row_wise = id(tensor) in sparse
    _refuse_overlaps(tensors)
    model = ConvertedModule(module, {name: variables[id(tensor)] for name, tensor in tensors.items()})
    # Only now, so that the module knows them for weights, which set_trainable(True) thaws.
    for weight in module.parameters():
        variables[id(weight)].trainable = weight.requires_grad
    return model


def _in_place(tensor: torch.Tensor) -> Any:
    return (tensor.detach().view(torch.int16) if tensor.dtype in dtypes.HALVES else tensor).numpy(force=True)


def _refuse_overlaps(tensors: Mapping[str, torch.Tensor]) -> None:
    by_memory: dict[int | None, dict[int, tuple[str, torch.Tensor]]] = {}
    for name, tensor in tensors.items():
        by_memory.setdefault(memory_of(tensor), {}).setdefault(id(tensor), (name, tensor))
    for group in by_memory.values():
        for (first, a), (second, b) in itertools.combinations(group.values(), 2):
            if (a.requires_grad or b.requires_grad) and np.shares_memory(_in_place(a), _in_place(b)):
                raise ConversionError(
                    f"{first} and {second} are two tensors in the same memory, and would drift apart. Tie them as one "
                    "Parameter, as in `b.weight = a.weight`, take the view in forward, or give one a clone()"
                )


def _variable(name: str, tensor: torch.Tensor) -> lithe.Variable:
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        raise ConversionError(f"{name} has no values yet; load the weights, or run the module once in PyTorch")
    if tensor.dtype not in dtypes.FROM_TORCH or tensor.layout != torch.strided:
        advice = (
            "; call .float() on the module" if tensor.is_floating_point() and tensor.layout == torch.strided else ""
        )
        raise ConversionError(f"{name} is {tensor.type()}, which Lithe does not have{advice}")
    trainable = isinstance(tensor, torch.nn.Parameter) and (tensor.is_floating_point() or tensor.is_complex())
    return lithe.Variable(dtypes.to_numpy(tensor), name=name, trainable=trainable)


class ConvertedModule(nn.Module):
    """What `convert` gives. Its variables have PyTorch's names, and its attributes are the module's.

    It is called as the PyTorch module is, with traced values for tensors. It keeps that module for its code, and never
    changes it.
    """

    def __init__(
        self, module: torch.nn.Module, variables: Mapping[str, lithe.Variable], whole: Model | None = None
    ) -> None:
        super().__init__()
        if whole is None:
            generator = self.add_generator("lithe_generator")
            whole = Model(module, frozen_in_eval(module), generator, self, dict(variables))
        self._source = Source(module, variables, whole)
        for name, variable in variables.items():
            self.set_part(name, variable)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        source = self._source
        leaves, template = structures.flatten((args, kwargs), _ARGUMENT_KINDS)
        values = [_traced(leaf) for leaf in leaves]
        inputs = _inputs(values, leaves)
        trace = source.tracer(template, inputs, source.is_training())
        stored = {x.dtype for x in source.model.module.parameters()} | {x.dtype for x in inputs}
        context = Context(source.model.generator, dtypes.HALVES - stored)
        values = [dtypes.cast(x, dtypes.FLOAT32) if x.dtype == lithe.bfloat16 else x for x in values]
        cells: dict[int, Cell] = {}

        def placeholders(program: Program) -> list[Any]:
            cells.clear()
            return [
                Cell(values[key])
                if isinstance(key, int)
                else cells.setdefault(source.variables[key].id, VariableCell(source.variables[key], source.model.read))
                if isinstance(key, str)
                else constant_cell(key)
                for key in program.sources
            ]

        try:
            with layout.remembering():
                results = Import(trace, placeholders, context).run(Sizes(), {})[0]
        except Unsupported as error:
            context.note(str(error), errors.current_place())
        except lithe.Error:
            # What stands in for an unsupported op may well be the cause.
            if not context.problems:
                raise
        if context.problems:
            raise ConversionError(_listing(type(source.module).__name__, context.problems))
        return results

    def ragged(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the module on each row of the traced arguments, as a batch of one, with no padding and no mask.

        The arguments are ragged or dense, with a row for each example. The result has the module's structure, and each
        of its tensors has the rows in place of a first axis of 1. A scalar, such as a loss, becomes one for each row.
        """
        inputs, template = structures.flatten((args, kwargs), lithe.Expr)
        if not inputs:
            raise lithe_errors.ArgumentTypeError("ragged takes the traced values of a batch, inside a lithe.function")
        results_template = None

        def on_row(row: Sequence[lithe.Expr]) -> list[lithe.Expr]:
            nonlocal results_template
            row_args, row_kwargs = structures.unflatten(template, [x[None] for x in row])
            results, results_template = structures.flatten(self(*row_args, **row_kwargs), lithe.Expr)
            return [x[0] if x.rank > 0 and lithe.provably_equal(x.shape[0], 1) else x for x in results]

        stacked = lithe.map(inputs, lambda *row: on_row(row))
        return structures.unflatten(results_template, stacked)

    def set_trainable(self, trainable: bool) -> None:
        """As `requires_grad_` does in PyTorch. It reaches the traces that are made afterwards."""
        super().set_trainable(trainable)
        for variable in self.named_parameters().values():
            variable.trainable = trainable and variable.dtype.kind == "f"

    def named_parameters(self) -> dict[str, lithe.Variable]:
        """As in PyTorch, a tied weight has its first name only."""
        return {name: self._source.variables[name] for name, _ in self._source.module.named_parameters()}

    def named_buffers(self) -> dict[str, lithe.Variable]:
        return {name: self._source.variables[name] for name, _ in self._source.module.named_buffers()}

    def copy_to(self, module: torch.nn.Module) -> None:
        """Gives a module like the original the present parameters and buffers: all or, on an error, none.

        Each is rounded to the type that it has in `module`.
        """
        targets = self._matching(module)
        values = lithe.read_variables(list(self._source.variables.values()))
        with torch.no_grad():
            for name, value in zip(self._source.variables, values):
                targets[name].copy_(torch.from_numpy(np.array(value)))

    def copy_from(self, module: torch.nn.Module) -> None:
        """The reverse of `copy_to`. It needs no new trace."""
        tensors, variables = self._matching(module), {**self.named_parameters(), **self.named_buffers()}
        values = [dtypes.to_numpy(tensors[name]).astype(variable.dtype) for name, variable in variables.items()]
        lithe.assign_variables(list(variables.values()), values)

    def _matching(self, module: torch.nn.Module) -> dict[str, torch.Tensor]:
        if not isinstance(module, torch.nn.Module):
            raise lithe_errors.ArgumentTypeError(f"expected a torch.nn.Module, but got {type(module).__name__}")
        tensors = {name: dtypes.as_held(x) for name, x in named_tensors(getattr(module, "_orig_mod", module)).items()}
        theirs = {name: list(tensor.shape) for name, tensor in tensors.items()}
        ours = {name: list(variable.shape) for name, variable in self._source.variables.items()}
        for name in {**ours, **theirs}:
            if ours.get(name) != theirs.get(name):
                raise lithe_errors.InvalidArgumentError(
                    f"{name} is {theirs.get(name, 'absent')} in this {type(module).__name__}, but "
                    f"{ours.get(name, 'absent')} in the module that was converted"
                )
        return tensors

    def _forward_signature(self) -> inspect.Signature:
        return inspect.signature(self._source.module.forward)

    def _kernel_names(self) -> list[str]:
        if self._source.model.converted is not self:
            raise lithe_errors.InvalidArgumentError(
                'a Lora takes the whole converted model, and not a part of it; pick the part with targets=["its.path"]'
            )
        module, tables = self._source.module, (torch.nn.Embedding, torch.nn.EmbeddingBag)
        looked_up = {id(x) for part in module.modules() if isinstance(part, tables) for x in part.parameters()}
        return [
            name
            for name, x in module.named_parameters()
            if x.ndim >= 2 and x.is_floating_point() and "weight" in name.rpartition(".")[2] and id(x) not in looked_up
        ]

    def _member(self, name: str) -> Any:
        source = self._source
        if name in source.variables:
            return source.variables[name]
        if name not in source.members:
            member = getattr(source.module, name)
            if not isinstance(member, torch.nn.Module):
                return member
            below = {
                key[len(name) + 1 :]: value for key, value in source.variables.items() if key.startswith(name + ".")
            }
            source.members[name] = ConvertedModule(member, below, source.model)
        return source.members[name]

    def __getattr__(self, name: str) -> Any:
        """A submodule, which shares this one's variables; a variable; or a plain attribute, such as `config`."""
        if not name.startswith("_") and "_source" in vars(self) and hasattr(self._source.module, name):
            member = self._member(name)
            if not inspect.ismethod(member):
                return member
        raise AttributeError(
            f"the converted module has no attribute {name!r}; of PyTorch's methods it has only forward"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if "_source" in vars(self) and not name.startswith("_") and hasattr(self._source.module, name):
            raise lithe_errors.InvalidArgumentError(
                f"forward would not see a new {name!r} on the converted module. Set it on the PyTorch module: before "
                "convert if it is a module or a weight, and otherwise before the trace"
            )
        super().__setattr__(name, value)

    @property
    def weight(self) -> Any:
        """PyTorch's, in place of the method by which Lithe's own layers make one."""
        return self.__getattr__("weight")

    # Without this, `__getitem__` would make every converted module look like a list.
    __iter__ = None

    def __getitem__(self, key: int | str) -> Any:
        """An item of a Sequential, or of a list or a dict of modules or of parameters."""
        module: Any = self._source.module
        item = module[key]
        for name, child in {**module._modules, **module._parameters}.items():
            if child is item:
                return self._member(name)
        raise lithe_errors.ArgumentTypeError(f"a converted module gives its parts one at a time, but got {key!r}")

    def __repr__(self) -> str:
        return f"ConvertedModule({self._source.module!r})"


def _traced(leaf: Any) -> lithe.Expr:
    if isinstance(leaf, lithe.SizeExpr):
        return lithe.zeros([leaf], dtypes.BOOL)
    value = lithe.Expr(dtypes.widened(leaf).numpy(force=True) if isinstance(leaf, torch.Tensor) else leaf)
    if value.is_ragged:
        lithe.fail_trace(
            f"a PyTorch module takes dense tensors, but got {value.type_string()}. Call it on each row, as "
            "model.ragged(rows) and lithe.map(rows, lambda x: model(x[None])[0]) do, or use lithe.to_padded"
        )
    if value.mask is not None:
        lithe.fail_trace(
            "a PyTorch module cannot see a value's mask. Pass it x.with_mask(None), and x.mask if it takes one"
        )
    return value


def _inputs(values: Sequence[lithe.Expr], leaves: Sequence[Any]) -> list[Input]:
    unknown: list[Any] = []

    def dim(size: Any) -> int | Unknown:
        if isinstance(size, int):
            return size
        if not any(lithe.provably_equal(size, other) for other in unknown):
            unknown.append(size)
        return Unknown(next(index for index, other in enumerate(unknown) if lithe.provably_equal(size, other)))

    return [
        Input(tuple(map(dim, value.shape)), dtypes.TO_TORCH[value.dtype], isinstance(leaf, lithe.SizeExpr))
        for value, leaf in zip(values, leaves)
    ]


def _listing(name: str, problems: Mapping[str, Sequence[errors.Place | None]]) -> str:
    lines = [f"cannot import {name}. Lithe does not support:"]
    for problem, places in problems.items():
        distinct = list(dict.fromkeys(str(place) for place in places if place))
        lines += [f"  {problem}", *(f"    at {place}" for place in distinct[:MAX_PLACES_SHOWN])]
        if len(distinct) > MAX_PLACES_SHOWN:
            lines.append(f"    and at {len(distinct) - MAX_PLACES_SHOWN} more places")
    return "\n".join([*lines, "Write them from other ops, or give each a rule with @lithe.torch.rule."])
