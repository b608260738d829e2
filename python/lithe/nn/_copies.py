"""Pickling and copying modules. A copy has the same names, ties, order of variables and frozen parts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import lithe
from lithe import _copies, _objects
from lithe._generated import nn_module
from lithe._loader import core
from lithe.nn import _module

if TYPE_CHECKING:
    from lithe.nn._module import Module


class State(NamedTuple):
    attributes: dict[str, Any]
    # Those that Python gave it, in order, and whether it names them.
    parts: dict[str, bool]
    # The children that C++ made, each of which finds its own place.
    inner: list[Module]
    # The entries of its store in C++: see bindings/modules.cc.
    variables: list[tuple[str, lithe.Variable, bool, bool, int, int]]
    added_generators: list[str]
    generator_states: list[lithe.Tensor]
    trainable: bool
    seed: int


def _inner_children(module: Module) -> list[Module]:
    given = {id(part) for part, _ in module._tree.parts.values()}
    children = module._lend(_objects.call("lithe.nn.Module.children", module._handle))
    return [child for child in children if id(child) not in given]


def _inner_child(module: Module, position: int) -> Module:
    child = _inner_children(module)[position]
    module._note_kinship(child)
    return child


def added_generator(module: Module, position: int, names: list[str]) -> lithe.Generator:
    """One of `add_generator`'s, which is added after those before it if need be."""
    for name in names[len(module._tree.generators):position + 1]:
        module.add_generator(name)
    return module._tree.generators[position][1]


def reduce(module: Module) -> tuple[Any, ...]:
    module._ready()
    if isinstance(module, lithe.nn.Lora):
        _copies.refuse(module)
    inner = _inner_children(module)
    for child in inner:
        module._note_kinship(child)
    recipe = module._recipe
    if recipe is None:
        owner = (module._tree.owner and module._tree.owner()) or _copies.refuse(module)
        recipe = _inner_child, (owner, [id(each) for each in _inner_children(owner)].index(id(module)))
    own = {name: value for name, value in _copies.attributes(module).items() if name not in ("_tree", _module._WEIGHTS)}
    return *recipe, State(
        own, {name: owned for name, (_, owned) in module._tree.parts.items()}, inner, core.held_variables(module),
        [name for name, _ in module._tree.generators], lithe.read_variables(core.generator_states(module)),
        module.trainable, module.seed,
    )


def restore(module: Module, state: State) -> None:
    # C++ is given handles, since any use of a module would first attach its parts in the usual way.
    handle = module._handle
    vars(module).update(state.attributes)
    parts = module._wanted()
    for name, owned in state.parts.items():
        part = parts[name]
        if isinstance(part, _module.Module):
            (nn_module.Module._adopt if owned else nn_module.Module._share)(handle, name, part._handle)
        module._tree.parts[name] = part, owned
        if owned:
            _module._set_owner(part, module)
    for name, variable, *role in state.variables:
        if name not in state.parts and _module._is_free(variable):
            del variable._owner
        core.hold_variable(handle, name, parts[name] if name in state.parts else variable, *role)
    if state.added_generators:
        added_generator(module, len(state.added_generators) - 1, state.added_generators)
    lithe.assign_variables(core.generator_states(handle), state.generator_states)
    core.set_own_options(handle, state.trainable, state.seed)
