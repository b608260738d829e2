"""NumPy's indexing, in Lithe's ops."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import lithe
from lithe import _convert, _traps, dtypes
from lithe._loader import core
from lithe.errors import ArgumentTypeError, OutOfRangeError

if TYPE_CHECKING:
    from lithe.exprs import Expr

_ALL = slice(None)


def _bound(bound: Any) -> Any:
    """A bound of a slice as a size, of either sign."""
    if not isinstance(bound, lithe.Expr | lithe.Variable):
        return bound
    return core.to_size(lithe.maximum(bound, 0)) - core.to_size(lithe.maximum(lithe.negative(bound), 0))


def _normalise(part: Any) -> Any:
    if part is None or part is Ellipsis or isinstance(part, core.SizeExprBase):
        return part
    if isinstance(part, slice):
        return slice(_bound(part.start), _bound(part.stop), part.step)
    if isinstance(part, int | np.integer) and not isinstance(part, bool):
        return int(part)
    if isinstance(part, _convert.LISTS) and not part:
        part = np.zeros(0, np.int64)
    if isinstance(part, np.ndarray) and part.dtype.kind in "iu":
        part = part.astype(np.int64)
    index = core.to_expr(part, None)
    if index.dtype.kind == "f" or (index.dtype.kind == "b" and index.rank == 0):
        raise ArgumentTypeError(
            f"{_traps.here()}: an index is an integer, a slice, None, ..., or an array of integers or bools, but got "
            f"{index.type_string()}"
        )
    return index


def _is_array(part: Any) -> bool:
    return isinstance(part, lithe.Expr) and part.rank > 0


def _is_mask(part: Any) -> bool:
    return _is_array(part) and part.dtype == dtypes.bool


def _axes_taken(part: Any) -> int:
    return 0 if part is None or part is Ellipsis else part.rank if _is_mask(part) else 1


def _from_either_end(index: Expr, dim: Any) -> Expr:
    if dim is None:
        return index
    # An index that is out of range stays as it is, for the message.
    index = lithe.cast(index, dtypes.int64)
    return lithe.select((index < 0) & (index >= -dim), index + dim, index)


def _coordinates(mask: Expr, dims: tuple[Any, ...]) -> list[Expr]:
    if mask.is_ragged or None in dims:
        raise ArgumentTypeError(f"{_traps.here()}: a mask on ragged axes must be the only array, and come first")
    for given, dim in zip(mask.shape, dims):
        if core.provably_different(given, dim):
            raise OutOfRangeError(f"{_traps.here()}: a mask of size {given} stands for an axis of size {dim}")
        core.assert_(given == dim, "a mask of size {} stands for an axis of size {}", [given, dim])
    found = lithe.nonzero(mask)
    return [found[:, axis] for axis in range(mask.rank)]


def _move(x: Expr, start: int, count: int, to: int) -> Expr:
    """Moves `count` axes from `start` to `to`."""
    if start == to:
        return x
    rest = [axis for axis in range(x.rank) if not start <= axis < start + count]
    return lithe.transpose(x, rest[:to] + list(range(start, start + count)) + rest[to:])


def _take(x: Expr, arrays: dict[int, Expr], to: int) -> tuple[Expr, int]:
    """Indexes the given axes together. Returns the result, and how many new axes it has from `to` on."""
    (first, array), *others = arrays.items()
    if not others and first == 0 and _is_mask(array):
        return lithe.boolean_mask(x, array), 1
    indices: dict[int, Expr] = {}
    for axis, array in arrays.items():
        if _is_mask(array):
            indices.update(enumerate(_coordinates(array, x.shape[axis:axis + array.rank]), axis))
        else:
            indices[axis] = _from_either_end(array, x.shape[axis])
    if len(indices) == 1:
        count = indices[first].rank
        return _move(lithe.gather(x, indices[first], axis=first), first, count, to), count
    zeros = sum(lithe.zeros_like(index, dtypes.int64) for index in indices.values())
    stacked = lithe.stack([lithe.cast(index, dtypes.int64) + zeros for index in indices.values()], -1)
    leading = lithe.transpose(x, list(indices) + [axis for axis in range(x.rank) if axis not in indices])
    return _move(lithe.gather_nd(leading, stacked), 0, stacked.rank - 1, to), stacked.rank - 1


def index(x: Expr, key: Any) -> Expr:
    """`x[key]`."""
    core.require_trace("indexing")
    parts = [_normalise(part) for part in (key if isinstance(key, tuple) else (key,))]
    spare = x.rank - sum(map(_axes_taken, parts))
    if spare < 0 or sum(part is Ellipsis for part in parts) > 1:
        why = f"{x.rank - spare} indices are too many for {x.type_string()}" if spare < 0 else "... stands twice"
        raise OutOfRangeError(f"{_traps.here()}: {why}")

    # Beside an array, an integer counts as one too. Their axes stay in place only if nothing stands between them.
    picks = [i for i, part in enumerate(parts) if _axes_taken(part) and not isinstance(part, slice)]
    in_place = bool(picks) and picks[-1] - picks[0] == len(picks) - 1

    basic: list[Any] = []
    arrays: dict[int, Expr] = {}
    layout: list[str] = []
    kept = 0
    for part in parts:
        if part is None:
            layout.append("new")
        elif _is_array(part):
            if not arrays:
                layout.insert(len(layout) if in_place else 0, "arrays")
            arrays[kept] = part
            basic += [_ALL] * _axes_taken(part)
            kept += _axes_taken(part)
        elif part is Ellipsis or isinstance(part, slice):
            slices = [_ALL] * spare if part is Ellipsis else [part]
            basic += slices
            layout += ["slice"] * len(slices)
            kept += len(slices)
        else:
            basic.append(part)

    if any(not isinstance(part, slice) or any(bound is not None for bound in (part.start, part.stop, part.step))
           for part in basic):
        x = core.expr_index(x, basic)
    count = 0
    if arrays:
        x, count = _take(x, arrays, layout[:layout.index("arrays")].count("slice"))
    axis = 0
    for entry in layout:
        if entry == "new":
            x = lithe.expand_dims(x, axis)
        axis += count if entry == "arrays" else 1
    return x
