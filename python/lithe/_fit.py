"""What Python adds to the training loop: KeyboardInterrupt, and progress and curves in a notebook."""

from __future__ import annotations

import functools
import html
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, ParamSpec

import lithe
from lithe import _feeding, errors
from lithe._generated import fit as generated_fit
from lithe._generated import history as generated_history
from lithe._generated.callbacks import Callback, FitState

_P = ParamSpec("_P")


class History(generated_history.History):
    """The figures of a training run. A notebook shows their curves."""

    def __repr__(self) -> str:
        last = "".join(f", {name}={value:.4g}" for name, value in self.epochs[-1].items()) if self.epochs else ""
        return f"History(epochs={len(self.epochs)}, steps={self.steps}{last})"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook's.
        page = html.escape(generated_history.curves_html(self))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 32em; border: 0"></iframe>'


class _Output:
    """A place under a notebook's cell, which is redrawn at most once in `seconds` unless forced."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._drawn = seconds, -float("inf")
        self._display: Any = None

    def draw(self, make: Callable[[], dict[str, str]], force: bool = False) -> None:
        if not force and time.monotonic() - self._drawn < self._seconds:
            return
        if self._display is None:
            self._display = sys.modules["IPython.display"].display(make(), raw=True, display_id=True)
        else:
            self._display.update(make(), raw=True)
        self._drawn = time.monotonic()


class _NotebookProgress(Callback):
    def __init__(self) -> None:
        super().__init__()
        self._bar, self._curves = _Output(0.1), _Output(2)

    def _show_bar(self, state: FitState, phase: str, done: int, total: int | None, force: bool = False) -> None:
        def make() -> dict[str, str]:
            figures = "".join(f"  {name} {value:.4g}" for name, value in state.figures.items() if name != "batch_loss")
            line = f"epoch {state.epoch}/{state.epochs}  {phase} {done}{f'/{total}' if total else ''}{figures}"
            share = f' value="{done}" max="{total}"' if total else ""
            return {"text/plain": line, "text/html": f"<progress{share}></progress> <samp>{html.escape(line)}</samp>"}

        self._bar.draw(make, force)

    def _show_curves(self, state: FitState, force: bool) -> None:
        self._curves.draw(lambda: {"text/plain": repr(state.history), "text/html": state.history._repr_html_()}, force)

    def on_batch_end(self, state: FitState) -> None:
        self._show_bar(state, "batch", state.batch, state.batches)

    def on_validation_batch_end(self, state: FitState) -> None:
        self._show_bar(state, "validation batch", state.validation_batch, state.validation_batches)

    def on_epoch_end(self, state: FitState) -> None:
        self._show_bar(state, "batch", state.batch, state.batch, force=True)
        self._show_curves(state, force=False)

    def on_fit_end(self, state: FitState) -> None:
        self._show_curves(state, force=True)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return "IPython.display" in sys.modules and hasattr(ipython and ipython.get_ipython(), "kernel")


def _for_python(run: Callable[_P, History]) -> Callable[_P, History]:
    @functools.wraps(run)
    def fit(*args: _P.args, **kwargs: _P.kwargs) -> History:
        options: dict[str, Any] = kwargs
        # Signals belong to the main thread.
        options.setdefault("handle_interrupt", threading.current_thread() is threading.main_thread())
        if options.get("progress", True) and _in_notebook() and not (options.get("distributed") and lithe.this_rank()):
            # Last, since a checkpoint names callbacks by their positions.
            options.update(progress=False, callbacks=[*(options.get("callbacks") or ()), _NotebookProgress()])
        try:
            return run(*args, **kwargs)
        except errors.CancelledError as error:
            cause = str(error).partition(";")[0]
            if not cause.startswith("interrupted"):
                raise
            if not cause.endswith("SIGTERM"):
                raise KeyboardInterrupt(str(error)) from None
            if callable(signal.getsignal(signal.SIGTERM)):
                signal.raise_signal(signal.SIGTERM)
            raise

    return fit


fit = _for_python(_feeding.feeding(generated_fit.fit))
