"""Checks a converted module against PyTorch, with one compile for all sizes."""

import numpy as np
import torch

import lithe
import lithe.torch
from lithe.torch import dtypes, structures
from lithe.torch.comparison import copy_of, largest, relative_error


def loss_of(outputs, sine):
    """Gives each element another cotangent."""
    return sum(sine(y).sum() for y in outputs if "float" in str(y.dtype))


def errors(module, shapes, calls, mode="training", names=None, exact=False):
    """For each call, the error of each output, gradient and buffer, as a fraction of PyTorch's largest element.

    With `exact`, PyTorch computes in float64.
    """
    model = lithe.torch.convert(module)
    reference = copy_of(module).train(mode == "training")
    if exact:
        reference.double()
    weights = {name: weight for name, weight in reference.named_parameters() if weight.requires_grad}
    floats = [index for index, x in enumerate(calls[0]) if x.is_floating_point()]

    def run(target, inputs):
        return target(**dict(zip(names, inputs))) if names else target(*inputs)

    @lithe.function(input_signature=[lithe.TensorSpec(s, x.numpy().dtype) for s, x in zip(shapes, calls[0])], mode=mode)
    def step(*inputs):
        outputs = structures.leaves(run(model, inputs), lithe.Expr)
        sources = [inputs[index] for index in floats] + [model.named_parameters()[name] for name in weights]
        return outputs, lithe.gradient(loss_of(outputs, lambda y: lithe.sin(y).astype("float32")), sources)

    def error(ours, theirs, floor=0):
        assert exact or np.asarray(ours).dtype == dtypes.to_numpy(theirs).dtype
        return relative_error(ours, theirs, floor)

    for call in calls:
        outputs, gradients = step(*call)
        given = [x.double() if exact and x.is_floating_point() else x for x in call]
        inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in given]
        expected = structures.leaves(run(reference, [x.clone() for x in inputs]), torch.Tensor)
        sources = [inputs[index] for index in floats] + list(weights.values())
        wanted = [
            dx.to_dense() for dx in torch.autograd.grad(loss_of(expected, torch.sin), sources, materialize_grads=True)
        ]
        # Some gradients, such as that of the bias of attention's keys, are 0 but for rounding.
        floor = 1e-2 * max(largest(dtypes.to_numpy(dx)) for dx in wanted)
        found = {f"output {i}": error(ours, y) for i, (ours, y) in enumerate(zip(outputs, expected, strict=True))}
        found |= {
            f"gradient of {name}": error(ours, dx, floor)
            for name, ours, dx in zip([*floats, *weights], gradients, wanted)
        }
        found |= {name: error(model.named_buffers()[name].read(), buffer) for name, buffer in reference.named_buffers()}
        yield found
    assert step.compile_count == 1


def check(module, shapes, calls, tolerance=1e-4, **options):
    for index, found in enumerate(errors(module, shapes, calls, **options)):
        assert not {what: size for what, size in found.items() if not size <= tolerance}, f"call {index}"


class Lambda(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args, **kwargs):
        return self.function(*args, **kwargs)


def check_function(function, shapes, *sizes):
    """Each of `sizes` gives the named dims of `shapes` for one call."""
    torch.manual_seed(0)
    calls = [[torch.randn([size.get(dim, dim) for dim in shape]) for shape in shapes] for size in sizes]
    check(Lambda(function), shapes, calls)


def traced(module, *shapes, mode="training", dtype="float32"):
    model = lithe.torch.convert(module if isinstance(module, torch.nn.Module) else Lambda(module))
    return lithe.function(lambda *x: model(*x), input_signature=[lithe.TensorSpec(s, dtype) for s in shapes], mode=mode)
