"""Branches and loops that run inside the compiled function.

Each Python function here is traced, not run on each trip. It may use any earlier value and read and assign variables,
but its own values leave only by being returned. State, inputs and results are nests.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from lithe import _operators, _traps, nest
from lithe._loader import core
from lithe.errors import ArgumentTypeError
from lithe.typing import Nest, Operand


def _traced(leaf: Any, like: Any = None) -> Any:
    """A leaf as a traced value. A number takes the type of `like`."""
    if isinstance(leaf, core.TensorArrayExprBase):
        return leaf
    if like is None:
        return core.to_expr(leaf, None)
    return core.to_expr(_operators.meet(leaf, like.dtype), like.dtype)


def _flatten(values: Nest) -> tuple[list[Any], nest.Tree]:
    leaves, tree = nest.flatten(values)
    return [_traced(leaf) for leaf in leaves], tree


def _flatten_like(tree: nest.Tree, likes: Sequence[Any], values: Nest, what: str) -> list[Any]:
    leaves = nest.flatten_like(tree, values, f"{_traps.here()}: {what}")
    for leaf in leaves:
        if leaf is None or isinstance(leaf, tuple | dict):
            raise ArgumentTypeError(f"{_traps.here()}: {what} must have a value where it has {leaf!r}")
    return [_traced(leaf, like) for leaf, like in zip(leaves, likes)]


def _start(name: str, *functions: Any) -> None:
    core.require_trace(f"lithe.{name}")
    for function in functions:
        if not callable(function):
            parameters = ", ".join(inspect.signature(globals()[name]).parameters)
            raise ArgumentTypeError(
                f"{_traps.here()}: lithe.{name}({parameters}) takes a function, such as a lambda, where it got "
                f"{type(function).__name__}"
            )


def _spread(function: Callable[..., Nest], values: Nest) -> Nest:
    """Calls `function` with the parts of a tuple or list as separate arguments, unless it takes just one."""
    if not isinstance(values, tuple | list):
        return function(values)
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return function(*values)
    needed = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    whole = needed == 1 and len(values) != 1 and all(each.kind != each.VAR_POSITIONAL for each in parameters)
    return function(values) if whole else function(*values)


class _Returning:
    """Wraps a body that returns a nest as one that returns its leaves."""

    def __init__(self, body: Callable[..., Nest]) -> None:
        self.body = body
        self.leaves: list[Any] = []
        self.tree: nest.Tree = None

    def __call__(self, *arguments: Any) -> list[Any]:
        self.leaves, self.tree = _flatten(self.body(*arguments))
        return self.leaves

    def rebuild(self, leaves: Sequence[Any]) -> Nest:
        return nest.unflatten(self.tree, leaves)


def cond(condition: Operand, on_true: Callable[[], Nest], on_false: Callable[[], Nest] = lambda: None) -> Nest:
    """Runs `on_true()` or `on_false()`, as a bool scalar says.

    They return nothing, or nests of the same dtypes and ranks; a dim on which they differ becomes unknown. The side
    not taken is not run, in the backward pass either.
    """
    _start("cond", on_true, on_false)
    first = _Returning(on_true)

    def second() -> list[Any]:
        return _flatten_like(first.tree, first.leaves, on_false(), "to match on_true, the result of on_false")

    return first.rebuild(core.cond(condition, first, second))


def while_loop(
    state: Nest, condition: Callable[..., Operand], body: Callable[..., Nest], *,
    changing: Iterable[tuple[int, int]] = (),
) -> Nest:
    """`while condition(state): state = body(state)`, and returns the last state.

    The functions may take the parts of a tuple as separate parameters. The state keeps its type, except on the
    `ChangingAxis`es in `changing`.
    """
    _start("while_loop", condition, body)
    leaves, tree = _flatten(state)

    def test(current: list[Any]) -> list[Any]:
        return [_traced(_spread(condition, nest.unflatten(tree, current)))]

    def step(current: list[Any]) -> list[Any]:
        following = _spread(body, nest.unflatten(tree, current))
        if isinstance(state, tuple | list) and len(state) == 1 and not isinstance(following, tuple | list):
            following = (following,)
        return _flatten_like(tree, current, following, "to match the state, the result of the body")

    return nest.unflatten(tree, core.while_loop(leaves, test, step, [(int(i), int(axis)) for i, axis in changing]))


def _scan(state: Nest, inputs: Nest, body: Callable[..., Any], reverse: bool, ragged: bool) -> tuple[Nest, Nest]:
    state_leaves, state_tree = _flatten(state)
    input_leaves, input_tree = _flatten(inputs)
    outputs = _Returning(lambda values: values)

    def step(current: list[Any], slices: list[Any]) -> tuple[list[Any], list[Any]]:
        pair = body(nest.unflatten(state_tree, current), nest.unflatten(input_tree, slices))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ArgumentTypeError(
                f"{_traps.here()}: the body of a scan must return (next_state, outputs); outputs may be None"
            )
        return _flatten_like(state_tree, current, pair[0], "to match the state, the next state"), outputs(pair[1])

    last, stacked = core.scan(state_leaves, input_leaves, step, bool(reverse), ragged)
    return nest.unflatten(state_tree, last), outputs.rebuild(stacked)


def scan(state: Nest, inputs: Nest, body: Callable[[Nest, Nest], Any], *, reverse: bool = False) -> tuple[Nest, Nest]:
    """Steps along axis 0 of `inputs`. `body(state, input)` returns the next state and this step's outputs.

    Returns the last state, and the outputs stacked as `map` stacks them. With `reverse` it steps from the end, and
    outputs keep the places of their inputs.
    """
    _start("scan", body)
    return _scan(state, inputs, body, reverse, False)


def ragged_scan(
    state: Nest, inputs: Nest, body: Callable[[Nest, Nest], Any], *, reverse: bool = False
) -> tuple[Nest, Nest]:
    """Steps along every row of ragged `[rows, ragged, ...]` inputs at once, with no padding.

    The state is `[rows, ...]`. The body is that of `scan`, and sees a batch of the rows that have not ended, in no
    stated order. It cannot capture a value for each row: pass that among `inputs`, as a dense `[rows, ...]`. Returns
    each row's state after its own last step, and ragged outputs.
    """
    _start("ragged_scan", body)
    return _scan(state, inputs, body, reverse, True)


def map(inputs: Nest, body: Callable[..., Nest]) -> Nest:
    """Applies `body` to each row of `inputs`, and stacks the results.

    The inputs have equally many rows, and may be dense, ragged or arrays. `body` may take the parts of a tuple as
    separate parameters. A result whose first dim differs from row to row is ragged.
    """
    _start("map", body)
    leaves, tree = _flatten(inputs)
    each = _Returning(lambda rows: _spread(body, nest.unflatten(tree, rows)))
    return each.rebuild(core.map(leaves, each))


def recompute(body: Callable[[], Nest]) -> Nest:
    """Returns `body()`. The backward pass runs it again in place of keeping its intermediate values."""
    _start("recompute", body)
    once = _Returning(body)
    return once.rebuild(core.recompute(once))


def assert_(condition: Operand, message: str = "an assertion failed", *values: Any) -> None:
    """Fails the call with `message` unless every element of the bool `condition` is true.

    Each "{}" in `message` shows the next of `values`, which is a scalar or has the shape of `condition`, at the first
    false element.
    """
    _start("assert_")
    core.assert_(condition, message, list(values))


def print(message: Any, *values: Any) -> None:
    """Prints a line when the call runs. Each "{}" in `message` shows the next of `values`; the rest follow it."""
    _start("print")
    if isinstance(message, str):
        core.print(message, list(values))
    else:
        core.print("{}", [message, *values])
