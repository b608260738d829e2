"""Runs PyTorch's own samples of its ops through `lithe.torch.convert`, in float32, for values and gradients.

It fails if a sample is wrong or crashes. A refused one is no failure.
"""

import argparse
import collections
import gc
import json
import multiprocessing
import pathlib
import re
import sys
import textwrap
import warnings

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db

import lithe
import lithe.torch
from lithe.torch import dtypes, structures

# Of the largest element. An error that PyTorch's own float32 result comes near, against float64, passes too.
TOLERANCE = 1e-4
ROUNDING_FACTOR = 10
SECONDS_FOR_AN_ENTRY = 3600
# Worst first. A sample is "random" if PyTorch's values are drawn or uninitialised, so that only its type is checked.
VERDICTS = ["crashed", "wrong", "refused", "random", "right"]
ENTRIES = {
    ".".join(filter(None, [op.name, op.variant_test_name])): op
    for op in op_db
    if torch.float32 in op.supported_dtypes("cpu")
}


class Sample(torch.nn.Module):
    def __init__(self, op, sample):
        super().__init__()
        tensors, template = structures.flatten((sample.input, sample.args, sample.kwargs), torch.Tensor)
        self.parts = lambda: (op, tensors, template, sample.output_process_fn_grad)

    def forward(self, *tensors):
        """The results, and what gradients are taken of: the same, with any arbitrary sign removed."""
        op, _, template, process = self.parts()
        first, args, kwargs = structures.unflatten(template, tensors)
        results = op(first, *args, **kwargs)
        return results, process(results)


def leaves(value):
    return structures.leaves(value, (torch.Tensor, lithe.Expr, lithe.SizeExpr, bool, int, float))


def copy_in_memory(x, original):
    """A copy that an op may change. It has the memory around `original` too, which `as_strided` can reach."""
    start = original.storage_offset()
    if not start or not original.is_contiguous():
        return x.clone()
    memory = original.new_empty(0).set_(original.untyped_storage()).to(x.dtype)
    return torch.cat([memory[:start], x.flatten(), memory[start + x.numel() :]])[start : start + x.numel()].view(
        x.shape
    )


def in_pytorch(module, dtype=torch.float32):
    """The results, the cotangents by position, and the gradients."""
    tensors = [
        x.detach().to(dtype if x.dtype == torch.float32 else x.dtype, copy=True).requires_grad_(x.requires_grad)
        for x in module.parts()[1]
    ]
    results, processed = map(leaves, module(*map(copy_in_memory, tensors, module.parts()[1])))
    draws = torch.Generator().manual_seed(0)
    seeds = {
        i: torch.randn(y.shape, generator=draws).to(y.dtype)
        for i, y in enumerate(processed)
        if torch.is_tensor(y) and y.requires_grad and y.is_floating_point() and y.dtype in lithe.torch.dtypes.FROM_TORCH
    }
    sources = [x for x in tensors if x.requires_grad]
    gradients = []
    if seeds and sources:
        gradients = torch.autograd.grad(
            [processed[i].to_dense() for i in seeds], sources, [*seeds.values()], materialize_grads=True
        )
    return results, processed, seeds if gradients else {}, list(gradients)


def in_lithe(module, seeds, unknown_dims):
    tensors = module.parts()[1]
    model = lithe.torch.convert(module)

    def body(*values):
        inputs, cotangents = values[: len(tensors)], values[len(tensors) :]
        results, processed = map(leaves, model(*inputs))
        sources = [value for value, x in zip(inputs, tensors) if x.requires_grad]
        outputs = [processed[i] for i in seeds]
        return results, processed, lithe.vector_jacobian_product(outputs, list(cotangents), sources) if seeds else []

    arrays = [dtypes.widened(x).numpy(force=True) for x in [*tensors, *seeds.values()]]
    signature = [
        lithe.TensorSpec([f"n{size}" if unknown_dims and size > 1 else size for size in x.shape], x.dtype)
        for x in arrays
    ]
    return lithe.function(body, input_signature=signature, mode="training")(*arrays)


