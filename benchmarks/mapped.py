"""Measures what lithe.map promises: models for one example as fast as batched ones, and cost that follows the work.

The exit status is 1 if a figure misses its target.
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import lithe
from lithe import Expr

sys.path.insert(0, str(Path(__file__).resolve().with_name("peers")))
import data  # noqa: E402
import peer_lithe  # noqa: E402

RANDOM = np.random.default_rng(0)


def best_ms(works: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """They take turns, so that the machine's moods touch all alike."""
    best = [np.inf] * len(works)
    for work in works:
        work()
    end, rounds = time.perf_counter() + seconds, 0
    while rounds < 2 or time.perf_counter() < end:
        rounds += 1
        for index, work in enumerate(works):
            start = time.perf_counter()
            work()
            best[index] = min(best[index], 1e3 * (time.perf_counter() - start))
    return best


def training_pass(name: str, mapped: bool) -> Callable[[], object]:
    model, signature = peer_lithe.WORKLOADS[name](data.WORKLOADS[name]["hyper"])
    batches, adam = list(peer_lithe.ragged_batches(name, True)), lithe.Adam()

    @lithe.function(input_signature=signature, mode="training")
    def step(*arguments: Expr) -> Expr:
        *inputs, labels = arguments
        logits = lithe.map(inputs, lambda *row: model(*(x[None] for x in row))[0]) if mapped else model(*inputs)
        loss = lithe.sparse_cross_entropy(labels, logits)
        adam.minimize(loss, model)
        return loss

    return lambda: [step(*batch) for batch in batches]


def for_one_example(name: str, seconds: float) -> tuple[str, float, float]:
    batched, mapped = best_ms([training_pass(name, False), training_pass(name, True)], seconds)
    steps = len(data.WORKLOADS[name]["batches"])
    return f"{mapped / steps:.3g} ms, over {batched / steps:.3g} ms batched", mapped / batched, 1.1


def one_long_row(seconds: float) -> tuple[str, float, float]:
    """Attention from plain ops, with its gradient."""
    def attend(x: Expr) -> Expr:
        return lithe.softmax(x @ x.T / 8) @ x

    @lithe.function(input_signature=[lithe.RaggedTensorSpec(["batch", lithe.Ragged(), 64])])
    def slopes(rows: Expr) -> Any:
        return lithe.gradient(lithe.square(lithe.map(rows, attend)), rows)

    def call(lengths: list[int]) -> Callable[[], object]:
        rows = lithe.RaggedTensor.from_lengths(RANDOM.standard_normal((sum(lengths), 64), np.float32), lengths)
        return lambda: slopes(rows)

    both, short, long = best_ms([call([10] * 500 + [5000] + [10] * 500), call([10] * 1000), call([5000])], seconds)
    return f"{both:.3g} ms, over {short:.3g} + {long:.3g} ms apart", both / (short + long), 1.3


def clipping_memory(_: float) -> tuple[str, float, float]:
    """The gradients of 512 examples for a weight of 1,000 by 1,000."""
    weight = lithe.Variable(RANDOM.standard_normal((1000, 1000), np.float32) / 32)

    @lithe.function(input_signature=[lithe.TensorSpec(["batch", 1000])])
    def clipped(rows: Expr) -> Any:
        gradients = lithe.map(rows, lambda x: lithe.gradient(lithe.tanh(x[None] @ weight).sum(), weight))
        norms = lithe.sqrt(lithe.square(gradients).sum([1, 2], keepdims=True))
        return (gradients * lithe.minimum(1 / norms, 1)).sum(0)

    clipped(RANDOM.standard_normal((512, 1000), np.float32))
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return "peak MiB of the process", int(peak.split()[1]) / 1024, 300


def model_case(name: str) -> Callable[[float], tuple[str, float, float]]:
    return lambda seconds: for_one_example(name, seconds)


# The peak memory is that of the whole process, so it comes first.
CASES: dict[str, Callable[[float], tuple[str, float, float]]] = {
    "clipping": clipping_memory,
    **{name: model_case(name) for name in ("tagger", "transformer", "point_sets")},
    "long_row": one_long_row,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=3)
    flags = parser.parse_args()
    lithe.set_thread_count(flags.threads)
    failed = False
    print("| Case | Measured | Figure | At most |\n" + "| --- " * 4 + "|")
    for name in [name for name in CASES if name in flags.case]:
        text, figure, target = CASES[name](flags.seconds)
        failed |= figure > target
        print(f"| `{name}` | {text} | {figure:.3g} | {target} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
