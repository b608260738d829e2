"""Trains stacked LSTMs to label the series of a CSV file."""

import classifier
import generated
import program

from lithe import nn


def stacked_lstm(classes: int, activation: str) -> nn.Sequential:
    """Batch norm's statistics cover real steps only, and the last LSTM gives each series' output at its own end."""
    blocks = [
        nn.Sequential(
            # With the activation in its name, weights cannot load under another.
            nn.Lstm(units=units, activation=activation, return_sequences=i < 2, name=f"{activation}_lstm"),
            nn.Dropout(rate=0.2, name="dropout"),
            nn.BatchNorm(name="norm"),
            name=f"block{i}",
        )
        for i, units in enumerate([256, 128, 128])
    ]
    return nn.Sequential(
        *blocks,
        nn.Dense(units=32, activation="relu", name="hidden"),
        nn.Dropout(rate=0.2, name="dropout"),
        nn.Dense(units=classes, name="logits"),
    )


def run(flags: program.Flags) -> None:
    classifier.run(flags, lambda classes: stacked_lstm(classes, flags.activation), generated.strokes)


if __name__ == "__main__":
    parser = classifier.flag_parser(__doc__, epochs=30, batch=16)
    parser.add_argument("--activation", default="relu", help="of the LSTMs; tanh is steadier on long series")
    program.main(parser, run)
