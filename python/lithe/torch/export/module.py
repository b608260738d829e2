"""Runs torch.export on one call of a module."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch

from lithe.torch import dtypes, errors, structures
from lithe.torch.errors import ConversionError, Unsupported
from lithe.torch.export import hints, packed, plain_numbers, regions, settings, size_text
from lithe.torch.export.program import INPUT, Program
from lithe.torch.export.replay import Diverged
from lithe.torch.export.state import PythonState
from lithe.torch.export.watcher import Outcomes, Watcher
from lithe.torch.export.weights import Weights, named_tensors

MAX_ATTEMPTS = 8
RESULT_KINDS = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclasses.dataclass(frozen=True)
class Unknown:
    """One of a call's distinct unknown sizes."""

    index: int


@dataclasses.dataclass(frozen=True)
class Input:
    shape: tuple[int | Unknown, ...]
    dtype: torch.dtype
    # The module gets the one dim in place of the tensor.
    is_size: bool = False


def _in_type_of_weights(inputs: Sequence[Input], module: torch.nn.Module) -> Sequence[Input]:
    """What a module that refuses `inputs` may take. float32 and the types of 16 bits are all the same in Lithe."""
    alike = {torch.float32, *dtypes.HALVES}
    stored = [x.dtype for x in named_tensors(module).values() if x.dtype in alike]
    wanted = min(stored, key=lambda dtype: dtype.itemsize, default=None)
    return [dataclasses.replace(x, dtype=wanted) if wanted and x.dtype in alike else x for x in inputs]


class _Call(torch.nn.Module):
    """Takes and returns flat lists, so that export needs to know none of the model's classes."""

    def __init__(self, module: torch.nn.Module, notes: "_Notes") -> None:
        super().__init__()
        self.module = module
        # Export restores attributes, and looks into lists and dicts, but not into this.
        self.notes = notes

    def forward(self, *tensors: torch.Tensor) -> Sequence[Any]:
        notes = self.notes
        sizes: dict[int, Any] = {}
        for tensor, given in zip(tensors, notes.inputs):
            for size, dim in zip(tensor.shape, given.shape):
                if isinstance(dim, Unknown) and isinstance(size, torch.SymInt):
                    notes.dims[size.node._expr] = dim.index
                    torch._check(size == sizes.setdefault(dim.index, size))
        leaves = [tensor.shape[0] if given.is_size else tensor for tensor, given in zip(tensors, notes.inputs)]
        state = PythonState(self.module, notes.template, notes.watcher.log, tensors)
        weights = notes.watcher.weights = Weights(notes.tensors, named_tensors(self.module))

        def run() -> list[Any]:
            args, kwargs = structures.unflatten(notes.template, leaves)
            weights.restore()
            with state.restored(), size_text.only_in_messages():
                results, template = structures.flatten(self.module(*args, **kwargs), RESULT_KINDS)
                notes.forms.append(structures.describe(template))
                updates = state.buffer_updates()
            if notes.forms[-1] != notes.forms[0]:
                raise Diverged()
            if any(torch.is_tensor(y) and y.is_complex() for y in results):
                raise Unsupported("a complex tensor cannot leave the module; return torch.view_as_real of it")
            if any(torch.is_tensor(y) and y.dtype in dtypes.NARROW for y in results):
                raise Unsupported("integers of 8 or 16 bits cannot leave the module; return .int() of them")
            # A weight that is returned must pass through an op, for the watcher to see it.
            results = [y.view_as(y) if isinstance(y, torch.nn.Parameter) else y for y in results]
            if updates:
                results = [y.clone() if torch.is_tensor(y) else y for y in results]
                for old, new in [(old, new.detach().clone()) for old, new in updates]:
                    old.copy_(new)
            notes.templates.append(template)
            return results

        with notes.watcher.following(self.module):
            return notes.watcher.run(run, state.refuse_memory)


@dataclasses.dataclass
class _Notes:
    template: Any
    inputs: Sequence[Input]
    tensors: Mapping[str, torch.Tensor]
    watcher: Watcher
    dims: dict[sympy.Symbol, int] = dataclasses.field(default_factory=dict)
    # What each run returned around its tensors, and the same in a form that can be compared.
    templates: list[Any] = dataclasses.field(default_factory=list)
    forms: list[Any] = dataclasses.field(default_factory=list)


