"""A user's program with annotations, which mypy must accept: see test_typing.py."""

import numpy as np

import lithe
from lithe import nn


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(rows=9000, width=50)
        self.lstm = nn.Bidirectional(nn.Lstm(units=50, return_sequences=True))
        self.logits = nn.Dense(units=17, activation="relu")
        self.scale = lithe.Variable(np.float32(1))

    def forward(self, words: lithe.Expr) -> lithe.Expr:
        logits: lithe.Expr = self.logits(self.lstm(self.embedding(words)))
        return 2 * logits * self.scale


model, adam = Tagger(), lithe.Adam(learning_rate=1e-3, schedule=lithe.schedule.warm_up(10))
rows = lithe.RaggedTensorSpec(["batch", lithe.Ragged("length")], "int32")


@lithe.function(input_signature=[rows, rows], mode="training")
def step(words: lithe.Expr, tags: lithe.Expr) -> lithe.Expr:
    loss = lithe.sparse_cross_entropy(tags, model(words))
    adam.minimize(loss, model)
    return loss


@lithe.function
def mix(x: lithe.Expr) -> tuple[lithe.Expr, lithe.Expr]:
    y = lithe.concat([x @ x.T, lithe.zeros([x.shape[0], 1], np.float32)], axis=1)[:, 1:].astype("float64")
    return lithe.reduce_sum(y, axis=0) / 2, lithe.select(y > 0, y, 0.0).mean()


def main() -> None:
    print(float(step([[4, 8, 15], [16]], [[1, 2, 3], [0]])), step.compile_count + 1, mix(np.eye(2)))
    lithe.export({"step": step}, "tagger.lithe")
    lithe.load("tagger.lithe")["step"]([[1]], [[1]])
    lithe.Checkpoint().add(model).add(adam).save("tagger.checkpoint")
    data = lithe.Dataset.from_tensors({"x": np.eye(2), "label": [0, 1]}).shuffle(seed=1)
    history = lithe.fit(nn.Sequential(nn.Dense(2)), adam, lithe.sparse_cross_entropy, data, batch_size=2,
                        metrics=[lithe.Accuracy()], callbacks=[lithe.EarlyStopping(patience=2)])
    print(history.curve("loss")[0] + model.scale.numpy().sum())
