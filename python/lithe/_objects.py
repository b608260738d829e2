"""What generated classes and functions are built on, and what bindings/objects.cc and thunks.cc call."""

from __future__ import annotations

import functools
import inspect
import numbers
import os
import re
import reprlib
import sys
import typing
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import numpy

from lithe import errors
from lithe._loader import core, generated

_T = TypeVar("_T")
_GENERATED = "lithe._generated."

call = generated.call
_signature = functools.cache(inspect.signature)

# The Python object of each C++ Stateful that has one, by its address.
_by_address: weakref.WeakValueDictionary[int, Object] = weakref.WeakValueDictionary()


def is_generated(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith(_GENERATED)


class Object:
    """Holds a C++ object."""

    # The virtual methods that C++ looks for in a subclass.
    _overridable: ClassVar[tuple[str, ...]] = ()
    _handle: Any = None
    # What the C++ object refers to, or is a part of.
    _kept: Any = ()
    # The constructor's arguments, for the repr.
    _shown = ""
    # A function that makes another, and its arguments.
    _recipe: tuple[Callable[..., Any], tuple[Any, ...]] | None = None

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        self = object.__new__(cls)
        if cls.__module__.startswith("lithe."):
            shown = [*map(_short, args), *(f"{name}={_short(value)}" for name, value in kwargs.items())]
            vars(self)["_shown"] = ", ".join(shown)
        return self

    @property
    def _made_in_python(self) -> bool:
        return "_shown" in vars(self)

    def _construct(self, key: str, *arguments: Any) -> None:
        if self._handle is not None:
            raise errors.FailedPreconditionError(f"this {type(self).__name__} has been initialised already")
        handle, kept = call(key, *arguments)
        self._hold(handle, kept)
        vars(self)["_recipe"] = _reconstruct, (type(self), key, arguments)
        handle.link(self, [name for name in self._overridable if not is_generated(getattr(type(self), name))])

    def _hold(self, handle: Any, kept: list[Any]) -> None:
        vars(self).update(_handle=handle, _kept=kept)
        if handle.address:
            _by_address[handle.address] = self

    def _ready(self) -> Any:
        """The handle, as C++ is about to use the object."""
        if self._handle is None:
            name = type(self).__name__
            raise errors.FailedPreconditionError(
                f"this {name} is not initialised: call super().__init__() first in {name}.__init__")
        return self._handle

    def _refer(self, result: _T, *parts: Any) -> _T:
        """For a method after which this object refers to `parts`."""
        self._kept.extend(parts)
        return result

    def _lend(self, result: _T) -> _T:
        """For a method that gives parts of this object. One that does not own itself keeps the whole alive."""
        for part in result if isinstance(result, list) else [result]:
            if isinstance(part, Object) and not part._handle.owns and not part._kept:
                part._kept.append(self)
        return result

    def __reduce__(self) -> str | tuple[Any, ...]:
        from lithe import _copies

        return _copies.reduce(self)

    def __setstate__(self, state: Any) -> None:
        from lithe import _copies

        _copies.restore(self, *state)

    def __copy__(self) -> NoReturn:
        raise errors.ArgumentTypeError(f"a {type(self).__name__} has no shallow copy; use copy.deepcopy")

    def __repr__(self) -> str:
        cls = type(self)
        if self._handle is not None and hasattr(cls, "to_string"):
            return f"{cls.__name__}({cls.to_string(self)})"
        return f"{cls.__name__}({self._shown})"


def _reconstruct(cls: type[Object], key: str, arguments: tuple[Any, ...]) -> Object:
    """Runs the C++ constructor, and no `__init__`."""
    made = object.__new__(cls)
    made._construct(key, *arguments)
    return made


def repeatable(key: str, *arguments: Any) -> Any:
    """Calls a function that makes a function, or a struct with some, such that the result can be pickled."""
    made = call(key, *arguments)
    for position, part in enumerate(made) if isinstance(made, tuple) else [(None, made)]:
        if isinstance(part, NativeFunction):
            part._recipe = _repeat, (key, arguments, position)
    return made


def _repeat(key: str, arguments: tuple[Any, ...], position: int | None) -> Any:
    made = repeatable(key, *arguments)
    return made if position is None else made[position]


def axes_or_axis(axes: Any, axis: Any, *default: Any) -> Any:
    """The value of `axes`, which NumPy calls `axis`."""
    if axis is not None and axes is not None and [axes] != list(default):
        raise errors.ArgumentTypeError("give `axes` or `axis`, and not both")
    if axis is None and axes is None and not default:
        raise errors.ArgumentTypeError("the argument `axes` is missing")
    return axes if axis is None else axis


def _short(value: object) -> str:
    if isinstance(value, Object):
        return f"{type(value).__name__}({value._shown})"
    return getattr(value, "__name__", None) or reprlib.repr(value)


def no_constructor(self: Object, *args: Any, **kwargs: Any) -> None:
    raise errors.ArgumentTypeError(f"only Lithe makes a {type(self).__name__}")


class Options(dict[str, Any]):
    """Stands for TypedDict at run time, where that would slow the import."""

    def __init_subclass__(cls, total: bool) -> None:
        super().__init_subclass__()


class NativeFunction(Object):
    """A function that C++ made, such as an initialiser or a schedule."""

    def __call__(self, *arguments: Any) -> Any:
        return self._handle.call(*arguments)

    def __repr__(self) -> str:
        return "<function of Lithe's>"


def overloaded(declared: Callable[..., Any]) -> Callable[..., Any]:
    """Calls the first overload of `declared` that takes the arguments."""
    forms = [getattr(form, "__func__", form) for form in typing.get_overloads(declared)]

    @functools.wraps(declared)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        misfits: list[Exception] = []
        refusals: list[Exception] = []
        for form in forms:
            try:
                _signature(form).bind(*args, **kwargs)
            except TypeError as misfit:
                misfits.append(misfit)
                continue
            try:
                return form(*args, **kwargs)
            except errors.Error as refusal:
                if vars(refusal).get("_refused_by") is not form.__code__:
                    raise
                refusals.append(refusal)
        if len(refusals) == 1:
            raise refusals[0]
        reasons = dict.fromkeys(str(error) for error in refusals or misfits)
        raise errors.ArgumentTypeError(
            f"no form of {declared.__qualname__} takes these arguments:\n  " + "\n  ".join(reasons))

    return dispatch


def _writing_back(base: type, methods: str) -> type:
    def writing(name: str) -> Callable[..., Any]:
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = getattr(base, name)(self, *args, **kwargs)
            setattr(self._owner, self._field, self)
            return result

        return method

    members = {name: writing(name) for name in [*methods.split(), "__setitem__", "__delitem__", "clear", "pop"]}
    return type(base.__name__, (base,), {**members, "__reduce_ex__": lambda self, _: (base, (base(self),))})


_WRITING_BACK: dict[type, type] = {
    list: _writing_back(list, "append extend insert remove reverse sort"),
    dict: _writing_back(dict, "popitem setdefault update"),
}


def writing_back(owner: Object, field: str, copy: _T) -> _T:
    """The copy of a field's list or dict, such that a change to it reaches the field."""
    tracked = _WRITING_BACK[type(copy)](copy)
    tracked._owner, tracked._field = owner, field
    return typing.cast(_T, tracked)


# ---- For C++.


def _lookup(cpp_name: str) -> Any:
    """The public class for a name such as "lithe::nn::Dense", or None."""
    package, *path = cpp_name.split("::")
    found: Any = sys.modules["lithe"] if package == "lithe" else None
    for name in path:
        found = getattr(found, name, None)
    return found


def wrap(handle: Any, actual: str, declared: str) -> Object:
    known = _by_address.get(handle.address)
    if known is not None:
        return known
    made: Object = object.__new__(_lookup(actual) or _lookup(declared) or NativeFunction)
    made._hold(handle, [])
    return made


def handle_of(value: object) -> Any:
    return value._ready() if isinstance(value, Object) else value


def public_name(cpp_name: str) -> str:
    return "a " + cpp_name.replace("::", ".")


def describe(value: object) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__}: add () to make one"
    if isinstance(value, core.ExprBase | core.SizeExprBase):
        return (f"{value!r}, which is not known until the call. A number that is an argument is traced too; for a "
                "constant, use a closure")
    return "None" if value is None else f"{type(value).__name__} {reprlib.repr(value)}"


