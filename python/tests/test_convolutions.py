"""Convolutions that are large enough for each algorithm, with epilogues and kernels in PyTorch's layout."""

import lithe
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("channels", "filters", "window", "options"),
    [
        (17, 17, 3, {}),
        (16, 16, 3, {"dilations": 2}),
        (16, 16, 3, {"groups": 4}),
        (3, 40, 5, {"strides": 2}),
        (20, 36, 1, {}),
        (20, 36, 1, {"strides": 2}),
    ],
)
def test_compiled_code_agrees_with_the_interpreter(channels, filters, window, options):
    random = np.random.default_rng(0)
    kernel = random.standard_normal((filters, channels // options.get("groups", 1), window, window), np.float32) / 16
    bias = random.standard_normal(filters, np.float32)

    def block(x, kernel, bias):
        y = lithe.conv(x, lithe.transpose(kernel, [2, 3, 1, 0]), padding="same", **options) + bias
        y = lithe.tanh(y + x if channels == filters else y)
        return [y, *lithe.gradient(lithe.reduce_sum(y * y), [x, kernel, bias])]

    shapes = [["batch", "height", "width", channels], kernel.shape, bias.shape]
    signature = [lithe.TensorSpec(shape, "float32") for shape in shapes]
    compiled = lithe.function(input_signature=signature)(block)
    interpreted = lithe.function(input_signature=signature, backend="interpreter")(block)
    for size in [(2, 14, 15), (1, 1, 1), (0, 3, 3), (2, 0, 3)]:
        x = random.standard_normal((*size, channels), np.float32)
        for found, expected in zip(compiled(x, kernel, bias), interpreted(x, kernel, bias), strict=True):
            largest = np.abs(np.asarray(expected)).max(initial=0)
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * largest)
