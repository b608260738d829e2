"""Decides what each declaration becomes in Python."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence

from . import cpp_types, rules
from .annotations import Types, Unbound
from .cpp_types import Type
from .headers import Declaration, Enum, Function, Record, Variable

ADAPTERS = "lithe::python"
MODULE, LAYER, STATEFUL = "lithe::nn::Module", "lithe::nn::Layer", "lithe::Stateful"


@dataclasses.dataclass
class Binding:
    """One overload, which has one thunk."""

    function: Function
    # "function", "static", "method", "property", "constructor", "get", "set" or "constant".
    kind: str
    name: str
    # Those that Python gives, without `self`.
    parameters: list[Variable]
    # The names of the parameters whose fields are keywords.
    flattened: set[str]
    owner: Record | None = None
    # Names the thunk.
    key: str = ""

    @property
    def is_adapter(self) -> bool:
        return self.function.scope == ADAPTERS


Overloads = dict[str, list[Binding]]


@dataclasses.dataclass
class Class:
    record: Record
    members: Overloads
    # The virtual methods that reach a Python subclass.
    overridable: list[Function]


def _made_up(like: Declaration, parameters: list[Variable], result: Type) -> Function:
    return Function(like.scope, like.name, like.header, like.doc, parameters, result, set())


class Api:
    def __init__(self, declarations: Sequence[Declaration]) -> None:
        self.types = Types(declarations)
        self._adapters = [each for each in declarations if isinstance(each, Function) and each.scope == ADAPTERS]
        self.generated = [
            each for each in declarations
            if (isinstance(each, Enum) or not rules.is_hand_written(each.header.name, each.qualified))
            and each.qualified not in rules.SKIPPED
        ]
        # By qualified name.
        self.functions: Overloads = {}
        self.classes: dict[str, Class] = {}
        for each in self.generated:
            if isinstance(each, Record) and self.types.is_class(each.qualified):
                self._add_class(each)
            elif isinstance(each, Variable):
                self._add(self.functions, each.qualified, _made_up(each, [], each.type), "constant")
            elif isinstance(each, Function) and not self._adapts(each) and not each.name.startswith("operator"):
                self._add(self.functions, each.qualified, each, "function")

    def bindings(self) -> Iterator[Binding]:
        for overloads in self.functions.values():
            yield from overloads
        for each in self.classes.values():
            for overloads in each.members.values():
                yield from (binding for binding in overloads if binding.owner is each.record)

    def is_shown(self, declaration: Declaration) -> bool:
        """Whether Python has a name for it."""
        if isinstance(declaration, Record):
            return declaration.qualified in self.classes or not self.types.is_class(declaration.qualified)
        return isinstance(declaration, Enum) or declaration.qualified in self.functions

    def conversions_to(self, record: Record) -> list[Function]:
        """The implicit constructors, in the order in which they are tried."""
        return [
            constructor for constructor in self._constructors(record)
            if "explicit" not in constructor.traits and constructor.parameters and self._fits(constructor)
            and all(parameter.default for parameter in constructor.parameters[1:])
        ]

    def _adapts(self, function: Function) -> str | None:
        """The class of which an adapter is a member."""
        if function.scope == ADAPTERS and function.parameters[0].name == "self":
            return function.parameters[0].type.name
        return function.result.name if function.scope == ADAPTERS and re.match("As[A-Z]", function.name) else None

    def _adapters_of(self, record: Record, constructors: bool) -> list[Function]:
        return [
            adapter for adapter in self._adapters
            if self._adapts(adapter) == record.qualified and (adapter.parameters[0].name != "self") == constructors
        ]

    def _constructors(self, record: Record) -> list[Function]:
        if record.constructors:
            public = [each for each in record.constructors if "protected" not in each.traits]
            # In Python a module is made with no parent, so it needs no other way to be a root.
            public = [each for each in public if "parent" in (p.name for p in each.parameters)] or public
            return [*(public or record.constructors), *self._adapters_of(record, constructors=True)]
        if record.bases and record.name in record.inherits:
            return self._constructors(self.types.records[record.bases[0].name])
        if any(field.type.reference for field in record.fields):
            return []
        return [_made_up(record, [], cpp_types.parse("void"))]

    def _virtuals(self, record: Record) -> dict[str, Function]:
        lineage = reversed(self.types.lineage(record.qualified))
        return {method.name: method for each in lineage for method in each.methods if "virtual" in method.traits}

    def _add_class(self, record: Record) -> None:
        virtuals = self._virtuals(record)
        if record.qualified in rules.IMPLICIT_ONLY:
            return
        is_module = self.types.derives(record.qualified, MODULE)
        overridable = list(virtuals.values()) if self.types.derives(record.qualified, STATEFUL) else []
        if self.types.derives(record.qualified, LAYER) and record.qualified != LAYER:
            # Python calls a layer's `forward` itself.
            overridable = [] if record.abstract else [virtuals["ListState"]]
        members: Overloads = {}
        self.classes[record.qualified] = Class(record, members, overridable)
        if overridable or not record.abstract:
            for constructor in self._constructors(record):
                self._add(members, "__init__", constructor, "constructor", record)
        for field in record.fields:
            name = rules.snake_case(field.name)
            self._add(members, name, _made_up(field, [], field.type), "get", record)
            if not field.type.reference:
                value = dataclasses.replace(field, default=None)
                self._add(members, f"{name}.setter", _made_up(field, [value], cpp_types.parse("void")), "set", record)
        inherited = self._virtuals(self.types.records[record.bases[0].name]) if record.bases else {}
        for method in [*self._adapters_of(record, constructors=False), *record.methods]:
            name = rules.member_name(method.scope, method.name)
            if name == "__call__" and is_module:
                name = "forward"
            elif method.name in inherited or method.name == "Forward" or re.match(r"operator\W(?!\))", method.name):
                continue
            is_accessor = method.name.islower() and not self._given(method) and method.result.name != "void"
            kind = "static" if "static" in method.traits else "property" if is_accessor else "method"
            self._add(members, name, method, kind, record)
        if "operator()" in record.inherits and "forward" in members:
            members["forward"] += self.classes[LAYER].members["forward"]

    def _given(self, function: Function) -> list[Variable]:
        return [
            parameter for parameter in function.parameters
            if parameter.type.name != "lithe::Location" and parameter.name not in ("self", "parent")
        ]

    def _fits(self, function: Function, kind: str = "constructor") -> bool:
        try:
            for parameter in self._given(function):
                self.types.parameter(parameter.type)
            if kind != "constructor":
                self.types.result(function.result)
        except Unbound:
            return False
        return True

    def _add(self, group: Overloads, place: str, function: Function, kind: str, owner: Record | None = None) -> None:
        if not self._fits(function, kind):
            return
        name = place if owner else (rules.constant_name if kind == "constant" else rules.snake_case)(function.name)
        parameters = self._given(function)
        taken, flattened = {parameter.name for parameter in parameters}, set()
        for parameter in parameters:
            if kind != "set" and parameter.type.name in self.types.options:
                fields = {field.name for field in self.types.fields(parameter.type.name)}
                if not fields & (taken - {parameter.name}):
                    flattened.add(parameter.name)
                    taken |= fields
        overloads = group.setdefault(place, [])
        scope = owner.qualified if owner else function.scope
        key = f"{scope.replace('::', '.')}.{name}" + (f"#{len(overloads)}" if overloads else "")
        overloads.append(Binding(function, kind, name, parameters, flattened, owner, key))
        # A Variable converts to an Expr, so it is tried first.
        overloads.sort(key=lambda each: not any("lithe::Variable" in str(p.type) for p in each.parameters))
