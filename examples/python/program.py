"""The flags and the report that the examples share."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import lithe

Flags = argparse.Namespace


class Mistake(Exception):
    """The flags or the files are wrong."""


def flag_parser(purpose: str | None, *, epochs: int, batch: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=purpose)
    add = parser.add_argument
    add("--train", metavar="FILE", help="training data; by default it is generated")
    add("--test", metavar="FILE", help="test data; by default a tenth of the training data is held out")
    add("--epochs", type=int, default=epochs, help="passes over the training data (%(default)s)")
    add("--batch", type=int, default=batch, help="examples in each step (%(default)s)")
    add("--seed", type=int, default=0, help="seeds the weights, the shuffle and dropout")
    add("--threads", type=int, default=0, help="by default one for each CPU")
    add("--precision", choices=["float32", "bfloat16"], default="float32", help="of training and of the score")
    add("--save", metavar="FILE", help="writes the trained model")
    add("--load", metavar="FILE", help="uses a saved model, and does not train")
    add("--predict", metavar="FILE", help="prints predictions for a file")
    add("--metrics-json", metavar="FILE", help="writes the figures")
    add("--curves", metavar="FILE", help="writes training curves as HTML")
    add("--tensorboard", metavar="FOLDER", help="writes TensorBoard's events")
    add("--checkpoints", metavar="FOLDER", help="saves after each epoch, and resumes")
    parser.set_defaults(distributed=False)
    return parser


def _check(flags: Flags) -> None:
    """A mistake is better found before training than after."""
    if flags.epochs < 1 or flags.batch < 1:
        raise Mistake("--epochs and --batch must be at least 1")
    if flags.load and flags.train:
        raise Mistake("--load takes the place of training: leave out --train")
    if flags.load and not (flags.test or flags.predict):
        raise Mistake("--load needs --test or --predict")
    if flags.test and not (flags.train or flags.load):
        raise Mistake("--test needs --train, or a saved model from --load")
    inputs = [path for path in (flags.train, flags.test, flags.predict) if path and os.path.exists(path)]
    for path in map(Path, filter(None, (flags.save, flags.metrics_json, flags.curves))):
        if path.is_dir():
            raise Mistake(f"{path} is a folder; name a file in it")
        if path.exists() and any(map(path.samefile, inputs)):
            raise Mistake(f"{path} is an input, and would be overwritten")
        if not (os.access(path, os.W_OK) or path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise Mistake(f"cannot write {path}: its folder is missing or read-only")


def main(parser: argparse.ArgumentParser, run: Callable[[Flags], None]) -> None:
    flags = parser.parse_args()
    try:
        _check(flags)
        lithe.set_thread_count(flags.threads)
        if not flags.distributed:
            return run(flags)
        with lithe.MpiJob():
            if lithe.this_rank() != 0:
                flags.save = flags.predict = None
            lithe.run_together(lambda: run(flags))
    except (Mistake, lithe.Error, OSError) as error:
        sys.exit(f"error: {error}")


@contextmanager
def in_file(path: str) -> Iterator[None]:
    """Puts the path before the message of an error."""
    try:
        yield
    except lithe.Error as error:
        raise Mistake(f"{path}: {error}") from error


def fit_options(flags: Flags) -> dict[str, Any]:
    return dict(batch_size=flags.batch, epochs=flags.epochs, seed=flags.seed, curves_html=flags.curves,
                tensorboard_directory=flags.tensorboard, checkpoints={"directory": flags.checkpoints},
                distributed=flags.distributed, precision=flags.precision)


def hold_out(data: lithe.Dataset, seed: int) -> tuple[lithe.Dataset, lithe.Dataset]:
    """The examples without a random tenth, and that tenth."""
    shuffled, count = data.shuffle(seed=seed).cache(), len(data) // 10
    return shuffled.skip(count), shuffled.take(count)


@dataclass
class Report:
    """What did not happen, such as training after --load, is None."""

    test_score: float | None = None
    train_loss: float | None = None
    train_seconds: float = 0
    batch_shapes: int = 0
    traces: int = 0
    compiles: int = 0

    @classmethod
    def of(cls, history: lithe.History) -> Self:
        return cls(None, history.curve("loss")[-1], history.train_seconds, history.distinct_batch_shapes,
                   history.traces, history.compiles)

    def publish(self, flags: Flags, score_name: str = "accuracy") -> None:
        if lithe.this_rank() != 0:
            return
        out = sys.stderr if flags.predict else sys.stdout
        if self.train_loss is not None:
            print(f"Trained in {self.train_seconds:.2f} s to a loss of {self.train_loss:.4f}\nDistinct batch shapes: "
                  f"{self.batch_shapes}, traces: {self.traces}, compiles: {self.compiles}", file=out)
        if self.test_score is not None:
            print(f"Held-out {score_name}: {self.test_score:.4f}", file=out)
        if flags.metrics_json:
            Path(flags.metrics_json).write_text(json.dumps(asdict(self)) + "\n")
