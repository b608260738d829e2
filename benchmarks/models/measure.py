#!/usr/bin/env python3
"""Times one workload's training step with one runner, and prints a line of JSON."""

import argparse
import importlib
import json
import resource
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from flops import product_gflop
from zoo import Workload

RATE = 1e-4
Step = Callable[..., float]


def torch_step(work: Workload, compiled: bool, precision: str) -> Step:
    if any(p.dim() == 4 for p in work.model.parameters()):
        work.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    weights = list(work.model.parameters())
    optimizer = (torch.optim.SGD(weights, RATE) if work.optimizer == "sgd"
                 else torch.optim.AdamW(weights, RATE, weight_decay=0.01, fused=True))
    model = torch.compile(work.model, dynamic=True) if compiled else work.model

    def step(*batch: torch.Tensor) -> float:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            loss = model(*batch)
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    return step


def lithe_step(work: Workload, threads: int, ragged: bool, precision: str = "float32") -> tuple[Step, Any]:
    import lithe
    import lithe.torch

    lithe.set_thread_count(threads)
    model = lithe.torch.convert(work.model)
    optimizer = (lithe.Sgd(learning_rate=RATE) if work.optimizer == "sgd"
                 else lithe.AdamW(learning_rate=RATE, weight_decay=0.01, epsilon=1e-8, epsilon_after_correction=True))

    def on_batch(*batch: Any) -> Any:
        loss = model(*batch)
        optimizer.minimize(loss, model)
        return loss

    def on_rows(labels: Any, ids: Any) -> Any:
        """The model sees one sentence at a time, with no padding and no mask."""
        sums = lithe.map((labels, ids), lambda y, x: model(y[None], x[None]) * x.shape[0])
        loss = lithe.reduce_sum(sums) / lithe.element_count(ids)
        optimizer.minimize(loss, model)
        return loss

    if not ragged:
        signature = [lithe.TensorSpec(shape, x.numpy().dtype) for shape, x in zip(work.shapes, work.batches[0])]
        step = lithe.function(input_signature=signature, mode="training", precision=precision)(on_batch)
        return lambda *batch: float(step(*batch)), step

    def unpadded(x: torch.Tensor, mask: torch.Tensor) -> Any:
        return lithe.RaggedTensor.from_padded(x, mask.sum(1))

    rows = lithe.RaggedTensorSpec(["batch", lithe.Ragged("length")], "int64")
    step = lithe.function(input_signature=[rows, rows], mode="training", precision=precision)(on_rows)
    return lambda labels, ids, mask: float(step(unpadded(labels, mask), unpadded(ids, mask))), step


def measure(work: Workload, options: argparse.Namespace) -> dict[str, Any]:
    start, traced = time.perf_counter(), None
    if options.runner.startswith("lithe"):
        step, traced = lithe_step(work, options.threads, options.runner == "lithe-ragged", options.precision)
    else:
        step = torch_step(work, options.runner == "torch-compile", options.precision)
    losses = [step(*work.batches[0])]
    first_step_s = time.perf_counter() - start
    losses += [step(*batch) for batch in work.batches[1:]]

    passes: list[float] = []
    while len(passes) < 3 or sum(passes) < options.seconds:
        start = time.perf_counter()
        for batch in work.batches:
            step(*batch)
        passes.append(time.perf_counter() - start)
    return {
        "step_ms": 1e3 * statistics.median(passes) / len(work.batches),
        "first_step_s": first_step_s,
        "peak_rss_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "weights_mb": sum(p.nbytes for p in work.model.parameters()) / 2**20,
        "losses": losses[:2],
        "compiles": None if traced is None else traced.compile_count,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("runner", choices=["lithe", "lithe-ragged", "torch", "torch-compile", "flops"])
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--zoo", default="zoo", help="the module that defines WORKLOADS")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    work = importlib.import_module(options.zoo).WORKLOADS[options.workload]()
    work.model.train()
    row = {"gflop": product_gflop(work)} if options.runner == "flops" else measure(work, options)
    print(json.dumps({"workload": options.workload, "runner": options.runner, **row}))


if __name__ == "__main__":
    main()
