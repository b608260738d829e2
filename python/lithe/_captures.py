"""Finds what a traced body took from outside, so that a call can notice when one of those names is bound anew.

A trace holds variables and constants, and not the names that led to them. The search follows the names in the user's
code from the body's closure, globals and arguments.
"""

import dis
import functools
import sys
import sysconfig
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lithe import _objects, dtypes
from lithe._loader import core

_MISSING = object()
_PLAIN = (int, float, str, type(None), np.generic, np.dtype, type(dtypes.bfloat16))
_FUNCTIONS = (types.FunctionType, types.MethodType, functools.partial, _objects.NativeFunction)
# Longer containers hold data, and not parts of a model.
_MOST_ITEMS = 4096
# So do those whose first items lead to no variable or object of Lithe's.
_SAMPLE = 32
_MOST_CONSTANTS = 16
_DEEPEST = 64
_BOOKKEEPING = ("_kept", "_lithe_functions", "_recipe")


class Binding(NamedTuple):
    """`holder[key]`, or the attribute `key` of `holder`, was `value` at the end of the trace.

    The key `...` stands for the length of a list.
    """

    holder: Any
    key: Any
    value: Any
    label: str
    # Whether it is a global or an enclosing function's variable.
    is_name: bool

    def now(self) -> Any:
        """What is there today."""
        if self.key is ... and isinstance(self.holder, list):
            return len(self.holder)
        try:
            return self.holder[self.key] if isinstance(self.holder, dict | list) else getattr(self.holder, self.key)
        except (LookupError, AttributeError, ValueError):
            return _MISSING


def recheck(bindings: Iterable[Binding]) -> tuple[list[Binding], Binding | None]:
    """The bindings that are still worth watching, and the first whose change would change the trace."""
    kept = []
    for binding in bindings:
        now, then = binding.now(), binding.value
        constant = _is_constant(then)
        if now is then or (type(now) is type(then) and _equal(now, then)):
            kept.append(binding._replace(value=now))
        # A name that only lets go of its object says nothing about the function.
        elif not binding.is_name or not (now is _MISSING or (now is None and not constant)):
            return [], binding
    return kept, None


def _equal(lhs: Any, rhs: Any) -> bool:
    if isinstance(lhs, types.FunctionType):
        # As when a notebook's cell runs again.
        plain = not (lhs.__closure__ or lhs.__kwdefaults__ or rhs.__kwdefaults__)
        same = lhs.__code__ == rhs.__code__ and lhs.__globals__ is rhs.__globals__
        return plain and same and _equal(rhs.__defaults__ or (), lhs.__defaults__ or ())
    if isinstance(lhs, np.ndarray | core.TensorBase):
        return lhs.dtype == rhs.dtype and np.array_equal(lhs, rhs)  # type: ignore[arg-type, union-attr]
    if isinstance(lhs, tuple):
        return len(lhs) == len(rhs) and all(type(a) is type(b) and _equal(a, b) for a, b in zip(lhs, rhs))
    return isinstance(lhs, _PLAIN) and bool(lhs == rhs)


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value[:_MOST_ITEMS]))
    is_traced = isinstance(value, core.VariableBase | core.ExprBase | core.SizeExprBase)
    return isinstance(value, _PLAIN) or (hasattr(type(value), "__dlpack__") and not is_traced)


