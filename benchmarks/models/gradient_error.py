#!/usr/bin/env python3
"""Gives the error of each workload's gradients against float64: in Lithe's bfloat16, and under PyTorch's autocast.

The error is the norm of the difference over that of the gradients, for all weights together. Batches are small, since
PyTorch is slow in float64, and in bfloat16 on a CPU without those instructions.
"""

import argparse
import copy
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from zoo import WORKLOADS, Workload

import lithe
import lithe.torch

Batch = list[torch.Tensor]
Gradients = Mapping[str, Any]


def small_batch(work: Workload, limits: Mapping[str, int]) -> Batch:
    return [x[tuple(slice(limits.get(str(dim))) for dim in shape)].contiguous()
            for x, shape in zip(work.batches[0], work.shapes)]


def torch_gradients(model: torch.nn.Module, batch: Batch, autocast: bool) -> Gradients:
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        loss = model(*batch)
    weights = dict(model.named_parameters())
    found = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
    return {name: gradient.to_dense() for name, gradient in zip(weights, found)}


def lithe_gradients(work: Workload, batch: Batch) -> Gradients:
    model = lithe.torch.convert(work.model)
    signature = [lithe.TensorSpec(shape, x.numpy().dtype) for shape, x in zip(work.shapes, batch)]

    @lithe.function(input_signature=signature, mode="training", precision="bfloat16")
    def gradients(*inputs: Any) -> Any:
        return lithe.gradient(model(*inputs), dict(model.named_parameters()))

    found: Gradients = gradients(*batch)
    return found


def error(found: Gradients, exact: Gradients) -> float:
    gap = sum(np.square(np.asarray(found[name]) - gradient.numpy()).sum() for name, gradient in exact.items())
    return float(np.sqrt(gap / sum(gradient.square().sum().item() for gradient in exact.values())))


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="*", default=["bert", "llama", "llama_long", "vit", "resnet18", "unet"])
    parser.add_argument("--batch", type=int, default=2, help="the most examples")
    parser.add_argument("--length", type=int, default=320, help="the most tokens of each")
    parser.add_argument("--side", type=int, default=64, help="the most pixels on each side, where that may vary")
    args = parser.parse_args()
    limits = {"batch": args.batch, "length": args.length, "height": args.side, "width": args.side}
    worse = []
    print("| Workload | Lithe | Autocast |\n| --- | --- | --- |")
    for name in args.workload:
        torch.manual_seed(0)
        work = WORKLOADS[name]()
        work.model.train()
        batch = small_batch(work, limits)
        ours = lithe_gradients(work, batch)
        theirs = torch_gradients(work.model, batch, autocast=True)
        wide = [x.double() if x.is_floating_point() else x for x in batch]
        exact = torch_gradients(copy.deepcopy(work.model).double(), wide, autocast=False)
        errors = error(ours, exact), error(theirs, exact)
        print(f"| `{name}` | {errors[0]:.2g} | {errors[1]:.2g} |", flush=True)
        if not errors[0] <= errors[1]:
            worse.append(name)
    return f"worse than autocast: {', '.join(worse)}" if worse else None


if __name__ == "__main__":
    sys.exit(main())
