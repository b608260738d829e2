"""The program whose files release 0.2 left in tests/aot/frozen/0.2. Run as a script, it writes them, once.

A later release copies this file, and adds what it has that is new.
"""

import pathlib
import shutil
import subprocess
import sys
import tempfile

import numpy as np

import lithe
from lithe import nn

FOLDER = pathlib.Path(__file__).parents[2] / "tests/aot/frozen/0.2"
SPLITS = np.array([0, 5, 5, 6, 9, 13, 15])
X = np.sin(np.arange(15 * 4, dtype=np.float32) ** 2).reshape(15, 4)
ROWS = lithe.RaggedTensor.from_splits(X, SPLITS)
SIGNATURE = [lithe.RaggedTensorSpec(["batch", lithe.Ragged(), 4])]


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = lithe.Variable(X[:4], dtype="bfloat16", trainable=False)
        self.conv = nn.Conv1D(filters=8, kernel_size=3, padding="same", activation="tanh")
        self.attention = nn.MultiHeadAttention(heads=2, key_dim=4, use_bias=False)
        self.norm, self.head = nn.LayerNorm(), nn.Dense(units=4)

    def forward(self, rows):
        x = self.conv(rows @ self.table.astype("float32"))
        return self.head(self.norm(x + self.attention(x, causal=True)))


def trainer():
    # With a smaller epsilon, Adam would amplify rounding.
    return Model(), lithe.AdamW(learning_rate=0.01, epsilon=1e-3)


def fit(model, adam, directory, **options):
    """Two epochs of three steps."""
    return lithe.fit(model, adam, lithe.mean_squared_error, (ROWS, ROWS), batch_size=2, epochs=2, progress=False,
                     checkpoints={"directory": directory, "every_steps": 4, "keep": 9}, **options)


def functions(model, adam):
    """In the order in which the tests call them."""

    @lithe.function(input_signature=SIGNATURE, mode="training")
    def step(rows):
        loss = lithe.mean_squared_error(rows, model(rows))
        adam.minimize(loss, model)
        return loss

    @lithe.function(input_signature=SIGNATURE, mode="inference")
    def predict(rows):
        return model(rows).flat_values

    # Each operand is exact, so no last bit can tip its rounding.
    @lithe.function(input_signature=SIGNATURE, precision="bfloat16")
    def rounded(rows):
        x, w = rows.flat_values, model.table.astype("float32")
        product = x @ w
        return product, lithe.vector_jacobian_product(product, x, w), lithe.conv(x[None], x[:12].reshape(3, 4, 4))

    return {"step": step, "predict": predict, "rounded": rounded}


def write():
    FOLDER.mkdir()
    model, adam = trainer()
    with tempfile.TemporaryDirectory() as run:
        fit(model, adam, run)
        # The one after step 4, within the second epoch.
        shutil.copy(f"{run}/checkpoint-2.safetensors", FOLDER / "checkpoint.safetensors")
    exported, state = functions(model, adam), lithe.Checkpoint().add(model).add(adam)
    lithe.export(exported, FOLDER / "model.lithe", state=state)
    subprocess.run([sys.executable, "-m", "lithe", "compile", FOLDER / "model.lithe", "--name=release_0_2",
                    "--targets=x86-64,x86-64-v3", f"--output={FOLDER}"], check=True)
    (FOLDER / "release_0_2.h").unlink()

    results = {"x": X, "splits": SPLITS}
    for name, function in exported.items():
        results |= {f"{name}.{i}": each for i, each in enumerate(lithe.nest.flatten(function(ROWS))[0])}
    lithe.write_safetensors(FOLDER / "model.safetensors", {"tensors": results})


if __name__ == "__main__":
    write()
