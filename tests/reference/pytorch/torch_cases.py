"""Writes a family of reference cases from PyTorch, which computes in float64.

A family is a script beside this file, run with no arguments:

    from torch_cases import Family, Ragged, dense, normal, ragged

    family = Family("indexing")
    family.add(
        "roll.last_axis",                          # The op, then a label.
        [dense("x", [None, None])],
        lambda x: torch.roll(x, 2, 1),             # One result, or a tuple.
        calls=[[normal(3, 5)], [normal(1, 1)], [normal(0, 4)]],
        attrs={"shift": 2, "axis": 1},
    )
    family.write()

Each call gets random cotangents, its gradients and their derivatives. A ragged value is a `Ragged`, or for the
expected results also a list of rows.
"""

import dataclasses
import json
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import safetensors.torch
import torch

CASES = pathlib.Path(__file__).parent.parent / "cases"
Dims = Sequence[int | str | None]


@dataclasses.dataclass
class Ragged:
    """Rows of different lengths, one after another."""

    values: torch.Tensor
    lengths: Sequence[int]

    def rows(self) -> list[torch.Tensor]:
        return list(self.values.split(list(self.lengths))) if self.lengths else []


Value = torch.Tensor | Ragged


def dense(name: str, shape: Dims, dtype: str = "float32") -> dict[str, Any]:
    return {"name": name, "kind": "dense", "dtype": dtype, "shape": list(shape)}


def ragged(name: str, shape: Dims, dtype: str = "float32") -> dict[str, Any]:
    """`shape` starts with the rows and the ragged dim."""
    return {**dense(name, shape, dtype), "kind": "ragged", "ragged_rank": 1, "row_splits_dtype": "int64"}


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape)


def _elements(value: Value) -> torch.Tensor:
    return value.values if isinstance(value, Ragged) else value


def _like(value: Value, elements: torch.Tensor) -> Value:
    return Ragged(elements, value.lengths) if isinstance(value, Ragged) else elements


def _leaf(x: torch.Tensor) -> torch.Tensor:
    """Floats are rounded as they will be stored, so that both sides start from the same numbers."""
    return x.detach().float().double().requires_grad_() if x.is_floating_point() else x


def _gradients(
    outputs: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor], sources: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    pairs = [(output, cotangent) for output, cotangent in zip(outputs, cotangents) if output.requires_grad]
    if not pairs or not sources:
        return [torch.zeros_like(source) for source in sources]
    reached, seeds = zip(*pairs)
    return list(torch.autograd.grad(reached, sources, seeds, create_graph=True, materialize_grads=True))


class Family:
    def __init__(self, name: str) -> None:
        torch.manual_seed(1)
        self._name = name
        self._cases: list[dict[str, Any]] = []
        self._tensors: dict[str, torch.Tensor] = {}
        self._floats = torch.float32

    def add(
        self,
        name: str,
        signature: Sequence[dict[str, Any]],
        expected: Callable[..., Any],
        calls: Sequence[Sequence[Value]],
        attrs: Mapping[str, Any] | None = None,
        weights: Mapping[str, torch.Tensor] | None = None,
        derivatives: int = 2,
        tolerance: float = 1e-5,
    ) -> None:
        """`expected` takes a call's inputs and then, if there are any, the dict of `weights`, all of which train.

        `derivatives` is below 2 only where PyTorch has no such derivative. `tolerance` is both atol and rtol.
        """
        weights = weights or {}
        self._floats = torch.float64 if any(spec["dtype"] == "float64" for spec in signature) else torch.float32
        self._cases.append({
            "name": name,
            "op": name.split(".")[0],
            "attrs": dict(attrs or {}),
            "signature": list(signature),
            "weights": {key: self._store(weight) for key, weight in weights.items()},
            "atol": tolerance,
            "rtol": tolerance,
            "calls": [self._call(signature, expected, inputs, weights, derivatives) for inputs in calls],
        })

    def write(self) -> None:
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in self._cases)
        (CASES / f"{self._name}.json").write_text(f'{{"version":1,"source":"pytorch","cases":[\n{lines}\n]}}\n')
        safetensors.torch.save_file(self._tensors, CASES / f"{self._name}.safetensors")

    def _call(
        self,
        signature: Sequence[dict[str, Any]],
        expected: Callable[..., Any],
        given: Sequence[Value],
        initial: Mapping[str, torch.Tensor],
        derivatives: int,
    ) -> dict[str, Any]:
        inputs = [_like(x, _leaf(_elements(x).to(getattr(torch, spec["dtype"])))) for x, spec in zip(given, signature)]
        weights = {key: _leaf(weight) for key, weight in initial.items()}
        results = expected(*inputs, weights) if weights else expected(*inputs)
        outputs = [
            Ragged(torch.cat(result), [len(row) for row in result]) if isinstance(result, list) else result
            for result in (results if isinstance(results, tuple) else (results,))
        ]
        call: dict[str, Any] = {"inputs": list(map(self._store, inputs)), "outputs": list(map(self._store, outputs))}
        float_inputs = [_elements(x) for x in inputs if _elements(x).is_floating_point()]
        float_outputs = [_elements(y) for y in outputs if _elements(y).is_floating_point()]
        if derivatives == 0 or not float_outputs or not (float_inputs or weights):
            return call

        cotangents = [_leaf(torch.randn(y.shape)) for y in float_outputs]
        gradients = _gradients(float_outputs, cotangents, [*float_inputs, *weights.values()])
        first = gradients[: len(float_inputs)]
        call["cotangents"] = self._store_for_floats(outputs, cotangents)
        call["input_grads"] = self._store_for_floats(inputs, first)
        call["weight_grads"] = dict(zip(weights, map(self._store, gradients[len(float_inputs) :])))
        if derivatives > 1 and first:
            second = _gradients(first, [gradient.detach() for gradient in first], [*float_inputs, *cotangents])
            call["second_grads"] = [key for key in self._store_for_floats([*inputs, *outputs], second) if key]
        return call

    def _store_for_floats(self, values: Sequence[Value], parts: Sequence[torch.Tensor]) -> list[Any]:
        """Lays out one of `parts` like each float value. The others get None."""
        remaining = iter(parts)
        return [self._store(_like(x, next(remaining))) if _elements(x).is_floating_point() else None for x in values]

    def _store(self, value: Value) -> Any:
        if isinstance(value, Ragged):
            splits = torch.tensor([0, *value.lengths]).cumsum(0)
            return {"values": self._store(value.values), "row_splits": [self._store(splits)]}
        key = str(len(self._tensors))
        stored = value.detach().to(self._floats) if value.is_floating_point() else value
        self._tensors[key] = stored.clone(memory_format=torch.contiguous_format)
        return key
