"""Tensors and modules of bfloat16 and float16."""

import copy

import numpy as np
import pytest
import torch
import transformers
from agreement import Lambda
from torch import nn

import lithe
import lithe.torch

HALVES = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])


def run(module, *inputs, backend="interpreter"):
    model = lithe.torch.convert(module)
    return torch.from_dlpack(lithe.function(lambda *x: model(*x), mode="inference", backend=backend)(*inputs))


def test_bfloat16_tensors_go_in_and_out():
    base = torch.randn(3, 4).bfloat16()
    same = lithe.function(lambda x: x, backend="interpreter")
    for view in [base, base.T, base[1:], base[:0], base[0, 0], torch._neg_view(base), nn.Parameter(base)] * 2:
        back = torch.from_dlpack(same(view))
        assert back.dtype == torch.bfloat16 and torch.equal(back, view)
    assert torch.from_dlpack(lithe.Tensor(base)).data_ptr() == base.data_ptr()
    assert lithe.as_dtype(torch.bfloat16) is lithe.bfloat16


def test_every_float32_class_rounds_as_in_pytorch():
    upper = torch.arange(-(2**15), 2**15, dtype=torch.int32)[:, None] << 16
    x = (upper | torch.tensor([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], dtype=torch.int32)).view(torch.float32)
    torch.testing.assert_close(
        torch.from_dlpack(lithe.Tensor(x).cast("bfloat16")), x.bfloat16(), rtol=0, atol=0, equal_nan=True
    )


@HALVES
@pytest.mark.parametrize("backend", ["jit", "interpreter"])
def test_a_cast_that_the_code_asks_for_rounds(dtype, backend):
    held = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).float()
    held = held[(held.abs() > 1e-37) | held.isnan()].sort().values
    ties = held[:-1] / 2 + held[1:] / 2
    x = torch.cat([held, ties, ties.nextafter(held[1:]), ties.nextafter(held[:-1]), torch.tensor([0, 65519, 65520])])
    x = x[~(x.abs() < 1e-37) | (x == 0)]
    found = run(Lambda(lambda x: x.to(dtype).float()), x, backend=backend)
    torch.testing.assert_close(found, x.to(dtype).float(), rtol=0, atol=0, equal_nan=True)


class Block(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.inner, self.norm, self.out = nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 1)
        self.to(dtype)
        self.stored_as = dtype

    def forward(self, x):
        return self.out(self.norm(self.inner(x)).float().tanh().to(self.stored_as))


@HALVES
@pytest.mark.parametrize("given", [torch.float32, torch.bfloat16, torch.float16])
def test_a_module_computes_as_its_float32_copy(dtype, given):
    torch.manual_seed(0)
    module, x = Block(dtype).eval(), torch.randn(5, 4).to(given)
    wide = copy.deepcopy(module).float()
    wide.stored_as = torch.float32
    torch.testing.assert_close(run(module, x), wide(x.float()))
    torch.testing.assert_close(run(wide, x), wide(x.float()))


@HALVES
def test_small_updates_add_up_and_are_copied_back(dtype):
    module = nn.Linear(1, 1, bias=False).to(dtype)
    nn.init.ones_(module.weight)
    model, sgd = lithe.torch.convert(module), lithe.Sgd(1e-4)
    step = lithe.function(lambda x: sgd.minimize(model(x).sum(), model), backend="interpreter")
    for _ in range(1000):
        step(torch.ones(1, 1, dtype=dtype))
    assert model.weight.dtype == np.float32 and model.weight.item() == pytest.approx(0.9, abs=1e-4)
    model.copy_to(module)
    assert torch.equal(module.weight, torch.tensor([[0.9]], dtype=dtype))
    model.copy_from(module)
    assert model.weight.item() == module.weight.item()


@HALVES
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_a_language_model_imports_in_its_stored_type(dtype, attention):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=50, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2,
        use_cache=False, attn_implementation=attention,
    )  # fmt: skip
    module = transformers.LlamaForCausalLM(config).to(dtype).eval()
    ids, mask = torch.randint(50, (2, 7)), torch.arange(7) < torch.tensor([[7], [4]])
    model = lithe.torch.convert(module)
    logits = lithe.function(lambda ids, mask: model(ids, attention_mask=mask).logits, backend="interpreter")(ids, mask)
    torch.testing.assert_close(torch.from_dlpack(logits), module.float()(ids, attention_mask=mask).logits)


@HALVES
def test_compare_takes_them(dtype):
    torch.manual_seed(0)
    x = torch.randn(6, 4, dtype=dtype)
    assert lithe.torch.compare(nn.Sequential(nn.Linear(4, 3), nn.GELU()).to(dtype), x, tolerance=1e-5) is None
    assert lithe.torch.compare(Block(dtype).eval(), x) is None


def test_their_bits_are_refused():
    with pytest.raises(lithe.Error, match="bits of a float"):
        run(Lambda(lambda x: x.view(torch.float16)), torch.ones(2, dtype=torch.bfloat16))
