"""Modules whose parts are named by the attributes that hold them."""

from __future__ import annotations

import contextlib
import inspect
import textwrap
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import lithe
from lithe import _advice, _objects, errors
from lithe._generated import nn_module

Part: TypeAlias = "Module | lithe.Variable"

_BASES = nn_module.Layer.__mro__
_BOOKKEEPING = frozenset({"_kept", "_named", "_recipe"})
# Traced functions watch a module's attributes. This one is replaced along with any weight that is no attribute.
_WEIGHTS = "<a weight>"


class _Tree:
    """A module's place in the C++ tree."""

    __slots__ = ("parts", "inner", "owner", "generators")

    def __init__(self) -> None:
        # What Python has given it, by name, and whether it is the one that names the part.
        self.parts: dict[str, tuple[Part, bool]] = {}
        # The children that C++ has given it, as far as Python has met them.
        self.inner: dict[str, Module] = {}
        self.owner: weakref.ref[Module] | None = None
        # Those of `add_generator`, with their names.
        self.generators: list[tuple[str, lithe.Generator]] = []


class _Token:
    def __init__(self) -> None:
        self._handle = None  # The mark of what a trace depends on.


def _parts_in(name: str, value: object, around: tuple[int, ...] = ()) -> Iterator[tuple[str, Part]]:
    """The modules and variables in `value`, each with its path."""
    if issubclass(type(value), Module | lithe.Variable):  # Not a weak proxy of one.
        yield name, value  # type: ignore[misc]
    elif isinstance(value, lithe.Generator) and value._made_in_python:
        state = value.state
        state._owner = getattr(state, "_owner", None)
        yield name, state
    elif isinstance(value, list | tuple | dict) and id(value) not in around:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, str | int | float):
                yield from _parts_in(f"{name}/{key}", item, (*around, id(value)))


def _is_free(part: Part) -> bool:
    """Whether nothing names it."""
    if isinstance(part, Module):
        return part._tree.owner is None or part._tree.owner() is None
    return hasattr(part, "_owner") and (part._owner is None or part._owner() is None)


def _set_owner(part: Part, owner: Module | None) -> None:
    reference = None if owner is None else weakref.ref(owner)
    if isinstance(part, Module):
        part._tree.owner = reference
    else:
        part._owner = reference


