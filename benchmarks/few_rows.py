#!/usr/bin/env python3
"""Times a call that multiplies a few rows by a large weight, as a decoder's output product does."""

import argparse
import time

import numpy as np

import lithe


def best_ms(weight: np.ndarray, rows: int, tied: bool, changing: bool, calls: int) -> float:
    """The quickest call. A changing weight is assigned so often that it keeps no packed copy."""
    values = weight if tied else np.ascontiguousarray(weight.T)
    variable = lithe.Variable(values, name="weight")
    project = lithe.function(input_signature=[lithe.TensorSpec(["rows", weight.shape[1]], "float32")])(
        lambda x: lithe.matmul(x, variable, transpose_b=tied)
    )
    x = np.ones((rows, weight.shape[1]), np.float32)
    best = float("inf")
    for call in range(calls):
        if changing and call % 16 == 0:
            variable.assign(values)
        start = time.perf_counter()
        project(x)
        best = min(best, time.perf_counter() - start)
    return 1e3 * best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outputs", type=int, default=8192)
    parser.add_argument("--inputs", type=int, default=256)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 4, 16, 32])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--calls", type=int, default=100)
    options = parser.parse_args()
    lithe.set_thread_count(options.threads)
    weight = np.random.default_rng(0).standard_normal((options.outputs, options.inputs), np.float32)
    print("Milliseconds for a call\nrows  [out, in]  changing  [in, out]  changing")
    for rows in options.rows:
        cases = [(tied, changing) for tied in (True, False) for changing in (False, True)]
        print(f"{rows:4}", *(f"{best_ms(weight, rows, *case, options.calls):9.3f}" for case in cases))


if __name__ == "__main__":
    main()
