"""The cases of tests/reference, traced and called through Python."""

import functools
import inspect
import json
import pathlib
import typing

import numpy as np
import pytest
from reference_programs import PROGRAMS, WithWeights, renamed

import lithe

FOLDER = pathlib.Path(__file__).parents[2] / "tests/reference/cases"
FILES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
SPECS = {"dense": lithe.TensorSpec, "ragged": lithe.RaggedTensorSpec, "tensor_array": lithe.TensorArraySpec}

# The cases name options as PyTorch does.
OPTION_NAMES = {
    "stft": {"pad_mode": "padding_mode"},
    "ctc_loss": {"input_lengths": "logit_lengths", "target_lengths": "label_lengths"},
    **{op: {"mode": "interpolation"} for op in ("resize", "resize_by", "grid_sample")},
    **{op: {"reduce": "mode"} for op in ("scatter", "scatter_nd", "put_along_axis")},
}
PADDING_MODES = {"border": "replicate", "reflection": "reflect"}


@functools.cache
def tensors_of(family):
    tensors = lithe.read_safetensors(FOLDER / f"{family}.safetensors").tensors
    return {key: np.asarray(tensor) for key, tensor in tensors.items()}


def read(family, value):
    tensors = tensors_of(family)
    if isinstance(value, str):
        return tensors[value]
    if "elements" in value:
        return [tensors[key] for key in value["elements"]]
    splits = [tensors[key] for key in value["row_splits"]]
    partitions = [([] if depth else [len(each) - 1], each) for depth, each in enumerate(splits)]
    return lithe.RaggedTensor.from_partitions(tensors[value["values"]], partitions)


def spec_of(argument):
    ragged = range(1, 1 + argument.get("ragged_rank", 0))
    shape = [lithe.Ragged(dim or "") if axis in ragged else dim for axis, dim in enumerate(argument["shape"])]
    return SPECS[argument["kind"]](shape, argument["dtype"], argument["name"])


def spec_like(examples):
    """One that fits them all. Only the elements of an array keep static dims, which are part of its type."""
    if isinstance(examples[0], list):
        elements = [element for example in examples for element in example]
        sizes = [set(axis) for axis in zip(*(element.shape for element in elements))]
        return lithe.TensorArraySpec([None, *(each.pop() if len(each) == 1 else None for each in sizes[1:])], "float32")
    shape = [lithe.Ragged() if dim is None else None for dim in examples[0].shape]
    return (lithe.RaggedTensorSpec if None in examples[0].shape else lithe.TensorSpec)(shape, examples[0].dtype)


def public_op(case):
    """An input that has the name of an option is that option."""
    op = getattr(lithe, case["op"])
    options = {name for form in typing.get_overloads(op) or [op]
               for name, parameter in inspect.signature(form).parameters.items()
               if parameter.kind == parameter.KEYWORD_ONLY}
    our_names = OPTION_NAMES.get(case["op"], {})
    op = renamed(op, **our_names)
    if mode := PADDING_MODES.get(case["attrs"].get("padding_mode")):
        case["attrs"]["padding_mode"] = mode
    if "of" in case["attrs"]:
        # A derivative of another op, by its input.
        return lambda x, *rest, of, options, **attrs: op(getattr(lithe, of)(x, **options), x, *rest, **attrs)
    names = [our_names.get(argument["name"], argument["name"]) for argument in case["signature"]]
    return lambda *inputs, **attrs: op(*(x for name, x in zip(names, inputs) if name not in options), **attrs,
                                       **{name: x for name, x in zip(names, inputs) if name in options})


def unmasked(value):
    """The cases have cotangents for masked steps too."""
    return value.with_mask(None) if isinstance(value, lithe.Expr) else value


class Case:
    """Its function returns a dict with the keys of a call."""

    def __init__(self, family, case):
        self.case, self.read = case, functools.partial(read, family)
        self.program = (FILES[family].get("source") != "pytorch" and PROGRAMS.get(case["op"])) or public_op(case)
        self.weights = {}
        given = [call["cotangents"] for call in case["calls"] if "cotangents" in call]
        self.seeded = [index for index, each in enumerate(given[0] if given else []) if each is not None]
        cotangents = [spec_like([self.read(each[index]) for each in given]) for index in self.seeded]
        self.function = lithe.function(self.trace, input_signature=[list(map(spec_of, case["signature"])), cotangents],
                                       backend="jit" if case["op"] == "tagger" else "interpreter")

    def trace(self, inputs, cotangents):
        with lithe.VariableCreationScope():
            outputs = self.program(*inputs, **self.case["attrs"])
        results = {}
        if isinstance(outputs, WithWeights):
            outputs, module, results["weight_grads"] = outputs
            self.weights.update((variable.name, variable) for variable in module.variables)
        results["outputs"] = outputs = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
        if cotangents:
            sources = [x if x.dtype.kind == "f" else None for x in inputs]
            trainable = {name: weight for name, weight in self.weights.items() if weight.trainable}
            results["input_grads"], results["weight_grads"] = lithe.vector_jacobian_product(
                [unmasked(outputs[index]) for index in self.seeded], cotangents, [sources, trainable])
        if "second_grads" in self.case["calls"][0]:
            first = [unmasked(gradient) for gradient in results["input_grads"] if gradient is not None]
            results["second_grads"] = lithe.vector_jacobian_product(
                first, first, [*(x for x in sources if x is not None), *cotangents])
        return results

    def compare(self, what, actual, expected):
        if isinstance(expected, list):
            assert isinstance(actual, lithe.TensorArray) and len(actual) == len(expected), what
            for ours, theirs in zip(actual.elements, expected):
                self.compare(what, ours, theirs)
        elif isinstance(expected, lithe.RaggedTensor):
            for ours, theirs in zip(actual.partitions, expected.partitions, strict=True):
                np.testing.assert_array_equal(ours.splits, theirs.splits, err_msg=what)
            self.compare(what, actual.values, np.asarray(expected.values))
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(np.asarray(actual), expected, self.case["rtol"], self.case["atol"],
                                       err_msg=what, strict=True)
        else:
            # Stored row lengths have the width of the input's splits.
            expected = expected.astype("int64") if self.case["op"] == "ragged_row_lengths" else expected
            np.testing.assert_array_equal(np.asarray(actual), expected, err_msg=what, strict=True)

    def check(self, number, call):
        # A call that checks no gradients needs only cotangents of the right shape.
        cotangents = [self.read(call.get("cotangents", call["outputs"])[index]) for index in self.seeded]
        results = self.function(list(map(self.read, call["inputs"])), cotangents)
        results["weights_after"] = {name: weight.read() for name, weight in self.weights.items()}
        assert len(results["outputs"]) == len(call["outputs"])
        for part in call.keys() - {"inputs", "cotangents"}:
            for key, expected in call[part].items() if isinstance(call[part], dict) else enumerate(call[part]):
                if expected is not None:
                    self.compare(f"call {number}: {part}[{key!r}]", results[part][key], self.read(expected))


@pytest.mark.parametrize("family, description", [
    pytest.param(family, case, id=case["name"]) for family, file in FILES.items() for case in file["cases"]])
def test_case(family, description):
    case = Case(family, description)
    for name, key in description["weights"].items():
        case.weights[name].assign(case.read(key))
    for number, call in enumerate(description["calls"]):
        case.check(number, call)
    assert case.function.trace_count == 1
