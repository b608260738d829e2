"""Prints what a whole call of a tiny function costs from Python, for each form of call."""

import importlib.util
import timeit
from collections.abc import Callable

import numpy as np

import lithe


def main() -> None:
    vector = lithe.TensorSpec(["n"], "float32")
    x = np.ones(4, np.float32)
    tensor = lithe.Tensor(x)
    w = lithe.Variable(1.0)
    one = lithe.function(lambda x: x + 1, input_signature=[vector])
    three = lithe.function(lambda x, y, z: (x + y, y * z), input_signature=[vector] * 3)
    nested = lithe.function(lambda d: {"sum": d["x"] + d["y"]}, input_signature=[{"x": vector, "y": vector}])
    undeclared = lithe.function(lambda x, rate: x * w * rate)
    ragged = lithe.function(lambda x: x.sum(), input_signature=[lithe.RaggedTensorSpec([None, None], "float32")])
    rows = [x] * 10
    calls: dict[str, Callable[[], object]] = {
        "an array": lambda: one(x),
        "a Tensor": lambda: one(tensor),
        "a keyword": lambda: one(x=x),
        "three arrays, two results": lambda: three(x, x, x),
        "dicts": lambda: nested({"x": x, "y": x}),
        "no signature, a number, a variable": lambda: undeclared(x, 0.5),
        "a list": lambda: one([1.0, 2.0, 3.0, 4.0]),
        "a list of ten rows": lambda: ragged(rows),
    }
    if importlib.util.find_spec("torch"):
        from_torch = importlib.import_module("torch").ones(4)
        calls["a PyTorch tensor"] = lambda: one(from_torch)
        calls["a PyTorch tensor, no signature"] = lambda: undeclared(from_torch, 0.5)
    for name, call in calls.items():
        call()
        print(f"{min(timeit.repeat(call, number=1000, repeat=20)) * 1e3:6.2f} µs  {name}")


if __name__ == "__main__":
    main()
