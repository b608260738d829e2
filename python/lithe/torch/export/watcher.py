"""Records what Python code decides from unknown sizes while PyTorch traces it, and tries the other outcomes.

An op that is recorded whole means the same at any size, so what PyTorch assumes inside it does not matter, as long as
its result has the expected shape. A decision between ops, as in `if x.shape[1] > 1`, does matter. For each, the code
runs again with the other outcome, on the results of the first run, which takes milliseconds. If it asks for the same
ops, the decision is harmless. The answer of `is_contiguous()` is tried both ways too, since Lithe has no strides.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import sympy
import torch
from torch._subclasses import fake_tensor
from torch.fx.experimental import _config, proxy_tensor, sym_node, symbolic_shapes
from torch.utils import _pytree, checkpoint

from lithe.torch import errors, structures
from lithe.torch.errors import CHANGES_CONSTANT, Unsupported
from lithe.torch.export import draws, packed, unit_dims
from lithe.torch.export.autocast import AutocastBlocks
from lithe.torch.export.patches import on_this_thread
from lithe.torch.export.replay import Diverged, Log, Replay
from lithe.torch.export.shape_rules import SHAPE_RULES
from lithe.torch.export.weights import Weights

aten = torch.ops.aten
MAX_REPLAYS = 128
# The keys under which a node holds its `errors.Place`, whether gradients were on, and the number of the outermost call
# of `torch.utils.checkpoint` that it ran in, or 0.
PLACE, TRACKED, CHECKPOINT = "lithe_place", "lithe_tracked", "lithe_checkpoint"
# Whether the node ran in a block that turns autocast off.
FULL_PRECISION = "lithe_full_precision"
_SWITCHES = (torch._C._set_grad_enabled, torch.amp._enter_autocast, torch.amp._exit_autocast)
# Conditions on sizes, each with an outcome.
Outcomes = Mapping[sympy.Basic, bool]
_FIXED = (
    "an unknown size is used as a Python number, as int(), float(), range() and a loop over a tensor do. Give that "
    "dim a number in the input signature, or write torch.sym_int(n), torch.sym_float(n), torch.arange(n) or "
    "torch.while_loop"
)
_ON_DATA = (
    "Python's control flow cannot depend on a tensor's values, which are unknown until the call. Write "
    "torch.where(condition, a, b), torch.cond or torch.while_loop, or for a check torch._assert_async(condition)"
)
_ON_STRIDES = (
    "it runs other ops as is_contiguous() is true or false. That depends on PyTorch's memory, which Lithe's values do "
    "not have. Keep one of the two ways, after x.contiguous() if it needs that"
)
_FIXED_BY_OP = "PyTorch can trace this op only for a fixed size. Give that dim a number in the input signature"


@dataclasses.dataclass
class Departure:
    """Sizes for which a graph does not hold: those that give all of `outcomes`."""

    outcomes: Outcomes
    place: errors.Place
    # What the code raises for them. None if it runs other ops.
    error: str | None = None


class Watcher:
    """Watches one trace, in which the decisions `forced` have the given outcomes."""

    def __init__(self, forced: Outcomes) -> None:
        self.departures: list[Departure] = []
        # The last condition tested since an op was completed: the likely cause, if the trace fails.
        self.last_test: tuple[sympy.Basic, bool] | None = None
        self.fixed: Unsupported | None = None
        self.weights: Weights | None = None
        self._modules = [""]
        self._forced = forced
        self._flipped: Outcomes = {}
        self._decided: dict[sympy.Basic, bool] = {}
        self._places: dict[sympy.Basic, errors.Place] = {}
        # For each line that asks `is_contiguous()`, the decision to give it the other answer, and its refusal.
        self._about_strides: dict[sympy.Basic, Unsupported] = {}
        self.log = Log()
        self._replay: Replay | None = None
        self._running = False
        self._assigning = False
        self._depth = 0
        self._checkpoint, self._checkpoints = 0, itertools.count(1)
        self._autocast = AutocastBlocks()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with (
            _config.patch(backed_size_oblivious=True),
            on_this_thread(symbolic_shapes, "make_symbol", _allow_zero),
            on_this_thread(sym_node.SymNode, "evaluate", self._evaluate),
            on_this_thread(torch.Tensor, "__setitem__", self._set_item),
            on_this_thread(torch.Tensor, "is_contiguous", self._is_contiguous),
            on_this_thread(proxy_tensor, "proxy_call", self._call),
            on_this_thread(checkpoint, "_checkpoint_impl", self._run_checkpoint),
            self._autocast.followed(),
        ):
            yield

    @contextlib.contextmanager
    def following(self, root: torch.nn.Module) -> Iterator[None]:
        """Keeps the path of the running module, in place of export's own stack, which no exception may pass."""
        paths = {id(module): path for path, module in root.named_modules()}
        thread = threading.get_ident()

        def call(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != thread:
                return module._call_impl(*args, **kwargs)
            self._modules.append(paths.get(id(module), self._modules[-1]))
            try:
                return module._call_impl(*args, **kwargs)
            finally:
                self._modules.pop()

        with (
            mock.patch.object(torch.nn.Module, "__call__", call),
            mock.patch.object(torch.nn.Module, "__getattr__", torch.fx._symbolic_trace._orig_module_getattr),
        ):
            yield

    def run(
        self, body: Callable[[], Sequence[Any]], check: Callable[[Callable[[], bool]], None] = lambda repeats: None
    ) -> Sequence[Any]:
        """Calls `body`, which must start from the same state each time, and notes where its ops do not hold.

        `check` gets a function that calls `body` once more, and says whether that asked for the same ops.
        """
        self._running = True
        try:
            results = body()
            if self.fixed:
                raise self.fixed
            check(lambda: self._repeats(body, results))
            self._try_other_outcomes(body, results)
            # Each node has its own settings, and export would cut the graph into parts at these.
            graph = proxy_tensor.get_proxy_mode().tracer.graph
            for node in reversed(graph.nodes):
                if node.target in _SWITCHES:
                    graph.erase_node(node)
            return results
        except RuntimeError as error:
            # Export would print the graph so far.
            kinds = (symbolic_shapes.GuardOnDataDependentSymNode, fake_tensor.DataDependentOutputException)
            if isinstance(error, kinds) or "data-dependent" in str(error):
                raise Unsupported(_ON_DATA).with_traceback(error.__traceback__) from None
            raise
        finally:
            self._running = False

    def _repeats(self, body: Callable[[], Sequence[Any]], results: Sequence[Any]) -> bool:
        decided, self._decided = self._decided, dict(self._decided)
        self._replay = replay = Replay(self.log, self._forced)
        try:
            replay.finish(results, body())
        except Exception:
            return False
        finally:
            self._decided, self._replay = decided, None
        return not replay.diverged

    def _try_other_outcomes(self, body: Callable[[], Sequence[Any]], results: Sequence[Any]) -> None:
        # Each entry has the outcomes up to a newly flipped one, and those of them that are flipped.
        pending: collections.deque[tuple[Outcomes, Outcomes]] = collections.deque()

        def add_flips(settled: int, flipped: Outcomes) -> None:
            path = list(self._decided.items())
            for index, (condition, outcome) in enumerate(path[settled:], settled):
                pending.append(({**dict(path[:index]), condition: not outcome}, {**flipped, condition: not outcome}))

        add_flips(0, {})
        replays = 0
        while pending:
            path, self._flipped = pending.popleft()
            place = self._places[next(reversed(path))]
            if any(d.error is None and d.outcomes.items() <= self._flipped.items() for d in self.departures):
                continue
            replays += 1
            if replays > MAX_REPLAYS:
                self._depart(place)
                continue
            self._decided, self._replay = {}, Replay(self.log, {**self._forced, **self._flipped})
            error = None
            try:
                self._replay.finish(results, body())
            except Diverged:
                self._replay.diverged = True
            except Exception as raised:
                error, place = errors.first_line(raised), errors.place_of(raised)
            if self._replay.diverged:
                self._depart(place)
                continue
            # Code that raises for other strides has no other result to differ from.
            if error and self._about_strides.keys().isdisjoint(self._flipped):
                on_sizes = {each: outcome for each, outcome in self._decided.items() if each not in self._about_strides}
                self.departures.append(Departure(on_sizes, place, error))
            add_flips(len(path), self._flipped)
        self._replay = None

    def _depart(self, place: errors.Place) -> None:
        """The flipped outcomes need other ops. A call can choose those by its sizes, but not by strides."""
        for condition in self._flipped:
            if condition in self._about_strides:
                raise self._about_strides[condition]
        self.departures.append(Departure(self._flipped, place))

    def _is_contiguous(self, original: Callable[..., bool], x: torch.Tensor, *args: Any, **kwargs: Any) -> bool:
        answer, caller = original(x, *args, **kwargs), sys._getframe(2)
        file = caller.f_code.co_filename
        # A weight's strides are the same in every call.
        if not self._running or self._depth or not errors.is_users(file) or isinstance(x, torch.nn.Parameter):
            return answer
        other = sympy.Symbol(f"{file}:{caller.f_lineno}:{caller.f_lasti}")
        if other not in self._places:
            self._places[other], self._about_strides[other] = self.place(), errors.refusal_at(caller, _ON_STRIDES)
        return bool(answer) != self._decided.setdefault(other, other in self._flipped)

    def _evaluate(self, original: Callable[..., Any], node: Any, *args: Any, **kwargs: Any) -> Any:
        condition = node.expr
        if self._running and node.hint is None and not self._depth and packed.is_testing_total_length():
            return False
        if not self._running or not condition.free_symbols or node.hint is None:
            return original(node, *args, **kwargs)
        if node.pytype is not bool:
            # C++ may swallow the exception.
            self.fixed = self.fixed or Unsupported(_FIXED_BY_OP if self._depth else _FIXED)
            raise self.fixed
        if self._depth > 0:
            outcome = bool(original(node, *args, **kwargs))
        elif self._assigning:
            outcome = bool(node.hint)
        elif condition in self._forced:
            outcome = self._forced[condition]
        else:
            # PyTorch is not told, so it cannot use the outcome to simplify what follows.
            outcome = self._decided.setdefault(condition, self._flipped.get(condition, bool(node.hint)))
            if condition not in self._places:
                self._places[condition] = self.place()
        self.last_test = (condition, outcome)
        return outcome

    def _set_item(self, original: Callable[..., Any], *args: Any) -> None:
        """`x[i] = y` drops leading dims of 1 from `y`. What it does for other sizes is right for those too."""
        with mock.patch.object(self, "_assigning", True):
            original(*args)

    def _run_checkpoint(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(self, "_checkpoint", self._checkpoint or next(self._checkpoints)):
            return original(*args, **kwargs)

    def place(self) -> errors.Place:
        return dataclasses.replace(errors.current_place(), module=self._modules[-1])

    def _call(
        self, original: Callable[..., Any], mode: Any, op: Any, pre_dispatch: bool, args: Any, kwargs: Any
    ) -> Any:
        if self._depth > 0 or not self._running:
            return original(mode, op, pre_dispatch, args, kwargs)

        def first(op: Any, *args: Any) -> Any:
            return self._trace(original, mode, op, pre_dispatch, args, {})

        if weights := self.weights:
            detach = functools.partial(first, aten.detach.default)
            args, kwargs = structures.replace((args, kwargs), torch.Tensor, lambda x: weights.operand(x, detach))
        if op.overloadpacket in (aten.index, aten.index_put, aten.index_put_):
            # Bytes stand for a mask there, which PyTorch cannot trace.
            indices = [first(aten.ne.Scalar, x, 0) if x is not None and x.dtype == torch.uint8 else x for x in args[1]]
            args = (args[0], indices, *args[2:])
        return self._trace(original, mode, op, pre_dispatch, unit_dims.fixed(op, args, first), kwargs)

    def _trace(
        self, original: Callable[..., Any], mode: Any, op: Any, pre_dispatch: bool, args: Any, kwargs: Any
    ) -> Any:
        if self._replay:
            return self._replay.result_of(op, args, kwargs)
        for formal, given in zip(op._schema.arguments, args):
            if formal.is_write and torch.is_tensor(given) and not fake_tensor.is_fake(given):
                raise Unsupported(CHANGES_CONSTANT)
        last = mode.tracer.graph._root.prev
        self._depth += 1
        try:
            result: Any
            if op in SHAPE_RULES:
                result = _record(mode.tracer, op, args, kwargs, SHAPE_RULES[op](*args, **kwargs))
            elif (result := draws.certain_truth(self.log.ops, op, args)) is None:
                result = original(mode, op, pre_dispatch, args, kwargs)
            self.log.add(op, args, kwargs, result)
        finally:
            self._depth -= 1
        self.last_test = None
        place = self.place()
        while (last := last.next).op != "root":
            last.meta.update({PLACE: place, TRACKED: torch.is_grad_enabled(), CHECKPOINT: self._checkpoint})
            last.meta[FULL_PRECISION] = self._autocast.is_off
        return result


def _allow_zero(original: Callable[..., sympy.Symbol], prefix: Any, index: int, **assumptions: Any) -> sympy.Symbol:
    """SymPy would settle `size > 0` for a positive symbol, and no decision would be seen."""
    if assumptions.pop("positive", None):
        assumptions["nonnegative"] = True
    return original(prefix, index, **assumptions)


def _record(tracer: Any, op: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """Adds a node that gives `result`, and does not run the op."""
    leaves, tree = _pytree.tree_flatten((args, kwargs))
    proxies = proxy_tensor._fetch_proxies_and_all_constant_flag(leaves, tracer)[1]
    node = tracer.create_proxy("call_function", op, *_pytree.tree_unflatten(list(proxies), tree))
    return proxy_tensor.track_tensor_tree(result, node, constant=None, tracer=tracer)
