"""Writes the Python side: typed functions and classes that call the thunks."""

from __future__ import annotations

import collections
import re
import textwrap
from collections.abc import Iterable, Iterator

from . import defaults, rules
from .api import ADAPTERS, Api, Binding, Class
from .headers import Declaration, Enum, Record, Variable

_PREAMBLE = '''\
# Written by python/generator.
# mypy: ignore-errors
from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy

import lithe
from lithe import _objects
from lithe._objects import call as _call

if TYPE_CHECKING:
    from builtins import bytes as Bytes
    from typing import TypedDict

    from _typeshed import StrOrBytesPath
else:
    TypedDict = _objects.Options
'''

# A module takes this in place of a parent and a name.
_NAME = "name: str = ''"
_NAME_DOC = "`name` starts the names of its variables, until another module names it."


def _indented(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]


def _module_of(declaration: Declaration) -> str:
    """Each namespace of each header has a module."""
    namespaces = [part for part in declaration.scope.split("::")[1:] if part.islower()]
    return "_".join([*namespaces, declaration.header.stem])


class _Writer:
    def __init__(self, api: Api) -> None:
        self._api, self._types = api, api.types
        methods = {each.function.name for each in api.bindings() if each.kind in ("function", "method", "static")}
        self._callables = methods - {record.name for record in self._types.records.values()}

    def _prose(self, text: str) -> str:
        """A comment with Python's names, where a word is sure to be one."""
        def name(match: re.Match[str]) -> str:
            word = match[0]
            is_code = len(re.findall("[A-Z]", word)) > 1 or match.string[match.end() :].startswith("(")
            return rules.snake_case(word) if word in self._callables and is_code else word

        text = re.sub(r"\b(?:\w+::)?(k[A-Z]\w+)", lambda match: f'"{rules.constant_name(match[1]).lower()}"', text)
        return re.sub(r"\b[A-Z]\w+", name, text).replace("::", ".")

    def _about(self, text: str, variables: Iterable[Variable]) -> str:
        entries = []
        for variable in variables:
            default = f" By default {variable.default}." if defaults.is_hidden(variable) else ""
            if about := self._prose(variable.doc + default).strip():
                entries.append(textwrap.fill(f"{variable.name}: {about}", 100, subsequent_indent="    "))
        return "\n\n".join(filter(None, [self._prose(text), "\n".join(entries)]))

    def _docstring(self, text: str, variables: Iterable[Variable] = ()) -> list[str]:
        text = self._about(text, variables)
        return ['"""' + text.replace("\\", "\\\\").replace('""', '"\\"') + '\n"""'] if text else []

    def _annotation(self, variable: Variable) -> str:
        annotation = self._types.parameter(variable.type)
        if annotation == "str" and re.search(r"(^path|directory|_html)$", variable.name):
            return "StrOrBytesPath"
        if variable.name in rules.ANY_DATA:
            return annotation.replace("lithe.Dataset", "lithe.typing.Data")
        return "Bytes | str" if annotation == "str" and variable.name == "bytes" else annotation

    def _declared(self, variable: Variable, optional: bool) -> str:
        name, annotation = rules.snake_case(variable.name), self._annotation(variable)
        if not optional:
            return f"{name}: {annotation}"
        default = defaults.literal(variable)
        return f"{name}: {annotation}{' | None' * (default == 'None' and not annotation.endswith('None'))} = {default}"

    def _signature(self, binding: Binding) -> tuple[list[str], list[str], list[Variable]]:
        """The parameters of the wrapper, the arguments of the thunk, and the options."""
        by_position, by_keyword, arguments, options = list[str](), list[str](), [], []
        declared = by_position
        numpy_names = []

        def value_of(variable: Variable, is_option: bool) -> str:
            if variable.name != "axes":
                return rules.snake_case(variable.name)
            numpy_names.append(f"axis: {self._annotation(variable)} | None = None")
            has_default = is_option or variable.default is not None
            return f"_objects.axes_or_axis(axes, axis{f', {defaults.literal(variable)}' * has_default})"

        for parameter in binding.parameters:
            name = rules.snake_case(parameter.name)
            if parameter.name in binding.flattened:
                fields = self._types.fields(parameter.type.name)
                leading = declared if binding.name in ("__init__", "forward") else by_keyword
                leading += [self._declared(field, optional=True) for field in fields]
                entries = [f'"{rules.snake_case(field.name)}": {value_of(field, is_option=True)}' for field in fields]
                name = "{" + ", ".join(entries) + "}"
                declared = by_keyword
                options += fields
            elif name == "name" and binding.kind == "constructor" and binding.function.parameters[0].name == "parent":
                by_keyword.append(_NAME)
            else:
                declared.append(self._declared(parameter, optional=parameter.default is not None or name == "axes"))
                name = value_of(parameter, is_option=False)
            arguments.append(name)
        by_keyword += numpy_names
        return [*by_position, *["*"] * bool(by_keyword), *by_keyword], arguments, options

    def _holds_function(self, name: str) -> bool:
        is_struct = name in self._types.records and not self._types.is_class(name)
        return "std::function" in ([field.type.name for field in self._types.fields(name)] if is_struct else [name])

    def _overload(self, binding: Binding, decorators: list[str]) -> list[str]:
        declared, arguments, options = self._signature(binding)
        function, result = binding.function, binding.function.result
        has_self = binding.owner is not None and binding.kind != "static"
        call = ", ".join([f'"{binding.key}"', *["self"] * (has_self and binding.kind != "constructor"), *arguments])
        annotation = "None" if binding.kind == "constructor" else self._types.result(result)
        if binding.kind == "constructor":
            body = f"self._construct({call})"
        elif binding.owner and result.reference and not result.const and result.name == binding.owner.qualified:
            body, annotation = f"return self._refer({', '.join([f'_call({call})', *arguments])})", "Self"
        elif has_self and any(part.reference or part.pointer for part in result.walk()
                              if self._types.is_class(part.name)):
            body = f"return self._lend(_call({call}))"
        elif binding.kind == "get" and result.name in ("std::vector", "std::map"):
            body = f'return _objects.writing_back(self, "{binding.name}", _call({call}))'
        elif binding.kind == "function" and self._holds_function(result.name):
            body = f"return _objects.repeatable({call})"
        else:
            body = f"return _call({call})"
        annotation = "Bytes" if rules.returns_bytes(function.name) else annotation
        name = binding.name.removesuffix(".setter")
        doc = _NAME_DOC if _NAME in declared else function.doc
        head = f"def {name}({', '.join(['self'] * has_self + declared)}) -> {annotation}:"
        return [*decorators, head, *_indented([*self._docstring(doc, options), body]), ""]

    def _form(self, binding: Binding) -> str:
        """One overload, for the docstring of all."""
        declared, _, options = self._signature(binding)
        parameters = ", ".join(re.sub(r":[^=]*(= |$)", lambda match: match[1].strip(), each) for each in declared)
        about = textwrap.indent(self._about(binding.function.doc, options), "    ")
        return f"{binding.name}({parameters})\n{about}".strip()

    def _function(self, overloads: list[Binding]) -> Iterator[str]:
        first = overloads[0]
        if first.kind == "constant":
            yield f'{first.name}: {self._types.result(first.function.result)} = _call("{first.key}")\n'
            return
        decorators = {"static": ["@staticmethod"], "property": ["@property"], "get": ["@property"],
                      "set": [f"@{first.name}"]}.get(first.kind, [])
        if len(overloads) == 1 or first.kind == "property":
            yield from self._overload(first, decorators)
            return
        for binding in overloads:
            yield from self._overload(binding, ["@overload", *decorators])
        forms = "\n\n".join(map(self._form, overloads))
        yield from [*decorators, "@_objects.overloaded", f"def {first.name}(*args: Any, **kwargs: Any) -> Any:",
                    *_indented(self._docstring(forms)), ""]

    def _class(self, each: Class) -> Iterator[str]:
        record = each.record
        base = record.bases[0].name.split("::")[-1] if record.bases else "_objects.Object"
        constructors = each.members.get("__init__", [])
        body = self._docstring(record.doc, self._signature(constructors[0])[2] if constructors else [])
        body.append(f"_overridable = {tuple(rules.snake_case(method.name) for method in each.overridable)}\n")
        if not constructors:
            body.append("__init__ = _objects.no_constructor\n")
        for nested in self._api.generated:
            if nested.scope == record.qualified:
                body += self._declaration(nested)
        for name, overloads in each.members.items():
            body += self._function(overloads)
            if overloads[0].kind == "property" and (setter := each.members.get(f"set_{name}")):
                annotation = self._annotation(setter[0].parameters[0])
                body += [f"@{name}.setter", f"def {name}(self, value: {annotation}) -> None:",
                         f"    self.set_{name}(value)", ""]
        yield from [f"class {record.name}({base}):", *_indented(body), ""]

    def _struct(self, record: Record) -> Iterator[str]:
        fields = self._types.fields(record.qualified)
        body = self._docstring(record.doc, fields)
        if record.qualified in self._types.options:
            yield f"class {record.name}(TypedDict, total=False):"
            body += [f"{rules.snake_case(field.name)}: {self._annotation(field)}" for field in fields]
        else:
            yield f"class {record.name}(NamedTuple):"
            for index, field in enumerate(fields):
                optional = all(later.default for later in fields[index:])
                required = f"{rules.snake_case(field.name)}: {self._types.result(field.type)}"
                if optional and fields[0].default:
                    body.append(self._declared(field, optional=True))
                else:  # Lithe makes it, and users read it.
                    body.append(required + f" = {defaults.literal(field)}" * optional)
        yield from [*_indented(body or ["pass"]), ""]

    def _declaration(self, declaration: Declaration) -> list[str]:
        if isinstance(declaration, Enum):
            names = [rules.constant_name(value) for value in declaration.values]
            body = [*self._docstring(declaration.doc), *(f'{name} = "{name.lower()}"' for name in names)]
            return [f"class {declaration.name}(enum.StrEnum):", *_indented(body), ""]
        if declaration.qualified in self._api.classes:
            return list(self._class(self._api.classes[declaration.qualified]))
        if isinstance(declaration, Record):
            return list(self._struct(declaration))
        return list(self._function(self._api.functions[declaration.qualified]))

    def _name(self, declaration: Declaration) -> str:
        overloads = self._api.functions.get(declaration.qualified)
        return overloads[0].name if overloads else declaration.name

    def _import(self, declaration: Declaration) -> str:
        source = rules.EXTENDED.get(declaration.qualified, f"lithe._generated.{_module_of(declaration)}")
        return f"from {source} import {self._name(declaration)}"

    def _module(self, declarations: list[Declaration]) -> str:
        bases = [self._types.records[base.name] for each in declarations if isinstance(each, Record)
                 for base in each.bases]
        imports = {self._import(base) for base in bases if _module_of(base) != _module_of(declarations[0])}
        body = [line for each in declarations for line in self._declaration(each)]
        return "\n".join([_PREAMBLE, *sorted(imports), "", *body])

    def _index(self, declarations: list[Declaration]) -> str:
        names = [self._name(each) for each in declarations]
        return "\n".join(["# Written by python/generator.", *map(self._import, declarations),
                          f"__all__ = {sorted(names)}", ""])

    def files(self) -> dict[str, str]:
        shown = {each.qualified: each for each in self._api.generated
                 if each.scope.islower() and self._api.is_shown(each)}
        modules, namespaces = collections.defaultdict(list), collections.defaultdict(list)
        for each in shown.values():
            modules[_module_of(each)].append(each)
            namespaces[each.scope].append(each)
        del namespaces[ADAPTERS]
        return {
            "__init__.py": "",
            **{f"{name}.py": self._module(members) for name, members in modules.items()},
            **{f"all_{scope.split('::')[-1]}.py": self._index(members) for scope, members in namespaces.items()},
        }


def write(api: Api) -> dict[str, str]:
    """The text of each module of lithe._generated, by its file's name."""
    return _Writer(api).files()
