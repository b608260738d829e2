"""Settings for every call in the process, and the way to cancel one."""

from collections.abc import Callable

from lithe._loader import core
from lithe.errors import ArgumentTypeError
from lithe.scopes import _Block


def set_thread_count(count: int) -> None:
    """How many threads a call may use. Results do not depend on it. 0 restores the default: the allowed CPUs."""
    core.set_thread_count(count)


def thread_count() -> int:
    """How many threads a call may use, the caller included."""
    return core.thread_count()


def set_memory_limit(bytes: int) -> None:
    """The most that one call may allocate. 0 restores the default: the memory of the machine or the cgroup."""
    core.set_memory_limit(bytes)


def memory_limit() -> int:
    """The most memory that one call may allocate, in bytes."""
    return core.memory_limit()


def set_print_sink(sink: Callable[[str], object] | None) -> None:
    """Receives each line of `lithe.print`, inside the call, where it may use no variable or function.

    None restores the default, which writes to the process's standard error.
    """
    if sink is not None and not callable(sink):
        raise ArgumentTypeError(f"a print sink is a function or None, but got {type(sink).__name__}")
    core.set_print_sink(sink)


class CancelToken(core.CancelTokenBase):
    """Stops, from any thread, the calls under a `CancelScope`. They raise `CancelledError` and change nothing."""

    def __new__(cls) -> "CancelToken":
        return core.token()

    def cancel(self) -> None:
        """Lasts until `reset`, so later calls in the scope fail too."""
        core.token_set(self, True)

    def reset(self) -> None:
        """Lets calls run again."""
        core.token_set(self, False)

    @property
    def cancelled(self) -> bool:
        """Whether it is cancelled."""
        return core.token_cancelled(self)


class CancelScope(_Block):
    """The calls that this thread makes in a `with` block obey `token`."""

    def __init__(self, token: CancelToken) -> None:
        super().__init__()
        self._token = token

    def _open(self) -> int:
        return core.open_cancel(self._token)
