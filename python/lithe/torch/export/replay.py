"""Follows a second run of traced code, to see whether it asks for the ops of the first."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._subclasses import fake_tensor
from torch.utils import _python_dispatch, _pytree

aten = torch.ops.aten
_RESIZES = (aten.expand.default, aten.view.default, aten.reshape.default)
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclasses.dataclass
class Op:
    op: Any
    args: Any
    kwargs: Any
    result: Any
    grad_enabled: bool


class Log:
    """The ops of a run, in order."""

    def __init__(self) -> None:
        self.ops: list[Op] = []
        self._computed: set[int] = set()
        self._made: set[int] = set()

    def add(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        operands = _tensors((args, kwargs))
        is_factory = not operands or op._schema.name.endswith(("_like", "::linspace", "::logspace"))
        if is_factory and torch.is_tensor(result):
            # A function such as torch.zeros returns an untraced copy of a tensor that anything else holds. So the log
            # holds an alias, and knows all such copies by their memory.
            result = result.detach()
            self._made.add(result.untyped_storage()._cdata)
        else:
            self._computed.update(set(map(id, _tensors(result))) - set(map(id, operands)))
        self.ops.append(Op(op, args, kwargs, result, torch.is_grad_enabled()))

    def identity(self, tensor: torch.Tensor) -> int:
        if id(tensor) in self._computed or tensor.layout != torch.strided:
            return id(tensor)
        memory: int = tensor.untyped_storage()._cdata
        return memory if memory in self._made else id(tensor)

    def written(self) -> list[torch.Tensor]:
        """The tensors that were changed in place."""
        return _tensors(
            [x for op in self.ops for formal, x in zip(op.op._schema.arguments, op.args) if formal.is_write]
        )

    def depends(self, tensors: Sequence[torch.Tensor], sources: Sequence[torch.Tensor]) -> bool:
        """Whether any of `tensors` was computed from one of `sources`, or is random."""
        reached = set(map(self.identity, sources))
        for op in self.ops if tensors else ():
            operands = map(self.identity, _tensors((op.args, op.kwargs)))
            if torch.Tag.nondeterministic_seeded in op.op.tags or not reached.isdisjoint(operands):
                reached.update(map(self.identity, _tensors(op.result)))
        return not reached.isdisjoint(map(self.identity, tensors))


def _tensors(nest: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(nest) if isinstance(leaf, torch.Tensor)]


def _same_op(a: Any, b: Any) -> bool:
    return a is b or {a, b} == {aten.view.default, aten.reshape.default}


class Diverged(Exception):
    pass


class Replay:
    """Hands out the results of `log`, for sizes that give `outcomes`."""

    def __init__(self, log: Log, outcomes: Mapping[sympy.Basic, bool]) -> None:
        self.diverged = False
        self._equal = {
            condition.lhs: condition.rhs
            for condition, outcome in outcomes.items()
            if isinstance(condition, sympy.Eq if outcome else sympy.Ne) and condition.lhs.is_Symbol
        }
        self._log = log
        self._originals: dict[int, int] = {}
        needed = []
        # PyTorch leaves these out once it has learnt that the sizes are equal.
        self._checks = [op for op in log.ops if self._only_checks_sizes(op)]
        for op in log.ops:
            if self._changes_nothing(op.op, op.args) or any(op is check for check in self._checks):
                self._originals[id(op.result)] = self._original(op.args[0])
            else:
                needed.append(op)
        self._ops = iter(needed)

    def result_of(self, op: Any, args: Any, kwargs: Any) -> Any:
        if self._changes_nothing(op, args):
            return args[0]
        if op is aten.expand.default and any(self._same(check.args, args) for check in self._checks):
            return args[0]
        next_op = next(self._ops, None)
        if next_op is None or not _same_op(next_op.op, op) or next_op.grad_enabled != torch.is_grad_enabled():
            raise self._diverge()
        if not self._same([next_op.args, next_op.kwargs], [args, kwargs]):
            raise self._diverge()
        return next_op.result

    def finish(self, first_results: Any, results: Any) -> None:
        if next(self._ops, None) or not self._same(first_results, results):
            raise self._diverge()

    def _diverge(self) -> Diverged:
        self.diverged = True
        return Diverged()

    def _original(self, tensor: torch.Tensor) -> int:
        return self._originals.get(id(tensor), self._log.identity(tensor))

    def _only_checks_sizes(self, op: Op) -> bool:
        """Lithe never stretches an unknown dim, so to expand one is to require that it has the new size."""
        if op.op is not aten.expand.default or op.args[0].dim() != op.result.dim():
            return False
        pairs = zip(op.args[0].shape, op.result.shape)
        return all(isinstance(old, torch.SymInt) or self._same(old, new) for old, new in pairs)

    def _changes_nothing(self, op: Any, args: Any) -> bool:
        if op is aten.slice.Tensor:
            defaults: list[Any] = [0, None, None, 1]
            x, dim, start, end, step = list(args) + defaults[len(args) - 1 :]
            to_the_end = any(self._same(end, whole) for whole in (None, sys.maxsize, x.shape[dim]))
            return to_the_end and (start is None or self._same(start, 0)) and self._same(step, 1)
        if op in (aten.alias.default, aten.contiguous.default):
            return True
        if op not in _RESIZES or len(args[1]) != args[0].dim():
            return False
        return all(self._same(size, -1) or self._same(size, dim) for size, dim in zip(args[1], args[0].shape))

    def _same(self, a: Any, b: Any) -> bool:
        if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
            return self._original(a) == self._original(b) or _equal_constants(a, b)
        if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
            return len(a) == len(b) and all(map(self._same, a, b))
        if isinstance(a, dict) and isinstance(b, dict):
            return a.keys() == b.keys() and all(self._same(a[key], b[key]) for key in a)
        if isinstance(a, _SYMBOLIC) or isinstance(b, _SYMBOLIC):
            return bool(self._formula(a) == self._formula(b))
        return type(a) is type(b) and bool(a == b or a != a and b != b)

    def _formula(self, size: Any) -> Any:
        return size.node.expr.xreplace(self._equal) if isinstance(size, _SYMBOLIC) else size


def _equal_constants(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Each run of `torch.tensor(...)` makes a real tensor anew."""
    if fake_tensor.is_fake(a) or fake_tensor.is_fake(b):
        return False
    with _python_dispatch._disable_current_modes():
        return a.dtype == b.dtype and torch.equal(a, b)
