"""The little of libclang's C API that reading declarations needs."""

from __future__ import annotations

import ctypes
import enum
import functools
import pathlib
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any

_LIBRARY = ctypes.CDLL("libclang-22.so.1")


class Kind(enum.IntEnum):
    STRUCT = 2
    CLASS = 4
    ENUM = 5
    FIELD = 6
    ENUM_CONSTANT = 7
    FUNCTION = 8
    VARIABLE = 9
    PARAMETER = 10
    METHOD = 21
    NAMESPACE = 22
    CONSTRUCTOR = 24
    FUNCTION_TEMPLATE = 30
    CLASS_TEMPLATE = 31
    USING = 35
    ALIAS = 36
    BASE = 44


class Access(enum.IntEnum):
    NONE = 0
    PUBLIC = 1
    PROTECTED = 2
    PRIVATE = 3


class _String(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("flags", c_uint)]


class _Type(ctypes.Structure):
    _fields_ = [("kind", c_int), ("data", c_void_p * 2)]


class _Location(ctypes.Structure):
    _fields_ = [("pointers", c_void_p * 2), ("number", c_uint)]


class _Range(ctypes.Structure):
    _fields_ = [("pointers", c_void_p * 2), ("begin", c_uint), ("end", c_uint)]


class _Unsaved(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("contents", c_char_p), ("length", ctypes.c_ulong)]


def _call(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_LIBRARY, f"clang_{name}")
    function.restype = result
    return function(*arguments)


def _text(name: str, *arguments: Any) -> str:
    string = _call(name, _String, *arguments)
    text = _call("getCString", c_char_p, string) or b""
    _call("disposeString", None, string)
    return str(text.decode())


def _spelling(type_: _Type) -> str:
    return _text("getTypeSpelling", _call("getCanonicalType", _Type, type_))


@functools.cache
def _source(path: str) -> bytes:
    return pathlib.Path(path).read_bytes()


class Cursor(ctypes.Structure):
    """A declaration."""

    _fields_ = [("kind", c_int), ("extra", c_int), ("data", c_void_p * 3)]
    kind: int

    @property
    def name(self) -> str:
        return _text("getCursorSpelling", self)

    @property
    def access(self) -> Access:
        return Access(_call("getCXXAccessSpecifier", c_int, self))

    @property
    def type(self) -> str:
        """With no aliases."""
        return _spelling(_call("getCursorType", _Type, self))

    @property
    def result_type(self) -> str:
        return _spelling(_call("getCursorResultType", _Type, self))

    @property
    def file(self) -> str:
        return self._place("getRangeStart")[0]

    def holds(self, question: str) -> bool:
        """Asks `clang_<question>`, such as "CXXMethod_isConst"."""
        return bool(_call(question, c_uint, self))

    def source(self) -> tuple[str, str, str]:
        """The text of the file before the declaration, in it, and after it."""
        (file, start), (_, end) = self._place("getRangeStart"), self._place("getRangeEnd")
        text = _source(file)
        return text[:start].decode(), text[start:end].decode(), text[end:].decode()

    def parameters(self) -> list[Cursor]:
        count = _call("Cursor_getNumArguments", c_int, self)
        return [_call("Cursor_getArgument", Cursor, self, index) for index in range(count)]

    def children(self) -> list[Cursor]:
        return _visit("visitChildren", self, Cursor, c_void_p)

    def members_of_type(self) -> list[Cursor]:
        """The bases and methods of the class that it names, even if a template made that class."""
        type_ = _call("getCanonicalType", _Type, _call("getCursorType", _Type, self))
        return _visit("visitCXXBaseClasses", type_, c_void_p) + _visit("visitCXXMethods", type_, c_void_p)

    def _place(self, end: str) -> tuple[str, int]:
        location = _call(end, _Location, _call("getCursorExtent", _Range, self))
        file, offset = c_void_p(), c_uint()
        _call("getExpansionLocation", None, location, byref(file), None, None, byref(offset))
        return _text("getFileName", file), offset.value


def _visit(name: str, parent: Any, *more_parameters: Any) -> list[Cursor]:
    found: list[Cursor] = []

    def note(cursor: Cursor, *_: Any) -> int:
        found.append(Cursor.from_buffer_copy(cursor))
        return 1  # Goes on to the next.

    _call(name, c_uint, parent, ctypes.CFUNCTYPE(c_int, Cursor, *more_parameters)(note), None)
    return found


def parse(source: str, flags: Sequence[str]) -> Cursor:
    """The translation unit of `source`. An error in it raises SyntaxError."""
    arguments = (c_char_p * len(flags))(*(flag.encode() for flag in flags))
    file = _Unsaved(b"headers.cc", source.encode(), len(source.encode()))
    index = c_void_p(_call("createIndex", c_void_p, 0, 0))
    unit = c_void_p(_call("parseTranslationUnit", c_void_p, index, file.name, arguments, len(flags), byref(file), 1, 0))
    if not unit:
        raise SyntaxError("libclang cannot parse the headers")
    for number in range(_call("getNumDiagnostics", c_uint, unit)):
        diagnostic = c_void_p(_call("getDiagnostic", c_void_p, unit, number))
        if _call("getDiagnosticSeverity", c_int, diagnostic) >= 3:
            raise SyntaxError(_text("formatDiagnostic", diagnostic, 1))
    cursor: Cursor = _call("getTranslationUnitCursor", Cursor, unit)
    return cursor
