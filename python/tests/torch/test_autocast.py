"""Which ops of a converted module take precision="bfloat16"."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from agreement import Lambda
from transformers.utils.generic import maybe_autocast

import lithe
import lithe.torch


def square_under(block):
    def square(x):
        with block():
            return x @ x

    return square


def after_a_block(x):
    with torch.autocast("cpu", enabled=False):
        y = x + 1
    return y @ y


ROUNDED = {
    "linear": lambda x: F.linear(x, x),
    "addmm": lambda x: torch.addmm(x, x, x),
    "tensordot": lambda x: torch.tensordot(x, x, 1),
    "conv": lambda x: F.conv1d(x, x.reshape(2, 8, 4)),
    "attention": lambda x: F.scaled_dot_product_attention(x[None], x[None], x[None]),
    "after a block": after_a_block,
}
FULL = {
    "autocast off": square_under(lambda: torch.autocast("cpu", enabled=False)),
    "off for another device": square_under(lambda: torch.autocast("cuda", enabled=False)),
    "off where it was on": square_under(lambda: maybe_autocast("cpu", enabled=False)),
    "a decorator": torch.autocast("cpu", enabled=False)(lambda x: x @ x),
    "positions": lambda x: x[:, :1] @ torch.arange(250.0, 300.0)[None],
    "pinv": torch.linalg.pinv,
    "matrix_exp": torch.linalg.matrix_exp,
    "cov": torch.cov,
}


@pytest.mark.parametrize("name", ROUNDED | FULL)
def test_only_products_outside_such_blocks_round(name):
    torch.manual_seed(0)
    x, model = torch.randn(8, 8), lithe.torch.convert(Lambda((ROUNDED | FULL)[name]))
    full, narrow = (
        np.asarray(lithe.function(lambda x: model(x), mode="inference", backend="interpreter", precision=precision)(x))
        for precision in ("float32", "bfloat16")
    )
    error = np.abs(narrow - full).max() / np.abs(full).max()
    assert error == 0 if name in FULL else 1e-4 < error < 2e-2
