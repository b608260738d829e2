"""A PyTorch module as a Lithe one."""

import inspect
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
from lithe.torch.graph import Import
from lithe.torch.operations import Context, constant_cell
from lithe.torch.sizes import Sizes
from lithe.torch.source import Source, named_tensors

_ARGUMENT_KINDS = (lithe.Expr, lithe.SizeExpr, lithe.Variable, lithe.Tensor, np.ndarray, torch.Tensor)
MAX_PLACES_SHOWN = 3


def convert(module: torch.nn.Module) -> "ConvertedModule":
    """A Lithe module that computes what `module` does, with a copy of its parameters and buffers."""
    if not isinstance(module, torch.nn.Module):
        raise lithe_errors.ArgumentTypeError(f"convert takes a torch.nn.Module, but got {type(module).__name__}")
    # torch.compile's wrapper.
    module = getattr(module, "_orig_mod", module)
    if isinstance(module, torch.jit.ScriptModule):
        raise ConversionError("a TorchScript module has no Python code to export; convert the module that it came from")
    sparse = {id(part.weight) for part in module.modules() if getattr(part, "sparse", None) is True}
    variables: dict[int, lithe.Variable] = {}
    for name, tensor in named_tensors(module).items():
        if id(tensor) not in variables:
            variables[id(tensor)] = _variable(name, tensor)
            variables[id(tensor)].row_wise = id(tensor) in sparse
    return ConvertedModule(module, {name: variables[id(tensor)] for name, tensor in named_tensors(module).items()})


def _variable(name: str, tensor: torch.Tensor) -> lithe.Variable:
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        raise ConversionError(f"{name} has no values yet; load the weights, or run the module once in PyTorch")
    if tensor.dtype not in dtypes.FROM_TORCH or tensor.layout != torch.strided:
        advice = (
            "; call .float() on the module" if tensor.is_floating_point() and tensor.layout == torch.strided else ""
        )
        raise ConversionError(f"{name} is {tensor.type()}, which Lithe does not have{advice}")
    trainable = isinstance(tensor, torch.nn.Parameter) and tensor.requires_grad
    return lithe.Variable(tensor.numpy(force=True), name=name, trainable=trainable)


class ConvertedModule(nn.Module):
    """What `convert` gives. Its variables have PyTorch's names, and its attributes are the module's.

    It is called as the PyTorch module is, with traced values for tensors. It keeps that module for its code, and never
    changes it.
    """

    def __init__(
        self, module: torch.nn.Module, variables: Mapping[str, lithe.Variable], whole: Source | None = None
    ) -> None:
        super().__init__()
        # Modules that were set to eval() inside one that trains, such as frozen batch norms, stay so.
        kept_in_eval = (
            whole.kept_in_eval if whole else {part for part in module.modules() if module.training > part.training}
        )
        self._source = Source(
            module, variables, kept_in_eval, whole.generator if whole else self.add_generator("lithe_generator")
        )
        for name, variable in variables.items():
            self.set_part(name, variable)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        source = self._source
        leaves, template = structures.flatten((args, kwargs), _ARGUMENT_KINDS)
        values = [_traced(leaf) for leaf in leaves]
        trace = source.tracer(template, _inputs(values, leaves), source.is_training())
        context = Context(source.generator)
        cells: dict[int, Cell] = {}

        def placeholders(program: Program) -> list[Any]:
            cells.clear()
            return [
                Cell(values[key])
                if isinstance(key, int)
                else cells.setdefault(source.variables[key].id, VariableCell(source.variables[key]))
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

    def named_parameters(self) -> dict[str, lithe.Variable]:
        """As in PyTorch, a tied weight has its first name only."""
        return {name: self._source.variables[name] for name, _ in self._source.module.named_parameters()}

    def named_buffers(self) -> dict[str, lithe.Variable]:
        return {name: self._source.variables[name] for name, _ in self._source.module.named_buffers()}

    def copy_to(self, module: torch.nn.Module) -> None:
        """Gives a module like the original the present parameters and buffers: all or, on an error, none."""
        targets = self._matching(module)
        values = lithe.read_variables(list(self._source.variables.values()))
        with torch.no_grad():
            for name, value in zip(self._source.variables, values):
                targets[name].copy_(torch.from_numpy(np.array(value)))

    def copy_from(self, module: torch.nn.Module) -> None:
        """The reverse of `copy_to`. It needs no new trace."""
        tensors, variables = self._matching(module), {**self.named_parameters(), **self.named_buffers()}
        values = [tensors[name].numpy(force=True).astype(variable.dtype) for name, variable in variables.items()]
        lithe.assign_variables(list(variables.values()), values)

    def _matching(self, module: torch.nn.Module) -> dict[str, torch.Tensor]:
        if not isinstance(module, torch.nn.Module):
            raise lithe_errors.ArgumentTypeError(f"expected a torch.nn.Module, but got {type(module).__name__}")
        tensors = named_tensors(getattr(module, "_orig_mod", module))
        theirs = {name: list(tensor.shape) for name, tensor in tensors.items()}
        ours = {name: list(variable.shape) for name, variable in self._source.variables.items()}
        for name in {**ours, **theirs}:
            if ours.get(name) != theirs.get(name):
                raise lithe_errors.InvalidArgumentError(
                    f"{name} is {theirs.get(name, 'absent')} in this {type(module).__name__}, but "
                    f"{ours.get(name, 'absent')} in the module that was converted"
                )
        return tensors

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
            source.members[name] = ConvertedModule(member, below, source)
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

    @property
    def weight(self) -> Any:  # type: ignore[override]
        """PyTorch's, in place of the method by which Lithe's own layers make one."""
        return self.__getattr__("weight")

    # Without this, `__getitem__` would make every converted module look like a list.
    __iter__ = None

    def __getitem__(self, key: int | str) -> Any:
        """An item of a Sequential, a ModuleList or a ModuleDict."""
        item = self._source.module[key]  # type: ignore[index]
        return self._member(next(name for name, child in self._source.module._modules.items() if child is item))

    def __repr__(self) -> str:
        return f"ConvertedModule({self._source.module!r})"


def _traced(leaf: Any) -> lithe.Expr:
    if isinstance(leaf, lithe.SizeExpr):
        return lithe.zeros([leaf], dtypes.BOOL)
    value = lithe.Expr(leaf.numpy(force=True) if isinstance(leaf, torch.Tensor) else leaf)
    if value.is_ragged:
        lithe.fail_trace(
            f"a PyTorch module takes dense tensors, but got {value.type_string()}. Call it on each row, as in "
            "lithe.map(rows, lambda x: model(x[None])[0]), or use lithe.to_padded"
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
