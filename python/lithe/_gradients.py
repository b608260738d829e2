"""Reverse-mode gradients. They are ordinary traced values, so they can be differentiated again."""

from collections.abc import Callable, Iterable
from typing import Any

from lithe import _traps, nest
from lithe._loader import core
from lithe.control_flow import _flatten, _flatten_like, _traced
from lithe.errors import ArgumentTypeError
from lithe.exprs import Expr
from lithe.tensor_array_expr import TensorArrayExpr
from lithe.typing import Nest, Operand
from lithe.variables import Variable


def _sources(sources: Nest) -> tuple[list[Any], nest.Tree]:
    leaves, tree = nest.flatten(sources)
    for leaf in leaves:
        if not isinstance(leaf, Expr | Variable | TensorArrayExpr):
            raise ArgumentTypeError(
                f"{_traps.here()}: a gradient is taken for traced values or variables, such as a module's "
                f"trainable_variables, but got {type(leaf).__name__}"
            )
    return leaves, tree


def gradient(output: Expr, source: Nest) -> Nest:
    """The gradient of the sum of the elements of `output`, for an earlier value, a variable or a nest of them.

    It has the form of `source`, and is zero where `output` does not depend on that. One backward pass gives all.
    """
    core.require_trace("lithe.gradient")
    leaves, tree = _sources(source)
    output = _traced(output)
    for kind in (Expr, Variable):
        if all(isinstance(leaf, kind) for leaf in leaves):
            return nest.unflatten(tree, core.gradients(output, leaves, kind is Variable))
    return nest.unflatten(tree, core.vector_jacobian_product([output], [], leaves))


def vector_jacobian_product(outputs: Nest, cotangents: Nest, sources: Nest) -> Nest:
    """The gradient of the sum of each output times its cotangent. With no `cotangents`, they are all ones."""
    core.require_trace("lithe.vector_jacobian_product")
    results, results_tree = _flatten(outputs)
    given = []
    if nest.flatten(cotangents)[0]:
        given = _flatten_like(results_tree, results, cotangents, "to match the outputs, the cotangents")
    leaves, tree = _sources(sources)
    return nest.unflatten(tree, core.vector_jacobian_product(results, given, leaves))


def gradient_reaches(output: Expr, variables: Iterable[Variable]) -> list[bool]:
    """For each of `variables`, whether a gradient of `output` can reach it."""
    core.require_trace("lithe.gradient_reaches")
    return core.gradient_reaches(output, variables)


def stop_gradient(x: Operand | Nest) -> Any:
    """`x`, which may be a nest, as a constant to every gradient."""
    core.require_trace("lithe.stop_gradient")
    return nest.map(core.stop_gradient, x)


def custom_gradient(inputs: Nest, output: Nest, backward: Callable[[Nest], Nest]) -> Nest:
    """Returns `output`, which was computed from `inputs`, with `backward` as its gradient rule.

    `backward` takes the cotangent of `output`, may use any earlier value, and returns the gradient of each input, in
    the form of `inputs`, with None for zeros. No gradient flows to anything but `inputs`.
    """
    core.require_trace("lithe.custom_gradient")
    sources, sources_tree = _flatten(inputs)
    results, results_tree = _flatten(output)

    def rule(cotangents: list[Expr]) -> list[Any]:
        given = backward(nest.unflatten(results_tree, cotangents))
        if len(sources) == 1 and not isinstance(given, dict):
            leaves = list(given) if isinstance(given, tuple | list) else [given]
        else:
            leaves = nest.flatten_like(sources_tree, given, f"{_traps.here()}: the result of backward")
        return [None if leaf is None else _traced(leaf) for leaf in leaves]

    return nest.unflatten(results_tree, core.custom_gradients(sources, results, rule))