class Exporter:
    """Exports `module(*args, **kwargs)`, where `template` is `(args, kwargs)` with a slot for each of `inputs`.

    `tensors` has the parameters and buffers of the module, and of the model around it.
    """

    def __init__(
        self, module: torch.nn.Module, template: Any, inputs: Sequence[Input], tensors: Mapping[str, torch.Tensor]
    ) -> None:
        self._module, self._template, self._tensors = module, template, tensors
        # Export cannot do without an input.
        self._inputs: Sequence[Input] = list(inputs) or [Input((0,), torch.bool)]
        self._sources: list[Any] = list(range(len(inputs))) or [torch.empty(0, dtype=torch.bool)]
        self._hints = hints.initial(len({dim for x in inputs for dim in x.shape if isinstance(dim, Unknown)}))
        self._dims: dict[sympy.Symbol, int] = {}
        self._needed: dict[sympy.Basic, bool] = {}
        self._needs_bools = False
        self._retyped = _in_type_of_weights(self._inputs, module)

    def export(self, forced: Outcomes) -> Program:
        """The graph for sizes that give `forced`."""
        retyped, self._retyped = self._retyped, self._inputs
        try:
            return self._search(forced)
        except ConversionError:
            if retyped == self._inputs:
                raise
        self._inputs, self._retyped, self._needed = retyped, retyped, {}
        return self._search(forced)

    def _search(self, forced: Outcomes) -> Program:
        sizes = self._solve(self._hints, self._dims, forced) or self._hints
        first_failure: Exception | None = None
        for _ in range(MAX_ATTEMPTS):
            call = _Call(self._module, _Notes(self._template, self._inputs, self._tensors, Watcher(forced)))
            try:
                program = self._export(call, sizes)
            except Unsupported as error:
                raise self._refusal(error) from error
            except Exception as error:
                if isinstance(error, (TypeError, RuntimeError)) and "SymBool" in str(error) and not self._needs_bools:
                    self._needs_bools = True
                    continue
                first_failure = call.notes.watcher.fixed or first_failure or error
                if call.notes.watcher.fixed or call.notes.watcher.last_test is None:
                    raise self._refusal(call.notes.watcher.fixed or error) from error
                condition, outcome = call.notes.watcher.last_test
                self._needed[condition] = not outcome
                if (better := self._solve(sizes, call.notes.dims, forced)) in (None, sizes):
                    break
                sizes = better or sizes
            else:
                self._hints, self._dims = self._hints if forced else sizes, call.notes.dims
                return program
        assert first_failure
        raise self._refusal(first_failure) from first_failure

    def _solve(self, near: list[int], dims: dict[sympy.Symbol, int], forced: Outcomes) -> list[int] | None:
        outcomes = {**self._needed, **forced}
        return hints.solve(near, dims, outcomes, least=2) or hints.solve(near, dims, outcomes, least=0)

    def _export(self, call: _Call, sizes: Sequence[int]) -> Program:
        examples = tuple(
            torch.empty([sizes[dim.index] if isinstance(dim, Unknown) else dim for dim in x.shape], dtype=x.dtype)
            for x in self._inputs
        )
        unknown = tuple(
            {axis: torch.export.Dim.AUTO for axis, dim in enumerate(x.shape) if isinstance(dim, Unknown)}
            for x in self._inputs
        )
        with (
            settings.tracing(),
            settings.stand_ins(),
            regions.traced_in_line(),
            packed.traceable(),
            plain_numbers.counted_as_numbers(self._module),
            plain_numbers.compared_at_once() if self._needs_bools else contextlib.nullcontext(),
            call.notes.watcher.installed(),
        ):
            exported = torch.export.export(call, examples, dynamic_shapes=(unknown,), strict=False)

        kinds, positions = torch.export.graph_signature.InputKind, iter(self._sources)
        sources: list[Any] = [
            next(positions)
            if spec.kind == kinds.USER_INPUT
            else exported.constants[spec.target]
            if spec.kind == kinds.CONSTANT_TENSOR
            else str(spec.target).removeprefix("module.")
            for spec in exported.graph_signature.input_specs
        ]
        for node, source in zip(exported.graph.find_nodes(op="placeholder"), sources):
            if isinstance(source, int):
                node.meta[INPUT] = f"the module's tensor argument {source}"
                node.meta["val"].untyped_storage().is_argument = True
        return Program(exported.graph_module, sources, call.notes.templates[0], call.notes.watcher.departures)

    def _refusal(self, error: Exception) -> ConversionError:
        reason = str(error) if isinstance(error, Unsupported) else errors.first_line(error)
        place = errors.place_of(error, self._module.forward)
        return ConversionError(f"{place}: cannot import {type(self._module).__name__}: {reason}")
