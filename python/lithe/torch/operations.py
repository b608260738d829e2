"""Traces one op of a graph: finds its rule or its decomposition, checks its results, and carries out its writes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

import lithe
from lithe.torch import dtypes, layout, mutation, registry, structures
from lithe.torch.cells import Cell, ConstantCell, View
from lithe.torch.errors import Place, Unsupported
from lithe.torch.export import decomposition
from lithe.torch.export.watcher import TRACKED
from lithe.torch.rules import losses
from lithe.torch.sizes import SYMBOLIC, Sizes, as_size

aten = torch.ops.aten


@dataclasses.dataclass
class Context:
    generator: lithe.Generator
    # The types of 16 bits that neither a weight nor an input has, so that the code means their rounding.
    rounds_to: frozenset[torch.dtype] = frozenset()
    # Each thing that cannot be imported, with the places where it stands.
    problems: dict[str, list[Place | None]] = dataclasses.field(default_factory=dict)
    # The ops whose decompositions are being traced, outermost first.
    decomposing: tuple[Any, ...] = ()

    def note(self, problem: str, place: Place | None) -> None:
        if self.decomposing:
            raise Unsupported(problem if "it needs" in problem else f"it needs {problem}")
        self.problems.setdefault(problem, []).append(place)


def contents(value: Any) -> Any:
    if isinstance(value, list):
        return [contents(part) for part in value]
    return value.read() if isinstance(value, Cell) else value


def constant_cell(tensor: torch.Tensor) -> Cell:
    def make() -> lithe.Expr:
        dtypes.from_torch(tensor.dtype)
        if tensor.layout != torch.strided:
            raise Unsupported("Lithe has no sparse tensors")
        return lithe.Expr(dtypes.to_numpy(tensor))

    return ConstantCell(make)


def _example(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_example(part) for part in value]
    return value.meta.get("val") if isinstance(value, Node) else value


class Operation:
    def __init__(self, node: Node, context: Context, sizes: Sizes, decompose: Callable[..., Any]) -> None:
        self._op: Any = node.target
        self._context, self._sizes, self._decompose = context, sizes, decompose
        formals = self._op._schema.arguments
        self._given = {formal.name: formal.default_value for formal in formals}
        self._given |= {**dict(zip(self._given, node.args)), **node.kwargs}
        self._examples = {name: _example(value) for name, value in self._given.items()}
        self._expected = node.meta.get("val")
        self._tracked: bool = node.meta.get(TRACKED, True)
        self._cells: dict[str, Any] = {}
        self._tensors = list(filter(torch.is_tensor, torch.utils._pytree.tree_leaves([self._examples, self._expected])))

    def run(self, resolve: Callable[[Any], Any]) -> Any:
        """A Cell, a list of them, or a scalar."""
        for example in self._tensors:
            dtypes.from_torch(example.dtype)
            if example.layout != torch.strided:
                raise Unsupported("Lithe has no sparse tensors")
        if self._op is aten._assert_scalar.default and not self._sizes.knows(self._examples["self"]):
            return None
        self._cells = {name: resolve(value) for name, value in self._given.items()}
        values = {name: contents(cell) for name, cell in self._cells.items()}
        self._prepare_narrow(values)
        if self._op is aten.view.dtype and len(types := {x.dtype for x in self._tensors}) > 1 and types & dtypes.HALVES:
            raise Unsupported("it depends on the bits of a float of 16 bits, which is held as float32")
        if self._op.overloadpacket in mutation.RESHAPES_IN_PLACE:
            self._op = mutation.plain_form(self._op)
        written, plain = mutation.written_arguments(self._op), mutation.plain_form(self._op)
        # Batch norm writes to its statistics, but returns something else.
        returns_others = any(result.alias_info is None for result in self._op._schema.returns)
        if written and not returns_others and (plain or self._op._schema.name in registry.RULES):
            return self._run_in_place(plain or self._op, values, written)
        result = self._compute(self._op if registry.find(self._op) else plain or self._op, values, self._expected)
        if isinstance(self._expected, (list, tuple)):
            return [
                self._hold(part, example, values, i) for i, (part, example) in enumerate(zip(result, self._expected))
            ]
        return self._hold(result, self._expected, values, None)

    def _prepare_narrow(self, values: dict[str, Any]) -> None:
        """Bytes that stand for a mask become one. What depends on the width of a narrow integer is refused."""
        tensors = [x for x in torch.utils._pytree.tree_leaves(self._examples) if torch.is_tensor(x)]
        for narrow in {x.dtype for x in [*tensors, self._expected] if torch.is_tensor(x)}.intersection(dtypes.NARROW):
            limits, is_widest = torch.iinfo(narrow), all(x.dtype == narrow or not x.dim() for x in tensors)
            numbers = (
                [x for x in self._examples.values() if type(x) is int] if torch.Tag.pointwise in self._op.tags else []
            )
            if self._op is aten.view.dtype or is_widest and not all(limits.min <= x <= limits.max for x in numbers):
                raise Unsupported(f"it depends on the bits of {narrow}; convert with .int() first")
        for name in values.keys() & {"condition", "mask"}:
            if getattr(self._examples[name], "dtype", None) == torch.uint8:
                values[name] = values[name] != 0

    def stand_in(self) -> Any:
        """Something of the right type, so that the rest of the graph can be looked at."""

        def like(example: Any) -> Any:
            if isinstance(example, (list, tuple)):
                return [like(part) for part in example]
            if not torch.is_tensor(example):
                return self._sizes.bind(example, 1)
            for dim in example.shape:
                self._sizes.bind(dim, 1)
            shape = [as_size(self._sizes.of(dim)) if self._sizes.knows(dim) else 1 for dim in example.shape]
            return Cell(
                lithe.zeros(shape + [2] * example.is_complex(), dtypes.FROM_TORCH.get(example.dtype, dtypes.FLOAT32))
            )

        return like(self._expected)

    def _run_in_place(self, op: Any, values: dict[str, Any], written: list[str]) -> Any:
        if any(isinstance(self._cells[name], list) for name in written):
            raise Unsupported("it changes a list of tensors")
        targets = [self._examples[name] for name in written]
        expected = self._expected if len(written) > 1 else targets[0]
        # PyTorch computes `x *= y` in the wider of their types.
        operands = [x.dtype for x in self._examples.values() if torch.is_tensor(x) and x.dim()]
        if torch.Tag.pointwise in op.tags and expected.dtype == torch.float32 and torch.float64 in operands:
            expected = expected.double()
        results = self._compute(op, values, expected)
        for name, result in zip(written, results if len(written) > 1 else [results]):
            old = values[name]
            new = dtypes.wrapped(dtypes.cast(result, old.dtype), self._examples[name].dtype)
            new = self._rounded(new, self._examples[name])
            if name == next(iter(values)) and not layout.has_shape(new, old.shape):
                new = lithe.broadcast_to(new, old.shape)
            self._cells[name].write(new, self._tracked)
        return [self._cells[name] for name in written] if len(written) > 1 else self._cells[written[0]]

    def _assign(self, name: str, value: lithe.Expr) -> None:
        self._cells[name].write(value, tracked=False)

    def _compute(self, op: Any, values: dict[str, Any], expected: Any) -> Any:
        reason = Unsupported()
        if rule := registry.find(op, on_complex=any(x.is_complex() for x in self._tensors)):
            call = registry.Call(op, self._examples, expected, self._sizes, self._assign, self._context.generator)
            try:
                return rule.apply({formal.name: values[formal.name] for formal in op._schema.arguments}, call)
            except Unsupported as error:
                reason = error
        definition = decomposition.find(op)
        if definition is None or op in self._context.decomposing:
            raise reason
        try:
            if torch.is_tensor(expected) and losses.reduces_over_ranks(values):
                self._examples["reduction"] = losses.NONE
                return losses.reduced(self._run_decomposition(op, definition, values), values["reduction"])
            return self._run_decomposition(op, definition, values)
        except Unsupported as error:
            raise (reason if rule else error) from None

    def _run_decomposition(self, op: Any, definition: Callable[..., Any], values: dict[str, Any]) -> Any:
        examples: list[Any] = []
        leaves: list[tuple[Any, bool]] = []
        cells: list[Any] = []

        def slot(example: Any, value: Any, cell: Any) -> Any:
            if isinstance(example, list):
                return list(map(slot, example, value, cell))
            if not isinstance(example, (torch.Tensor, *SYMBOLIC)):
                return example
            examples.append(example)
            leaves.append((value, torch.is_tensor(example)))
            cells.append(cell)
            return structures.Slot(len(examples) - 1)

        args, kwargs = [], {}
        for formal in op._schema.arguments:
            argument = slot(self._examples[formal.name], values[formal.name], self._cells[formal.name])
            if not formal.kwarg_only:
                args.append(argument)
            elif not (formal.has_default_value() and argument is formal.default_value):
                kwargs[formal.name] = argument
        trace = functools.partial(decomposition.trace, definition, (args, kwargs), examples)
        inner = dataclasses.replace(self._context, decomposing=(*self._context.decomposing, op))
        results, changes = self._decompose(trace, leaves, inner, self._sizes)
        for cell, value in zip(cells, changes):
            if value is not None:
                cell.write(value, self._tracked)
        return results

    def _hold(self, result: Any, example: Any, values: dict[str, Any], index: int | None) -> Any:
        if not torch.is_tensor(example):
            # No gradient passes through `.item()`.
            result = lithe.stop_gradient(result) if isinstance(result, lithe.Expr) else result
            self._sizes.bind(example, result)
            return result
        result = dtypes.wrapped(result, example.dtype)
        self._check(result, example)
        base = next((name for name, x in self._examples.items() if mutation.shares_memory(x, example)), None)
        if self._op.overloadpacket in mutation.DROPOUTS and (not values["train"] or values["p"] == 0):
            # Eager PyTorch returns the operand itself, though its stand-in for tracing is a copy.
            return self._cells["input"]
        if base is None:
            result = self._rounded(result, example)
            cell = Cell(result if self._tracked else layout.detached(result))
            if self._op.overloadpacket in mutation.MAY_COPY:
                shape = values["self"].shape
                cell.may_share(self._cells["self"], lambda: mutation.check_copied(self._op, shape))
            return cell
        is_same = mutation.geometry(example) == mutation.geometry(self._examples[base])
        if is_same and self._op.overloadpacket in mutation.MAY_DO_NOTHING:
            return self._cells[base]

        def take(value: lithe.Expr) -> Any:
            again = self._compute(self._op, {**values, base: value}, self._expected)
            part = again if index is None else again[index]
            return part if self._tracked else layout.detached(part)

        put = mutation.way_back(self._op, values, self._examples[base], example, take)
        tracked = self._op.overloadpacket is not aten.detach
        return View(result if self._tracked else layout.detached(result), self._cells[base], take, put, tracked)

    def _rounded(self, result: lithe.Expr, example: torch.Tensor) -> lithe.Expr:
        return dtypes.rounded(result, example.dtype) if example.dtype in self._context.rounds_to else result

    def _check(self, result: Any, example: torch.Tensor) -> None:
        wanted = f"{dtypes.from_torch(example.dtype)} of rank {example.dim() + example.is_complex()}"
        found = f"{result.dtype} of rank {result.rank}" if isinstance(result, lithe.Expr) else type(result).__name__
        if found != wanted:
            raise Unsupported(f"its rule gave {found}, but PyTorch gives {wanted}")
        for axis, (expected, actual) in enumerate(zip(example.shape, result.shape)):
            self._sizes.match(expected, actual, f"axis {axis} of the result of {self._op}")
