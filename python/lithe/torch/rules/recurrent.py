"""nn.LSTM, nn.GRU and nn.RNN, as scans, and their cells."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import lithe
from lithe import Expr
from lithe.torch import layout
from lithe.torch.registry import Call, rule
from lithe.torch.rules.draws import dropout
from lithe.torch.rules.products import linear

State = list[Expr]
# From the products with the input and with the last output, and the state, to the next state.
Cell = Callable[[Expr, Expr, State], State]


@dataclasses.dataclass
class _Weights:
    input: Expr
    hidden: Expr
    input_bias: Expr | None = None
    hidden_bias: Expr | None = None
    projection: Expr | None = None


def _lstm(from_input: Expr, from_hidden: Expr, state: State) -> State:
    admit, forget, candidate, output = lithe.split_evenly(from_input + from_hidden, 4, -1)
    memory = lithe.sigmoid(forget) * state[1] + lithe.sigmoid(admit) * lithe.tanh(candidate)
    return [lithe.sigmoid(output) * lithe.tanh(memory), memory]


def _gru(from_input: Expr, from_hidden: Expr, state: State) -> State:
    reset, update, candidate = zip(lithe.split_evenly(from_input, 3, -1), lithe.split_evenly(from_hidden, 3, -1))
    proposed = lithe.tanh(candidate[0] + lithe.sigmoid(reset[0] + reset[1]) * candidate[1])
    return [proposed + lithe.sigmoid(update[0] + update[1]) * (state[0] - proposed)]


def _scan(
    cell: Cell, weights: _Weights, steps: Expr, initial: State, reverse: bool, real: Expr | None
) -> tuple[State, Expr]:
    """A row keeps its state at the steps for which `real` is false."""

    def step(state: State, x: Expr) -> tuple[State, Expr]:
        products = linear(x, weights.input, weights.input_bias), linear(state[0], weights.hidden, weights.hidden_bias)
        output, *rest = cell(*products, state)
        output = output if weights.projection is None else linear(output, weights.projection, None)
        return [output, *rest], output

    def masked_step(state: State, given: list[Expr]) -> tuple[State, Expr]:
        following, output = step(state, given[0])
        return [lithe.select(given[1][:, None], new, old) for new, old in zip(following, state)], output

    last: tuple[State, Expr] = (
        lithe.scan(initial, steps, step, reverse=reverse)
        if real is None
        else lithe.scan(initial, [steps, real], masked_step, reverse=reverse)
    )
    return last


def _layers(cell: Cell) -> Callable[..., list[Expr]]:
    def run(
        x: Expr,
        initial: Any,
        parameters: Sequence[Expr],
        has_biases: bool,
        layers: int,
        rate: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
        *,
        call: Call,
        real: Expr | None = None,
    ) -> list[Expr]:
        directions = 2 if bidirectional else 1
        each = len(parameters) // (layers * directions)
        steps = layout.move_axis(x, 1, 0) if batch_first else x
        finals = []
        for layer in range(layers):
            steps = dropout(steps, rate, train and layer > 0, call=call)
            outputs = []
            for index in range(layer * directions, (layer + 1) * directions):
                own: list[Any] = list(parameters[index * each : (index + 1) * each])
                weights = _Weights(*own[:2], *([] if has_biases else [None, None]), *own[2:])
                state = [part[index] for part in (initial if isinstance(initial, list) else [initial])]
                final, output = _scan(cell, weights, steps, state, index % directions == 1, real)
                finals.append(final)
                outputs.append(output)
            steps = lithe.concat(outputs, -1)
        return [layout.move_axis(steps, 0, 1) if batch_first else steps, *(lithe.stack(list(x)) for x in zip(*finals))]

    return run


def _one_step(cell: Cell) -> Callable[..., Any]:
    def run(x: Expr, given: Any, input: Expr, hidden: Expr, input_bias: Expr | None, hidden_bias: Expr | None) -> Any:
        state = given if isinstance(given, list) else [given]
        following = cell(linear(x, input, input_bias), linear(state[0], hidden, hidden_bias), state)
        return following if isinstance(given, list) else following[0]

    return run


_CELLS: dict[str, Cell] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda a, b, state: [lithe.tanh(a + b)],
    "rnn_relu": lambda a, b, state: [lithe.relu(a + b)],
}
LAYERS = {name: _layers(cell) for name, cell in _CELLS.items()}
for _name, _cell in _CELLS.items():
    rule(f"{_name}.input")(LAYERS[_name])
    rule(f"{_name}_cell")(_one_step(_cell))
