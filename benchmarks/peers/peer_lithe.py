"""Lithe from Python. The models are those of ../workloads/workloads.cc, name for name, so their losses are the same."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import data
import numpy as np
import timing
from data import Array, Spec

import lithe
from lithe import Expr, Ragged, RaggedTensorSpec, TensorSpec, nn

# A model, and the signature of its inputs followed by the labels.
Workload = tuple[nn.Module, list[lithe.Spec]]
LABELS = TensorSpec(["batch"], "int32")


def tagger(h: Spec) -> Workload:
    model = nn.Sequential(
        nn.Embedding(rows=h["vocabulary"], width=h["embedding"], name="embedding"),
        nn.Lstm(units=h["units"], return_sequences=True, name="lstm"),
        nn.Dense(units=h["classes"], name="out"),
    )
    return model, [RaggedTensorSpec(["batch", Ragged("length")], "int32")] * 2


def stacked_lstm(h: Spec) -> Workload:
    model = nn.Sequential()
    for i, units in enumerate(h["units"]):
        model.add(nn.Lstm(units=units, activation="relu", return_sequences=i + 1 < len(h["units"]), name=f"lstm{i}"))
        model.add(nn.Dropout(rate=h["dropout"], name=f"dropout{i}"))
        model.add(nn.BatchNorm(momentum=h["norm_momentum"], epsilon=h["norm_epsilon"], name=f"norm{i}"))
    model.add(nn.Dense(units=h["hidden"], activation="relu", name="hidden"))
    model.add(nn.Dropout(rate=h["dropout"], name="dropout"))
    model.add(nn.Dense(units=h["classes"], name="out"))
    return model, [TensorSpec(["batch", "length", h["features"]]), LABELS]


def conv_lstm(h: Spec) -> Workload:
    model = nn.Sequential()
    for i, size in enumerate(h["kernels"]):
        model.add(nn.Conv1D(filters=h["filters"], kernel_size=size, padding="same", activation="elu", name=f"conv{i}"))
        model.add(nn.MaxPooling(window=2, name=f"pool{i}"))
    model.add(nn.Lstm(units=h["units"], activation="elu", name="lstm"))
    model.add(nn.Dense(units=h["classes"], name="out"))
    return model, [TensorSpec(["batch", h["length"], h["features"]]), LABELS]


def conv2d(h: Spec) -> Workload:
    model = nn.Sequential()
    for i, filters in enumerate(h["filters"]):
        model.add(nn.Conv2D(filters, kernel_size=h["kernel"], padding="same", activation="relu", name=f"conv{i}"))
        model.add(nn.MaxPooling(window=[2, 2], name=f"pool{i}"))
    model.add(nn.Flatten(name="flatten"))
    model.add(nn.Dense(units=h["classes"], name="out"))
    return model, [TensorSpec(["batch", h["side"], h["side"], h["features"]]), LABELS]


def relu_layers(widths: list[int]) -> list[nn.Dense]:
    return [nn.Dense(units=units, activation="relu", name=f"dense{i}") for i, units in enumerate(widths)]


def point_sets(h: Spec) -> Workload:
    *shared, hidden = relu_layers([*h["point_widths"], h["hidden"]])
    model = nn.Sequential(*shared, nn.GlobalMaxPooling(name="pool"), hidden, nn.Dense(units=h["classes"], name="out"))
    return model, [RaggedTensorSpec(["batch", Ragged(), h["features"]]), LABELS]


def mlp(h: Spec) -> Workload:
    sizes = {batch["size"] for batch in data.WORKLOADS["mlp"]["batches"]}
    rows = sizes.pop() if len(sizes) == 1 else "batch"
    model = nn.Sequential(*relu_layers(h["hidden"]), nn.Dense(units=h["classes"], name="out"))
    return model, [TensorSpec([rows, h["features"]]), TensorSpec([rows], "int32")]


class Transformer(nn.Module):
    def __init__(self, h: Spec) -> None:
        super().__init__()
        layer = nn.TransformerOptions(width=h["d_model"], heads=h["heads"], feed_forward=h["dff"],
                                      dropout=h["dropout"], norm_epsilon=h["norm_epsilon"])
        self.frames = nn.Dense(units=h["d_model"])
        self.embedding = nn.Embedding(rows=h["vocabulary"], width=h["d_model"])
        self.frame_positions = nn.PositionalEncoding()
        self.token_positions = nn.PositionalEncoding(scale=math.sqrt(h["d_model"]))
        self.dropout = nn.Dropout(rate=h["dropout"])
        self.encoder = [nn.TransformerEncoderLayer(**layer) for _ in range(h["layers"])]
        self.decoder = [nn.TransformerDecoderLayer(**layer) for _ in range(h["layers"])]
        self.out = nn.Dense(units=h["vocabulary"])

    def forward(self, frames: Expr, tokens: Expr) -> Expr:
        memory = self.dropout(self.frame_positions(self.frames(frames)))
        for encoder in self.encoder:
            memory = encoder(memory)
        x = self.dropout(self.token_positions(self.embedding(tokens)))
        for decoder in self.decoder:
            x = decoder(x, memory)
        return self.out(x)


def transformer(h: Spec) -> Workload:
    tokens = RaggedTensorSpec(["batch", Ragged("target")], "int32")
    return Transformer(h), [RaggedTensorSpec(["batch", Ragged("source"), h["features"]]), tokens, tokens]


WORKLOADS: dict[str, Callable[[Spec], Workload]] = {
    make.__name__: make for make in (tagger, stacked_lstm, conv_lstm, transformer, point_sets, mlp, conv2d)
}


def sublayer_kernels(sublayer: str, tensors: list[Array], heads: int) -> dict[str, Array]:
    """The peers keep the projections that share an input as one matrix, and have no axis for heads."""
    *inputs, output = [tensor for tensor in tensors if tensor.ndim == 2]
    if sublayer == "ffn":
        return {"ffn0": inputs[0], "ffn1": output}
    width = len(output)
    projections = zip(("query", "key", "value"), np.hsplit(np.hstack(inputs), 3))
    kernels = {f"{sublayer}/{name}": kernel.reshape(width, heads, -1) for name, kernel in projections}
    return kernels | {f"{sublayer}/output": output.reshape(heads, -1, width)}


def random_weights(job: timing.Job) -> dict[str, Array]:
    """By Lithe's names. The constant weights are the layers' own defaults."""
    weights = {}
    for layer, tensors in job.weights.items():
        if "." in layer:
            block, sublayer = layer.split(".")
            for name, kernel in sublayer_kernels(sublayer, tensors, job.hyper["heads"]).items():
                weights[f"{block.replace('coder', 'coder/')}/{name}/kernel"] = kernel
        else:
            names = ["embeddings"] if layer == "embedding" else ["kernel", "recurrent_kernel"]
            weights |= {f"{layer}/{name}": tensor for name, tensor in zip(names, tensors) if tensor.ndim > 1}
    if job.workload == "conv_lstm":
        weights["conv1/kernel"] = weights["conv1/kernel"][None]
    return weights


def ragged_batches(name: str, _: bool) -> Iterator[tuple[Any, ...]]:
    """Batch-major and with no padding. Dense arguments stay NumPy arrays."""
    rows = lithe.RaggedTensor.from_lengths
    for sizes, batch in zip(data.WORKLOADS[name]["batches"], data.batches(name, packed=True)):
        if name == "tagger":
            words, tags = batch[0].T, batch[1].reshape(batch[0].shape).T
            yield rows(words[tags >= 0], sizes["lengths"]), rows(tags[tags >= 0], sizes["lengths"])
        elif name == "stacked_lstm":
            yield batch[0].swapaxes(0, 1).copy(), batch[1]
        elif name == "point_sets":
            yield rows(batch[0], sizes["lengths"]), batch[2]
        elif name == "transformer":
            yield rows(batch[0], sizes["source"]), rows(batch[3], sizes["target"]), rows(batch[6], sizes["target"])
        else:
            yield batch


def build(job: timing.Job, batches: list[tuple[Any, ...]]) -> timing.Program:
    if job.workload == "call":
        add = lithe.function(lambda a, b: a + b, input_signature=[TensorSpec(batches[0][0].shape)] * 2)
        return timing.Program(add, lambda: add.compile_count, 0)

    model, signature = WORKLOADS[job.workload](job.hyper)
    initial = lithe.Checkpoint().add(model)
    initial.restore_from_tensors(random_weights(job), "the peers' weights", allow_missing=True)
    adam = lithe.Adam(learning_rate=data.ADAM["rate"], beta_1=data.ADAM["beta1"], beta_2=data.ADAM["beta2"],
                      epsilon=data.ADAM["epsilon"], epsilon_after_correction=True)

    @lithe.function(input_signature=signature, mode="training")
    def step(*arguments: Expr) -> Expr:
        loss = lithe.sparse_cross_entropy(arguments[-1], model(*arguments[:-1]))
        adam.minimize(loss, model, check_finite=True)  # As fit does.
        return loss

    initial.check_restore_complete()
    return timing.Program(lambda *batch: float(step(*batch)), lambda: step.compile_count, model.parameter_count)


if __name__ == "__main__":
    timing.main(lambda job: lithe.set_thread_count(job.threads), lambda value: value, build, ragged_batches)
