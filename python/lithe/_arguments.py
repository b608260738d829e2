"""Matches the arguments of a call with the leaves of a trace."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lithe import _convert, nest
from lithe._loader import core
from lithe.errors import ArgumentTypeError
from lithe.specs import Spec

Parameter = inspect.Parameter


class Form(NamedTuple):
    """Where a call has each leaf: see `_Route`."""

    positional: nest.Tree
    keywords: nest.Tree
    defaults_tree: nest.Tree
    defaults: tuple[Any, ...]


def _form(positional: Sequence[nest.Tree], keywords: dict[str, nest.Tree], defaults: list[tuple[Any, Any]]) -> Form:
    return Form(
        (nest._TUPLE, None, tuple(positional)), (nest._DICT, tuple(keywords), tuple(keywords.values())),
        (nest._TUPLE, None, tuple(tree for tree, _ in defaults)), tuple(value for _, value in defaults),
    )


def leaf_names(tree: nest.Tree, taken: Sequence[str] = ()) -> list[str]:
    """A distinct identifier for each leaf, from the keys that lead to it."""
    names: list[str] = []
    used = set(taken)
    for path in nest._paths(tree, ""):
        name = re.sub(r"\W", "_", path, flags=re.ASCII)
        while name in used:
            name += "_"
        used.add(name)
        names.append(name)
    return names


class Declared:
    """An `input_signature`, tied to the parameters of a body."""

    def __init__(self, name: str, signature: Any, parameters: inspect.Signature | None) -> None:
        self.name = name
        listed = list(parameters.parameters.values()) if parameters else [Parameter("arg", Parameter.VAR_POSITIONAL)]
        self.defaults = {each.name: each.default for each in listed if each.default is not each.empty}
        if isinstance(signature, Mapping):
            order = {each.name: position for position, each in enumerate(listed)}
            self.entries = dict(sorted(signature.items(), key=lambda item: order.get(item[0], len(order))))
            self.by_position = 0
        else:
            self.entries, self.by_position = self._name_entries(signature, listed)
        if parameters:
            try:
                args, kwargs = self.for_body(self.entries)
                parameters.bind(*args, **kwargs)
            except TypeError as error:
                raise ArgumentTypeError(f"{name}: the input_signature does not fit {parameters}: {error}") from None
        specs, self.tree = nest.flatten(self.entries)
        for spec in specs:
            if not isinstance(spec, Spec):
                raise ArgumentTypeError(f"{name}: an input_signature holds specs such as TensorSpec, but has {spec!r}")
        names = leaf_names(self.tree, [spec.name for spec in specs])
        self.specs = tuple(spec if spec.name else spec.with_name(path) for spec, path in zip(specs, names))
        self.trees = dict(zip(self.entries, self.tree[2]))
        self.aliases = {spec.name: key for key, spec in self.entries.items() if isinstance(spec, Spec) and spec.name}
        self.aliases |= {key: key for key in self.entries}

    def _name_entries(self, signature: Sequence[Any], listed: list[Parameter]) -> tuple[dict[str, Any], int]:
        names = [each.name for each in listed if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        rest = next((each.name for each in listed if each.kind == Parameter.VAR_POSITIONAL), None)
        keywords = [] if rest else [each.name for each in listed if each.kind == Parameter.KEYWORD_ONLY]
        names += [f"{rest}{i}" for i in range(len(signature) - len(names))] if rest else []
        if len(signature) > len(names) + len(keywords):
            raise ArgumentTypeError(
                f"{self.name}: the input_signature has {len(signature)} entries, but the function takes "
                f"{len(names) + len(keywords)}"
            )
        return dict(zip(names + keywords, signature)), len(names)

    def for_body(self, values: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments for a value of each entry."""
        items = list(values.items())
        return [value for _, value in items[:self.by_position]], dict(items[self.by_position:])

    def match(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], Form | None]:
        """What the call has for each spec, and its form unless that is too loose to keep."""
        keys = list(self.entries)
        if len(args) == 1 and not kwargs and isinstance(args[0], Mapping) and keys and self.trees[keys[0]] == 0:
            # A batch of a dataset, which may have more fields.
            fields = {name: value for name, value in args[0].items() if name in self.aliases}
            leaves, form = self.match((), fields)
            if form is None or len(fields) < len(args[0]):
                return leaves, None
            as_one = (nest._TUPLE, None, (form.keywords,))
            return leaves, form._replace(positional=as_one, keywords=(nest._DICT, (), ()))
        if len(args) > len(keys):
            raise self._misfit(f"it takes {len(keys)} arguments, but got {len(args)}")
        given = dict(zip(keys, args))
        for name, value in kwargs.items():
            if name not in self.aliases or self.aliases[name] in given:
                fault = "is given twice" if name in self.aliases else "has no spec"
                raise self._misfit(f'argument "{name}" {fault}')
            given[self.aliases[name]] = value
        defaults = []
        for key in keys:
            if key not in given:
                if key not in self.defaults:
                    raise self._misfit(f'argument "{key}" is missing')
                given[key] = self.defaults[key]
                defaults.append((self.trees[key], given[key]))
        leaves = [
            leaf for key in keys for leaf in nest.flatten_like(self.trees[key], given[key], f'{self.name}: "{key}"')
        ]
        keywords = {name: self.trees[self.aliases[name]] for name in kwargs}
        return leaves, _form([self.trees[key] for key in keys[:len(args)]], keywords, defaults)

    def _misfit(self, why: str) -> ArgumentTypeError:
        specs = ", ".join(f"{spec.name}: {spec}" for spec in self.specs)
        return ArgumentTypeError(f"{self.name}: the arguments do not fit the signature ({specs}): {why}")


