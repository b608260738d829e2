"""Times single convolutions with their gradients beside PyTorch's, or gives the peak memory of a large one."""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass

import lithe
import numpy as np


@dataclass
class Layer:
    batch: int
    space: tuple[int, ...]
    channels: int
    filters: int
    window: int = 3
    stride: int = 1
    padding: int = 1
    dilation: int = 1
    groups: int = 1


LAYERS = {
    "stem": Layer(16, (128, 128), 3, 64, window=7, stride=2, padding=3),
    "patches": Layer(8, (224, 224), 3, 192, window=16, stride=16, padding=0),
    "narrow": Layer(4, (224, 224), 16, 16),
    "early": Layer(16, (32, 32), 64, 64),
    "late": Layer(16, (7, 7), 512, 512),
    "odd": Layer(20, (25, 25), 50, 100),
    "strided": Layer(16, (32, 32), 64, 128, stride=2),
    "halving": Layer(32, (16, 16), 128, 256, window=4, stride=2),
    "five": Layer(32, (28, 28), 32, 64, window=5, padding=2),
    "dilated": Layer(2, (33, 33), 256, 256, padding=12, dilation=12),
    "grouped": Layer(8, (32, 32), 128, 128, groups=32),
    "grouped_strided": Layer(8, (32, 32), 256, 256, stride=2, groups=32),
    "volume": Layer(1, (24, 32, 32), 32, 32),
    "waveform": Layer(2, (16000,), 1, 512, window=10, stride=5, padding=0),
    "audio": Layer(2, (1600,), 512, 512, stride=2, padding=0),
}
LARGE = Layer(2, (512, 512), 64, 64)
PASSES = ["output", "input", "kernel"]

Pass = Callable[[], object]


def operands(layer: Layer) -> list[np.ndarray]:
    """The input, the kernel in PyTorch's layout, and the output's cotangent."""
    reach = 2 * layer.padding - (layer.window - 1) * layer.dilation - 1
    shapes = [
        (layer.batch, *layer.space, layer.channels),
        (layer.filters, layer.channels // layer.groups, *[layer.window] * len(layer.space)),
        (layer.batch, *[(n + reach) // layer.stride + 1 for n in layer.space], layer.filters),
    ]
    random = np.random.default_rng(0)
    return [random.random(shape, np.float32) for shape in shapes]


def convolve(layer: Layer, x: lithe.Expr, kernel: lithe.Expr) -> lithe.Expr:
    return lithe.conv(
        x,
        lithe.transpose(kernel, [*range(2, kernel.rank), 1, 0]),
        strides=layer.stride,
        dilations=layer.dilation,
        explicit_padding=[(layer.padding, layer.padding)],
        groups=layer.groups,
    )


def lithe_passes(layer: Layer, arrays: list[np.ndarray]) -> list[Pass]:
    def compiled(index: int) -> Pass:
        @lithe.function(input_signature=[lithe.TensorSpec(array.shape, "float32") for array in arrays])
        def run(x: lithe.Expr, kernel: lithe.Expr, cotangent: lithe.Expr) -> lithe.Expr:
            y = convolve(layer, x, kernel)
            result: lithe.Expr = [y, *lithe.gradient(lithe.reduce_sum(y * cotangent), [x, kernel])][index]
            return result

        return lambda: run(*tensors)

    tensors = [lithe.Tensor(array) for array in arrays]
    return [compiled(index) for index in range(len(PASSES))]


def torch_passes(layer: Layer, arrays: list[np.ndarray], threads: int) -> list[Pass]:
    import torch

    torch.set_num_threads(threads)
    x, kernel, cotangent = (torch.from_numpy(array).clone() for array in arrays)
    x, cotangent, kernel = x.movedim(-1, 1), cotangent.movedim(-1, 1), kernel.movedim(1, -1).contiguous().movedim(-1, 1)
    steps = [[value] * len(layer.space) for value in (layer.stride, layer.padding, layer.dilation)]
    rest = (*steps, False, [0] * len(layer.space), layer.groups)
    return [
        lambda: torch.ops.aten.convolution(x, kernel, None, *rest),
        lambda: torch.ops.aten.convolution_backward(cotangent, x, kernel, None, *rest, [True, False, False]),
        lambda: torch.ops.aten.convolution_backward(cotangent, x, kernel, None, *rest, [False, True, False]),
    ]


def milliseconds(run: Pass, rounds: int) -> float:
    best = float("inf")
    for _ in range(rounds):
        start = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - start)
    return 1e3 * best


def print_peak_memory() -> None:
    x, kernel = operands(LARGE)[:2]

    @lithe.function(input_signature=[lithe.TensorSpec(array.shape, "float32") for array in (x, kernel)])
    def step(image: lithe.Expr, weights: lithe.Expr) -> object:
        return lithe.gradient(lithe.reduce_sum(lithe.tanh(convolve(LARGE, image, weights))), [image, weights])

    step(x, kernel)
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB for {x.nbytes / 2**20:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", default=list(LAYERS), help=", ".join(LAYERS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--memory", action="store_true", help="of the whole process, with no PyTorch")
    options = parser.parse_args()
    lithe.set_thread_count(options.threads)
    if options.memory:
        return print_peak_memory()
    print(f"{'ms, Lithe / PyTorch':20}", *(f"{name:>15}" for name in PASSES), "  ratio")
    for name in options.layers:
        arrays = operands(LAYERS[name])
        ours = [milliseconds(run, options.rounds) for run in lithe_passes(LAYERS[name], arrays)]
        theirs = [milliseconds(run, options.rounds) for run in torch_passes(LAYERS[name], arrays, options.threads)]
        cells = (f"{a:6.2f} / {b:6.2f}" for a, b in zip(ours, theirs))
        print(f"{name:20}", *cells, f"{sum(theirs) / sum(ours):7.2f}", flush=True)


if __name__ == "__main__":
    main()
