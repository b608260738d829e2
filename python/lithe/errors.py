"""The exceptions that Lithe raises. Each derives from `Error`, and from the built-in exception that fits."""

import re

from lithe import _advice


class Error(Exception):
    """The base of every error of Lithe's."""


class InvalidArgumentError(Error, ValueError):
    """A value, a shape or an option is wrong."""


class ArgumentTypeError(InvalidArgumentError, TypeError):
    """An argument has the wrong type or dtype."""


class OutOfRangeError(InvalidArgumentError, IndexError):
    """An index or an axis is out of range."""


class TracedValueError(ArgumentTypeError):
    """Python asked for a value that is not known until the function is called."""


class FailedPreconditionError(Error, RuntimeError):
    """Something is used at the wrong time or in the wrong state."""


class NotFoundError(Error, FileNotFoundError, LookupError):
    """A file does not exist."""


class MissingKeyError(Error, KeyError):
    """Nothing has the given name."""

    def __str__(self) -> str:
        return Exception.__str__(self)


class AlreadyExistsError(Error, FileExistsError):
    """A file is in the way."""


class PermissionDeniedError(Error, PermissionError):
    """A file may not be read or written."""


class FileError(FailedPreconditionError, OSError):
    """A file cannot be read or written for another reason."""


class DataLossError(Error, ValueError, OSError):
    """A file is damaged."""


class ResourceExhaustedError(Error, MemoryError):
    """A call needs more memory than it may have."""


class CancelledError(Error, RuntimeError):
    """A `CancelToken` stopped the call."""


class UnimplementedError(Error, NotImplementedError):
    """Lithe cannot do this."""


class InternalError(Error, RuntimeError):
    """Any other failure."""


# By absl::StatusCode.
_UNKNOWN = 2
_BY_CODE: dict[int, type[Error]] = {
    1: CancelledError,
    3: InvalidArgumentError,
    5: MissingKeyError,
    6: AlreadyExistsError,
    7: PermissionDeniedError,
    8: ResourceExhaustedError,
    9: FailedPreconditionError,
    11: OutOfRangeError,
    12: UnimplementedError,
    15: DataLossError,
}


def _from_status(code: int, message: str, cause: BaseException | None) -> BaseException:
    """The exception for a status of the C++ core: the one that caused it, or else a new one."""
    error = _new_error(code, message) if cause is None else cause
    vars(error)["_lithe_status"] = (code, message)
    return error


def _new_error(code: int, message: str) -> Error:
    # The number of a Python exception that is not in this process.
    message = re.sub(r"\x1f\d+\x1f", "", message)
    message = _advice.in_python(message)
    kind = _BY_CODE.get(code, InternalError)
    if re.search(r"\bcannot (read|write|open|create|make|list|remove|replace) ", message):
        if kind is MissingKeyError:
            kind = NotFoundError
        elif kind in (FailedPreconditionError, ResourceExhaustedError, InternalError):
            kind = FileError
    elif kind is InvalidArgumentError:
        if re.search(r"out of range|is outside|is not in \[", message):
            kind = OutOfRangeError
        elif re.search(r"\bdtype\b|\btypes?\b|lithe\.cast", message):
            kind = ArgumentTypeError
    return kind(message)


def _to_status(error: BaseException) -> tuple[int, str]:
    """What stands for an exception while it passes through the core, which must know its own errors again."""
    if "_lithe_status" in vars(error):
        return vars(error)["_lithe_status"]
    import traceback

    code = next((code for code, kind in _BY_CODE.items() if isinstance(error, kind)), _UNKNOWN)
    text = "".join(traceback.format_exception_only(error)).strip()
    return code, text.encode(errors="replace").decode()
