"""What Python adds to a vocabulary: a container's habits, and rows of ids that happen to have one length."""

from __future__ import annotations

import contextlib
import reprlib
from typing import Any

from lithe import errors
from lithe._generated import preprocessing
from lithe.ragged import RaggedTensor
from lithe.tensors import Tensor


class Vocabulary(preprocessing.Vocabulary):
    """Maps strings to the ids 0, 1, 2... and back."""

    def __len__(self) -> int:
        return self.size

    def __contains__(self, token: object) -> bool:
        """Whether `token` has an id of its own."""
        if not isinstance(token, str):
            return False
        try:
            return super().decode([self.id(token)]) == [token]
        except errors.Error:  # It has no id for unknown tokens.
            return False

    def __repr__(self) -> str:
        return f"<lithe.Vocabulary of {self.size}: {reprlib.repr(self.tokens)}>"

    def decode(self, ids: Any) -> Any:
        """The tokens of a vector of integer ids, or a list of them for each row."""
        with contextlib.suppress(errors.Error):
            dense = Tensor(ids)
            if dense.size == 0:  # An empty list is taken for floats.
                ids = dense = dense.cast("int64")
            if dense.rank == 2 and dense.dtype.kind == "i":
                ids = RaggedTensor.from_lengths(dense.reshape(dense.size), [dense.dim(1)] * dense.dim(0))
        return super().decode(ids)
