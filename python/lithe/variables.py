"""State that lasts from call to call."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from lithe import _bfloat16, _convert, _operators, _traps
from lithe._loader import core
from lithe.dtypes import dtype_name
from lithe.errors import ArgumentTypeError
from lithe.exprs import Expr
from lithe.scopes import _acts_on_host
from lithe.tensors import Tensor, _Dense
from lithe.typing import DTypeLike, Operand, TensorLike

# The one Python object of each variable, by its id.
_LIVE: weakref.WeakValueDictionary[int, Variable] = weakref.WeakValueDictionary()
_unnamed = itertools.count()


def _delegate(name: str) -> Any:
    return lambda self, *args: getattr(self._value(), name)(*args)


class Variable(_operators.Operators, _Dense, core.VariableBase):
    """A named tensor of fixed type and shape: `Variable("w", values)`, or `Variable(values)`.

    Inside a trace it is an operand, whose value is the one last assigned. Outside one it acts as a copy of its value.
    Only float variables can be trainable.
    """

    # `_owner` is the module that names it. It is not set on a variable that C++ made, and so has named.
    __slots__ = ("__weakref__", "_owner")
    _owner: weakref.ref[Any] | None

    def __new__(
        cls, *args: Any, name: str | None = None, initial_value: TensorLike = None, trainable: bool = True,
        dtype: DTypeLike | None = None,
    ) -> Variable:
        names = [each for each in (*args, name) if isinstance(each, str)]
        values = [each for each in (*args, initial_value) if each is not None and not isinstance(each, str)]
        if len(names) > 1 or len(values) != 1:
            raise ArgumentTypeError('a variable takes a name and one initial value: Variable("w", values)')
        value = Tensor(values[0], dtype)
        name = names[0] if names and names[0] else f"variable_{next(_unnamed)}"
        made: Variable = core.variable(name, value, bool(trainable))
        made._owner = None
        return made

    @property
    def name(self) -> str:
        """Its name in checkpoints, exports and messages."""
        return core.variable_name(self)

    def set_name(self, name: str) -> None:
        """Renames it. Do so before any function uses it."""
        core.variable_set_name(self, name)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return core.variable_dtype(self)

    @property
    def shape(self) -> tuple[int, ...]:
        """The dims."""
        return core.variable_shape(self)

    @property
    def id(self) -> int:
        """Unique in the process, and larger for a variable that was made later."""
        return core.variable_id(self)

    @property
    def trainable(self) -> bool:
        """Whether optimisers update it. A function whose trace depended on this refuses to run once it changes."""
        return core.variable_trainable(self)

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.set_trainable(trainable)

    def set_trainable(self, trainable: bool) -> None:
        """Freezes or thaws it."""
        core.variable_set_trainable(self, bool(trainable))

    @property
    def row_wise(self) -> bool:
        """Whether Adam and AdamW update only the rows of this table that a step looks up, as with `sparse=True`."""
        return core.variable_row_wise(self)

    @row_wise.setter
    def row_wise(self, row_wise: bool) -> None:
        self.set_row_wise(row_wise)

    def set_row_wise(self, row_wise: bool) -> None:
        """It holds for the steps that are traced afterwards."""
        core.variable_set_row_wise(self, bool(row_wise))

    def read(self) -> Tensor:
        """A snapshot on the host, which no later call changes. Inside a trace, use the variable itself."""
        return core.read_variables([self])[0]

    def numpy(self) -> np.ndarray[Any, Any]:
        """The snapshot as a NumPy array, of float32 for bfloat16."""
        return np.asarray(self.read())

    def assign(self, value: Operand | TensorLike) -> None:
        """Sets the value: now, or inside a trace on each call. A number fills the variable."""
        if not _acts_on_host(value):
            assign(self, value)
        else:
            assign_variables([self], [value])

    def assign_add(self, value: Operand | TensorLike) -> None:
        """Adds to the value."""
        if not _acts_on_host(value):
            assign_add(self, value)
        else:
            self.assign(Tensor(np.asarray(self.numpy() + _bfloat16.widened(self._fitted(value))), self.dtype))

    def assign_sub(self, value: Operand | TensorLike) -> None:
        """Subtracts from the value."""
        if not _acts_on_host(value):
            assign_sub(self, value)
        else:
            self.assign(Tensor(np.asarray(self.numpy() - _bfloat16.widened(self._fitted(value))), self.dtype))

    def _fitted(self, value: TensorLike) -> np.ndarray[Any, Any]:
        try:
            array = _convert.to_array(value, self.dtype)
        except ArgumentTypeError as error:
            raise ArgumentTypeError(f'the value for variable "{self.name}": {error}') from None
        return np.full(self.shape, array) if isinstance(value, _convert.NUMBERS) else array

    def _value(self) -> Any:
        return Expr(self) if core.trace_id() else self.read()

    def _operate(self, name: str, lhs: Any, rhs: Any) -> Any:
        if core.trace_id():
            return _operators.apply(name, lhs, rhs)
        if name in ("eq", "ne") and all(isinstance(each, Variable) for each in (lhs, rhs)):
            return (lhs is rhs) == (name == "eq")
        if name in ("eq", "ne") and not (_convert.is_array(rhs) or _convert.holds_numbers(rhs)):
            return NotImplemented
        return _operators.on_host(name, *(each.numpy() if isinstance(each, Variable) else each for each in (lhs, rhs)))

    def _other_ufunc(self, ufunc: Any, method: str, inputs: Any, options: Any) -> Any:
        return getattr(ufunc, method)(*(x._value() if isinstance(x, Variable) else x for x in inputs), **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.asarray(self.read() if _acts_on_host() else Expr(self), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(Expr, name) if core.trace_id() else name in _ON_HOST):
            raise AttributeError(f"'Variable' object has no attribute {name!r}")
        return getattr(self._value(), name)

    __getitem__, __iter__, __dlpack_device__ = map(_delegate, ("__getitem__", "__iter__", "__dlpack_device__"))
    __neg__, __pos__, __abs__, __invert__ = map(_delegate, ("__neg__", "__pos__", "__abs__", "__invert__"))
    __bool__, __int__, __float__ = map(_delegate, ("__bool__", "__int__", "__float__"))

    def __dlpack__(self, **options: Any) -> Any:
        return self._value().__dlpack__(**options)

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentTypeError(f'variable "{self.name}" is a scalar, so it has no length')
        return self.shape[0]

    def _refuse_change(self, *args: Any) -> NoReturn:
        raise ArgumentTypeError(
            f'{_traps.here()}: this would not change variable "{self.name}"; write its assign(value), '
            "assign_add(value) or assign_sub(value)"
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __setitem__ = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.name, self.read(), self.trainable, self.row_wise)

    def __repr__(self) -> str:
        frozen = ", frozen" if self.dtype.kind == "f" and not self.trainable else ""
        return f"<lithe.Variable {self.name!r} {dtype_name(self.dtype)}{list(self.shape)}{frozen}>"


# What does not change an array in place, and so means the same on a copy.
_ON_HOST = {"item", "to_list", "tolist"} | {
    name for name in vars(Expr) if not name.startswith("_") and hasattr(np.ndarray, name)
}


def _restore(name: str, value: TensorLike, trainable: bool, row_wise: bool) -> Variable:
    variable = Variable(name, value, trainable=trainable)
    variable.row_wise = row_wise
    return variable


def assign(variable: Variable, value: Operand) -> None:
    """Inside a trace: sets the variable on each call. Others see that when the call succeeds."""
    core.assign(variable, _operators.meet(value, core.variable_dtype(variable)), 0)


def assign_add(variable: Variable, value: Operand) -> None:
    """Inside a trace: adds to the variable on each call."""
    core.assign(variable, _operators.meet(value, core.variable_dtype(variable)), 1)


def assign_sub(variable: Variable, value: Operand) -> None:
    """Inside a trace: subtracts from the variable on each call."""
    core.assign(variable, _operators.meet(value, core.variable_dtype(variable)), -1)


def read_variables(variables: Iterable[Variable]) -> list[Tensor]:
    """Snapshots at one moment: a call on another thread is seen in all of them or in none."""
    return core.read_variables(variables)


def assign_variables(variables: Iterable[Variable], values: Iterable[TensorLike]) -> None:
    """Assigns every variable at one moment or, on an error, none."""
    variables, values = list(variables), list(values)
    fitted = [Variable._fitted(variable, value) for variable, value in zip(variables, values)]
    core.assign_variables(variables, fitted + values[len(fitted):])