class Module(nn_module.Module):
    """A node in a model's tree. To write one, call `super().__init__()`, assign its parts, and define `forward`.

    An attribute that holds a module, a variable or a generator, or a list, tuple or dict of them, names it: the
    kernel of `self.blocks[0]` is "blocks/0/kernel". A part that has an owner already is shared, and keeps its name.
    The weights of layers are made by the first trace that needs them.
    """

    _tree: _Tree
    # The parts that `set_part` was given.
    _named: dict[str, Part]

    def _hold(self, handle: Any, kept: list[Any]) -> None:
        super()._hold(handle, kept)
        vars(self).update({"_tree": _Tree(), "_named": {}, _WEIGHTS: _Token()})
        for other in kept:
            if isinstance(other, Module):
                self._note_kinship(other)
                other._note_kinship(self)

    def _note_kinship(self, other: Module) -> None:
        """A C++ constructor may have made `other` a child."""
        if any(child is other for child in _objects.call("lithe.nn.Module.children", self._handle)):
            self._tree.inner[other.name] = other
            _set_owner(other, self)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What a call computes. It may take and return anything."""
        _objects.refuse_abstract(self, "forward")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs `forward`, in a trace. Errors then name this module."""
        from lithe._generated.python_adapters import call_module

        results = []

        def body() -> lithe.Expr | None:
            results.append(self._compute(args, kwargs))
            return results[0] if isinstance(results[0], lithe.Expr) else None

        self._ready()
        if not lithe.is_tracing():
            if isinstance(self.forward, lithe.Function):
                return self.forward(*args, **kwargs)
            raise errors.FailedPreconditionError(
                f"{type(self).__name__} works on traced values, so call it inside a function that has "
                '@lithe.function, as in lithe.function(model, mode="inference")(x), or use lithe.predict')
        call_module(self._handle, body)  # type: ignore[arg-type]
        return results.pop()

    def _compute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.forward(*args, **kwargs)

    def _forward_signature(self) -> inspect.Signature:
        """The parameters of a call, as the model's author wrote them."""
        return inspect.signature(self.forward)

    def _kernel_names(self) -> list[str]:
        """Its own weights that LoRA adapts by default, though their names do not end in "kernel"."""
        return []

    def build(self, *inputs: lithe.Spec) -> None:
        """Makes the variables for inputs like these, and compiles nothing."""
        def body(values: list[Any]) -> None:
            self(*values)

        traced = lithe.function(body, input_signature=[list(inputs)], mode="inference", name=type(self).__name__)
        traced._latest()  # In case the decorator has put the trace off.

    def set_part(self, name: str, part: Part | None) -> None:
        """Holds a module or a variable under any name, with no attribute. None lets go of it."""
        _objects.Object._ready(self)
        with self._changing(self._named, name):
            if part is None:
                self._named.pop(name, None)
            else:
                self._named[name] = part

    def part(self, name: str) -> Part:
        """The module or the variable that this module holds as `name`."""
        self._ready()
        found = self._tree.parts[name][0] if name in self._tree.parts else self._made_in_cpp(name)
        if found is None:
            raise errors.MissingKeyError(f"{type(self).__name__} has no module or variable {name!r}")
        return found

    def _made_in_cpp(self, name: str) -> Part | None:
        if name in self._tree.inner:
            return self._tree.inner[name]
        if name in self._tree.parts:
            return None
        # The base classes make no children.
        if any(_objects.is_generated(base) and base not in _BASES for base in type(self).__mro__):
            for child in self._lend(_objects.call("lithe.nn.Module.children", self._handle)):
                if _objects.call("lithe.nn.Module.name", child._handle) == name:
                    self._tree.inner[name] = child
                    _set_owner(child, self)
                    return child
        variable: lithe.Variable | None = _objects.call("lithe.nn.Module.find_variable", self._handle, name)
        return variable

    def add_generator(self, name: str = "generator") -> lithe.Generator:
        """For a constructor: a stream of random numbers that follows the module's seed and is saved with it."""
        from lithe.nn import _copies

        generator, added = super().add_generator(name), self._tree.generators
        added.append((name, generator))
        generator._recipe = _copies.added_generator, (self, len(added) - 1, [each for each, _ in added])
        return generator

    def __reduce__(self) -> tuple[Any, ...]:
        from lithe.nn import _copies

        return _copies.reduce(self)

    def __setstate__(self, state: Any) -> None:
        from lithe.nn import _copies

        _copies.restore(self, state)

    def list_state(self, state: lithe.StateList) -> None:
        """Lists the variables here and below. Override it, and call it, to save more."""
        super().list_state(state)  # As any use does, this first notices changes to lists of parts.

    # ---- Keeping the C++ tree like the attributes.

    def _wanted(self) -> dict[str, Part]:
        attributes = [(name, value) for name, value in vars(self).items() if name not in _BOOKKEEPING]
        parts = {path: part for name, value in attributes for path, part in _parts_in(name, value)} | self._named
        inner = self._tree.inner.values()
        return {path: part for path, part in parts.items() if not any(part is child for child in inner)}

    def _ready(self) -> Any:
        handle = super()._ready()
        self._update()
        for part, _ in list(self._tree.parts.values()):
            if isinstance(part, Module):
                part._ready()
        for child in self._tree.inner.values():
            child._ready()
        return handle

    def _holds(self, other: Module) -> bool:
        below = [*(part for part, _ in self._tree.parts.values()), *self._tree.inner.values()]
        return self is other or any(isinstance(part, Module) and part._holds(other) for part in below)

    def _check(self, name: str, part: Part) -> None:
        if not name or isinstance(self._made_in_cpp(name), Module):
            raise errors.InvalidArgumentError(f"{name!r} is not a name that a part of {type(self).__name__} can take")
        if isinstance(part, Module):
            _objects.Object._ready(part)
            if part._holds(self):
                raise errors.InvalidArgumentError(
                    f"{type(self).__name__}.{name} would hold a module that holds it in turn. To refer to a "
                    "parent, use weakref.proxy(parent)")
        elif not isinstance(part, lithe.Variable):
            raise errors.ArgumentTypeError(f"a part is a Module or a Variable, but {name!r} is {type(part).__name__}")

    def _update(self) -> None:
        wanted, held = self._wanted(), self._tree.parts
        new = {name: part for name, part in wanted.items() if name not in held or held[name][0] is not part}
        gone = [name for name in held if name in new or name not in wanted]
        if not new and not gone:
            return
        for name, part in new.items():
            self._check(name, part)
        if any(name not in held and self._made_in_cpp(name) is not None for name in new):
            self._note_new_weight()
        for name in gone:
            part, owned = held.pop(name)
            nn_module.Module._release(self._handle, name)
            if owned:
                _set_owner(part, None)
        for name, part in wanted.items():
            owned = _is_free(part)
            if name in new or (owned and gone):
                attach = nn_module.Module._adopt if owned else nn_module.Module._share
                attach(self._handle, name, part._handle if isinstance(part, Module) else part)
                held[name] = (part, owned)
                if owned:
                    _set_owner(part, self)

    def _note_new_weight(self) -> None:
        vars(self)[_WEIGHTS] = _Token()
        if self._tree.owner and (owner := self._tree.owner()) is not None:
            owner._note_new_weight()

    @contextlib.contextmanager
    def _changing(self, table: dict[str, Any], name: str) -> Iterator[None]:
        """A change to an entry of `table` that is refused is undone."""
        before = {name: table[name]} if name in table else {}
        yield
        try:
            self._update()
        except errors.Error:
            table.pop(name, None)
            table.update(before)
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        has_parts, taken = any(_parts_in(name, value)), getattr(Module, name, None)
        if isinstance(taken, property) and taken is getattr(type(self), name) and (has_parts or not taken.fset):
            raise errors.InvalidArgumentError(
                f"{name!r} is a property of every Module: choose another name{', or use set_part' * has_parts}")
        if has_parts or any(_parts_in(name, vars(self).get(name))):
            _objects.Object._ready(self)
            with self._changing(vars(self), name):
                super().__setattr__(name, value)
        elif self._handle is not None and name not in vars(self) and self._made_in_cpp(name) is not None:
            raise errors.ArgumentTypeError(
                f"{name!r} is a part of {type(self).__name__}. To change a variable's value, use its assign method")
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if self._handle is not None:
            self._update()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The weights and children that are not attributes, such as a Dense's kernel once it is made."""
            if self._handle is not None and not name.startswith("_"):
                with contextlib.suppress(errors.MissingKeyError):
                    return self.part(name)
            raise AttributeError(f"{type(self).__name__} has no attribute, weight or child {name!r}"
                                 + _advice.in_place_of("Module", name))

    def __repr__(self) -> str:
        head = super().__repr__()
        if self._handle is None:
            return head
        self._ready()
        lines = [f"{name}: {part!r}" if isinstance(part, Module) else f"{name}: {part.dtype}{list(part.shape)}"
                 for name, (part, _) in self._tree.parts.items()]
        return f"{type(self).__name__}(\n{textwrap.indent(chr(10).join(lines), '  ')}\n)" if lines else head


class Layer(nn_module.Layer, Module):
    """A module from one value to another. To write one, define `forward(self, x)`, in which `self.weight` makes
    variables. `output_mask` may give the result another mask."""

    if TYPE_CHECKING:

        def forward(self, *args: Any, **kwargs: Any) -> Any: ...

    build = Module.build  # type: ignore[assignment]

    def _compute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = self.forward(*args, **kwargs)
        if not _objects.is_generated(type(self).output_mask):
            result = result.with_mask(self.output_mask(args[0], result))
        return result