def as_array(value):
    return dtypes.widened(value.to_dense()).numpy(force=True) if torch.is_tensor(value) else np.asarray(value)


def mismatch(what, actual, expected, exact, types_only=False):
    """Why the lists differ, if they do. `exact()` gives the expected values in float64."""
    if len(actual) != len(expected):
        return f"{len(actual)} {what}s, not {len(expected)}"
    for index, (ours, theirs) in enumerate(zip(map(as_array, actual), map(as_array, expected))):
        if ours.shape != theirs.shape or torch.is_tensor(expected[index]) and ours.dtype != theirs.dtype:
            return f"{what} {index} is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        if types_only or np.array_equal(ours, theirs, equal_nan=theirs.dtype.kind == "f"):
            continue
        finite = np.isfinite(theirs)
        if theirs.dtype.kind == "f" and np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
            error = np.abs(ours[finite] - theirs[finite].astype(np.float64)).max()
            if error <= TOLERANCE * np.abs(theirs[finite]).max() + 1e-6:
                continue
            if error <= ROUNDING_FACTOR * np.abs(as_array(exact()[index])[finite] - theirs[finite]).max():
                continue
        at = np.argmax(
            np.nan_to_num(np.abs(ours.astype(float) - theirs), nan=np.inf)
            * (ours != theirs)
            * ((ours == ours) | (theirs == theirs))
        )
        return f"{what} {index} has {ours.flat[at]} for {theirs.flat[at]}"
    return None


def judge(name, sample, unknown_dims):
    module = Sample(ENTRIES[name], sample)
    tensors = module.parts()[1]
    if any(
        x.layout != torch.strided or x.dtype not in lithe.torch.dtypes.FROM_TORCH or x.is_complex() for x in tensors
    ):
        return "refused", "an input has a type that Lithe lacks"
    if name.startswith("jiterator_"):
        return "refused", "PyTorch itself runs it only on a GPU"
    with RandomOps() as seen:
        results, processed, seeds, gradients = in_pytorch(module)
    try:
        ours = in_lithe(module, seeds, unknown_dims)
    except lithe.Error as error:
        return "refused", re.sub(
            r"\S*op_samples.py:\d+:? ?|\s+at\s*\n|cannot import Sample.|Lithe does not support:|Write them.*",
            "",
            str(error),
        ).strip()

    def exact(part):
        return lambda: in_pytorch(module, torch.float64)[part]

    is_random = seen.random or "empty" in name
    problem = mismatch("result", ours[0], results, exact(0), types_only=True)
    # Singular vectors and eigenvectors have no one right sign.
    signless = name.split(".")[-1] in ("svd", "eigh")
    if not is_random:
        problem = problem or mismatch("result", ours[signless], processed if signless else results, exact(signless))
        problem = problem or mismatch("gradient", ours[2], gradients, exact(3))
    return ("wrong", problem) if problem else ("random" if is_random else "right", "")


class RandomOps(torch.utils._python_dispatch.TorchDispatchMode):
    random = False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        before = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in op.tags else None
        result = op(*args, **kwargs or {})
        self.random |= before is not None and not torch.equal(before, torch.get_rng_state())
        return result


def run_entry(name, limit=None, unknown_dims=False):
    """The number of samples with each verdict, and the first reason for each. `limit` takes evenly spaced samples."""
    op = ENTRIES[name]
    torch.manual_seed(0)
    differentiable = op.supports_autograd and torch.float32 in op.supported_backward_dtypes("cpu")
    samples = list(enumerate(op.sample_inputs("cpu", torch.float32, requires_grad=differentiable)))
    if limit and len(samples) > limit:
        samples = [samples[i] for i in np.linspace(0, len(samples) - 1, limit).round().astype(int)]
    counts, reasons = collections.Counter(), {}
    for index, sample in samples:
        try:
            with warnings.catch_warnings(action="ignore"):
                verdict, reason = judge(name, sample, unknown_dims)
        except Exception as error:
            verdict, reason = "crashed", f"{type(error).__name__}: {error}"
        counts[verdict] += 1
        if reason:
            reasons.setdefault(verdict, f"sample {index}: {' '.join(reason.split())[:300]}")
    return {"name": name, "counts": dict(counts), "reasons": reasons}


