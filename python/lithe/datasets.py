"""Pipelines of examples and batches, each a dict of named values."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lithe import _convert
from lithe._loader import core
from lithe.errors import ArgumentTypeError, FailedPreconditionError, InvalidArgumentError
from lithe.specs import Spec
from lithe.typing import Fields, FieldsLike

Signature = Sequence[Spec] | Mapping[str, Spec]
Path = str | os.PathLike[str]

MASK_SUFFIX = "_mask"


def _named(signature: Signature) -> list[Spec]:
    specs = list(signature.values() if isinstance(signature, Mapping) else signature)
    core.validate(specs)
    return [spec.with_name(name) for name, spec in zip(signature, specs)] if isinstance(signature, Mapping) else specs


def _to_fields(element: Any, specs: list[Spec]) -> Fields:
    if isinstance(element, tuple | list) and len(element) == len(specs) > 0:
        element = {spec.name: value for spec, value in zip(specs, element)}
    return _convert.to_fields(element, specs)


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _needs_argument(function: Any) -> bool:
    if not callable(function):
        raise ArgumentTypeError(
            f"expected a function that starts a new pass, such as a generator function, got {type(function).__name__}"
        )
    parameters = list(inspect.signature(function).parameters.values())
    return bool(parameters) and (parameters[0].default is inspect.Parameter.empty or parameters[0].name == "epoch")


class Dataset(core.DatasetBase):
    """A recipe for elements, which never changes. Iterating over it gives epoch 0; `iterate(epoch)` gives another.

    An epoch depends only on its number, so a run can be repeated or resumed. A signature is a list of named specs, or
    a dict of specs by field.
    """

    __slots__ = ("__weakref__",)

    @staticmethod
    def from_tensors(fields: FieldsLike) -> Dataset:
        """An element for each position of the first axis, which the fields share. Arrays are used in place."""
        return core.dataset_from_tensors(fields)

    @staticmethod
    def from_examples(examples: Iterable[FieldsLike]) -> Dataset:
        """An element for each dict."""
        return core.dataset_from_examples(examples)

    @staticmethod
    def from_generator(signature: Signature, start: Callable[..., Iterable[Any]]) -> Dataset:
        """Streams the dicts or tuples that `start(epoch)`, or `start()`, yields. It is called for each pass.

        Elements are checked against `signature` and copied, so a generator may reuse its buffers.
        """
        if callable(signature):
            raise ArgumentTypeError("Dataset.from_generator takes the signature first, and then the generator function")
        specs = _named(signature)
        takes_epoch = _needs_argument(start)

        def begin(epoch: int) -> Callable[[], Fields | None]:
            elements = (_to_fields(each, specs) for each in (start(epoch) if takes_epoch else start()))
            return lambda: next(elements, None)

        return core.dataset_from_generator(specs, begin)

    @staticmethod
    def from_safetensors(path: Path, *, splits: Mapping[str, str] | None = None, fields: Iterable[str] = ()) -> Dataset:
        """`from_tensors`, over a file's tensors, or just its `fields`. `splits` names each ragged field's splits."""
        return core.dataset_from_safetensors(path, dict(splits or {}), _names(fields))

    @staticmethod
    def from_npy(paths: Mapping[str, Path]) -> Dataset:
        """`from_tensors`, over a .npy file for each field."""
        return core.dataset_from_npy({name: os.fspath(path) for name, path in paths.items()})

    @staticmethod
    def zip(parts: Iterable[Dataset]) -> Dataset:
        """Joins the fields of datasets, which must be of one length."""
        return core.dataset_zip(parts)

    def map(self, function: Callable[[Fields], FieldsLike], signature: Signature = ()) -> Dataset:
        """Applies `function` to each element. With no `signature`, one is inferred from the first 64 results."""
        return self._map(lambda fields, seed: function(fields), None, signature)

    def map_random(
        self, seed: int, function: Callable[[Fields, int], FieldsLike], signature: Signature = ()
    ) -> Dataset:
        """For augmentation: `function` also gets a seed of its own for each element and epoch."""
        return self._map(function, seed % 2**64, signature)

    def _map(self, function: Callable[[Fields, int], FieldsLike], seed: int | None, signature: Signature) -> Dataset:
        specs = _named(signature)

        def apply(fields: Fields, own_seed: int) -> Fields:
            # The function may reuse its arrays before a batch is full.
            results = _to_fields(function(fields, own_seed), specs)
            return {name: each.copy() if isinstance(each, np.ndarray) else each for name, each in results.items()}

        return core.dataset_map(self, apply, seed, specs)

    def filter(self, keep: Callable[[Fields], Any]) -> Dataset:
        """The elements for which `keep` is true."""
        return core.dataset_filter(self, lambda fields: bool(keep(fields)))

    def take(self, count: int) -> Dataset:
        """The first `count` elements. After `shuffle`, this is a new sample in each epoch."""
        return core.dataset_step(self, "take", [count])

    def skip(self, count: int) -> Dataset:
        """All but the first `count`. An error after `shuffle`, where its part would overlap `take`'s: use `split`."""
        return core.dataset_step(self, "skip", [count])

    def repeat(self, count: int | None = None) -> Dataset:
        """With no count, for ever. A shuffle before it differs in each repeat."""
        return core.dataset_step(self, "repeat", [] if count is None else [count])

    def cache(self) -> Dataset:
        """Reads epoch 0 into memory on first use, and gives that in every epoch."""
        return core.dataset_step(self, "cache", [])

    def shuffle(self, *, seed: int = 0, buffer: int = 0) -> Dataset:
        """A new order in each epoch. It draws from `buffer` elements at a time; 0 is all of them."""
        return core.dataset_step(self, "shuffle", [seed, buffer])

    def split(self, fraction: float) -> tuple[Dataset, Dataset]:
        """The leading `fraction` of epoch 0, and the rest. Shuffle before it for a random split."""
        return core.dataset_split(self, float(fraction))

    def window(self, size: int, *, shift: int = 1, stride: int = 1) -> Dataset:
        """Stacks each full run of `size` elements, `stride` apart, on a new first axis. Runs start `shift` apart."""
        return core.dataset_step(self, "window", [size, shift, stride])

    def batch(self, size: int, *, drop_remainder: bool = False) -> Dataset:
        """Stacks elements of equal shape on a new first axis, named "batch"."""
        return core.dataset_step(self, "batch", [size, int(drop_remainder)])

    def ragged_batch(self, size: int, *, drop_remainder: bool = False, sequences: Iterable[str] = ()) -> Dataset:
        """Each dim that is not static becomes a ragged axis, as does the first axis of the fields in `sequences`."""
        return core.dataset_ragged_batch(self, size, bool(drop_remainder), _names(sequences))

    def padded_batch(
        self, size: int, *, drop_remainder: bool = False, sequences: Iterable[str] = (), length: int = 0,
        truncate: bool = False, padding: Mapping[str, float] | None = None,
    ) -> Dataset:
        """Each such dim is padded at its end, to `length` or the longest. A padded field "x" gains a bool "x_mask".

        `truncate` cuts what is above `length`, and `padding` gives a field another value than 0.
        """
        return core.dataset_padded_batch(
            self, size, bool(drop_remainder), _names(sequences), length, bool(truncate), dict(padding or {})
        )

    def unbatch(self) -> Dataset:
        """An element for each row of each batch."""
        return core.dataset_step(self, "unbatch", [])

    def shard(self, ranks: int, rank: int) -> Dataset:
        """Every `ranks`-th element, from the one at `rank`. An error after `shuffle`."""
        return core.dataset_step(self, "shard", [ranks, rank])

    def shard_batches(self, ranks: int, rank: int) -> Dataset:
        """This rank's rows of each batch. All ranks get the same number of batches, some perhaps empty."""
        return core.dataset_step(self, "shard_batches", [ranks, rank])

    def prefetch(self, count: int = 2) -> Dataset:
        """Prepares up to `count` elements ahead, on another thread."""
        return core.dataset_step(self, "prefetch", [count])

    def signature(self, fields: Iterable[str] | None = None) -> list[Spec]:
        """A named spec for each field: all of them, or `fields` in that order."""
        return core.dataset_signature(self, None if fields is None else _names(fields))

    @property
    def size(self) -> int | None:
        """The elements in an epoch, if that is finite and known without reading."""
        return core.dataset_facts(self)[0]

    @property
    def endless(self) -> bool:
        """Whether it repeats for ever."""
        return core.dataset_facts(self)[1]

    @property
    def varies_by_epoch(self) -> bool:
        """Whether a shuffle or a random map makes epochs differ."""
        return core.dataset_facts(self)[2]

    @property
    def batched(self) -> bool:
        """Whether one of the batching steps made the elements."""
        return core.dataset_facts(self)[3]

    def iterate(self, epoch: int = 0) -> DatasetIterator:
        """The elements of one epoch."""
        return DatasetIterator(self, epoch)

    def to_list(self, epoch: int = 0) -> list[Fields]:
        """All elements of one epoch."""
        if self.endless:
            raise InvalidArgumentError("the dataset never ends; take(count) of it first")
        return list(self.iterate(epoch))

    def __iter__(self) -> DatasetIterator:
        return self.iterate()

    def __len__(self) -> int:
        if self.size is None:
            raise ArgumentTypeError("the length of this dataset is not known without reading it")
        return self.size

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        size = "endless" if self.endless else "of unknown length" if self.size is None else f"of {self.size}"
        return f"<lithe.Dataset {size}{', batched' if self.batched else ''}>"


