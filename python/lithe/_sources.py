"""Makes a Dataset of what `fit`, `evaluate` and `predict` are given: arrays, a list, or a loader."""

from __future__ import annotations

import copy
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import lithe
from lithe import _convert
from lithe.datasets import Dataset
from lithe.errors import ArgumentTypeError, InvalidArgumentError
from lithe.specs import Spec
from lithe.typing import Fields

DEFAULT_BATCH_SIZE = 32
# As many as `Dataset.map` infers a signature from.
_SAMPLES = 64


def is_arrays(data: Any) -> bool:
    """Whether it holds all examples along a first axis, and does not yield them."""
    if isinstance(data, list):
        return all(_convert.holds_numbers(row) or _convert.is_array(row) for row in data)
    return isinstance(data, Mapping | tuple | lithe.RaggedTensor) or _convert.is_array(data)


def is_stream(data: Any) -> bool:
    """Whether it is read anew in each epoch, and may then give other elements."""
    return not is_arrays(data) and not isinstance(data, Dataset | list)


def to_dataset(data: Any, label: str | None, of_examples: bool, seed: int = 0) -> Dataset:
    """`label` names the last item of a tuple, unless it is None. An iterable yields batches unless `of_examples`."""
    if isinstance(data, Dataset):
        return data
    if is_arrays(data):
        return Dataset.from_tensors(_fields((data,) if isinstance(data, list) else data, label))
    _require_repeatable(data)
    of_batches = not of_examples or (_is_loader(data) and data.batch_sampler is not None)

    def elements(epoch: int) -> Iterator[Fields]:
        return (_fields(each, label) for each in _pass(data, seed, epoch))

    known = Dataset.from_examples(list(itertools.islice(elements(0), _SAMPLES if is_stream(data) else None)))
    if known.size == 0:
        raise InvalidArgumentError(f"the data, a {type(data).__name__}, has no elements")
    signature = _with_batch_axis(known) if of_batches else known.signature()
    if not is_stream(data):
        return known.map(lambda fields: fields, signature) if of_batches else known
    return Dataset.from_generator(signature, lambda epoch: (_checked(each, signature) for each in elements(epoch)))


def _require_repeatable(data: Any) -> None:
    name = type(data).__name__
    if isinstance(data, Iterator):
        raise ArgumentTypeError(
            f"the data is read in each epoch, but a {name} can be read only once; pass list(data), or give the "
            "generator function to lithe.Dataset.from_generator"
        )
    if not isinstance(data, Iterable) or isinstance(data, str | bytes):
        advice = "; put it in a DataLoader" if hasattr(data, "__getitem__") and not isinstance(data, Iterable) else ""
        raise ArgumentTypeError(
            f"the data is a lithe.Dataset, a tuple or dict of arrays, or an iterable of batches, but got {name}{advice}"
        )


def _fields(element: Any, label: str | None) -> Fields:
    """A dict names its fields. The inputs of a tuple are "x0", "x1" and so on."""
    # PyTorch collates tuples into lists.
    is_tuple = isinstance(element, tuple) or (isinstance(element, list) and not _convert.holds_numbers(element))
    items = list(element) if is_tuple else [element]
    labels = {label: items.pop()} if label is not None and len(items) > 1 else {}
    fields: Fields = {}
    named = (item if isinstance(item, Mapping) else {f"x{position}": item} for position, item in enumerate(items))
    for name, value in itertools.chain.from_iterable(each.items() for each in (*named, labels)):
        if name in fields:
            raise InvalidArgumentError(f'the data has two fields named "{name}"')
        fields[name] = value
    if label is not None and label not in fields and not isinstance(items[0] if items else None, Mapping):
        raise InvalidArgumentError("the data has no labels: pass a tuple (inputs, labels), or batches that are such")
    return _convert.to_fields(fields)


def _with_batch_axis(batches: Dataset) -> list[Spec]:
    """Names the first axis of each field that is as long there as the first field."""
    signature = batches.signature()
    lengths = [{name: value.shape[:1] for name, value in batch.items()} for batch in batches]

    def opened(spec: Spec) -> Spec:
        if spec.rank == 0:
            return spec
        is_batch = all(each[spec.name] == each[signature[0].name] for each in lengths)
        return type(spec)(["batch" if is_batch else None, *spec.shape[1:]], spec.dtype, spec.name)

    return [opened(spec) for spec in signature]


def _checked(fields: Fields, signature: Sequence[Spec]) -> Fields:
    """The user never wrote this signature, so the error for a misfit says where it came from."""
    for spec in signature:
        shape = fields[spec.name].shape if spec.name in fields else ()
        if any(isinstance(dim, int) and dim != found for dim, found in zip(spec.shape, shape)):
            raise InvalidArgumentError(
                f'the field "{spec.name}" has the shape {list(shape)}, but was {spec} in the first {_SAMPLES} '
                "elements. Declare the dims that vary: lithe.Dataset.from_generator(signature, lambda: data)"
            )
    return fields


def _is_loader(data: Any) -> bool:
    module = sys.modules.get("torch.utils.data")
    return module is not None and isinstance(data, module.DataLoader)


def _pass(data: Iterable[Any], seed: int, epoch: int) -> Iterator[Any]:
    """The order of a DataLoader follows from `seed` and `epoch`, so that a resumed fit sees what is left of it."""
    if not _is_loader(data):
        return iter(data)
    torch = sys.modules["torch"]
    loader: Any = copy.copy(data)
    # Passes may overlap, so they cannot share persistent workers.
    loader._iterator = None
    generators = {torch.default_generator, loader.generator} - {None}
    states = {each: each.get_state() for each in generators}
    try:
        for each in generators:
            each.manual_seed(lithe.seed_for(seed % 2**64, f"epoch/{epoch}"))
        batches = iter(loader)
        # A sampler draws when it is first read.
        first = list(itertools.islice(batches, 1))
    finally:
        for each, state in states.items():
            each.set_state(state)
    return itertools.chain(first, batches)
