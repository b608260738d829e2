"""The rules that turn PyTorch's ops into Lithe's, and how one gets its arguments."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

import numpy as np
import torch

import lithe
from lithe.torch import dtypes, layout
from lithe.torch.errors import Unsupported
from lithe.torch.sizes import SYMBOLIC, Sizes, as_size

# Arguments that change no value. A rule's result is checked against the dtype that PyTorch gives it.
_IMMATERIAL = frozenset(
    {
        "dtype",
        "layout",
        "device",
        "pin_memory",
        "memory_format",
        "non_blocking",
        "copy",
        "requires_grad",
        "implicit",
        "cudnn_enable",
        "cudnn_enabled",
        "sparse_grad",
    }
)
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclasses.dataclass
class Call:
    """What a rule may ask about one use of its op, through a keyword parameter named `call`."""

    op: Any
    # PyTorch's stand-ins, with shapes and dtypes but no values: the arguments by name, and the result.
    arguments: Mapping[str, Any]
    result: Any
    sizes: Sizes
    # Changes an argument, by its name, in place and unseen by gradients.
    assign: Callable[[str, lithe.Expr], None]
    generator: lithe.Generator

    @property
    def _first(self) -> Any:
        return self.result[0] if isinstance(self.result, (list, tuple)) else self.result

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the first result."""
        return dtypes.from_torch(self._first.dtype)

    @property
    def shape(self) -> list[Any]:
        """That of the first result."""
        return self.shape_of(self._first)

    def shape_of(self, example: torch.Tensor) -> list[Any]:
        return [as_size(self.sizes.of(dim)) for dim in example.shape]

    @property
    def common_dtype(self) -> np.dtype[Any]:
        """What PyTorch promotes the first two arguments to."""
        a, b = [x.node.pytype() if isinstance(x, SYMBOLIC) else x for x in list(self.arguments.values())[:2]]
        a, b = [torch.empty([1] * x.dim(), dtype=x.dtype) if torch.is_tensor(x) else x for x in (a, b)]
        return dtypes.from_torch(torch.result_type(a, b))


@dataclasses.dataclass
class Rule:
    function: Callable[..., Any]
    elementwise: bool
    along: str | None
    promote: Literal["result", "common"] | None

    def apply(self, arguments: dict[str, Any], call: Call) -> Any:
        if self.promote:
            arguments = _promoted(arguments, call, call.dtype if self.promote == "result" else call.common_dtype)
        if self.elementwise:
            return self._in_stored_order(arguments, call)
        return self._along_stored_axes(arguments, call) if self.along else self._call(arguments, call)

    def _call(self, arguments: dict[str, Any], call: Call) -> Any:
        parameters = inspect.signature(self.function).parameters
        kinds = [parameter.kind for parameter in parameters.values()]
        places = len(arguments) if inspect.Parameter.VAR_POSITIONAL in kinds else kinds.count(_POSITIONAL)
        positional: list[Any] = []
        named: dict[str, Any] = {"call": call} if "call" in parameters else {}
        for formal in call.op._schema.arguments:
            value = arguments[formal.name]
            if len(positional) < places and not formal.kwarg_only:
                positional.append(value)
            elif formal.name in parameters or inspect.Parameter.VAR_KEYWORD in kinds:
                named[formal.name] = value
            elif formal.name not in _IMMATERIAL and not _is_default(formal, value):
                raise Unsupported(f"its argument `{formal.name}` is not supported")
        return self.function(*positional, **named)

    def _in_stored_order(self, arguments: dict[str, Any], call: Call) -> Any:
        operands = {name: x for name, x in arguments.items() if isinstance(x, lithe.Expr) and x.rank}
        rank = max((x.rank for x in operands.values()), default=0)
        widest = [x for x in operands.values() if x.rank == rank]
        leader = max(
            widest, key=lambda x: (sum(not layout.is_one(n) for n in x.shape), layout.is_permuted(x)), default=None
        )
        if leader is None or not layout.is_permuted(leader):
            return self._call(arguments, call)
        order = layout.stored(leader)[1]
        aligned = {
            name: layout.permute(layout.with_rank(x, rank), layout.inverse(order)) for name, x in operands.items()
        }
        return _each(self._call({**arguments, **aligned}, call), lambda y: layout.permute(y, order))

    def _along_stored_axes(self, arguments: dict[str, Any], call: Call) -> Any:
        name, first = next(iter(arguments.items()))
        leader = next(filter(layout.is_permuted, first if isinstance(first, list) else [first]), None)
        given = arguments.get(self.along or "")
        if leader is None or given in (None, []) or isinstance(first, list) and len({x.rank for x in first}) > 1:
            return self._call(arguments, call)
        order = layout.stored(leader)[1]
        axes = [axis % leader.rank for axis in (given if isinstance(given, list) else [given])]
        changed = {
            name: _each(first, lambda x: layout.permute(x, layout.inverse(order))),
            str(self.along): _each(given, order.__getitem__),
        }
        result = self._call({**arguments, **changed}, call)
        return _each(
            result, lambda y: layout.permute(y, order if y.rank == len(order) else layout.without_axes(order, axes))
        )


