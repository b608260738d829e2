"""Where the time of compiled calls goes."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lithe._loader import core
from lithe.scopes import _Block, _choice

# In the order of C++'s ProfileBy.
_GROUPS = ("kernel", "layer", "line")


class ProfileEntry(NamedTuple):
    """All runs of one kernel, layer or line. Kernels that run side by side share their time."""

    line: str
    layer: str
    work: str
    runs: int
    seconds: float


class Profiler(_Block):
    """Times the calls that this thread makes in a `with` block, in entries that add up. Nothing is recompiled."""

    def __init__(self) -> None:
        super().__init__()
        self._profile = core.profile()

    def _open(self) -> int:
        return core.open_profile(self._profile)

    def entries(self, by: str = "kernel") -> list[ProfileEntry]:
        """The slowest first, by "kernel", "layer" or "line". Fields that `by` does not group on are empty."""
        return [ProfileEntry(*entry) for entry in core.profile_entries(self._profile, _choice("by", by, _GROUPS))]

    def table(self, by: str = "kernel", max_rows: int = 30) -> str:
        """The entries as text."""
        return core.profile_table(self._profile, _choice("by", by, _GROUPS), max_rows)

    def write_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """For Perfetto or chrome://tracing. It holds the first million runs."""
        core.profile_write(self._profile, path)

    def __repr__(self) -> str:
        return self.table()


class SpeedupEntry(NamedTuple):
    """All runs of one kernel: measured on one thread, and predicted on several."""

    line: str
    layer: str
    work: str
    seconds: float
    predicted_seconds: float


class SpeedupPrediction:
    """What `predict_speedup` gives for one number of threads. The entries that lose the most time come first."""

    threads: int
    seconds: float
    predicted_seconds: float
    entries: list[SpeedupEntry]

    def __init__(self, parts: tuple[Any, ...]) -> None:
        self._prediction, self.threads, self.seconds, self.predicted_seconds, entries = parts
        self.entries = [SpeedupEntry(*entry) for entry in entries]

    @property
    def speedup(self) -> float:
        """The time on one thread over the predicted time."""
        return self.seconds / self.predicted_seconds

    def table(self, max_rows: int = 30) -> str:
        """The entries as text."""
        text: str = core.speedup_table(self._prediction, max_rows)
        return text

    def __repr__(self) -> str:
        return self.table()


def predict_speedup(work: Callable[[], object], threads: Sequence[int] = (8, 32),
                    rounds: int = 3) -> list[SpeedupPrediction]:
    """Predicts how much faster the calls that `work` makes would be on each number of `threads` than on one.

    The calls run on one thread, but split as for that many. Each block is timed, and replayed on that many workers,
    with the cost of starting and joining them. That leaves out all that real cores share: memory bandwidth, the last
    cache and the power limit. Nor does it count time outside the calls.

    `work` should do the same each time. It runs `rounds` times for one thread and for each number, and a kernel's
    fastest round counts.
    """
    return [SpeedupPrediction(parts) for parts in core.predict_speedup(work, threads, rounds)]
