"""Where the time of compiled calls goes."""

import os
from typing import NamedTuple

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
    """Times each kernel of the calls that this thread makes in a `with` block. Nothing is recompiled."""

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
