"""However a model writes its loss, the logits of a large vocabulary are never held whole."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import lithe
import lithe.torch

CLASSES = 2051
# The logits of the batch would take 43 MB.
BATCH, LENGTH, LIMIT = 7, 751, 24 << 20


def some_ignored(labels):
    return labels.masked_fill(labels % 3 == 0, -100)


def by_index(logits, labels):
    return -logits.flatten(0, 1).log_softmax(-1)[torch.arange(labels.numel()), labels.flatten()].mean()


def by_sequence(logits, labels):
    return -F.logsigmoid(logits.log_softmax(-1).gather(-1, labels[..., None]).mean((1, 2))).mean()


LOSSES = {
    "shifted": lambda x, y: F.cross_entropy(
        x.float()[..., :-1, :].contiguous().view(-1, CLASSES), some_ignored(y)[..., 1:].reshape(-1)
    ),
    "transposed": lambda x, y: F.cross_entropy(x.transpose(1, 2), some_ignored(y), label_smoothing=0.1),
    "weighted": lambda x, y: F.cross_entropy(x.flatten(0, 1), y.flatten(), torch.linspace(1, 2, CLASSES)),
    "negative_likelihood": lambda x, y: F.nll_loss(x.log_softmax(-1).flatten(0, 1), some_ignored(y).flatten()),
    "by_index": by_index,
    "by_sequence": by_sequence,
    "log_sum_exp": lambda x, y: (x.logsumexp(-1) - x.gather(-1, y[..., None]).squeeze(-1)).mean(),
    "one_hot": lambda x, y: -(x.log_softmax(-1) * F.one_hot(y, CLASSES)).sum(-1).mean(),
    "with_accuracy": lambda x, y: F.cross_entropy(x.flatten(0, 1), y.flatten()) + (x.argmax(-1) == y).float().mean(),
}


class Head(torch.nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.hidden, self.out, self.loss = torch.nn.Linear(3, 8), torch.nn.Linear(8, CLASSES), loss

    def forward(self, x, labels):
        return self.loss(self.out(self.hidden(x).tanh()), labels)


@pytest.mark.parametrize("name", LOSSES)
def test_fits_in_less_than_the_logits(name):
    torch.manual_seed(0)
    module = Head(LOSSES[name])
    model = lithe.torch.convert(module)
    signature = [lithe.TensorSpec(["batch", "length", 3], "float32"), lithe.TensorSpec(["batch", "length"], "int64")]

    @lithe.function(input_signature=signature)
    def step(x, labels):
        loss = model(x, labels)
        return [loss, *lithe.gradient(loss, list(model.named_parameters().values()))]

    batch = torch.randn(BATCH, LENGTH, 3), torch.randint(CLASSES, (BATCH, LENGTH))
    lithe.set_memory_limit(LIMIT)
    try:
        found = step(*batch)
    finally:
        lithe.set_memory_limit(0)
    loss = module(*batch)
    for ours, theirs in zip(found, [loss.detach(), *torch.autograd.grad(loss, list(module.parameters()))], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * float(theirs.abs().max()))
