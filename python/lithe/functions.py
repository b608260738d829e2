"""Tracing a Python function, and calling it."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import os
import sys
import threading
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from lithe import _arguments, _captures, _convert, _operators, _traps, nest
from lithe._loader import core
from lithe.control_flow import _flatten, _traced
from lithe.errors import ArgumentTypeError, Error, FailedPreconditionError, InvalidArgumentError
from lithe.scopes import _MODES, _PRECISIONS, ModeScope, PrecisionScope, Scope, _acts_on_host
from lithe.specs import Spec
from lithe.variables import Variable

# In the order of C++'s Backend.
_BACKENDS = ("default", "jit", "interpreter", "finite_interpreter")
# Each is tried in turn, so there are few.
_MOST_ROUTES = 16

InputSignature = Sequence[Any] | Mapping[str, Any] | Spec


class _Route(NamedTuple):
    """How the extension module serves one form of call by itself: see bindings/quick_calls.cc."""

    compiled: Any
    specs: tuple[Spec, ...]
    positional: nest.Tree
    keywords: nest.Tree
    defaults_tree: nest.Tree
    defaults: tuple[Any, ...]
    results: nest.Tree
    guards: tuple[Any, ...]


@dataclasses.dataclass(eq=False)
class _Trace:
    compiled: Any
    specs: tuple[Spec, ...]
    arguments: nest.Tree
    results: nest.Tree
    bindings: list[_captures.Binding]


class _BoundMethods(dict[Any, "Function"]):
    """An object's own functions. A copy of the object starts with none."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _BoundMethods, ()


_ALL: weakref.WeakSet[Function] = weakref.WeakSet()


def _renew_locks() -> None:
    for each in _ALL:
        each._lock, each._tracing = threading.RLock(), False


os.register_at_fork(after_in_child=_renew_locks)