def _has_number(data: Any) -> bool:
    return not isinstance(data, _convert.LISTS) or any(map(_has_number, data))


def _is_declared_float(parameter: Parameter) -> bool:
    """Whether an `int` stands for a float there, as it does to a type checker."""
    if parameter.annotation is parameter.empty:
        return type(parameter.default) is float
    return parameter.annotation is float or (isinstance(parameter.annotation, str) and parameter.annotation == "float")


class Inferred:
    """The arguments of a call to a function with no signature.

    Arrays, numbers and lists of numbers are leaves. Anything else, such as a flag, a name, a variable or a module, is
    part of the tree, so it has a trace of its own.
    """

    def __init__(self, bound: inspect.BoundArguments, with_defaults: bool) -> None:
        self.parameters = bound.signature.parameters
        self.given = dict(bound.arguments)
        self.values = {
            name: self.given.get(name, parameter.default) for name, parameter in self.parameters.items()
            if name in self.given or (with_defaults and parameter.default is not parameter.empty)
        }
        self.leaves: list[Any] = []
        self.numbers: set[int] = set()
        self.statics: dict[str, Any] = {}
        self.trees = {name: self._visit(self._as_declared(name), name) for name in self.values}
        self.tree = (nest._DICT, tuple(self.trees), tuple(self.trees.values()))

    def _as_declared(self, name: str) -> Any:
        value = self.values[name]
        is_integer = type(value) is int or isinstance(value, np.integer)
        if is_integer and _is_declared_float(self.parameters[name]):
            return _convert.to_array(value, np.dtype(np.float64)).item()
        return value

    def _given_tree(self, name: str) -> nest.Tree:
        """An `int` that stands for a float has the float's trace, but a form of its own."""
        tree = self.trees[name]
        return (nest._NUMBER, int, tree[2]) if type(self.values[name]) is int else tree

    def _visit(self, value: Any, path: str) -> nest.Tree:
        position = len(self.leaves)
        if type(value) in (int, float) or isinstance(value, np.integer | np.floating):
            kind = float if isinstance(value, float | np.floating) else int
            self.leaves.append(_convert.to_array(value, np.dtype(np.float64 if kind is float else np.int64)))
            self.numbers.add(position)
            return nest._NUMBER, kind, (position,)
        if isinstance(value, list | range) and _convert.holds_numbers(value) and _has_number(value) or (
            isinstance(value, core.TensorArrayBase)
            or (_convert.is_array(value) and not isinstance(value, core.VariableBase | np.generic))
        ):
            self.leaves.append(_convert.labelled(f'argument "{path}"', value, None))
            return position
        opened = nest._open(value)
        if opened is None or opened[0] == nest._STATIC:
            self.statics[path] = value
            return nest._STATIC, value, ()
        return opened[0], opened[1], tuple(self._visit(part, f"{path}[{i}]") for i, part in enumerate(opened[2]))

    @property
    def has_traced_defaults(self) -> bool:
        """Whether a leaf comes from a default."""
        return any(nest._paths(tree, name) for name, tree in self.trees.items() if name not in self.given)

    def form(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Form:
        """The form of the call that these arguments came from."""
        positional: list[nest.Tree] = []
        keywords: dict[str, nest.Tree] = {}
        for name in self.given:
            kind, tree = self.parameters[name].kind, self._given_tree(name)
            if kind == Parameter.VAR_POSITIONAL:
                positional += tree[2]
            elif kind == Parameter.VAR_KEYWORD:
                keywords |= zip(tree[1], tree[2])
            elif kind != Parameter.KEYWORD_ONLY and len(positional) < len(args):
                positional.append(tree)
            else:
                keywords[name] = tree
        defaults = [(self._given_tree(name), self.values[name]) for name in self.trees if name not in self.given]
        return _form(positional, {name: keywords[name] for name in kwargs}, defaults)


def same_tree(lhs: nest.Tree, rhs: nest.Tree) -> bool:
    """Whether two trees have one form, and the same objects where nothing is traced."""
    if isinstance(lhs, int) or isinstance(rhs, int):
        return lhs == rhs
    if lhs[0] != rhs[0] or len(lhs[2]) != len(rhs[2]):
        return False
    a, b = lhs[1], rhs[1]
    comparable = type(a) is type(b) and type(a).__hash__ is not None and not isinstance(a, core.VariableBase)
    return (a is b or (comparable and bool(a == b))) and all(map(same_tree, lhs[2], rhs[2]))
