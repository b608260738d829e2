"""The recurrent layers, which are templates in C++."""

from __future__ import annotations

from typing import Any, ClassVar, Unpack

from lithe import _objects, errors
from lithe._generated.nn_recurrent import Cell, GruCell, LstmCell, Merge, Recurrent, RnnOptions, SimpleRnnCell
from lithe._generated.python_adapters import CellRnn, LayerPair
from lithe.nn._module import Module, _is_free


def _require_free(part: object, kind: type[Module]) -> None:
    if not isinstance(part, kind):
        raise errors.ArgumentTypeError(f"expected a lithe.nn.{kind.__name__}, got {_objects.describe(part)}")
    if not _is_free(part):
        raise errors.InvalidArgumentError(f"this {kind.__name__} is a part of another module: make a new one")


class Rnn(CellRnn):
    """The recurrent layer of a cell, whose variables are the layer's own: `nn.Rnn(MyCell(64), return_sequences=True)`.

    Of the options, it reads `return_sequences`, `go_backwards` and `stateful`.
    """

    def __init__(self, cell: Cell, *, name: str = "", **options: Unpack[RnnOptions]) -> None:
        _require_free(cell, Cell)
        super().__init__(cell, name=name, **options)


class _GatedRnn(Rnn):
    _cell_type: ClassVar[type[Any]]

    def __init__(self, units: int = 0, /, *, name: str = "", **options: Unpack[RnnOptions]) -> None:
        options.setdefault("units", units)
        vars(self)["_options"] = options
        super().__init__(self._cell_type(**options), name=name, **options)


class SimpleRnn(_GatedRnn):
    """The recurrent layer of a SimpleRnnCell. It takes the options of RnnOptions."""

    _cell_type = SimpleRnnCell


class Gru(_GatedRnn):
    """The recurrent layer of a GruCell. It takes the options of RnnOptions."""

    _cell_type = GruCell


class Lstm(_GatedRnn):
    """The recurrent layer of an LstmCell. It takes the options of RnnOptions."""

    _cell_type = LstmCell


class Bidirectional(LayerPair):
    """Two recurrent layers, "forward" and "backward", with their outputs merged in time order. Masked steps output
    zero.

    For an Lstm, a Gru or a SimpleRnn, `backward` is by default another with the same options:
    `nn.Bidirectional(nn.Lstm(units=50, return_sequences=True))`.
    """

    def __init__(
        self, layer: Recurrent, backward: Recurrent | None = None, *, merge: Merge | str = "concat", name: str = ""
    ) -> None:
        _require_free(layer, Recurrent)
        if backward is None and type(layer) in (SimpleRnn, Gru, Lstm):
            backward = type(layer)(**vars(layer)["_options"])
        if backward is None or backward is layer:
            raise errors.InvalidArgumentError("with a cell of your own, Bidirectional needs a second layer, `backward`")
        _require_free(backward, Recurrent)
        super().__init__(layer, backward, merge, name=name)