class Function(core.FunctionBase):
    """A traced function, as `lithe.function` makes it. Any number of threads may call it.

    A call is one transaction: after an error no variable has changed. Called inside another trace, it becomes part of
    that.
    """

    def __init__(self, body: Any, input_signature: InputSignature | None, options: dict[str, Any]) -> None:
        if body is not None:
            functools.update_wrapper(self, body, updated=())
        self.input_signature = [input_signature] if isinstance(input_signature, Spec) else input_signature
        self._body = body
        self._options = options
        self._start()

    def _start(self) -> None:
        self._lock = threading.RLock()
        self._tracing = False
        self._traces: list[_Trace] = []
        self._routes: tuple[_Route, ...] = ()
        self._reasons: list[str] = []
        for cached in ("_parameters", "_declared"):
            vars(self).pop(cached, None)
        _ALL.add(self)

    @property
    def name(self) -> str:
        """Its name in messages."""
        return self._options["name"]

    @property
    def trace_count(self) -> int:
        """How often the body has been traced."""
        return len(self._traces)

    @property
    def compile_count(self) -> int:
        """How many of those traces have been compiled."""
        return sum(core.function_compile_count(trace.compiled) for trace in self._traces)

    @property
    def retrace_reasons(self) -> list[str]:
        """For each trace but the first, what differed: `argument "x": f32 to i32`."""
        return list(self._reasons)

    @property
    def signature(self) -> list[Spec]:
        """A spec for each leaf of the arguments. With no `input_signature`, this describes the latest trace."""
        return self._about(core.function_signature)

    @property
    def result_specs(self) -> list[Spec]:
        """A spec for each leaf of the results."""
        return self._about(core.function_results)

    @property
    def variables(self) -> list[Variable]:
        """Those that it reads or assigns, in order of first use."""
        return self._about(core.function_variables)

    @property
    def warnings(self) -> list[str]:
        """What the trace warned of."""
        return self._about(core.function_warnings)

    def ir_text(self) -> str:
        """The traced IR, for reading. Its form is not stable."""
        return core.function_ir(self._latest().compiled)

    def compile(self) -> None:
        """Compiles now, so that the first call does not."""
        core.compile(self._latest().compiled)

    def reset(self) -> None:
        """Forgets every trace, so that the body runs again and sees what its names mean by then."""
        if self._body is not None:
            with self._lock:
                self._traces, self._routes, self._reasons = [], (), []

    def _about(self, question: Callable[[Any], list[Any]]) -> list[Any]:
        return question(self._latest().compiled) if self._traces or self.input_signature is not None else []

    @functools.cached_property
    def _parameters(self) -> inspect.Signature:
        try:
            return inspect.signature(self._body)
        except (TypeError, ValueError):
            return inspect.signature(lambda *arg, **kwargs: None)

    @functools.cached_property
    def _declared(self) -> _arguments.Declared:
        return _arguments.Declared(self.name, self.input_signature, self._parameters)

    def _latest(self) -> _Trace:
        """The declared trace, made now if need be, or the latest."""
        with self._lock:
            if not self._traces and self.input_signature is not None:
                declared = self._declared
                self._traces = [self._trace(declared.specs, declared.tree, declared.for_body, None)]
            if not self._traces:
                raise FailedPreconditionError(
                    f"{self.name} has no trace until it is called; call it first, or give it an input_signature"
                )
            return self._traces[-1]

    def _trace(
        self, specs: Sequence[Spec], tree: nest.Tree, for_body: Callable[[Any], Any],
        inferred: _arguments.Inferred | None,
    ) -> _Trace:
        if self._tracing:
            raise FailedPreconditionError(
                f"{_traps.here()}: {self.name} cannot be called while its own body is being traced; for a recursion, "
                "write lithe.while_loop"
            )
        results: nest.Tree = None

        def run(leaves: list[Any]) -> list[Any]:
            nonlocal results
            for position in inferred.numbers if inferred else ():
                leaves[position] = _operators.number_argument(leaves[position])
            args, kwargs = for_body(nest.unflatten(tree, leaves))
            returned, results = _flatten(self._body(*args, **kwargs))
            return returned

        statics = inferred.statics if inferred else {}
        before = _captures.contents(self._body, statics)
        self._tracing = True
        _traps.forget()
        try:
            compiled = core.trace(specs, run, self._options, inferred is None)
        except (TypeError, ValueError, IndexError) as error:
            _traps.recover(error)
            raise
        finally:
            self._tracing = False
        variables = core.function_variables(compiled)
        bindings = _captures.find(self._body, statics, variables, before)
        return _Trace(compiled, tuple(specs), tree, results, bindings)

    def _retrace(self, arguments: _arguments.Inferred) -> _Trace:
        names = _arguments.leaf_names(arguments.tree)
        exact = [core.value_spec(leaf, name) for leaf, name in zip(arguments.leaves, names)]
        alike = [trace for trace in reversed(self._traces) if _arguments.same_tree(trace.arguments, arguments.tree)]
        relaxed, earlier = next(
            ((specs, trace) for trace in alike if (specs := core.relax(exact, trace.specs)) is not None),
            (exact, alike[0] if alike else None),
        )

        def for_body(values: dict[str, Any]) -> tuple[Any, Any]:
            bound = inspect.BoundArguments(self._parameters, values)  # type: ignore[arg-type]
            bound.apply_defaults()
            return bound.args, bound.kwargs

        trace = None
        if relaxed != exact:
            try:
                trace = self._trace(relaxed, arguments.tree, for_body, arguments)
            except Error:
                pass  # The body may need a static size that relaxing took away.
        trace = trace or self._trace(exact, arguments.tree, for_body, arguments)
        if earlier:
            self._reasons.append(core.describe_change(earlier.specs, exact))
        elif self._traces:
            self._reasons.append("the form of the arguments, or one that is not an array or a number")
        self._traces = [*self._traces, trace]
        return trace

    def _specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[_Trace, _arguments.Inferred]:
        if self._options["distributed"]:
            raise InvalidArgumentError("a distributed function needs an input_signature, so that all ranks agree")
        try:
            bound = self._parameters.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentTypeError(f"{self.name}: {error}") from None
        # A default that the body needs as a Python number, such as an axis, stays one.
        choices = [_arguments.Inferred(bound, with_defaults=True)]
        if choices[0].has_traced_defaults:
            choices.append(_arguments.Inferred(bound, with_defaults=False))
        with self._lock:
            for arguments in choices:
                for trace in self._traces:
                    if _arguments.same_tree(trace.arguments, arguments.tree):
                        if core.serves(trace.compiled, arguments.leaves):
                            return trace, arguments
            if len(choices) > 1:
                try:
                    return self._retrace(choices[0]), choices[0]
                except (Error, TypeError):
                    pass
            return self._retrace(choices[-1]), choices[-1]

    def _check_bindings(self, trace: _Trace) -> None:
        kept, changed = _captures.recheck(trace.bindings)
        if changed is not None:
            if isinstance(changed.value, Variable):
                fix = f"To change its value, write {changed.label}.assign(value)"
            else:
                fix = "Pass what changes as an argument, or keep it in a lithe.Variable"
            label = changed.label.replace(".<a weight>", "").replace("._named[", "[")
            what = f"a part of `{label}`" if "<a weight>" in changed.label else f"`{label}`"
            raise FailedPreconditionError(
                f"{_traps.here()}: {what} was rebound after {self.name} was traced, and the trace still "
                f"uses the old one. {fix}; to trace again, call {self.name}.reset()"
            )
        if [id(each.value) for each in kept] != [id(each.value) for each in trace.bindings]:
            trace.bindings, self._routes = kept, ()

    def _add_route(self, trace: _Trace, form: _arguments.Form) -> None:
        for route in self._routes:
            if route.compiled is trace.compiled and all(map(_arguments.same_tree, route[2:4], form[:2])):
                return
        guards = tuple(part for binding in trace.bindings for part in binding[:3])
        self._routes = (_Route(trace.compiled, trace.specs, *form, trace.results, guards), *self._routes)[:_MOST_ROUTES]

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        """A call that no route serves."""
        kwargs = kwargs or {}
        if not _acts_on_host(args, kwargs):
            return self._inline(args, kwargs)
        if self.input_signature is None:
            trace, inferred = self._specialise(args, kwargs)
            self._check_bindings(trace)
            self._add_route(trace, inferred.form(args, kwargs))
            return nest.unflatten(trace.results, core.call(trace.compiled, inferred.leaves))
        try:
            trace, values = self._prepare(args, kwargs)
        except Exception as error:
            if self._options["distributed"]:
                # The other ranks are in the call, and must hear of it.
                core.run_together(functools.partial(_raise, error))
            raise
        return nest.unflatten(trace.results, core.call(trace.compiled, values))

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[_Trace, list[Any]]:
        trace = self._latest()
        leaves, form = self._declared.match(args, kwargs)
        values = [
            _convert.labelled(f'{self.name}: argument "{spec.name}"', leaf, spec)
            for leaf, spec in zip(leaves, trace.specs)
        ]
        self._check_bindings(trace)
        if form is not None:
            self._add_route(trace, form)
        return trace, values

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.input_signature is None:
            mode = _MODES[self._options["mode"] or core.current_mode()]
            with Scope(self.name), ModeScope(mode), PrecisionScope(_PRECISIONS[self._options["precision"]]):
                return self._body(*args, **kwargs)
        trace = self._latest()
        self._check_bindings(trace)
        leaves = [_traced(leaf, spec) for leaf, spec in zip(self._declared.match(args, kwargs)[0], trace.specs)]
        return nest.unflatten(trace.results, core.apply(trace.compiled, leaves))

    def __get__(self, instance: Any, owner: type | None = None) -> Function:
        """On a method: each object has its own traces."""
        if instance is None or not isinstance(self._body, types.FunctionType):
            return self
        try:
            bound = instance.__dict__["_lithe_functions"][self]
            if bound._body.__self__ is instance:
                return bound
            del instance.__dict__["_lithe_functions"]
        except KeyError:
            pass
        except AttributeError:
            raise ArgumentTypeError(f"{self.name} is a lithe.function, so its class needs a __dict__") from None
        bound = Function(types.MethodType(self._body, instance), self.input_signature, self._options)
        return vars(instance).setdefault("_lithe_functions", _BoundMethods()).setdefault(self, bound)

    def __reduce__(self) -> Any:
        """By name, as Python's functions are. Another process traces and compiles for itself."""
        if self._body is None:
            raise ArgumentTypeError("a loaded function cannot be pickled; pass the path, and load it there")
        found: Any = sys.modules.get(self.__module__)
        for part in getattr(self, "__qualname__", "<").split("."):
            found = getattr(found, part, None)
        if found is self:
            return self.__qualname__  # type: ignore[attr-defined]
        if isinstance(found, Function) and isinstance(self._body, types.MethodType):
            return getattr, (self._body.__self__, self._body.__name__)
        return Function, (self._body, self.input_signature, self._options)

    def __repr__(self) -> str:
        if not self._traces:
            return f"<lithe.Function {self.name}, not traced yet>"
        arguments = ", ".join(f"{spec.name}: {spec}" for spec in self.signature)
        return f"<lithe.Function {self.name}({arguments}) -> ({', '.join(map(str, self.result_specs))})>"


def _raise(error: Exception) -> None:
    raise error


def _compiled_of(function: Any) -> Any:
    """For the extension module."""
    if not isinstance(function, Function):
        raise ArgumentTypeError(f"expected a function with @lithe.function, got {type(function).__name__}")
    trace = function._latest()
    function._check_bindings(trace)
    return trace.compiled


def _from_compiled(compiled: Any) -> Function:
    """For the extension module: a function with no Python body, which returns None, one result or a tuple."""
    specs = core.function_signature(compiled)
    made = Function(None, specs, {"name": core.function_name(compiled) or "function", "distributed": False})
    count = len(core.function_results(compiled))
    results = nest.flatten(None if count == 0 else 0 if count == 1 else (0,) * count)[1]
    made._traces = [_Trace(compiled, made._declared.specs, made._declared.tree, results, [])]
    return made
