"""Puts off transposes, so that those around a channels-first layer cancel with the next layer's.

`permute` remembers what it transposed. An op that works in any order of the axes is applied to that, and its result
is permuted in turn. Transposes that nothing uses in the end are never computed.
"""

import contextlib
import contextvars
import math
from collections.abc import Iterator, Sequence
from typing import Any

import lithe

Order = tuple[int, ...]
# By a value's id: the value, what it is a transpose of, and the permutation.
_Sources = dict[int, tuple[lithe.Expr, lithe.Expr, Order]]
_sources: contextvars.ContextVar[_Sources] = contextvars.ContextVar("sources")


@contextlib.contextmanager
def remembering() -> Iterator[None]:
    token = _sources.set(_sources.get({}))
    try:
        yield
    finally:
        _sources.reset(token)


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def stored(x: lithe.Expr) -> tuple[lithe.Expr, Order]:
    """A value and an order, of which `x` is `permute(value, order)`."""
    return _sources.get({}).get(id(x), (x, x, tuple(range(len(x.shape)))))[1:]


def is_permuted(x: Any) -> bool:
    return id(x) in _sources.get({})


def permute(x: lithe.Expr, order: Sequence[int]) -> lithe.Expr:
    source, inner = stored(x)
    combined = tuple(inner[axis] for axis in order)
    if combined == tuple(sorted(combined)):
        return source
    result = lithe.transpose(source, list(combined))
    _sources.get({})[id(result)] = (result, source, combined)
    return result


def move_axis(x: lithe.Expr, source: int, destination: int) -> lithe.Expr:
    rank = len(x.shape)
    order = [axis for axis in range(rank) if axis != source % rank]
    order.insert(destination % rank, source % rank)
    return permute(x, order)


def channels_last(x: lithe.Expr) -> lithe.Expr:
    return move_axis(x, 1, -1)


def channels_first(x: lithe.Expr) -> lithe.Expr:
    return move_axis(x, -1, 1)


def with_rank(x: lithe.Expr, rank: int) -> lithe.Expr:
    """`x` with leading axes of 1, as broadcasting gives it."""
    return reshape(x, [1] * (rank - len(x.shape)) + list(x.shape))


def without_axes(order: Order, axes: Sequence[int]) -> Order:
    """The order that is left when `axes` of the permuted value are gone."""
    return inverse(inverse([position for axis, position in enumerate(order) if axis not in axes]))


def detached(x: lithe.Expr) -> lithe.Expr:
    source, order = stored(x)
    return permute(lithe.stop_gradient(source), order)


def has_shape(x: lithe.Expr, shape: Sequence[Any]) -> bool:
    return len(shape) == x.rank and all(map(lithe.provably_equal, shape, x.shape))


def reshape(x: lithe.Expr, shape: Sequence[Any]) -> lithe.Expr:
    """Keeps the stored order if the axes that merge lie side by side in it."""
    if has_shape(x, shape):
        return x
    source, order = stored(x)
    groups = _groups(x.shape, shape) if is_permuted(x) else None
    if groups is None:
        return lithe.reshape(x, list(shape))
    places = [position for position, dim in enumerate(source.shape) if not is_one(dim)]
    keys: list[tuple[int, int]] = []
    for old, new in groups:
        run = [places.index(order[axis]) for axis in old]
        if run and run != list(range(run[0], run[0] + len(run))):
            return lithe.reshape(x, list(shape))
        start = run[0] if run else keys[-1][0] if keys else -1
        keys += [(start, axis) for axis in new]
    new_order = [axis for _, axis in sorted(keys)]
    return permute(lithe.reshape(source, [shape[axis] for axis in new_order]), inverse(new_order))


def is_one(dim: Any) -> bool:
    return isinstance(dim, int) and dim == 1


def _groups(before: Sequence[Any], after: Sequence[Any]) -> list[tuple[list[int], list[int]]] | None:
    """The shortest runs of old and of new axes that hold the same elements. A new axis of 1 is a run of its own."""
    old, new = [axis for axis, dim in enumerate(before) if not is_one(dim)], list(range(len(after)))
    groups: list[tuple[list[int], list[int]]] = []
    while new:
        counts = (
            [(0, 1)]
            if is_one(after[new[0]])
            else [(i, j) for i in range(1, len(old) + 1) for j in range(1, len(new) + 1)]
        )
        for i, j in sorted(counts, key=sum):
            if lithe.provably_equal(math.prod(before[a] for a in old[:i]), math.prod(after[a] for a in new[:j])):
                groups.append((old[:i], new[:j]))
                old, new = old[i:], new[j:]
                break
        else:
            return None
    return None if old else groups