_POSITIONAL = inspect.Parameter.POSITIONAL_OR_KEYWORD
RULES: dict[str, Rule] = {}
# For the uses of an op that have a complex operand or result.
COMPLEX_RULES: dict[str, Rule] = {}


def rule(
    *ops: Any,
    elementwise: bool = False,
    along: str | None = None,
    promote: Literal["result", "common"] | None = None,
) -> Callable[[_Function], _Function]:
    """Registers a function of traced values as the meaning of PyTorch ops, in place of any earlier rule.

    An op is `torch.ops.library.name`, one of its overloads, a `torch.library.custom_op`, or a name such as "add.Tensor"
    or "library::name". The in-place and `out=` forms follow from the plain one. Gradients come from the rule's ops.

    The function's positional parameters take the op's arguments in order, and its keyword-only ones take them by name.
    A use of the op that sets any other argument is refused. A keyword parameter `call` gets a `Call`.

    `elementwise` says that the operands broadcast and each element is computed alone. `along` names the argument that
    holds the axes on which the op works, of its first operand. Either lets the op run in any layout, so the rule must
    not use `call.shape`. `promote` converts the operands to the result's dtype, or to the one that they have in common.
    """

    def register(function: _Function) -> _Function:
        for op in ops:
            RULES[key_of(op)] = Rule(function, elementwise, along, promote)
        return function

    return register


def key_of(op: Any) -> str:
    op = getattr(op, "_opoverload", op)
    if isinstance(op, torch._ops.OpOverload):
        return f"{op._schema.name}.{op._overloadname}"
    if isinstance(op, torch._ops.OpOverloadPacket):
        return str(op._qualified_op_name)
    if isinstance(op, str):
        return op if "::" in op else f"aten::{op}"
    raise lithe.errors.ArgumentTypeError(f"a rule is for an op, such as torch.ops.aten.add.Tensor, but got {op!r}")


def find(op: Any, on_complex: bool = False) -> Rule | None:
    rules = COMPLEX_RULES if on_complex else RULES
    return rules.get(key_of(op)) or rules.get(op._schema.name)


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    return [change(part) for part in value] if isinstance(value, (list, tuple)) else change(value)


def _is_default(formal: Any, value: Any) -> bool:
    plain = isinstance(value, (bool, int, float, str, list))
    return value is None or plain and formal.has_default_value() and bool(value == formal.default_value)


def _promoted(arguments: dict[str, Any], call: Call, dtype: np.dtype[Any]) -> dict[str, Any]:
    """Converts the tensors, and the numbers that stand in a tensor's place."""
    operands = [
        formal.name
        for formal in call.op._schema.arguments
        if arguments[formal.name] is not None
        and formal.name not in ("condition", "mask", "index", "indices")
        and ("Tensor" in str(formal.type) or formal.name in ("self", "other"))
    ]
    return {**arguments, **{name: _each(arguments[name], lambda x: dtypes.cast(x, dtype)) for name in operands}}
