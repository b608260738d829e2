"""Errors for Python code that asks for what is not known until the call."""

import os
import threading
from typing import Any, NoReturn

from lithe._loader import core
from lithe.errors import Error, TracedValueError

_latest = threading.local()


def here() -> str:
    """The user's line: "model.py:41"."""
    file, line = core.caller()
    return f"{os.path.basename(file)}:{line}"


def refuse(use: str, value: Any, advice: str) -> NoReturn:
    """Says that `use` needs `value` now."""
    _latest.place = core.caller()
    _latest.message = (
        f"{here()}: {use} needs {value._unknown()}, which is not known until the call. The body runs once, to be "
        f"traced, and not on each call. {advice}"
    )
    raise TracedValueError(_latest.message)


def recover(error: Exception) -> None:
    """Raises the latest refusal again if `error` came from its line: NumPy replaces some errors with its own."""
    traceback = error.__traceback__
    while traceback is not None and not isinstance(error, Error):
        if (traceback.tb_frame.f_code.co_filename, traceback.tb_lineno) == vars(_latest).get("place"):
            raise TracedValueError(_latest.message).with_traceback(error.__traceback__) from None
        traceback = traceback.tb_next


def forget() -> None:
    """For the start of a trace."""
    _latest.place = None


class Unknown:
    """A traced value or an unknown size, as Python's conversions see it."""

    __slots__ = ()

    def _unknown(self) -> str:
        raise NotImplementedError

    def _refuse_number(self, use: str) -> NoReturn:
        raise NotImplementedError

    def __bool__(self) -> bool:
        refuse(
            "`if`, `while`, `and`, `or`, `not` or `assert`", self,
            "Write lithe.cond or lithe.select for `if`, lithe.while_loop for `while`, lithe.assert_ for `assert`, and "
            "&, | and ~ for `and`, `or` and `not`",
        )

    def __int__(self) -> int:
        self._refuse_number("int()")

    def __float__(self) -> float:
        self._refuse_number("float() or a function of math")

    def __index__(self) -> int:
        self._refuse_number("range(), an index into a list or array, or an option that is an int")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        refuse("NumPy", self, "Use Lithe's ops, such as lithe.stack; to see a value, return it or use lithe.print")

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        self._refuse_numpy(function.__name__)

    def __dlpack__(self, **options: Any) -> Any:
        refuse("another framework", self, "Use Lithe's ops, or return the value")

    def __reduce__(self) -> NoReturn:
        refuse("pickling", self, "Return the value, or keep it in a lithe.Variable")

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self

    def _refuse_numpy(self, name: str) -> NoReturn:
        import lithe

        known = [each for each in (_IN_LITHE.get(name, name), f"reduce_{name}") if callable(getattr(lithe, each, None))]
        refuse(f"numpy.{name}", self, f"Write lithe.{known[0]}" if known else "Use Lithe's ops, such as lithe.tanh")


_IN_LITHE = {
    "absolute": "abs", "amax": "reduce_max", "amin": "reduce_min", "arange": "range", "concatenate": "concat",
    "dot": "matmul", "flip": "reverse", "isfinite": "is_finite",
    "isnan": "is_nan", "power": "pow", "take": "gather", "var": "reduce_variance", "where": "select",
}
