"""PyTorch's tensors as the arguments of a call."""

import pytest
import torch

import lithe


def test_pytorchs_tensors_on_first_and_later_calls():
    base = torch.arange(12.0).reshape(3, 4)
    declared = lithe.function(
        lambda x: x, input_signature=[lithe.TensorSpec([None, None], "float32")], backend="interpreter"
    )
    inferred = lithe.function(lambda x: x, backend="interpreter")
    views = [base, base[1:], base.T, base[:, 1:2], base[:0], base[:1].expand(2, 4), torch._neg_view(base),
             torch.nn.Parameter(base), base.clone().requires_grad_() * 2]
    for view in views * 2:
        assert declared(view).to_list() == inferred(view).to_list() == view.tolist()
    for dtype in (torch.float64, torch.int32, torch.int64, torch.bool) * 2:
        assert torch.equal(torch.from_dlpack(inferred(base.to(dtype))), base.to(dtype))
    for refused in (base.double(), base.bfloat16(), base.to(torch.uint8), base.to("meta"), base.to_sparse()):
        with pytest.raises(lithe.Error):
            declared(refused)
