#!/usr/bin/env python3
"""Shows that a step's cost follows the rows that it touches, and that graph layers store no row for each edge."""

import argparse
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import lithe
from lithe import Expr

LOOKUPS, WIDTH = 8192, 32
NODES, EDGES, HEADS, FEATURES = 50_000, 500_000, 4, 16
RANDOM = np.random.default_rng(0)


def time_step(step: Callable[..., Any], batches: list[tuple[Any, ...]], profile: int) -> float:
    """The best mean in ms."""

    def run() -> None:
        for batch in batches:
            step(*batch)

    run()
    best = min(timeit.repeat(run, number=1, repeat=5))
    if profile:
        with lithe.Profiler() as profiler:
            run()
        print(profiler.table(max_rows=profile))
    return 1e3 * best / len(batches)


def time_table(rows: int, optimizer: lithe.Optimizer, profile: int) -> float:
    table = lithe.Variable(np.ones((rows, WIDTH), np.float32))

    @lithe.function(input_signature=[lithe.TensorSpec(["n"], "int64")], mode="training")
    def step(ids: Expr) -> None:
        optimizer.minimize(lithe.square(lithe.gather(table, ids)).mean(), [table], check_finite=True)

    return time_step(step, [(RANDOM.integers(rows, size=LOOKUPS),) for _ in range(20)], profile)


def weighted(x: Expr, weights: Expr, source: Expr, target: Expr) -> Expr:
    return lithe.segment_sum(lithe.gather(x, source) * weights[:, None, None], target, x.shape[0])


def differences(x: Expr, weights: Expr, source: Expr, target: Expr) -> Expr:
    d = lithe.gather(x, source) - lithe.gather(x, target)
    return lithe.segment_sum(d * lithe.rsqrt((d * d).sum([1, 2]) + lithe.square(weights))[:, None, None], target,
                             x.shape[0])


def attention(x: Expr, weights: Expr, source: Expr, target: Expr) -> Expr:
    scores = (lithe.gather(x, source) * lithe.gather(x, target)).sum(-1) + weights[:, None]
    shares = lithe.segment_softmax(scores, target, x.shape[0])
    return lithe.segment_sum(lithe.gather(x, source) * shares[..., None], target, x.shape[0])


def bags(x: Expr, weights: Expr, source: Expr, target: Expr) -> Expr:
    ids = lithe.ragged_from_splits(source, lithe.range(x.shape[0] + 1) * (EDGES // NODES))
    return lithe.embedding_bag(x.reshape([x.shape[0], HEADS * FEATURES]), ids, weights=ids.with_flat_values(weights))


def least_memory(call: Callable[[], object]) -> int:
    """The lowest memory limit in MiB under which it runs."""
    low, high = 0, 1024
    while high - low > 1:
        middle = (low + high) // 2
        lithe.set_memory_limit(middle << 20)
        try:
            call()
            high = middle
        except lithe.Error:
            low = middle
    lithe.set_memory_limit(0)
    return high


def measure_layer(layer: Callable[[Expr, Expr, Expr, Expr], Expr], profile: int) -> tuple[float, int]:
    signature = [lithe.TensorSpec(["nodes", HEADS, FEATURES], "float32"), lithe.TensorSpec(["edges"], "float32"),
                 *[lithe.TensorSpec(["edges"], "int64")] * 2]

    @lithe.function(input_signature=signature)
    def step(x: Expr, weights: Expr, source: Expr, target: Expr) -> list[Expr]:
        loss = lithe.square(layer(x, weights, source, target)).sum()
        return [each.max() for each in lithe.gradient(loss, [x, weights])]

    graph = (RANDOM.random((NODES, HEADS, FEATURES), np.float32), RANDOM.random(EDGES, np.float32),
             *RANDOM.integers(NODES, size=(2, EDGES)))
    return time_step(step, [graph], profile), least_memory(lambda: step(*graph))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--profile", type=int, default=0, help="how many rows of each profile to print")
    options = parser.parse_args()
    lithe.set_thread_count(options.threads)
    print(f"{LOOKUPS} lookups of width {WIDTH}, with the gradient and the update:")
    for rows in (20_000, 2_000_000):
        for name, optimizer in ("SGD", lithe.Sgd()), ("row-wise Adam", lithe.Adam(row_wise=True)):
            print(f"{time_table(rows, optimizer, options.profile):8.3f} ms  {name}, {rows} rows")
    print(f"{EDGES} edges, with the gradients. A row for each would take {EDGES * HEADS * FEATURES * 4 >> 20} MiB:")
    for layer in weighted, differences, attention, bags:
        ms, mib = measure_layer(layer, options.profile)
        print(f"{ms:8.3f} ms  {mib:4} MiB  {layer.__name__}")


if __name__ == "__main__":
    main()
