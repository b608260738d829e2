"""Gives Lithe's unchanging values the behaviour of PyTorch's tensors under in-place ops and views."""

from collections.abc import Callable
from typing import Any

import lithe
from lithe.torch.dtypes import is_float
from lithe.torch.errors import CHANGES_CONSTANT, Unsupported


def with_gradient_of(old: lithe.Expr, new: lithe.Expr) -> lithe.Expr:
    """What a write that autograd does not see leaves behind."""
    return lithe.custom_gradient([old], lithe.stop_gradient(new), lambda seed: [seed]) if is_float(old) else new


class Cell:
    """The present value of a tensor that owns its memory."""

    def __init__(self, value: Any) -> None:
        self._value: lithe.Expr = value
        self._version = 0
        self._views: list[View] = []
        # The cells whose memory is this one's for some sizes, each with a check that the call has none of those.
        self._twins: list[tuple[Cell, Callable[[], None]]] = []
        # The checks of twins that have been written, which a read must pass.
        self._doubts: list[Callable[[], None]] = []

    @property
    def owner(self) -> "Cell":
        return self

    @property
    def version(self) -> int:
        return self._version

    def read(self) -> lithe.Expr:
        for check in self.owner._doubts:
            check()
        return self._get()

    def write(self, value: lithe.Expr, tracked: bool) -> None:
        """`tracked` says whether gradients pass through the write."""
        self._set(value, tracked)
        self._version += 1
        for twin, check in self._twins:
            if check not in twin._doubts:
                twin._doubts.append(check)

    def rebind(self, value: lithe.Expr) -> None:
        """`x.data = value`. The views so far keep the old memory."""
        old = Cell(self.read())
        old._version, old._views, self._views = self.version, self._views, []
        for view in old._views:
            view._base = old
        self._leave_base()
        self.write(value, tracked=False)

    def may_share(self, other: "Cell", check: Callable[[], None]) -> None:
        self.owner._twins.append((other.owner, check))
        other.owner._twins.append((self.owner, check))

    def _leave_base(self) -> None:
        """Only a view has one."""

    def _get(self) -> lithe.Expr:
        return self._value

    def _set(self, value: lithe.Expr, tracked: bool) -> None:
        self._value = value if tracked else with_gradient_of(self._value, value)


class VariableCell(Cell):
    """A parameter or a buffer. It is read only if the graph uses it."""

    def __init__(self, variable: lithe.Variable, read: Callable[[lithe.Variable], lithe.Expr]) -> None:
        super().__init__(None)
        self._variable, self._read = variable, read
        self._computed: lithe.Expr | None = None

    def _get(self) -> lithe.Expr:
        return self._read(self._variable) if self._computed is None else self._computed

    def _set(self, value: lithe.Expr, tracked: bool) -> None:
        lithe.assign(self._variable, value)
        # No gradient passes through an assign.
        self._computed = value if tracked and is_float(value) and not self._variable.trainable else None


class ConstantCell(Cell):
    """A tensor that the module holds, but not as a parameter or a buffer."""

    def __init__(self, make: Callable[[], lithe.Expr]) -> None:
        super().__init__(None)
        self._make = make

    def _get(self) -> lithe.Expr:
        return self._make()

    def _set(self, value: lithe.Expr, tracked: bool) -> None:
        raise Unsupported(CHANGES_CONSTANT)


class View(Cell):
    """A tensor that shares memory with `base`.

    `take(base)` gives its value, and `put(base, value)` the base with that value in its place.
    """

    def __init__(
        self, value: lithe.Expr, base: Cell, take: Callable[[Any], Any], put: Callable[[Any, Any], Any], tracked: bool
    ) -> None:
        super().__init__(value)
        self._base, self._take, self._put, self._tracked = base, take, put, tracked
        self._made_at = base.version
        base._views.append(self)

    @property
    def owner(self) -> Cell:
        return self._base.owner

    @property
    def version(self) -> int:
        return self._base.version

    @property
    def is_changed(self) -> bool:
        return self.version != self._made_at

    def _leave_base(self) -> None:
        self._value = self._get()
        self._base._views.remove(self)
        self._base, self._made_at, self._tracked = Cell(self._value), 0, True
        self._take, self._put = lambda x: x, lambda old, new: new
        self._base._views.append(self)

    def _get(self) -> lithe.Expr:
        return self._take(self._base.read()) if self.is_changed else self._value

    def _set(self, value: lithe.Expr, tracked: bool) -> None:
        self._base.write(self._put(self._base.read(), value), tracked and self._tracked)
        if tracked and not self._tracked:
            # As after `x.detach().add_(y)`: the write starts a history of this tensor's own.
            self._value, self._made_at = value, self.version
