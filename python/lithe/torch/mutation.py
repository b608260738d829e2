"""Which plain op an in-place op stands for, and how a write to a view reaches its base."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

import lithe
from lithe.torch import layout
from lithe.torch.errors import Unsupported

aten = torch.ops.aten
_RESHAPES = (aten.view, aten.reshape, aten.flatten, aten.unflatten, aten.squeeze, aten.unsqueeze, aten.view_as)
# These return their operand itself where they have nothing to do.
MAY_DO_NOTHING = (aten.to, aten.type_as, aten.contiguous, aten.flatten, aten.positive)
# These copy or not as the strides have it, and those count for nothing along a dim of 1.
MAY_COPY = (aten.contiguous, aten.reshape, aten.reshape_as, aten.flatten, aten.ravel)
DROPOUTS = (aten.dropout, aten.feature_dropout, aten.alpha_dropout, aten.feature_alpha_dropout)
# These change how a tensor looks at its memory, and not the memory.
RESHAPES_IN_PLACE = (
    aten.squeeze_,
    aten.unsqueeze_,
    aten.t_,
    aten.transpose_,
    aten.swapaxes_,
    aten.swapdims_,
    aten.detach_,
)


def written_arguments(op: Any) -> list[str]:
    return [formal.name for formal in op._schema.arguments if formal.alias_info and formal.alias_info.is_write]


@functools.cache
def plain_form(op: Any) -> Any:
    """`add` for `add_` and `add.out`, and `view` for `view_copy`. None if there is none."""
    namespace, name = op._schema.name.split("::")
    wanted = [(formal.name, str(formal.type)) for formal in op._schema.arguments if not formal.is_out]
    names = [name.removesuffix("_copy")] if torch.Tag.view_copy in op.tags else []
    if written_arguments(op):
        stem = name.replace("__i", "__", 1) if name.endswith("__") else name.removesuffix("_")
        names = [stem, f"{stem}_functional"]
    for packet in filter(None, (getattr(getattr(torch.ops, namespace), each, None) for each in names)):
        for other in (getattr(packet, overload) for overload in packet.overloads()):
            if [(formal.name, str(formal.type)) for formal in other._schema.arguments] == wanted:
                return other
    return None


def shares_memory(a: Any, b: Any) -> bool:
    return torch.is_tensor(a) and torch.is_tensor(b) and a.untyped_storage()._cdata == b.untyped_storage()._cdata


def way_back(
    op: Any, arguments: Mapping[str, Any], base: torch.Tensor, view: torch.Tensor, take: Callable[[Any], Any]
) -> Callable[[Any, Any], Any]:
    """A function from the base's value and the view's new one to the base's new one."""
    if (base.is_conj(), base.is_neg()) != (view.is_conj(), view.is_neg()):
        return _refuse_conjugate
    if geometry(base) == geometry(view) and base.dtype == view.dtype:
        return lambda old, new: new
    if op.overloadpacket in _RESHAPES:
        return lambda old, new: layout.reshape(new, old.shape)
    if op.overloadpacket is aten.select or op.overloadpacket is aten.slice and arguments["step"] == 1:
        return functools.partial(
            _put_slice, arguments["dim"] % base.dim(), arguments.get("index", arguments.get("start"))
        )

    def by_positions(old: lithe.Expr, new: lithe.Expr) -> lithe.Expr:
        positions = lithe.cast(lithe.range(math.prod(old.shape)), "int64").reshape(old.shape)
        return lithe.scatter(old.flatten(), take(positions).flatten(), new.flatten()).reshape(old.shape)

    return by_positions


def _refuse_conjugate(old: lithe.Expr, new: lithe.Expr) -> lithe.Expr:
    raise Unsupported("it writes to the conjugate of a tensor; clone that first")


def check_copied(op: Any, shape: Sequence[Any]) -> None:
    message = (
        f"PyTorch's {op} may copy at other sizes and not at a size of 1, and the module changes one of the two tensors "
        "in place and then reads the other. Add a clone()"
    )
    for size in shape:
        if not isinstance(size, int):
            lithe.assert_(size != 1, message)


def geometry(x: torch.Tensor) -> str:
    return f"{tuple(x.shape)} {x.stride()} {x.storage_offset()}"


def _put_slice(axis: int, start: Any, old: lithe.Expr, new: lithe.Expr) -> lithe.Expr:
    size, start = lithe.cast(old.shape[axis], "int64"), lithe.cast(0 if start is None else start, "int64")
    starts: list[Any] = [0] * old.rank
    starts[axis] = lithe.clip(lithe.select(start < 0, start + size, start), 0, size)
    return lithe.update_slice(old, new if new.rank == old.rank else lithe.expand_dims(new, axis), starts)
