"""Reads the declarations of the public headers."""

from __future__ import annotations

import dataclasses
import pathlib
import re
from collections.abc import Iterator, Sequence

from . import cpp_types, libclang
from .cpp_types import Type
from .libclang import Access, Cursor, Kind

LIBRARIES = ("specs", "runtime", "compiler", "data", "training")
ADAPTERS = "python/bindings/adapters.h"


@dataclasses.dataclass
class Declaration:
    # The namespace or class, such as "lithe::nn".
    scope: str
    name: str
    header: pathlib.Path
    doc: str

    @property
    def qualified(self) -> str:
        return f"{self.scope}::{self.name}"


@dataclasses.dataclass
class Variable(Declaration):
    """A parameter, a field or a constant."""

    type: Type
    # As the header has it.
    default: str | None


@dataclasses.dataclass
class Function(Declaration):
    parameters: list[Variable]
    result: Type
    # Any of "const", "static", "virtual", "pure", "explicit" and "protected".
    traits: set[str]


@dataclasses.dataclass
class Enum(Declaration):
    values: list[str]


@dataclasses.dataclass
class Record(Declaration):
    """A struct or a class."""

    is_struct: bool
    abstract: bool
    bases: list[Type] = dataclasses.field(default_factory=list)
    fields: list[Variable] = dataclasses.field(default_factory=list)
    methods: list[Function] = dataclasses.field(default_factory=list)
    constructors: list[Function] = dataclasses.field(default_factory=list)
    # The members that it names with `using`.
    inherits: set[str] = dataclasses.field(default_factory=set)
    templates: set[str] = dataclasses.field(default_factory=set)


@dataclasses.dataclass
class Template(Declaration):
    """A template, or an alias of a class that one of Lithe's makes. Python has these by hand."""

    is_class: bool


def _comment(cursor: Cursor, earlier: str) -> str:
    """The comment above or beside a declaration. In a tight group without one, it is the `earlier` one's."""
    before, _, after = cursor.source()
    if beside := re.match(r"[;,]? *// (?!NOLINT)(.*)", after):
        return beside[1]
    above = [line.strip() for line in before.split("\n")[-40:-1] if "// NOLINT" not in line.strip()[:9]]
    lines: list[str] = []
    while above and above[-1].startswith("//"):
        lines.insert(0, above.pop()[3:])
    if lines or not above or not above[-1] or above[-1].endswith((":", "{")):
        return "\n".join(lines).strip()
    return earlier


def _documented(cursors: Sequence[Cursor]) -> Iterator[tuple[Cursor, str]]:
    doc = ""
    for cursor in cursors:
        if cursor.kind in list(Kind) and cursor.access != Access.PRIVATE and cursor.file:
            doc = _comment(cursor, "" if cursor.kind == Kind.FIELD else doc)
            yield cursor, doc


def _variable(cursor: Cursor, scope: str, doc: str) -> Variable:
    _, equals, default = cursor.source()[1].partition("=")
    type_ = cpp_types.parse(cursor.type)
    # A parameter with no name takes the last word of its type.
    name = cursor.name or re.findall("[A-Za-z][a-z]*", type_.name)[-1].lower()
    return Variable(scope, name, pathlib.Path(cursor.file), doc, type_, " ".join(default.split()) if equals else None)


def _function(cursor: Cursor, scope: str, doc: str) -> Function:
    questions = {"const": "isConst", "static": "isStatic", "virtual": "isVirtual", "pure": "isPureVirtual",
                 "explicit": "isExplicit"}
    traits = {trait for trait, question in questions.items() if cursor.holds(f"CXXMethod_{question}")}
    if cursor.access == Access.PROTECTED:
        traits.add("protected")
    # Python cannot give a C file, so that stays at its default.
    parameters = [_variable(each, "", "") for each in cursor.parameters() if each.type != "_IO_FILE *"]
    return Function(scope, cursor.name, pathlib.Path(cursor.file), doc, parameters,
                    cpp_types.parse(cursor.result_type), traits)


def _add_members(record: Record, members: Sequence[Cursor]) -> None:
    for base in members:
        if base.kind != Kind.BASE:
            continue
        if base.type.startswith("lithe::") and "<" in base.type:
            # Python has no class for a template, so its members move down.
            _add_members(record, base.members_of_type())
        else:
            record.bases.append(cpp_types.parse(base.type))
    for member, doc in _documented(members):
        if member.kind == Kind.FIELD and member.access == Access.PUBLIC:
            record.fields.append(_variable(member, record.qualified, doc))
        elif member.kind == Kind.METHOD and not member.holds("CXXMethod_isDeleted"):
            record.methods.append(_function(member, record.qualified, doc))
        elif member.kind == Kind.CONSTRUCTOR:
            if not any(member.holds(f"CXXConstructor_is{way}Constructor") for way in ("Copy", "Move")):
                record.constructors.append(_function(member, record.qualified, doc))
        elif member.kind == Kind.USING:
            record.inherits.add(member.name)
        elif member.kind == Kind.FUNCTION_TEMPLATE and member.name != record.name:
            record.templates.add(member.name)


def _declarations(parent: Cursor, scope: str) -> Iterator[Declaration]:
    in_class = parent.kind != Kind.NAMESPACE
    for cursor, doc in _documented(parent.children()):
        name, header = cursor.name, pathlib.Path(cursor.file)
        if cursor.kind == Kind.NAMESPACE and name != "internal":
            yield from _declarations(cursor, f"{scope}::{name}")
        elif cursor.kind == Kind.ENUM:
            values = [value.name for value in cursor.children() if value.kind == Kind.ENUM_CONSTANT]
            yield Enum(scope, name, header, doc, values)
        elif cursor.kind in (Kind.STRUCT, Kind.CLASS) and cursor.holds("isCursorDefinition"):
            record = Record(scope, name, header, doc, cursor.kind == Kind.STRUCT, cursor.holds("CXXRecord_isAbstract"))
            if cursor.type == record.qualified:  # Not a specialisation.
                _add_members(record, cursor.children())
                yield from _declarations(cursor, record.qualified)
                yield record
        elif in_class:
            continue
        elif cursor.kind == Kind.FUNCTION:
            yield _function(cursor, scope, doc)
        elif cursor.kind == Kind.VARIABLE:
            yield _variable(cursor, scope, doc)
        elif cursor.kind in (Kind.FUNCTION_TEMPLATE, Kind.CLASS_TEMPLATE):
            yield Template(scope, name, header, doc, cursor.kind == Kind.CLASS_TEMPLATE)
        elif cursor.kind == Kind.ALIAS and re.fullmatch(r"lithe::.*>", cursor.type):
            yield Template(scope, name, header, doc, True)


def public_headers(root: pathlib.Path) -> list[pathlib.Path]:
    return [header for library in LIBRARIES for header in sorted(root.glob(f"{library}/include/lithe/*.h"))]


def read(root: pathlib.Path, flags: Sequence[str] = ()) -> list[Declaration]:
    """Every public declaration of the source tree at `root`, and the adapters, each after those that it needs."""
    headers = [*public_headers(root), root / ADAPTERS]
    includes = [f"-I{root / library / 'include'}" for library in LIBRARIES]
    source = "".join(f'#include "{header}"\n' for header in headers)
    unit = libclang.parse(source, ["-xc++", "-std=c++20", "-w", *includes, *flags])
    found = [
        declaration
        for cursor in unit.children()
        if cursor.kind == Kind.NAMESPACE and cursor.name == "lithe"
        for declaration in _declarations(cursor, "lithe")
    ]
    return [declaration for declaration in found if declaration.header in headers]
