"""Which C++ types have a conversion, and how Python annotates them."""

from __future__ import annotations

from collections.abc import Sequence

from . import rules
from .cpp_types import SIGNATURE, Type
from .headers import Declaration, Enum, Function, Record, Variable

_PLAIN = {
    "void": "None", "absl::Status": "None", "bool": "bool", "char": "str", "int": "int", "long": "int",
    "unsigned int": "int", "unsigned long": "int", "float": "float", "double": "float", "std::basic_string": "str",
    "std::basic_string_view": "str",
}
_NUMBERS = {"int", "float", "lithe.typing.Size"}
_IMPLICIT = {
    "lithe::Axes": "int | Sequence[int]",
    "lithe::PerAxis": "int | Sequence[int]",
    "lithe::DrawShape": "lithe.DrawShape | lithe.typing.Size | Sequence[lithe.typing.Size]",
    "lithe::Loss": "lithe.Loss | Callable[..., lithe.Expr]",
    "lithe::ModelRef": "lithe.ModelRef | lithe.nn.Module",
    "lithe::nn::ActivationFunction": "str | Callable[[lithe.Expr], lithe.Expr]",
    "lithe::Stateful": "lithe.Stateful | lithe.DatasetIterator | lithe.LoadedExport",
}


class Unbound(Exception):
    """A type has no conversion."""


def python_path(qualified: str) -> str:
    return qualified.replace("::", ".")


class Types:
    def __init__(self, declarations: Sequence[Declaration]) -> None:
        self.enums = {each.qualified: each for each in declarations if isinstance(each, Enum)}
        self.records = {
            each.qualified: each for each in declarations
            if isinstance(each, Record) and not rules.is_hand_written(each.header.name, each.qualified)
        }
        functions = [each for each in declarations if isinstance(each, Function)]
        functions += [each for record in self.records.values() for each in [*record.methods, *record.constructors]]
        parameters = [parameter for function in functions for parameter in function.parameters]
        defaulted = {parameter.type.name for parameter in parameters if parameter.default == "{}"}
        # The structs that are keywords or dicts. Other plain structs are named tuples.
        self.options = {
            name for name in self.records if not self.is_class(name) and (name.endswith("Options") or name in defaulted)
        }
        # The function types to which some parameter takes a pointer.
        self.pointed_to = [each.type for each in parameters if each.type.name == SIGNATURE]

    def is_class(self, name: str) -> bool:
        """Whether Python refers to the C++ object, and does not copy its fields."""
        record = self.records.get(name)
        return record is not None and (
            not record.is_struct or bool(record.methods or record.constructors or record.bases)
            or any(field.type.reference for field in record.fields)
        )

    def lineage(self, name: str) -> list[Record]:
        """A class and its bases."""
        record = self.records.get(name)
        return [record, *(above for base in record.bases for above in self.lineage(base.name))] if record else []

    def derives(self, name: str, base: str) -> bool:
        return any(record.qualified == base for record in self.lineage(name))

    def fields(self, name: str) -> list[Variable]:
        """Those that convert."""
        fitting = []
        for field in self.records[name].fields:
            try:
                self.parameter(field.type)
            except Unbound:
                continue
            fitting.append(field)
        return fitting

    def parameter(self, type_: Type) -> str:
        """The annotation of what Python gives. Like `result`, it raises Unbound if there is none."""
        name = type_.name
        if type_.reference and not type_.const and not self.is_class(name):
            raise Unbound(str(type_))
        if name in _IMPLICIT:
            return _IMPLICIT[name]
        if name in rules.CORE_TYPES:
            return rules.CORE_TYPES[name][0]
        if name in self.enums:
            return f"{python_path(name)} | str"
        if name == SIGNATURE:
            return "Callable[..., Any]"
        if name in ("std::vector", "absl::Span"):
            item = self.parameter(type_.parts[0])
            return f"{item} | Sequence[{item}]" if item.split(" | ")[0] in _NUMBERS else f"Sequence[{item}]"
        if name == "std::map":
            return f"Mapping[{', '.join(map(self.parameter, type_.parts))}]"
        if name == "std::function":
            result, *parameters = type_.parts[0].parts
            returned = "object" if _PLAIN.get(result.name) == "None" else self.parameter(result)
            return f"Callable[[{', '.join(map(self.result, parameters))}], {returned}]"
        annotation = self._either_way(type_, given=True)
        return "int | " * (annotation == "tuple[int, int]") + annotation

    def result(self, type_: Type) -> str:
        """The annotation of what Python gets."""
        name = type_.name
        if name in rules.CORE_TYPES:
            return rules.CORE_TYPES[name][1]
        if name in self.enums:
            return python_path(name)
        if name.startswith("char["):
            return "str"
        if name == "lithe::PerAxis":
            return "list[int]"
        if name == "std::vector":
            return f"list[{self.result(type_.parts[0])}]"
        if name == "std::map":
            return f"dict[{', '.join(map(self.result, type_.parts))}]"
        if name == "std::function":
            result, *parameters = type_.parts[0].parts
            if result.name == "void" or any(self.is_class(parameter.name) for parameter in parameters):
                raise Unbound(str(type_))
            return f"Callable[[{', '.join(map(self.parameter, parameters))}], {self.result(result)}]"
        if name in self.records and not self.is_class(name):
            for field in self.fields(name):
                self.result(field.type)
        return self._either_way(type_, given=False)

    def _either_way(self, type_: Type, given: bool) -> str:
        name, part = type_.name, self.parameter if given else self.result
        if name in self.records and (self.is_class(name) or not type_.pointer) and name not in rules.IMPLICIT_ONLY:
            return python_path(name)
        if name in _PLAIN and not type_.pointer:
            return _PLAIN[name]
        if name == "absl::StatusOr":
            return part(type_.parts[0])
        if name == "std::optional":
            return f"{part(type_.parts[0])} | None"
        if name == "std::pair":
            return f"tuple[{', '.join(map(part, type_.parts))}]"
        raise Unbound(str(type_))
