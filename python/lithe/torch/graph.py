"""Walks a traced graph, and traces its meaning in Lithe."""

import contextlib
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.fx import Node

import lithe
from lithe.torch import dtypes, errors, layout, precision, recomputing, structures
from lithe.torch.cells import Cell, View, with_gradient_of
from lithe.torch.errors import ConversionError, Unsupported
from lithe.torch.export import hints
from lithe.torch.export.program import INPUT, Program
from lithe.torch.export.regions import MARK, SET_DATA
from lithe.torch.export.watcher import CHECKPOINT, PLACE, TRACKED, Departure, Outcomes
from lithe.torch.operations import Context, Operation, constant_cell, contents
from lithe.torch.sizes import SYMBOLIC, Sizes

aten = torch.ops.aten
# How many graphs one call may have, for sizes that take different paths through its Python code.
MAX_VARIANTS = 4
_SIZE_QUERIES = (aten.sym_size, aten.sym_numel, aten.sym_stride, aten.sym_storage_offset)
_SCALARS = (*SYMBOLIC, bool, int, float)


@dataclasses.dataclass
class Import:
    """Imports the graphs of one piece of code."""

    trace: Callable[[Outcomes], Program]
    # The values of a graph's placeholders.
    inputs: Callable[[Program], Sequence[Any]]
    context: Context
    # More values that must leave a branch, given the placeholders'.
    extras: Callable[[Sequence[Any]], list[Any]] = lambda inputs: []
    variants: int = 0

    def run(self, sizes: Sizes, forced: Outcomes) -> tuple[Any, list[Any]]:
        """What the code returns, and the extras."""
        self.variants += 1
        program, sizes = self.trace(forced), Sizes(sizes)
        inputs = self.inputs(program)
        walk = _Walk(program.graph, inputs, self.context, sizes)
        others: list[Departure] = []
        for departure in program.departures:
            if departure.error is None and self.variants + len(others) < MAX_VARIANTS and _possible(departure, forced):
                try:
                    self.trace({**forced, **departure.outcomes})
                    others.append(departure)
                except (ConversionError, Unsupported) as error:
                    departure.error = str(error)

        def choose(remaining: Sequence[Departure]) -> tuple[Any, list[Any]]:
            if remaining:
                other = functools.partial(self.run, sizes, {**forced, **remaining[0].outcomes})
                return _branch(_holds(remaining[0], sizes), other, lambda: choose(remaining[1:]))
            for departure in program.departures:
                if not any(departure is other for other in others):
                    _refuse_sizes(departure, sizes)
            return structures.unflatten(program.results, contents(walk.results())), self.extras(inputs)

        return choose(others)


def _possible(departure: Departure, forced: Outcomes) -> bool:
    outcomes = {**forced, **departure.outcomes}
    symbols = {symbol for condition in outcomes for symbol in condition.free_symbols}
    dims = {symbol: index for index, symbol in enumerate(sorted(symbols, key=str))}
    return hints.solve(hints.initial(len(dims)), dims, outcomes, least=0) is not None


def _holds(departure: Departure, sizes: Sizes) -> lithe.Expr:
    tests = [dtypes.cast(sizes.evaluate(condition), dtypes.BOOL) == on for condition, on in departure.outcomes.items()]
    return functools.reduce(lithe.logical_and, tests)


def _refuse_sizes(departure: Departure, sizes: Sizes) -> None:
    condition, outcome = list(departure.outcomes.items())[-1]
    symbols = sorted(condition.free_symbols, key=str)
    found = ", ".join(f"{sizes.describe(symbol)} is {{}}" for symbol in symbols)
    reason = (
        f"fails: {departure.error}"
        if departure.error
        else (
            "takes one path too many through its Python code; give the dim a number in the signature, or use torch.cond"
        )
    )
    message = f"where {sizes.describe(condition if outcome else ~condition)}, the PyTorch module {reason}"
    with _at(departure.place):
        shown = [sizes.evaluate(symbol) for symbol in symbols]
        lithe.assert_(~_holds(departure, sizes), f"{message.replace('{}', '{ }')} ({found})", *shown)


def _branch(condition: lithe.Expr, on_true: Callable[[], Any], on_false: Callable[[], Any]) -> Any:
    """`lithe.cond`, for results of any class."""
    templates = []

    def flat(side: Callable[[], Any]) -> list[Any]:
        leaves: list[Any] = []

        def note(leaf: Any) -> structures.Slot:
            leaves.append(lithe.Expr(leaf))
            return structures.Slot(len(leaves) - 1)

        templates.append(structures.replace(side(), (lithe.Expr, lithe.SizeExpr), note))
        if structures.describe(templates[0]) != structures.describe(templates[-1]):
            raise Unsupported("what it returns has another form for some sizes; give those dims numbers")
        return leaves

    results = lithe.cond(condition, lambda: flat(on_true), lambda: flat(on_false))
    return structures.unflatten(templates[0], results)


