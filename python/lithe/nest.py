"""Nests: tuples, lists, dicts and dataclasses of values.

A *tree* is the form of a nest: the position of a leaf, or `(kind, detail, children)`. None and strings belong to the
form. The extension module reads trees too, in bindings/quick_calls.cc.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from lithe.errors import ArgumentTypeError
from lithe.typing import Nest

Tree: TypeAlias = Any

# The detail is None; None; the keys; (class, field names); the value; the number's class.
_TUPLE, _LIST, _DICT, _RECORD, _STATIC, _NUMBER = range(6)


def _open(nest: Nest) -> tuple[int, Any, Sequence[Any]] | None:
    """The kind, the detail and the parts of a container."""
    if nest is None or isinstance(nest, str):
        return _STATIC, nest, ()
    if dataclasses.is_dataclass(nest) and not isinstance(nest, type):
        names = tuple(field.name for field in dataclasses.fields(nest))
        return _RECORD, (type(nest), names), [getattr(nest, name, None) for name in names]
    if isinstance(nest, tuple):
        fields = getattr(nest, "_fields", None)
        return (_TUPLE, None, nest) if fields is None else (_RECORD, (type(nest), fields), nest)
    if isinstance(nest, list):
        return _LIST, None, nest
    if isinstance(nest, Mapping) and not hasattr(nest, "_handle"):
        return _DICT, tuple(nest), list(nest.values())
    return None


def _make_record(detail: tuple[Any, tuple[str, ...]], parts: Sequence[Any]) -> Any:
    cls, names = detail
    if issubclass(cls, tuple | dict):
        return cls(**dict(zip(names, parts)))
    # Its __post_init__ has run on these fields once, and might not take traced values.
    record = object.__new__(cls)
    for name, part in zip(names, parts):
        object.__setattr__(record, name, part)
    return record


def flatten(nest: Nest) -> tuple[list[Any], Tree]:
    """The leaves of a nest in order, and its form."""
    leaves: list[Any] = []

    def visit(part: Nest) -> Tree:
        opened = _open(part)
        if opened is None:
            leaves.append(part)
            return len(leaves) - 1
        return opened[0], opened[1], tuple(visit(each) for each in opened[2])

    return leaves, visit(nest)


def unflatten(tree: Tree, leaves: Sequence[Any]) -> Nest:
    """The nest of that form with those leaves."""
    if isinstance(tree, int):
        return leaves[tree]
    kind, detail, children = tree
    if kind == _STATIC:
        return detail
    parts = [unflatten(child, leaves) for child in children]
    if kind == _NUMBER:
        return parts[0]
    if kind == _DICT:
        return dict(zip(detail, parts))
    if kind == _RECORD:
        return _make_record(detail, parts)
    return tuple(parts) if kind == _TUPLE else parts


def map(function: Callable[[Any], Any], nest: Nest) -> Nest:
    """A nest of the same form, with `function` of each leaf."""
    leaves, tree = flatten(nest)
    return unflatten(tree, [function(leaf) for leaf in leaves])


def _describe(tree: Tree) -> str:
    if isinstance(tree, int) or tree[0] == _NUMBER:
        return "a value"
    kind, detail, children = tree
    if kind == _STATIC:
        return repr(detail)
    if kind == _DICT:
        return f"a dict with the keys {list(detail)}"
    return f"a {detail[0].__name__}" if kind == _RECORD else f"a tuple or list of {len(children)}"


def flatten_like(tree: Tree, nest: Nest, what: str) -> list[Any]:
    """What `nest` has in place of each leaf of `tree`. Tuples stand for lists, and keys may be in any order.

    An error calls the nest `what`.
    """
    if isinstance(tree, int):
        return [nest]
    kind, detail, children = tree
    found, found_detail, parts = _open(nest) or (None, None, ())
    if kind in (_TUPLE, _LIST):
        fits = isinstance(nest, tuple | list) and len(parts) == len(children)
    elif kind == _DICT:
        fits = found == _DICT and set(found_detail or ()) == set(detail)
        parts = [nest[key] for key in detail] if fits else ()
    else:
        fits = found == kind and found_detail == detail
    if not fits:
        got = _describe(0 if found is None else (found, found_detail, parts))
        raise ArgumentTypeError(f"{what} must have {_describe(tree)} where it has {got}")
    return [leaf for child, part in zip(children, parts) for leaf in flatten_like(child, part, what)]


def _paths(tree: Tree, stem: str) -> list[str]:
    """A name for each leaf, such as "batch_x"."""
    if isinstance(tree, int) or tree[0] == _NUMBER:
        return [stem]
    kind, detail, children = tree
    keys = detail if kind == _DICT else detail[1] if kind == _RECORD else range(len(children))
    return [path for key, child in zip(keys, children) for path in _paths(child, f"{stem}_{key}" if stem else str(key))]