def run_apart(name, options):
    """In a process of its own, so that a crash or a hang is a verdict."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(run_entry(name, options.samples, options.unknown_dims)))
    child.start()
    sender.close()
    try:
        if receiver.poll(SECONDS_FOR_AN_ENTRY):
            return receiver.recv()
    except EOFError:
        pass
    finally:
        child.kill()
        child.join()
    return {"name": name, "counts": {"crashed": 1}, "reasons": {"crashed": f"exit code {child.exitcode}"}}


def worst(row):
    return next((verdict for verdict in VERDICTS if verdict in row["counts"]), "empty")


def manual_page(rows):
    def names(chosen):
        return "\n".join(textwrap.wrap(", ".join(chosen) + ".", 120, break_long_words=False))

    method = (
        f"`python/tests/torch/op_samples.py --page` writes this page. It runs PyTorch {torch.__version__}'s own "
        "samples of each op that takes float32 (`op_db`) through `convert`, and compares values and gradients to "
        f"{TOLERANCE:g} of the largest element, or to {ROUNDING_FACTOR} times PyTorch's own rounding error. Of a "
        "random or an uninitialised result, only the type is compared. An entry counts under its worst sample."
    )
    samples = sum((collections.Counter(row["counts"]) for row in rows), collections.Counter())
    entries = collections.Counter(map(worst, rows))
    partly = [row for row in rows if worst(row) == "refused" and len(row["counts"]) > 1]
    return "\n".join(
        [
            "# PyTorch's ops",
            "",
            textwrap.fill(method, 120),
            "",
            "| Verdict | Entries | Samples |",
            "| --- | --- | --- |",
            *(
                f"| {verdict.capitalize()} | {entries[verdict]} | {samples[verdict]:,} |"
                for verdict in reversed(VERDICTS)
            ),
            "",
            "## Right on every sample\n",
            names(f"`{row['name']}`" for row in rows if worst(row) == "right"),
            "\n## Random or uninitialised\n",
            names(f"`{row['name']}`" for row in rows if worst(row) == "random"),
            "\n## Refused for some samples\n",
            names(f"`{row['name']}` ({row['counts']['refused']} of {sum(row['counts'].values())})" for row in partly),
            "\n## Refused\n",
            names(f"`{row['name']}`" for row in rows if worst(row) == "refused" and row not in partly),
            "",
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default=".*", help="a regular expression that matches whole names")
    parser.add_argument("--samples", type=int, help="at most this many of each entry")
    parser.add_argument(
        "--unknown-dims", action="store_true", help="dims above 1 are unknown when the module is traced"
    )
    parser.add_argument("--log", type=pathlib.Path, help="entries in this file are not run again, and others are added")
    parser.add_argument("--page", type=pathlib.Path, help="where to write the manual's page")
    options = parser.parse_args()
    torch.set_num_threads(1)
    lithe.set_thread_count(1)
    # The first export imports half of PyTorch, which each child would repeat.
    run_entry("abs", 1)
    # Or each child would copy the whole heap, in its first collection.
    gc.freeze()
    logged = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    done = {row["name"]: row for row in map(json.loads, logged)}
    rows = []
    for name in sorted(name for name in ENTRIES if re.fullmatch(options.pattern, name)):
        rows.append(row := done.get(name) or run_apart(name, options))
        if options.log and name not in done:
            with options.log.open("a") as log:
                print(json.dumps(row), file=log)
        for verdict, reason in row["reasons"].items():
            print(f"{name}: {row['counts'][verdict]} of {sum(row['counts'].values())} {verdict}; {reason}", flush=True)
    print(dict(collections.Counter(map(worst, rows))))
    if options.page:
        options.page.write_text(manual_page(rows))
    return any(worst(row) in ("wrong", "crashed") for row in rows)


if __name__ == "__main__":
    sys.exit(main())
