"""Rewrites the C++ in the core's messages as Python."""

import re
import sys

_PHRASES = {
    "Give that layer the model as its parent in place of nullptr": "Assign that layer to an attribute of the model",
    "set_trainable(false)": "set_trainable(False)",
    "set_row_wise(true)": "set_row_wise(True)",
    "StateWidths": "state_widths()",
    "Summary()": "summary()",
}
_VALUES = {"true": "True", "false": "False", "{...}": "[...]"}


def _keyword(match: re.Match[str]) -> str:
    return f"{match[1]}={_VALUES.get(match[2], match[2])}"


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _function(match: re.Match[str]) -> str:
    name = _snake_case(match[0])
    return f"lithe.{name}" if callable(getattr(sys.modules["lithe"], name, None)) else match[0]


def in_python(message: str) -> str:
    """Options become keywords, enums strings, and the functions that advice names get their Python names."""
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    message = re.sub(r"\b[A-Z]\w+::k([A-Z]\w*)", lambda match: f'"{_snake_case(match[1])}"', message)
    message = re.sub(r"\{\.(\w+) = (\{\.\.\.\}|[^{},]+)\}", _keyword, message)
    return re.sub(r"(?:(?<=\buse )|(?<=\bwith )|(?<=\bas ))(?:[A-Z][a-z0-9]+){2,}\b", _function, message)
