#!/usr/bin/env python3
"""Predicts the speed-up of each workload's first batch on many threads, and checks the method on two real ones."""

import argparse
import importlib
import time

import torch
from measure import lithe_step

import lithe

REAL_THREADS = 2


def report(name: str, options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    work = importlib.import_module(options.zoo).WORKLOADS[name]()
    work.model.train()
    step, _ = lithe_step(work, 1, ragged=False)

    def one_step() -> None:
        step(*work.batches[0])

    def timed(threads: int) -> float:
        lithe.set_thread_count(threads)
        start = time.perf_counter()
        one_step()
        return time.perf_counter() - start

    one_step()
    check, *predictions = lithe.predict_speedup(one_step, [REAL_THREADS, *options.threads], options.rounds)
    alone, shared = map(min, zip(*[(timed(1), timed(REAL_THREADS)) for _ in range(options.rounds)]))
    cells = [f"{1e3 * seconds:.2f}" for seconds in (alone, check.seconds)]
    cells += [f"{ratio:.2f}" for ratio in (alone / shared, check.speedup, *(each.speedup for each in predictions))]
    print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    for each in predictions if options.rows > 0 else []:
        print(each.table(options.rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="by default, all")
    parser.add_argument("--threads", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=0, help="how many of the kernels that lose the most to list")
    parser.add_argument("--zoo", default="zoo", help="the module that defines WORKLOADS")
    options = parser.parse_args()
    heads = ["Workload", "ms on 1", "Its kernels' ms", f"Measured on {REAL_THREADS}",
             *(f"Predicted on {count}" for count in (REAL_THREADS, *options.threads))]
    print("A prediction leaves out what cores share: memory bandwidth, the last cache and the power limit.\n")
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    for name in options.workloads or importlib.import_module(options.zoo).WORKLOADS:
        report(name, options)


if __name__ == "__main__":
    main()
