"""Finds the nodes that `torch.utils.checkpoint` ran, and what they must hand on to be run by `lithe.recompute`."""

from collections.abc import Iterator, Sequence

import torch
from torch.fx import Node
from torch.fx.experimental import symbolic_shapes

from lithe.torch import mutation
from lithe.torch.export.program import INPUT
from lithe.torch.export.regions import MARK
from lithe.torch.export.watcher import CHECKPOINT, TRACKED


def span(nodes: Sequence[Node]) -> Sequence[Node]:
    """The nodes of the checkpoint that the first one starts."""
    last = max(index for index, node in enumerate(nodes) if node.meta.get(CHECKPOINT) == nodes[0].meta[CHECKPOINT])
    return nodes[: last + 1]


def results_of(nodes: Sequence[Node]) -> list[Node] | None:
    """The tensors that later nodes use. None if more than their values would have to leave the region."""
    inside, everything = set(nodes), list(nodes[0].graph.nodes)
    leaving = [node for node in nodes if node.op != "get_attr" and not inside.issuperset(node.users)]
    results = [node for node in leaving if torch.is_tensor(node.meta.get("val"))]
    if any(symbolic_shapes.free_unbacked_symbols(node.meta.get("val")) for node in leaving):
        return None
    if any(node.target is MARK and node.args[0] == "vjp" for node in everything):
        return None
    for node in nodes:
        if any(owner not in inside and not _is_statistic(owner, node) for owner in _written_by(node)):
            return None
    written_later = {owner for node in everything[everything.index(nodes[-1]) + 1 :] for owner in _written_by(node)}
    owners = [_owner(node) for node in results]
    is_shared = (owner not in inside or owners.count(owner) > 1 for owner in written_later.intersection(owners))
    return None if any(is_shared) else results


def may_sum_over_ranks(node: Node) -> bool:
    """Whether it is a loss or a batch norm."""
    formals = node.target._schema.arguments if isinstance(node.target, torch._ops.OpOverload) else []
    return any(formal.name in ("reduction", "running_mean") for formal in formals)


def _is_statistic(owner: Node, writer: Node) -> bool:
    """A buffer is a variable, so a write that has no gradient leaves the region by itself."""
    has_gradient = writer.meta.get(TRACKED, True) and owner.meta["val"].is_floating_point()
    return owner.op == "placeholder" and INPUT not in owner.meta and not has_gradient


def _written_by(node: Node) -> Iterator[Node]:
    if isinstance(node.target, torch._ops.OpOverload):
        given = {**dict(zip((formal.name for formal in node.target._schema.arguments), node.args)), **node.kwargs}
        yield from (_owner(x) for name in mutation.written_arguments(node.target) if isinstance(x := given[name], Node))


def _owner(node: Node) -> Node:
    """The node whose memory this one's tensor may be in."""
    while node.all_input_nodes and _may_be_view(node):
        node = node.all_input_nodes[0]
    return node


def _may_be_view(node: Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload):
        # A part of a list.
        return _may_be_view(node.all_input_nodes[0])
    source = node.all_input_nodes[0].meta.get("val")
    return (
        any(result.alias_info for result in node.target._schema.returns)
        or node.target.overloadpacket in mutation.DROPOUTS
        or mutation.shares_memory(source, node.meta.get("val"))
    )
