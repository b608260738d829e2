"""Trains convolutions and an LSTM to label the series of a CSV file."""

import classifier
import generated
import program

import lithe
from lithe import nn


def conv_lstm(classes: int) -> nn.Sequential:
    """Windows slide along each ragged row alone: a series of n steps reaches the LSTM with n // 4."""
    return nn.Sequential(
        nn.Conv1D(filters=64, kernel_size=3, padding="same", activation="elu",
                  kernel_initializer=lithe.init.variance_scaling(), name="conv0"),
        nn.MaxPooling(window=2, name="pool0"),
        nn.Conv1D(filters=64, kernel_size=1, activation="elu", name="conv1"),
        nn.MaxPooling(window=2, name="pool1"),
        nn.Lstm(units=18, activation="elu", name="lstm"),
        nn.Dense(units=classes, name="logits"),
    )


if __name__ == "__main__":
    parser = classifier.flag_parser(__doc__, epochs=40, batch=16)
    program.main(parser, lambda flags: classifier.run(flags, conv_lstm, generated.strokes))
