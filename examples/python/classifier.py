"""What the examples that label each series of a CSV file share, from reading the file to printing predictions."""

import argparse
import csv
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import program

import lithe
from lithe import nn


def flag_parser(purpose: str | None, *, epochs: int, batch: int) -> argparse.ArgumentParser:
    def names(text: str) -> list[str]:
        return text.split(",") if text else []

    parser = program.flag_parser(purpose, epochs=epochs, batch=batch)
    add = parser.add_argument
    add("--id-column", help='the column that groups the rows; by default "series"')
    add("--label-column", help='the column of classes; by default "label"')
    add("--value-columns", type=names, help="the channels, between commas; by default every other column")
    add("--missing-value", type=float, help="what an empty cell stands for; by default it is an error")
    add("--decimal-mark", choices=[".", ","], metavar="MARK", help="'.' or ','; by default it is found")
    add("--encoding", help="of files with no byte-order mark")
    add("--missing-text", type=names, help="what stands for a missing id or label, between commas")
    add("--exact-labels", action="store_true", help="takes Up and up for two classes")
    add("--multiline-cells", action="store_true", help="takes a quoted cell whose lines look like rows")
    return parser


def csv_options(flags: program.Flags) -> dict[str, Any]:
    return {name: value for name, value in vars(flags).items() if name in lithe.SeriesCsvOptions.__annotations__}


@dataclass
class Preprocessing:
    """Learnt from the training file and saved with the model, so that any later file is read the same way."""

    columns: lithe.Vocabulary = field(default_factory=lithe.Vocabulary)
    classes: lithe.Vocabulary = field(default_factory=lithe.Vocabulary)
    standardizer: lithe.Standardizer = field(default_factory=lithe.Standardizer)

    def state(self) -> lithe.Checkpoint:
        names = lithe.Checkpoint().add("columns", self.columns).add("classes", self.classes)
        return names.add("standardizer", self.standardizer)

    def read(self, path: str, flags: program.Flags, labelled: bool) -> tuple[list[str], lithe.Dataset]:
        """The series' ids, and the series. Channels are found by name, in whatever order the file has them."""
        options = csv_options(flags)
        options["value_columns"] = flags.value_columns or self.columns.tokens
        file = lithe.read_series_csv(path, require_labels=labelled, **options)
        with program.in_file(path):
            labels = {"label": self.classes.encode(file.labels)} if labelled else {}
            return file.ids, lithe.Dataset.from_tensors({"values": self.standardizer.apply(file.values), **labels})


def prepare(file: lithe.SeriesCsvFile, flags: program.Flags) -> tuple[Preprocessing, lithe.Dataset, lithe.Dataset]:
    """Fits the preprocessing to the training file, and holds some of that out unless there is a test file."""
    classes = lithe.Vocabulary.from_labels(file.labels)
    if classes.size < 2:
        raise program.Mistake(f"{flags.train}: training needs series of two or more labels")
    data = lithe.Dataset.from_tensors({"values": file.values, "label": classes.encode(file.labels)})
    train, test = (data, data.take(0)) if flags.test else program.hold_out(data, flags.seed)
    standardizer = lithe.Standardizer.fit(train, "values")
    preprocessing = Preprocessing(lithe.Vocabulary.from_tokens(file.columns), classes, standardizer)
    return preprocessing, standardizer.apply(train, "values"), standardizer.apply(test, "values")


def run(flags: program.Flags, make_model: Callable[[int], nn.Module], generate: Callable[[], str]) -> None:
    """Trains or loads a model, saves it, scores it and predicts, as the flags say.

    `make_model(classes)` maps f32[batch, ragged, channels] to logits. `generate` gives CSV, if there is no --train.
    """
    if flags.load:
        preprocessing, test = Preprocessing(), None
        preprocessing.state().restore(flags.load, allow_unused=True)  # It gives the number of classes.
    elif flags.train:
        preprocessing, train, test = prepare(lithe.read_series_csv(flags.train, **csv_options(flags)), flags)
    else:
        preprocessing, train, test = prepare(lithe.parse_series_csv(generate(), "the generated data"), flags)
    # Read the other files first, so that a bad one does not waste a training run.
    if flags.test:
        _, test = preprocessing.read(flags.test, flags, labelled=True)
    if flags.predict:
        ids, unlabelled = preprocessing.read(flags.predict, flags, labelled=False)

    model = make_model(preprocessing.classes.size)
    model.seed = flags.seed
    saved = preprocessing.state().add(model)
    report = program.Report()
    if flags.load:
        saved.restore(flags.load)
    else:
        report = program.Report.of(lithe.fit(model, lithe.Adam(), lithe.sparse_cross_entropy, train,
                                             metrics=[lithe.Accuracy()], **program.fit_options(flags)))
    if flags.save:
        saved.save(flags.save)
    if test:
        report.test_score = lithe.evaluate(model, lithe.sparse_cross_entropy, test, batch_size=flags.batch,
                                           metrics=[lithe.Accuracy()], precision=flags.precision)["accuracy"]
    report.publish(flags)

    if flags.predict:
        with_softmax = lithe.ModelRef(model, lambda inputs: lithe.softmax(model(*inputs)))
        probabilities = np.asarray(lithe.predict(with_softmax, unlabelled, batch_size=flags.batch))
        labels = preprocessing.classes.decode(probabilities.argmax(axis=1))
        out = csv.writer(sys.stdout, lineterminator="\n")
        out.writerow(["series", "label", "probability"])
        out.writerows(zip(ids, labels, (f"{best:.4f}" for best in probabilities.max(axis=1))))
