"""The processes of a job, which are called ranks, and what they do together."""

import atexit
import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any, Self, TypeVar

from lithe._loader import core
from lithe.errors import FailedPreconditionError

_T = TypeVar("_T")


@functools.cache
def _transport() -> Any:
    path = os.path.join(os.path.dirname(__file__), "_lithe_mpi.so")
    if not os.path.exists(path):
        raise FailedPreconditionError("this Lithe was built without MPI; install libopenmpi-dev, and build it again")
    try:
        # MPI's plug-ins look for its symbols.
        library = ctypes.CDLL(path, os.RTLD_GLOBAL)
    except OSError as error:
        raise FailedPreconditionError(f"cannot load MPI; on Debian, install openmpi-bin ({error})") from None
    library.lithe_python_mpi_start.restype = ctypes.c_char_p
    atexit.register(_end, library, os.getpid())
    return library


def _end(library: Any, process: int) -> None:
    if os.getpid() == process:
        if MpiJob._open is not None:
            MpiJob._open.close()
        library.lithe_python_mpi_end()


class MpiJob:
    """Makes this thread one rank of all the processes that mpirun started; without mpirun, it is the only rank.

    Every process makes one. It lasts until the end of its `with` block, `close()`, or the end of the program.
    """

    _open: "MpiJob | None" = None

    def __init__(self) -> None:
        if MpiJob._open is not None:
            raise FailedPreconditionError("this process has an MpiJob already")
        communicator = ctypes.c_void_p()
        if reason := _transport().lithe_python_mpi_start(ctypes.byref(communicator)):
            raise FailedPreconditionError(reason.decode())
        core.join_job(communicator.value)
        self._process = os.getpid()
        MpiJob._open = self

    def close(self) -> None:
        """Waits for the other ranks. From now on their distributed calls fail, so none is left waiting."""
        if MpiJob._open is self:
            MpiJob._open = None
            core.leave_job()
            if os.getpid() == self._process:
                _transport().lithe_python_mpi_leave()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def this_rank() -> int:
    """From 0. It is 0 on a thread that is in no job."""
    return core.this_rank()


def rank_count() -> int:
    """It is 1 on a thread that is in no job."""
    return core.rank_count()


def run_together(work: Callable[[], _T]) -> _T:
    """Every rank runs `work`. If it raises on any rank it raises on all, and none is left waiting."""
    results: list[_T] = []
    core.run_together(lambda: results.append(work()))
    return results[0]


def on_any_rank(flag: bool) -> bool:
    """Whether `flag` is true on any rank. Every rank calls it."""
    return core.on_any_rank(bool(flag))


def broadcast_state(state: Any) -> None:
    """Gives every rank the state of rank 0, such as a module's, as a checkpoint would carry it."""
    core.broadcast_state(state)
