"""Writes the Keras fixtures of imports_test.cc beside this file. Needs Keras 3, with any back end."""

import re
from pathlib import Path

import keras
import numpy as np
from keras import layers
from safetensors.numpy import save_file


# docs/guides/checkpoints.md#weights-from-pytorch shows this function.
def save_for_lithe(model: keras.Model, path: str) -> None:
    weights = {}
    for layer in model.layers:
        for weight in layer.weights:
            name = layer.name + weight.path.split(layer.name, 1)[1]
            name = re.sub(r"/\w+_cell/", "/", name).replace("/attention_output/", "/output/")
            weights[re.sub(r"/(forward|backward)_\w+/", r"/\1/", name)] = weight.numpy()
    save_file(weights, path)


def main() -> None:
    random = np.random.default_rng(0)
    image = keras.Input((6, 5, 2))
    x = layers.Conv2D(4, 3, strides=2, padding="same", name="conv")(image)
    x = layers.BatchNormalization(name="batch")(x)
    x = layers.DepthwiseConv2D(2, depth_multiplier=2, padding="same", name="depthwise")(x)
    x = layers.SeparableConv2D(4, 2, depth_multiplier=2, activation="tanh", name="separable")(x)
    x = layers.Conv2DTranspose(4, 3, strides=2, padding="same", name="transposed")(x)
    x = layers.GroupNormalization(2, name="group")(x)
    x = layers.Reshape((-1, 4))(x)
    x = layers.MultiHeadAttention(2, 2, name="attention")(x, x)
    x = layers.RMSNormalization(name="rms")(x)
    x = layers.Bidirectional(layers.GRU(2, return_sequences=True), name="gru")(x)
    x = layers.LSTM(3, name="lstm")(x)
    model = keras.Model(image, layers.Dense(2, name="dense")(x))
    for weight in model.weights:
        weight.assign(random.uniform(0.5 if "variance" in weight.path else -1, 1, weight.shape))

    here = Path(__file__).parent
    save_for_lithe(model, str(here / "keras.safetensors"))
    given = random.normal(size=(3, 6, 5, 2)).astype(np.float32)
    save_file({"image": given, "output": model.predict(given, verbose=0)}, here / "expected_keras.safetensors")


if __name__ == "__main__":
    main()
