"""What Python adds to `fit`, `evaluate` and `predict`: other kinds of data, and inputs that bind by their names."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import lithe
from lithe import _sources, nest
from lithe._generated import fit as generated
from lithe.datasets import MASK_SUFFIX, Dataset
from lithe.errors import ArgumentTypeError, InvalidArgumentError

_P = ParamSpec("_P")
_R = TypeVar("_R")


def feeding(run: Callable[_P, _R]) -> Callable[_P, _R]:
    """`run`, which is one of the three, for any data."""
    parameters = inspect.signature(run)

    @functools.wraps(run)
    def fed(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        options: dict[str, Any] = parameters.bind(*args, **kwargs).arguments
        has_labels = "loss" in options
        is_named = isinstance(options["data"], Dataset)
        _make_datasets(options, has_labels)
        if isinstance(model := options["model"], lithe.nn.Module):
            keywords = [] if options.get("inputs") else _bind_inputs(options, not has_labels and not is_named)
            options["model"] = generated.ModelRef(model, functools.partial(_predictions, model, keywords))
        return run(**options)  # type: ignore[call-arg]

    return fed


def _make_datasets(options: dict[str, Any], has_labels: bool) -> None:
    data, validation = options["data"], options.get("validation")
    label = (options.get("label") or "label") if has_labels else None
    of_examples, seed = bool(options.get("batch_size")), options.get("seed") or 0
    if options.get("validation_fraction") and _sources.is_stream(data):
        raise InvalidArgumentError(
            f"validation_fraction needs data that is the same in each epoch, which a {type(data).__name__} need not "
            "be; split the data first, and pass `validation`"
        )
    options["data"] = _sources.to_dataset(data, label, of_examples, seed)
    if _sources.is_arrays(data) and not of_examples:
        options["batch_size"] = _sources.DEFAULT_BATCH_SIZE
    if validation is not None:
        options["validation"] = _sources.to_dataset(validation, label, of_examples, seed)
        if _sources.is_arrays(validation) and not options.get("batch_size"):
            options["validation"] = options["validation"].ragged_batch(_sources.DEFAULT_BATCH_SIZE)


def _predictions(model: lithe.nn.Module, keywords: list[str], inputs: list[lithe.Expr]) -> Any:
    """A model may give its predictions in a nest, such as a dataclass whose other fields are None."""
    result = model(**dict(zip(keywords, inputs))) if keywords else model(*inputs)
    leaves = nest.flatten(result)[0]
    if len(leaves) != 1:
        raise ArgumentTypeError(
            f"the model must give one tensor of predictions, but its {type(result).__name__} holds {len(leaves)}; "
            "pick one in a module of your own, or pass lithe.ModelRef(model, lambda inputs: ...)"
        )
    return leaves[0]


def _bind_inputs(options: dict[str, Any], may_end_in_labels: bool) -> list[str]:
    """Sets `inputs` if they are all named as parameters of the model are, and then gives the keywords to call it by."""
    model, fields = options["model"], [spec.name for spec in options["data"].signature()]
    others = {options.get("label") or "label", options.get("weights"), *(name + MASK_SUFFIX for name in fields)}
    inputs = [name for name in fields if name not in others]
    try:
        forward = model._forward_signature()
    except (TypeError, ValueError):  # A built-in function has none.
        forward = inspect.signature(lambda *inputs: None)
    named = [each.name for each in forward.parameters.values()
             if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    if may_end_in_labels and len(inputs) > 1 and inputs[-1] not in named and inputs[-1][1:].isdigit():
        options["inputs"] = inputs = _without_labels(inputs, forward, by_name=set(inputs[:-1]) <= set(named))
    if unnamed := [name for name in inputs if name not in named]:
        if misplaced := [name for name, parameter in zip(inputs, named) if name in named and name != parameter]:
            raise InvalidArgumentError(
                f'the model has no parameter "{unnamed[0]}", so the fields would go by position, and "{misplaced[0]}" '
                "not to the parameter of its name. Drop or rename that field, or list `inputs` in the model's order"
            )
        return []
    options["inputs"] = [name for name in named if name in inputs]
    return options["inputs"]


def _takes(forward: inspect.Signature, count: int) -> bool:
    try:
        forward.bind(*range(count))
    except TypeError:
        return False
    return True


def _without_labels(items: list[str], forward: inspect.Signature, by_name: bool) -> list[str]:
    """`predict` takes the tuples that `fit` does, and tuples of inputs alone. The model tells which these are."""
    if by_name or not _takes(forward, len(items)):
        return items[:-1]
    if _takes(forward, len(items) - 1):
        raise ArgumentTypeError(
            f"the last of the data's {len(items)} items could be an input or the labels; pass inputs={items} or "
            f"inputs={items[:-1]}"
        )
    return items


evaluate = feeding(generated.evaluate)
predict = feeding(generated.predict)
