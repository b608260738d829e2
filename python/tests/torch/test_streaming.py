"""Attention as people write it in PyTorch gives PyTorch's numbers, and stores nothing that is square in the length."""

import math
import re

import pytest
import torch
import torch.nn.functional as F
from agreement import Lambda, check

import lithe
import lithe.torch

SHAPE = ["batch", "length", 4, 8]


def lag(x):
    steps = torch.arange(x.shape[-2])
    return steps[:, None] - steps


def masked_fill(q, k, v):
    hidden = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).triu(1)
    return F.softmax((q @ k.transpose(-2, -1) / math.sqrt(8)).masked_fill(hidden, -math.inf), -1) @ v


def blind_first_query(q, k, v):
    return (q @ k.mT).masked_fill(lag(q) <= 0, -math.inf).softmax(-1) @ v


def soft_cap_and_repeated_heads(q, k, v):
    k, v = (x[:, :2, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for x in (k, v))
    mask = torch.where((lag(q) >= 0) & (lag(q) < 20), 0.0, torch.finfo(q.dtype).min)
    scores = torch.tanh(torch.matmul(q, k.transpose(2, 3)) * 0.3 / 5) * 5 + mask[None, None, :, : k.shape[2]]
    return torch.matmul(F.softmax(scores, dim=-1, dtype=torch.float32).to(q.dtype), v)


def joined_batches_with_alibi(q, k, v):
    batch, heads, length, _ = q.shape
    alibi = (torch.arange(1, 5)[:, None, None] / 64 * torch.arange(length)).repeat(batch, 1, 1)
    scores = alibi.baddbmm(q.flatten(0, 1), k.flatten(0, 1).mT, alpha=0.3).view(batch, heads, length, -1)
    weights = F.softmax(scores + torch.full((length, length), -math.inf).triu(1), -1)
    return torch.bmm(weights.view(batch * heads, length, length), v.flatten(0, 1)).view(v.shape)


def einsums_and_a_softmax_by_hand(q, k, v):
    scores = torch.einsum("bhid,bhjd->bhij", q * 0.3, k) - 0.1 * lag(q).abs()
    exps = (scores - scores.amax(-1, keepdim=True).detach()).exp()
    return torch.einsum("bhij,bhjd->bhid", exps / exps.sum(-1, keepdim=True), v)


def the_op_with_a_mask_and_interleaved_heads(q, k, v):
    k, v = (x[:, :2].repeat_interleave(2, dim=1) for x in (k, v))
    return F.scaled_dot_product_attention(q, k, v, attn_mask=(lag(q) >= 0).expand(q.shape[0], 1, -1, -1))


@pytest.mark.parametrize("attend", [
    masked_fill, blind_first_query, soft_cap_and_repeated_heads, joined_batches_with_alibi,
    einsums_and_a_softmax_by_hand, the_op_with_a_mask_and_interleaved_heads,
])
def test_attention_streams(attend, tmp_path):
    torch.manual_seed(0)
    module = Lambda(lambda *x: attend(*(each.transpose(1, 2) for each in x)).transpose(1, 2))
    calls = [[torch.randn(batch, length, 4, 8) for _ in range(3)] for batch, length in [(2, 90), (1, 1)]]
    check(module, [SHAPE] * 3, calls)

    model = lithe.torch.convert(module)
    lithe.function(lambda *x: lithe.gradient(lithe.sin(model(*x)).sum(), x), backend="jit", dump_directory=tmp_path,
                   input_signature=[lithe.TensorSpec(SHAPE, "float32")] * 3)(*calls[0])
    text = next(tmp_path.glob("*lithe-fuse*")).read_text()
    assert not re.findall(r"tensor<\[[^\]]*length[^\]]*length[^\]]*\]", text)


def test_a_looked_up_bias_that_has_its_heads_last(tmp_path):
    """As in T5. The importer then keeps the scores in the order of the bias."""
    def attend(x, table):
        q = x.transpose(1, 2)
        scores = q @ q.cos().mT
        scores += F.embedding(lag(q).clamp(-4, 4) + 4, table).permute(2, 0, 1)[None]
        return scores.softmax(-1) @ q

    torch.manual_seed(0)
    module, shapes = Lambda(attend), [SHAPE, [9, 4]]
    call = [torch.randn(2, 90, 4, 8), torch.randn(9, 4)]
    check(module, shapes, [call])
    lithe.function(lithe.torch.convert(module), backend="jit", dump_directory=tmp_path,
                   input_signature=[lithe.TensorSpec(shape, "float32") for shape in shapes])(*call)
    assert "kernel.attend" in next(tmp_path.glob("*lithe-fuse*")).read_text()
