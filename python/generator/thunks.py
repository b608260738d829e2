"""Writes the C++ side: a thunk for each binding, and what bindings/convert.h needs to know of their types."""

from __future__ import annotations

import pathlib
from collections.abc import Iterable, Iterator

from . import defaults, rules
from .api import MODULE, STATEFUL, Api, Binding, Class
from .cpp_types import SIGNATURE, Type
from .headers import Declaration, Function, Variable

LIBRARIES = ("runtime", "compiler", "data", "training")
_TRACED = {"lithe::Expr", "lithe::Operand", "lithe::TensorArrayExpr"}


def library_of(header: pathlib.Path) -> str:
    name = header.parts[-4]
    return name if name in LIBRARIES and header.parent.name == "lithe" else "training"


def _stored(type_: Type) -> str:
    """The type in which an argument waits for the call."""
    if type_.name == "absl::Span":
        return f"std::vector<{type_.parts[0].spelling}>"
    return "std::string" if type_.name == "std::basic_string_view" else type_.spelling


def _subclass(each: Class) -> str:
    return "Python" + each.record.qualified.replace("::", "_") if each.overridable else each.record.qualified


class _File:
    def __init__(self, api: Api, library: str) -> None:
        self._api, self._types, self._library = api, api.types, library
        self._descriptions: dict[str, str] = {}
        self._headers: set[pathlib.Path] = set()

    def text(self) -> str:
        bindings = [each for each in self._api.bindings() if self._is_here(each.owner or each.function)]
        classes = [each for each in self._api.classes.values() if self._is_here(each.record)]
        thunks = [line for binding in bindings for line in self._thunk(binding)]
        subclasses = [line for each in classes if each.overridable and "__init__" in each.members
                      for line in self._overridable(each)]
        includes = sorted("/".join(header.parts[-2 if header.parent.name == "lithe" else -3 :])
                          for header in self._headers)
        return "\n".join([
            "// Written by python/generator.", "",
            *(f'#include "{name}"' for name in [*includes, "python/bindings/convert.h"]), "",
            "namespace lithe::python {", "", *self._descriptions.values(), "", "namespace {", "", *subclasses,
            "const Thunk kThunks[] = {", *thunks, "};", "", "}  // namespace", "",
            f"absl::Span<const Thunk> {self._library.title()}Thunks() {{ return kThunks; }}", "",
            "}  // namespace lithe::python", "",
        ])

    def _is_here(self, declaration: Declaration) -> bool:
        return library_of(declaration.header) == self._library

    def _describe(self, types: Iterable[Type]) -> None:
        for name in (part.name for type_ in types for part in type_.walk()):
            self._describe_name(name)

    def _describe_name(self, name: str) -> None:
        declaration = self._types.enums.get(name) or self._types.records.get(name)
        if declaration is None or name in self._descriptions or name in rules.CORE_TYPES or name == "lithe::PerAxis":
            return
        self._descriptions[name] = ""
        self._headers.add(declaration.header)
        members = "".join(f"  {line}\n" for line in self._description(name))
        self._descriptions[name] = f"template <>\nstruct Describe<{name}> {{\n{members}}};"

    def _description(self, name: str) -> Iterator[str]:
        if self._types.is_class(name):
            yield "static constexpr bool kIsClass = true;"
            if conversions := self._api.conversions_to(self._types.records[name]):
                yield from self._implicit(name, conversions)
            return
        yield f'static constexpr const char* kName = "{name}";'
        if name in self._types.enums:
            values = self._types.enums[name].values
            texts = ", ".join(f'"{rules.constant_name(value).lower()}"' for value in values)
            yield f"static constexpr const char* kNames[] = {{{texts}}};"
            yield f"static constexpr {name} kValues[] = {{{', '.join(f'{name}::{value}' for value in values)}}};"
            return
        yield "static void Fields(auto& value, const auto& visit) {"
        for field in self._types.fields(name):
            self._describe([field.type])
            yield f'  visit("{rules.snake_case(field.name)}", value.{field.name});'
        yield "}"

    def _implicit(self, name: str, conversions: list[Function]) -> Iterator[str]:
        yield f"static {name} Implicit(auto object) {{"
        yield f"  std::optional<{name}> made;"
        yield f"  TryEach(object, \"{self._types.parameter(Type(name, (), name))}\", {{"
        for conversion in conversions:
            source = conversion.parameters[0].type
            self._describe([source])
            self._headers.add(conversion.header)
            value = f"*Load<{source.spelling}*>(object)" if self._by_reference(source) else \
                f"Load<{_stored(source)}>(object)"
            maker = conversion.qualified if conversion.result.name == name else name
            yield f"    [&] {{ made.emplace({maker}({value})); }},"
        yield "  });"
        yield "  return *std::move(made);"
        yield "}"

    def _overridable(self, each: Class) -> Iterator[str]:
        base, name = each.record.qualified, _subclass(each)
        yield f"struct {name} final : {base}, Overridable {{"
        yield "  template <typename... Parts>"
        yield f"  explicit {name}(Parts&&... parts) : {base}(std::forward<Parts>(parts)...) {{}}"
        for method in each.overridable:
            self._describe([method.result, *(parameter.type for parameter in method.parameters)])
            names = [f"p{index}" for index in range(len(method.parameters))]
            declared = ", ".join(f"{parameter.type} {name}" for parameter, name in zip(method.parameters, names))
            python = f'"{rules.snake_case(method.name)}"'
            yield f"  {method.result} {method.name}({declared}){' const' * ('const' in method.traits)} override {{"
            if "pure" not in method.traits:
                yield f"    if (!Overrides({python})) return {base}::{method.name}({', '.join(names)});"
            else:
                yield f"    RequireOverride({python});"
            yield f"    return CallOverride<{method.result}>({', '.join(['*this', python, *names])});"
            yield "  }"
        yield "};\n"

    def _by_reference(self, type_: Type) -> bool:
        """Whether the call gets the object that Python holds, and not a copy."""
        record = self._types.records.get(type_.name)
        return bool(record and type_.reference and self._types.is_class(type_.name)
                    and not (type_.const and self._api.conversions_to(record)))

    def _traces(self, binding: Binding) -> bool:
        """Whether it takes or gives traced values, and so needs a trace."""
        types = [parameter.type for parameter in binding.parameters]
        if binding.kind not in ("constructor", "property"):
            types.append(binding.function.result)
        return any(type_.name not in ("std::function", SIGNATURE) and any(part.name in _TRACED for part in type_.walk())
                   for type_ in types)

    def _unlocks(self, binding: Binding) -> bool:
        """Whether it may take long, or wait for a variable that a call on another thread holds."""
        owner = binding.owner.qualified if binding.owner else ""
        result = binding.function.result
        holds_state = self._types.derives(owner, STATEFUL) and not self._types.derives(owner, MODULE)
        return not self._traces(binding) and not result.reference and (
            result.name in ("absl::Status", "absl::StatusOr") or holds_state or binding.function.name == "Seed")

    def _argument(self, binding: Binding, parameter: Variable, index: int) -> str:
        type_, source = parameter.type, f"a[{index}]"
        name = '""' if parameter.name in binding.flattened else f'"{rules.snake_case(parameter.name)}"'
        if self._by_reference(type_):
            return f"auto& p{index} = *Get<{type_.spelling}*>({source}, {name});"
        value = f"Get<{_stored(type_)}>({source}, {name})"
        if parameter.default and defaults.literal(parameter) == "None" and type_.name != "std::optional":
            default = f"[]() -> {_stored(type_)} {{ return {parameter.default}; }}()"
            value = value if parameter.name in binding.flattened else f"{source}.is_none() ? {default} : {value}"
        return f"auto p{index} = {value};"

    def _call(self, binding: Binding, arguments: list[str]) -> str:
        function, listed = binding.function, ", ".join(arguments)
        if binding.kind == "constructor":
            assert binding.owner
            listed = f"{function.qualified}({listed})" if binding.is_adapter else listed
            made = _subclass(self._api.classes[binding.owner.qualified])
            return f"Own<{binding.owner.qualified}>(new {made}({listed}))"
        if binding.kind in ("function", "static") or binding.is_adapter:
            return f"{function.qualified}({listed})"
        return {"constant": function.qualified, "get": f"self.{function.name}",
                "set": f"self.{function.name} = {listed}"}.get(binding.kind, f"self.{function.name}({listed})")

    def _body(self, binding: Binding) -> Iterator[str]:
        function, owner = binding.function, binding.owner
        if self._traces(binding):
            yield f'RequireTrace("{binding.key.split("#")[0].removesuffix(".__init__").removesuffix(".forward")}");'
        has_self = owner is not None and binding.kind not in ("constructor", "static")
        if owner and has_self:
            yield f"auto& self = Unwrap<{owner.qualified}>(a[0]);"
        elif owner and binding.kind == "constructor" and self._types.derives(owner.qualified, STATEFUL):
            yield "a.BeginStateful();"
        arguments = []
        for parameter in function.parameters:
            if any(parameter is given for given in binding.parameters):
                index = has_self + [given.name for given in binding.parameters].index(parameter.name)
                yield self._argument(binding, parameter, index)
                arguments.append(f"p{index}" if parameter.type.reference else f"std::move(p{index})")
            elif parameter.type.name == "lithe::Location":
                yield "const Location loc = CallerLocation();"
                arguments.append("loc")
            else:
                arguments.append("nullptr" if parameter.name == "parent" else "self")
        if "virtual" in function.traits or binding.name == "forward":
            yield f'const BaseCall base(self, "{binding.name}");'
        call, result = self._call(binding, arguments), function.result
        if binding.kind == "constructor":
            yield f"return a.Constructed({call});"
            return
        if self._unlocks(binding) and binding.kind != "set":
            call = f"Unlocked([&] {{ return {call}; }})"
        if result.name == "void":
            yield from (f"{call};", "CheckTrace();", "return nb::none();")
        elif result.reference and self._types.is_class(result.name) and (
                not result.const or self._types.derives(result.name, STATEFUL)):
            yield f"return Dump(&{call});"
        else:
            call = f"AsBytes({call})" if rules.returns_bytes(function.name) else call
            yield f"return {'Dump' if binding.kind in ('get', 'constant') or result.reference else 'Checked'}({call});"

    def _thunk(self, binding: Binding) -> Iterator[str]:
        function = binding.function
        self._headers.add(function.header)
        self._describe([function.result, *(parameter.type for parameter in binding.parameters)])
        if binding.owner:
            self._describe_name(binding.owner.qualified)
        yield f'  {{"{binding.key}", [](Arguments& a) -> nb::object {{'
        if function.scope.count("::") and function.scope not in self._types.records:
            yield f"    using namespace {function.scope};"
        yield from (f"    {line}" for line in self._body(binding))
        signature = (function.result, *(parameter.type for parameter in function.parameters))
        if binding.kind == "function" and any(each.parts == signature for each in self._types.pointed_to):
            pointer = f"&{function.qualified}"
            yield f"  }}, reinterpret_cast<AnyFunction>({pointer}), &typeid({pointer})}},"
        else:
            yield "  }},"


def write(api: Api) -> dict[str, str]:
    """The text of each file, by its name."""
    return {f"{library}.cc": _File(api, library).text() for library in LIBRARIES}