class _Names(NamedTuple):
    globals: set[str]
    attributes: set[str]
    # What the code assigns, such as a counter, is its own business.
    assigned: set[str]
    # The names and attributes that it loops over.
    iterated: set[str]


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> _Names:
    names = _Names(set(), {each for each in code.co_consts if isinstance(each, str)}, set(), set())
    loaded = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "GET_ITER":
            names.iterated.add(loaded)
        elif instruction.opname.startswith("LOAD_") and isinstance(instruction.argval, str):
            loaded = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.globals.add(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            names.attributes.add(instruction.argval)
        elif instruction.opname in ("STORE_GLOBAL", "STORE_ATTR"):
            names.assigned.add(instruction.argval)
        elif instruction.opname == "STORE_DEREF" and instruction.argval in code.co_freevars:
            names.assigned.add(instruction.argval)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            for ours, theirs in zip(names, _names_in(inner)):
                ours |= theirs
    return names


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")


# A shallow copy of each list and dict, beside the original, by its id.
Contents = dict[int, tuple[Any, Any]]


class _Search:
    def __init__(self, body: Any, variables: Iterable[Any], before: Contents | None) -> None:
        # An installed package is the user's own if the body comes from it.
        self.package = (getattr(body, "__module__", None) or "").partition(".")[0]
        self.variables = {id(variable) for variable in variables}
        self.attributes = {"__call__", "forward"}
        self.assigned: set[str] = set()
        self.iterated: set[str] = set()
        self.before = before
        # How often it has met a variable or an object of Lithe's.
        self.states = 0
        self.contents: Contents = {}
        self.seen: dict[int, bool] = {}
        self.bindings: list[Binding] = []

    def is_users(self, module: str | None, file: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package == "lithe" or file is None:
            return False
        return package == self.package or not (file.startswith(_library_folders()) or "-packages/" in file)

    def follow(self, binding: Binding, depth: int, is_read: bool) -> bool:
        """Watches a binding if the trace may depend on it, and says whether it does."""
        value = binding.value
        is_read = is_read and binding.key not in self.assigned
        if _is_constant(value):
            matters = is_read
        else:
            matters = self.visit(value, binding.label, depth + 1)
            matters |= is_read and (isinstance(value, _FUNCTIONS) or self.is_table(value))
        if matters:
            self.bindings.append(binding)
            is_looped_over = isinstance(value, list) and binding.label.rpartition(".")[2] in self.iterated
            if is_looped_over and not self.is_record(value):
                self.bindings.append(Binding(value, ..., len(value), f"len({binding.label})", False))
        return matters

    def is_record(self, container: Any) -> bool:
        """Whether the trace has changed a list or dict, which is then the code's own business."""
        if self.before is None or len(container) > _MOST_ITEMS:
            return False
        if id(container) not in self.before:
            return True
        old = self.before[id(container)][1]
        keys = container if isinstance(container, dict) else range(len(container))
        return len(old) != len(container) or any(
            (old.get(key, _MISSING) if isinstance(old, dict) else old[key]) is not container[key] for key in keys
        )

    def is_table(self, value: Any) -> bool:
        """Whether it is a list or dict of constants, going by its first."""
        if not isinstance(value, dict | list) or not value or self.is_record(value):
            return False
        first = next(iter(value.values() if isinstance(value, dict) else value))
        return _is_constant(first) or (isinstance(first, list) and _is_constant(tuple(first[:1])))

    def visit(self, value: Any, label: str, depth: int = 0) -> bool:
        """Whether the trace may depend on something in `value`."""
        self.states += issubclass(type(value), core.VariableBase | core.FunctionBase | _objects.Object)
        if isinstance(value, core.VariableBase):
            return id(value) in self.variables
        if id(value) not in self.seen and depth < _DEEPEST and not _is_constant(value):
            self.seen[id(value)] = False
            self.seen[id(value)] = self.open(value, label, depth)
        return self.seen.get(id(value), False)

    def open(self, value: Any, label: str, depth: int) -> bool:
        if isinstance(value, core.FunctionBase):
            self.visit(vars(value)["_body"], label, depth + 1)
            return True
        if isinstance(value, types.FunctionType):
            return self.open_function(value, depth)
        if isinstance(value, types.MethodType):
            return self.visit(value.__func__, label, depth) | self.visit(value.__self__, "self", depth)
        if isinstance(value, functools.partial):
            return any([self.visit(part, label, depth) for part in (value.func, value.args, value.keywords)])
        found = isinstance(value, dict | list | tuple) and self.open_container(value, label, depth)
        return self.open_object(value, label, depth) or found

    def open_container(self, value: Any, label: str, depth: int) -> bool:
        if len(value) > _MOST_ITEMS:
            return False
        is_record = isinstance(value, tuple) or self.is_record(value)
        if self.before is None and not isinstance(value, tuple):
            self.contents[id(value)] = value, dict(value) if isinstance(value, dict) else list(value)

        def follow_all(items: list[tuple[Any, Any]], are_read: bool) -> bool:
            bindings = [Binding(value, key, item, f"{label}[{key!r}]", False) for key, item in items]
            if isinstance(value, tuple):
                return any([self.visit(each.value, each.label, depth + 1) for each in bindings])
            return any([self.follow(each, depth, are_read and not is_record) for each in bindings])

        items = list(value.items() if isinstance(value, dict) else enumerate(value))
        if isinstance(value, dict):
            found = follow_all([item for item in items if item[0] in self.attributes], True)
            items = [item for item in items if item[0] not in self.attributes]
        elif len(value) <= _MOST_CONSTANTS:
            return follow_all(items, True)
        else:
            found = False
        watched, states = len(self.bindings), self.states
        found |= follow_all(items[:_SAMPLE], False)
        if len(items) > _SAMPLE and self.states == states:
            # It holds data, and each call would pay for watching that.
            del self.bindings[watched:]
            return found
        return follow_all(items[_SAMPLE:], False) or found

    def open_function(self, function: Any, depth: int) -> bool:
        code = function.__code__
        found = "__wrapped__" in vars(function) and self.visit(function.__wrapped__, "", depth + 1)
        if not self.is_users(function.__globals__.get("__name__"), code.co_filename):
            return found
        names = _names_in(code)
        self.attributes |= names.attributes
        self.assigned |= names.assigned
        self.iterated |= names.iterated
        places = [(function.__globals__, name, name) for name in sorted(names.globals)]
        places += [(cell, "cell_contents", name) for name, cell in zip(code.co_freevars, function.__closure__ or ())]
        for holder, key, name in places:
            binding = Binding(holder, key, None, name, True)
            if binding.now() is not _MISSING:
                found |= self.follow(binding._replace(value=binding.now()), depth, name not in self.assigned)
        return any([self.visit(default, "a default", depth + 1) for default in function.__defaults__ or ()]) or found

    def open_object(self, value: Any, label: str, depth: int) -> bool:
        if isinstance(value, types.ModuleType):
            classes, own = [], self.is_users(value.__name__, vars(value).get("__file__"))
        else:
            classes = [
                each for each in (value if isinstance(value, type) else type(value)).__mro__
                if each.__module__ == "__main__"
                or self.is_users(each.__module__, getattr(sys.modules.get(each.__module__), "__file__", None))
            ]
            own = bool(classes) or type(value).__name__ in ("SimpleNamespace", "Namespace")
        of_lithe = any(each.__module__.partition(".")[0] == "lithe" for each in type(value).__mro__)
        if not own and not of_lithe:
            return False
        fields = getattr(value, "__dict__", None) if not isinstance(value, core.TensorBase | type) else None
        found = of_lithe and "_handle" in (fields or ())
        for name, field in list((fields or {}).items()):
            is_read = own and name in self.attributes
            if is_read or (of_lithe and name not in _BOOKKEEPING) or isinstance(field, core.VariableBase):
                found |= self.follow(Binding(fields, name, field, f"{label}.{name}", False), depth, is_read)
        for each in classes:
            for name in sorted(self.attributes & vars(each).keys() - {"__init__"}):
                member = vars(each)[name]
                if isinstance(member, property | staticmethod | classmethod):
                    member = member.fget if isinstance(member, property) else member.__func__
                if isinstance(member, types.FunctionType | core.FunctionBase):
                    self.visit(member, label, depth + 1)
                elif name not in (fields or ()):
                    binding = Binding(value, name, None, f"{label}.{name}", False)
                    if isinstance(member, types.MemberDescriptorType) or binding.now() is member:
                        found |= self.follow(binding._replace(value=binding.now()), depth, True)
        return found

    def run(self, body: Any, arguments: dict[str, Any]) -> None:
        known = None
        # Each method that is found may name more attributes.
        while known != (known := len(self.attributes) + len(self.assigned) + len(self.iterated)):
            self.seen, self.bindings = {}, []
            self.visit(body, "self")
            for name, argument in arguments.items():
                self.visit(argument, name)


def contents(body: Any, arguments: dict[str, Any]) -> Contents:
    """What the lists and dicts that `body` can reach hold before it is traced."""
    search = _Search(body, (), None)
    search.run(body, arguments)
    return search.contents


def find(body: Any, arguments: dict[str, Any], variables: Iterable[Any], before: Contents) -> list[Binding]:
    """The bindings that a trace of `body` relies on. `arguments` are those that were not traced."""
    search = _Search(body, variables, before)
    search.run(body, arguments)
    return search.bindings
