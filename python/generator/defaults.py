"""Default values, as Python spells them."""

import re

from . import rules
from .headers import Variable

_WORDS = {"true": "True", "false": "False", "kFloat32": '"float32"', "kFloat64": '"float64"', "kInt32": '"int32"',
          "kInt64": '"int64"', "kBool": '"bool"', "kBFloat16": '"bfloat16"'}
_EMPTY = {"std::basic_string": '""', "std::vector": "()"}


def literal(variable: Variable) -> str:
    """The default of a parameter or a field. "None" leaves it to C++."""
    text = variable.default or "{}"
    if text == "{}":
        return _EMPTY.get(variable.type.name, "None")
    if re.fullmatch(r'-?[\d.]+(e-?\d+)?|"[^"\\]*"', text) and variable.type.name != "char":
        return text
    if constant := re.fullmatch(r"[\w:]+::(k\w+)", text):
        return f'"{rules.constant_name(constant[1]).lower()}"'
    return _WORDS.get(text, "None")


def is_hidden(variable: Variable) -> bool:
    """Whether the signature shows None for a default that is something."""
    return literal(variable) == "None" and variable.default not in (None, "{}", "std::nullopt", "0")
