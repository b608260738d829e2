#!/usr/bin/env python3
"""Shows what a training step holds: of a large vocabulary's logits, and of the activations of deep layers."""

import argparse
from collections.abc import Callable

import numpy as np
from sparse import RANDOM, least_memory, time_step

import lithe
from lithe import Expr

WIDTH, CLASSES, LAYERS = 128, 16_000, 8


def weight(*shape: int) -> lithe.Variable:
    return lithe.Variable(RANDOM.normal(size=shape).astype(np.float32) / shape[0] ** 0.5)


def head(loss: Callable[[Expr, Expr], Expr]) -> lithe.Function:
    table = weight(WIDTH, CLASSES)

    def step(x: Expr, labels: Expr) -> list[Expr]:
        return [each.max() for each in lithe.gradient(loss(labels, x @ table), [x, table])]

    return traced(step)


def plain_loss(labels: Expr, logits: Expr) -> Expr:
    return -lithe.take_along_axis(lithe.log_softmax(logits), labels[:, None]).mean()


def root_loss(labels: Expr, logits: Expr) -> Expr:
    return lithe.sqrt(lithe.sparse_cross_entropy(labels, logits))


def layers() -> lithe.Function:
    pairs = [(weight(WIDTH, 4 * WIDTH), weight(4 * WIDTH, WIDTH)) for _ in range(LAYERS)]

    def step(x: Expr, labels: Expr) -> list[Expr]:
        for up, down in pairs:
            x = x + lithe.gelu(lithe.normalize(x, [-1]) @ up) @ down
        return [each.max() for each in lithe.gradient(lithe.square(x).mean(), [w for pair in pairs for w in pair])]

    return traced(step)


def traced(step: Callable[[Expr, Expr], list[Expr]]) -> lithe.Function:
    signature = [lithe.TensorSpec(["n", WIDTH], "float32"), lithe.TensorSpec(["n"], "int64")]
    return lithe.function(step, input_signature=signature)


def report(name: str, step: lithe.Function, rows: int) -> None:
    batch = RANDOM.random((rows, WIDTH), np.float32), RANDOM.integers(CLASSES, size=rows)
    print(f"{name:28} {time_step(step, [batch], 0):8.1f} ms {least_memory(lambda: step(*batch)):6} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rows", type=int, default=4096)
    options = parser.parse_args()
    lithe.set_thread_count(options.threads)
    print(f"All logits would take {options.rows * CLASSES * 4 >> 20} MiB.")
    report("cross-entropy", head(lithe.sparse_cross_entropy), options.rows)
    report("log-softmax and gather", head(plain_loss), options.rows)
    report("root of the mean loss", head(root_loss), options.rows)
    report(f"{LAYERS} layers with norm and GELU", layers(), options.rows)


if __name__ == "__main__":
    main()
