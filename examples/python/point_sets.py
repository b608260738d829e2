"""Trains a network to label the point sets of a CSV file."""

import classifier
import generated
import program

from lithe import nn


def point_net(classes: int) -> nn.Sequential:
    """The same layers see each point, and a maximum over the set's own points makes their order irrelevant."""
    return nn.Sequential(
        nn.Dense(units=64, activation="relu", name="point0"),
        nn.Dense(units=128, activation="relu", name="point1"),
        nn.GlobalMaxPooling(name="pool"),
        nn.Dense(units=64, activation="relu", name="hidden"),
        nn.Dense(units=classes, name="logits"),
    )


if __name__ == "__main__":
    parser = classifier.flag_parser(__doc__, epochs=5, batch=32)
    program.main(parser, lambda flags: classifier.run(flags, point_net, generated.clouds))