def instantiate(cpp_name: str, value: Any) -> Any:
    cls = _lookup(cpp_name)
    if cls is None:  # The package is still being imported, and this is a constant.
        return value
    return cls(**value) if isinstance(value, dict) else cls(value)


def refuse_fields(cpp_name: str, fields: list[str], unknown: dict[str, Any], count: int) -> NoReturn:
    found = f"no field {next(iter(unknown))!r}" if unknown else f"fewer than {count} fields"
    raise errors.ArgumentTypeError(f"{cpp_name.split('::')[-1]} has {found}. Its fields are {', '.join(fields)}")


def blame(error: errors.Error, argument: str) -> None:
    """Says in `error` which argument of which function did not convert."""
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name == "_construct":
        frame = frame.f_back
    path, cause = vars(error).get("_blamed", ((), str(error)))
    if re.fullmatch(r"expected a lithe\.Dataset, got (tuple|list|dict|ndarray|\w*Tensor)", cause):
        cause += '; make one with lithe.Dataset.from_tensors({"x": x, "label": y})'
    path = (argument, *path) if argument else path
    vars(error).update(_blamed=(path, cause), _refused_by=frame.f_code)
    function = frame.f_code.co_qualname.removesuffix(".__init__")
    error.args = (f"{function}: {'.'.join(path)}: {cause}" if path else f"{function}: {cause}",)


def host_number(value: object) -> bool | int | float | None:
    if isinstance(value, numpy.ndarray | sys.modules["lithe"].Tensor) and numpy.ndim(value) == 0:
        value = numpy.asarray(value).item()
    if isinstance(value, bool | numpy.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else None


def encoded(value: Any) -> bytes | None:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    return os.fsencode(value) if isinstance(value, str | os.PathLike) else None


def key_of(function: Any) -> str:
    return f"lithe.{function.__name__}" if is_generated(function) and hasattr(function, "__name__") else ""


def weakly(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Something that keeps `function` alive, and a proxy that calls it until that has gone."""
    keeper = functools.partial(function)
    return keeper, weakref.proxy(keeper)


def spreading(function: Callable[..., _T]) -> Callable[[list[Any]], _T]:
    return lambda arguments: function(*arguments)


def override(owner: Object | None, method: str) -> Any:
    if owner is None:
        raise errors.FailedPreconditionError(f"{method} was called on an object that Python has deleted")
    return getattr(owner, method)


def refuse_abstract(owner: Object, method: str) -> NoReturn:
    raise errors.UnimplementedError(f"{type(owner).__name__} must define the method {method}")
