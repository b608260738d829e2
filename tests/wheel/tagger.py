"""Trains, exports and reloads a tagger, with nothing but the installed package."""

import lithe
from lithe import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(rows=9000, width=50)
        self.lstm = nn.Lstm(units=50, return_sequences=True)
        self.logits = nn.Dense(units=17)

    def forward(self, words):
        return self.logits(self.lstm(self.embedding(words)))


model, adam = Tagger(), lithe.Adam(learning_rate=1e-3)
rows = lithe.RaggedTensorSpec(["batch", lithe.Ragged("length")], "int32")


@lithe.function(input_signature=[rows, rows], mode="training")
def step(words, tags):
    loss = lithe.sparse_cross_entropy(tags, model(words))
    adam.minimize(loss, model)
    return loss


batch = [[4, 8, 15], [16]], [[1, 2, 3], [0]]
losses = [float(step(*batch)) for _ in range(20)]
assert losses[-1] < losses[0] and step.compile_count == 1, (losses, step.compile_count)

lithe.export({"step": step}, "tagger.lithe")
resumed = float(lithe.load("tagger.lithe")["step"](*batch))
assert resumed == float(step(*batch)), resumed
print(f"The tagger's loss fell from {losses[0]:.3f} to {resumed:.3f}.")