class DatasetIterator(core.DatasetIteratorBase):
    """A position in a dataset. Add it to a checkpoint, and a restore goes on from the next element."""

    _busy: threading.Lock

    def __new__(cls, dataset: Dataset, epoch: int = 0) -> DatasetIterator:
        iterator = core.iterator(dataset, epoch)
        iterator._busy = threading.Lock()
        return iterator

    def _alone(self, step: Callable[..., Any], *arguments: int) -> Any:
        if not self._busy.acquire(blocking=False):
            raise FailedPreconditionError("one thread at a time may use a DatasetIterator")
        try:
            return step(self, *arguments)
        finally:
            self._busy.release()

    @property
    def epoch(self) -> int:
        """The number of the epoch."""
        return core.iterator_position(self)[0]

    @property
    def index(self) -> int:
        """How many elements this epoch has given."""
        return core.iterator_position(self)[1]

    def seek(self, epoch: int, index: int) -> None:
        """Goes to an element of an epoch."""
        self._alone(core.iterator_seek, epoch, index)

    def next_epoch(self) -> None:
        """Goes to the start of the next epoch."""
        self.seek(self.epoch + 1, 0)

    def __iter__(self) -> DatasetIterator:
        return self

    def __next__(self) -> Fields:
        try:
            element = self._alone(core.iterator_next)
        except StopIteration as error:
            raise RuntimeError("a function of the dataset raised StopIteration, which is not its end") from error
        if element is None:
            raise StopIteration
        return element

    def __repr__(self) -> str:
        return f"<lithe.DatasetIterator at element {self.index} of epoch {self.epoch}>"
