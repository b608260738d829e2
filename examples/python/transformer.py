"""Trains a Transformer to spell the words in recordings."""

import sys
import time

import generated
import program
import recordings

import lithe
from lithe import Expr, nn


class Transformer(nn.Module):
    """Frames and tokens are both ragged, so there are no padding masks to build."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        layer = nn.TransformerOptions(width=width, heads=4, feed_forward=128, dropout=0.1)
        self.projection = nn.Dense(units=width)
        self.frame_positions = nn.PositionalEncoding()
        self.encoder = [nn.TransformerEncoderLayer(**layer) for _ in range(2)]
        self.embedding = nn.Embedding(rows=recordings.TOKENS, width=width)
        self.token_positions = nn.PositionalEncoding(scale=width**0.5)
        self.decoder = [nn.TransformerDecoderLayer(**layer) for _ in range(2)]
        self.logits = nn.Dense(units=recordings.TOKENS)
        self.dropout = nn.Dropout(rate=0.1)

    def encode(self, frames: Expr) -> Expr:
        x = self.dropout(self.frame_positions(self.projection(frames)))
        for layer in self.encoder:
            x = layer(x)
        return x

    def decode(self, tokens: Expr, memory: Expr) -> Expr:
        """The logits of the token that follows each of `tokens`."""
        x = self.dropout(self.token_positions(self.embedding(tokens)))
        for layer in self.decoder:
            x = layer(x, memory)
        return self.logits(x)

    def transcribe(self, frames: Expr, limit: int) -> Expr:
        """Greedy decoding, as one compiled loop. It runs until every row has ended or has `limit` tokens."""
        memory, batch = self.encode(frames), frames.dim(0)

        def unfinished(tokens: Expr, lengths: Expr, ended: Expr) -> Expr:
            return ~ended.all() & (tokens.dim(1) < limit)

        def append(tokens: Expr, lengths: Expr, ended: Expr) -> tuple[Expr, Expr, Expr]:
            best = lithe.argmax(self.decode(tokens, memory)[:, -1])
            longer = lithe.concat([tokens, best[:, None]], 1)
            return longer, lithe.select(ended, lengths, lengths + 1), ended | (best == recordings.END)

        tokens = lithe.full([batch, 1], recordings.START, "int64")
        state = tokens, lithe.ones([batch], "int64"), lithe.zeros([batch], "bool")
        tokens, lengths, _ = lithe.while_loop(state, unfinished, append, changing=[lithe.ChangingAxis(value=0, axis=1)])
        return lithe.ragged_from_padded(tokens, lengths)


def train(model: Transformer, examples: lithe.Dataset, flags: program.Flags) -> lithe.History:
    """A loop of its own, in place of `lithe.fit`."""
    shuffled = examples.shuffle(seed=flags.seed).ragged_batch(flags.batch)
    adam, loss, accuracy = lithe.Adam(), lithe.RunningMean("loss"), lithe.Accuracy()

    @lithe.function(input_signature=shuffled.signature(["frames", "tokens"]), mode="training",
                    precision=flags.precision)
    def step(frames: Expr, tokens: Expr) -> None:
        given, wanted = tokens[:, :-1], tokens[:, 1:]  # From the true tokens so far, predict the next.
        logits = model.decode(given, model.encode(frames))
        losses = lithe.sparse_cross_entropy(wanted, logits, reduction="none")
        adam.minimize(lithe.reduce_loss(losses), model, check_finite=True)
        loss.update(losses)
        accuracy.update(wanted, logits)

    # With all of this restored, a run goes on as if it had never stopped.
    history, batches = lithe.History(), shuffled.iterate()
    state = lithe.Checkpoint().add(model).add(adam).add("loop", batches).add("loop", lithe.SavedHistory(history))
    manager = lithe.CheckpointManager(state, flags.checkpoints, keep=3) if flags.checkpoints else None
    if manager and (path := manager.restore_latest()):
        print(f"resumed from {path}", file=sys.stderr)

    tensorboard = lithe.TensorBoardWriter(flags.tensorboard) if flags.tensorboard else None
    shapes = set()
    while batches.epoch < flags.epochs:
        loss.reset()
        accuracy.reset()
        start = time.perf_counter()
        for batch in batches:
            step(batch)
            history.steps += 1
            shapes.add((len(batch["frames"]), len(batch["frames"].values), len(batch["tokens"].values)))
        batches.next_epoch()
        history.train_seconds += time.perf_counter() - start
        figures = {"loss": loss.result(), "accuracy": accuracy.result()}
        history.epochs.append(figures)
        print(f"epoch {batches.epoch}/{flags.epochs}", *(f"{name} {value:.4f}" for name, value in figures.items()),
              sep="  ", file=sys.stderr)
        if manager:
            manager.save()
        if flags.curves:
            lithe.write_curves_html(flags.curves, history)
        if tensorboard:
            tensorboard.write(batches.epoch, figures)
    history.traces, history.compiles, history.distinct_batch_shapes = step.trace_count, step.compile_count, len(shapes)
    return history


def run(flags: program.Flags) -> None:
    model, standardizer, test = Transformer(), lithe.Standardizer(), None
    model.seed = flags.seed
    if not flags.load:
        examples = recordings.read(flags.train) if flags.train else generated.speech(800)
        if not flags.test:
            examples, test = program.hold_out(examples, flags.seed)
        standardizer = lithe.Standardizer.fit(examples, "frames")
        test = test and standardizer.apply(test, "frames")
    saved = lithe.Checkpoint().add("standardizer", standardizer).add(model)
    if flags.load:
        saved.restore(flags.load)  # The weights wait for the trace that makes their variables.

    def read(path: str, transcribed: bool) -> lithe.Dataset:
        raw = recordings.read(path, transcribed)
        with program.in_file(path):
            return standardizer.apply(raw, "frames")

    test = read(flags.test, transcribed=True) if flags.test else test
    untranscribed = read(flags.predict, transcribed=False) if flags.predict else None

    report = program.Report()
    if not flags.load:
        report = program.Report.of(train(model, standardizer.apply(examples, "frames"), flags))
    if flags.save:
        saved.save(flags.save)

    @lithe.function(input_signature=[lithe.RaggedTensorSpec(["batch", lithe.Ragged(), len(standardizer.mean)])],
                    mode="inference", precision=flags.precision)
    def decode(frames: Expr) -> Expr:
        return model.transcribe(frames, flags.max_tokens)

    saved.check_restore_complete()

    def transcripts(data: lithe.Dataset) -> list[list[int]]:
        return [row for batch in data.ragged_batch(flags.batch) for row in decode(batch["frames"]).to_list()]

    if test:
        matches = [got == each["tokens"].to_list() for got, each in zip(transcripts(test), test)]
        report.test_score = sum(matches) / len(matches)
    report.publish(flags, "exact match")
    if untranscribed:
        print(*map(recordings.spell, transcripts(untranscribed)), sep="\n")


if __name__ == "__main__":
    parser = program.flag_parser(__doc__, epochs=10, batch=32)
    parser.add_argument("--max-tokens", type=int, default=32, help="decoding stops at this many tokens (%(default)s)")
    program.main(parser, run)
