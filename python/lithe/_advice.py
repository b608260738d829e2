"""Rewrites the C++ in the core's messages as Python, and says what takes the place of other libraries' names."""

import re
import sys
from collections.abc import Callable
from typing import NoReturn

_PHRASES = {
    "A C++ loop is traced once for each trip; use While or Scan":
        "A Python loop is traced once for each trip; use lithe.while_loop or lithe.scan",
    "branch on it with Cond": "branch on it with lithe.cond",
    "write Assign(variable, value)": "write variable.assign(value)",
    "use Apply, or call it": "call it on traced values, or call it",
    " with Cast, or use FloorDiv": " with lithe.cast, or use //",
    " with Cast": " with lithe.cast",
    "lithe::Export": "lithe.export",
    "WithMask(mask)": "with_mask(mask)",
    "WithMask({})": "with_mask(None)",
    "pass ToPadded()": "pass its to_padded()",
    "Stack() makes one": "its stack() makes one",
    "RaggedTensor::FromTensors": "RaggedTensor.from_tensors",
    "a TensorArray or a std::vector<Tensor>": "a TensorArray or a list of arrays",
    "Give that layer the model as its parent in place of nullptr": "Assign that layer to an attribute of the model",
    "set_trainable(false)": "set_trainable(False)",
    "set_row_wise(true)": "set_row_wise(True)",
    "StateWidths": "state_widths()",
    "Summary()": "summary()",
    "with Zip or Map": "with Dataset.zip or Dataset.map",
}
# By what lacks the name.
_IN_PLACE_OF = {
    "lithe": {
        **{name: f"lithe.reduce_{name}, or x.{name}()" for name in ("sum", "mean", "max", "min", "prod", "all", "any")},
        "arange": "lithe.range", "cat": "lithe.concat", "concatenate": "lithe.concat", "clamp": "lithe.clip",
        "where": "lithe.select",
        "tensor": "lithe.Tensor, or lithe.constant while tracing", "grad": "lithe.gradient", "jit": "lithe.function",
        "save": "lithe.Checkpoint or lithe.export", "optim": "lithe.Adam, lithe.Sgd and so on",
    },
    "lithe.nn": {
        "Linear": "nn.Dense(units), which finds its input's width", "Parameter": "lithe.Variable",
        "ReLU": 'nn.Activation("relu"), or a layer\'s activation="relu"', "LSTM": "nn.Lstm", "GRU": "nn.Gru",
        "CrossEntropyLoss": "lithe.sparse_cross_entropy(labels, logits)",
    },
    "Expr": {
        "unsqueeze": "lithe.expand_dims(x, axis)", "view": "x.reshape(...)", "permute": "x.transpose(...)",
        "detach": "lithe.stop_gradient(x)", "backward": "optimizer.minimize(loss, model), or lithe.gradient",
        "clamp": "x.clip(min, max)", "masked_fill": "lithe.select(mask, value, x)", "numel": "x.size",
        **{name: "x.astype(dtype)" for name in ("to", "float", "double", "long", "int", "bool")},
    },
    "Module": {
        "parameters": "trainable_variables", "state_dict": "lithe.Checkpoint().add(model)",
        "train": 'lithe.function(..., mode="training")', "eval": 'lithe.function(..., mode="inference")',
        **{name: f"lithe.{name}(model, ...)" for name in ("fit", "evaluate", "predict")},
    },
}
_VALUES = {"true": "True", "false": "False", "{...}": "[...]"}


def _keyword(match: re.Match[str]) -> str:
    return f"{match[1]}={_VALUES.get(match[2], match[2])}"


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _function(match: re.Match[str]) -> str:
    names = _snake_case(match[0]), match[0].lower()  # ArgMax is argmax.
    return next((f"lithe.{name}" for name in names if callable(vars(sys.modules["lithe"]).get(name))), match[0])


def in_python(message: str) -> str:
    """Options become keywords, enums strings, and the functions that advice names get their Python names."""
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    message = re.sub(r"its initialiser gave f64\[.*?\]", r"\g<0>. Convert that with astype(request.dtype)", message)
    message = re.sub(r"\b[A-Z]\w+::k([A-Z]\w*)", lambda match: f'"{_snake_case(match[1])}"', message)
    message = re.sub(r"\{\.(\w+) = (\{\.\.\.\}|[^{},]+)\}", _keyword, message)
    return re.sub(r"(?:(?<=\buse )|(?<=\bwith )|(?<=\bas ))(?:[A-Z][a-z0-9]+){2,}\b", _function, message)


def in_place_of(owner: str, name: str) -> str:
    """The end of a message that `owner` lacks `name`."""
    known = _IN_PLACE_OF[owner].get(name)
    return f"; use {known}" if known else ""


def in_place_of_method(name: str) -> str:
    """The same for a traced value, whose missing method may be an op."""
    is_op = not name.startswith("_") and callable(vars(sys.modules["lithe"]).get(name))
    return in_place_of("Expr", name) or (f"; use lithe.{name}(x)" if is_op else "")


def missing_from(module: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of a module."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"module {module!r} has no attribute {name!r}{in_place_of(module, name)}")

    return refuse