def _at(place: errors.Place | None) -> contextlib.AbstractContextManager[Any]:
    return lithe.source(place.file, place.line, scope=place.module) if place else contextlib.nullcontext()


class _Walk:
    """One pass over a graph. A tensor's value is a Cell, and a scalar's comes from its formula when it is used."""

    def __init__(self, graph: torch.fx.GraphModule, inputs: Sequence[Any], context: Context, sizes: Sizes) -> None:
        self._graph, self._context, self._sizes = graph, context, sizes
        self._values: dict[Node, Any] = dict(zip(graph.graph.find_nodes(op="placeholder"), inputs))
        # Those that have been entered.
        self._checkpoints = {0}
        for node, value in self._values.items():
            example = node.meta.get("val")
            if isinstance(example, SYMBOLIC):
                sizes.bind(example, value)
            elif torch.is_tensor(example) and any(isinstance(dim, torch.SymInt) for dim in example.shape):
                for expected, actual in zip(example.shape, value.read().shape):
                    sizes.bind(expected, actual)

    def results(self) -> list[Any]:
        for node, value in self._values.items():
            example = node.meta.get("val")
            if INPUT in node.meta:
                for axis, (expected, actual) in enumerate(zip(example.shape, value.read().shape)):
                    self._sizes.match(expected, actual, f"axis {axis} of {node.meta[INPUT]}")
        *nodes, output = self._graph.graph.nodes
        self._run(nodes)
        returned = self._resolve(output.args[0])
        return returned if isinstance(returned, list) else [returned]

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self._resolve(part) for part in value]
        if not isinstance(value, Node):
            return value
        example = value.meta.get("val")
        return self._sizes.of(example) if isinstance(example, _SCALARS) else self._values[value]

    def _run(self, nodes: Sequence[Node]) -> None:
        remaining = iter(nodes)
        for node in remaining:
            if node.meta.get(CHECKPOINT, 0) not in self._checkpoints:
                span = recomputing.span(nodes[nodes.index(node) :])
                self._recompute([node, *itertools.islice(remaining, len(span) - 1)])
                continue
            if node.op == "get_attr":
                held = operator.attrgetter(str(node.target))(self._graph)
                self._values[node] = constant_cell(held) if torch.is_tensor(held) else held
            elif node.target is operator.getitem:
                self._values[node] = self._values[node.args[0]][node.args[1]]
            elif node.target is MARK and node.args[0] == "vjp":
                self._values[node] = self._gradients(node)
            elif node.target is MARK:
                self._region(node, *_split_region(remaining))
            elif node.target is SET_DATA:
                cell, value = self._resolve(node.args)
                cell.rebind(value.read())
            elif isinstance(node.target, torch._ops.HigherOrderOperator):
                raise Unsupported(f"the higher-order op {node.target}")
            elif isinstance(node.target, torch._ops.OpOverload) and node.target.overloadpacket not in _SIZE_QUERIES:
                self._operation(node)
            elif node.op != "placeholder" and torch.is_tensor(node.meta.get("val")):
                raise Unsupported(f"the function {getattr(node.target, '__name__', node.target)}")
            self._set_apart(node)

    def _set_apart(self, node: Node) -> None:
        """Gives an input of torch.autograd.grad a value of its own, which neither a copy nor a transpose shares."""
        if any(user.target is MARK and user.args[0] == "vjp" and node in user.args[2] for user in node.users):
            cell = self._values[node]
            own = with_gradient_of(value := cell.read(), value)
            self._values[node] = View(own, cell, lambda x: x, lambda old, new: new, tracked=True)

    def _gradients(self, mark: Node) -> list[Cell]:
        given, sources = self._marked(mark), [self._values[node] for node in mark.args[2]]
        if any(source.is_changed for source in sources):
            raise Unsupported("torch.autograd.grad for a tensor that was changed in place; use a clone()")
        outputs, seeds = given[: len(given) // 2], given[len(given) // 2 :]
        with _at(mark.meta.get(PLACE)):
            gradients = lithe.vector_jacobian_product(outputs, seeds, contents(sources))
            return [Cell(dx if mark.meta[TRACKED] else lithe.stop_gradient(dx)) for dx in gradients]

    def _operation(self, node: Node) -> None:
        place = None if self._context.decomposing else node.meta.get(PLACE)
        operation = Operation(node, self._context, self._sizes, _decompose)
        with _at(place), precision.scope_of(node):
            try:
                self._values[node] = operation.run(self._resolve)
            except Unsupported as error:
                self._context.note(f"{node.target}{f': {error}' if str(error) else ''}", place)
                self._values[node] = operation.stand_in()

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        outer, self._sizes = self._sizes, Sizes(self._sizes)
        try:
            with layout.remembering():
                yield
        finally:
            self._sizes = outer

    def _marked(self, mark: Node) -> list[Any]:
        marked: list[Any] = contents(self._resolve(mark.args[1]))
        return marked

    def _part(self, nodes: Sequence[Node], start: Node | None = None, given: Sequence[Any] = ()) -> list[Any]:
        """Runs a part of a region, up to its last mark, and gives the values there."""
        with self._inside():
            if start:
                self._values[start] = [Cell(value) for value in given]
            self._run(nodes[:-1])
            return self._marked(nodes[-1])

    def _recompute(self, nodes: Sequence[Node]) -> None:
        self._checkpoints.add(nodes[0].meta[CHECKPOINT])
        results = recomputing.results_of(nodes)
        if not results or any(map(recomputing.may_sum_over_ranks, nodes)) and self._differs_by_rank():
            return self._run(nodes)
        orders: list[layout.Order] = []

        def body() -> list[lithe.Expr]:
            with self._inside():
                self._run(nodes)
                stored = [layout.stored(self._values[node].read()) for node in results]
            orders.extend(order for _, order in stored)
            return [value for value, _ in stored]

        with _at(nodes[0].meta.get(PLACE)):
            for node, value, order in zip(results, lithe.recompute(body), orders):
                self._values[node] = Cell(layout.permute(value, order))

    def _differs_by_rank(self) -> bool:
        return any(lithe.differs_by_rank(cell.read()) for node, cell in self._values.items() if INPUT in node.meta)

    def _region(self, start: Node, first: list[Node], second: list[Node]) -> None:
        given = self._marked(start)
        with _at(start.meta.get(PLACE)):
            if start.args[0] == "cond":
                results = lithe.cond(_truth(given[0]), lambda: self._part(first), lambda: self._part(second))
            elif start.args[0] == "while":
                # Both parts use the state that the first one unpacks.
                unpacking = [node for node in first if node.target is operator.getitem and node.args[0] is start]
                results = lithe.while_loop(
                    given,
                    lambda *state: _truth(self._part(first, start, state)[0]),
                    lambda *state: self._part(unpacking + second, start, state),
                )
            else:
                inputs = self._marked(first[-1])
                results = lithe.custom_gradient(
                    inputs, given, lambda seeds: self._part(first[:-1] + second, start, seeds)
                )
        for example, result in zip(second[-1].meta["val"] if results else (), results):
            for expected, actual in zip(example.shape, result.shape):
                self._sizes.bind(expected, actual)
        self._values[second[-1]] = [Cell(result) for result in results]


def _truth(condition: lithe.Expr) -> lithe.Expr:
    return dtypes.cast(condition, dtypes.BOOL).reshape([])


def _split_region(nodes: Iterator[Node]) -> list[list[Node]]:
    """Takes the two parts of the region that has just begun, each with the mark that ends it."""
    parts: list[list[Node]] = [[]]
    depth = 0
    for node in nodes:
        parts[-1].append(node)
        kind = node.args[0] if node.target is MARK else None
        if kind == "end" and depth == 0:
            break
        if kind == "next" and depth == 0:
            parts.append([])
        depth += {None: 0, "next": 0, "vjp": 0, "end": -1}.get(kind, 1)
    return parts


def _decompose(
    trace: Callable[[Outcomes], Program], values: Sequence[Any], context: Context, sizes: Sizes
) -> tuple[Any, list[Any]]:
    """The results of a decomposition, and for each of `values` its new value, or None if nothing wrote to it."""
    written: set[int] = set()

    def extras(inputs: Sequence[Any]) -> list[Any]:
        written.update(index for index, x in enumerate(inputs) if isinstance(x, Cell) and x.version)
        return [x.read() if isinstance(x, Cell) else None for x in inputs]

    def fresh_cells(program: Program) -> list[Any]:
        return [Cell(x) if is_tensor else x for x, is_tensor in values]

    results, after = Import(trace, fresh_cells, context, extras).run(sizes, {})
    return results, [value if index in written else None for index, value in enumerate(after)]
