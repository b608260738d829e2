"""Which of PyTorch's ops take the precision of the function that they are traced in."""

import re
from typing import Any

import torch
from torch.fx import Node

import lithe
from lithe.torch.export.watcher import FULL_PRECISION

# Any other op of PyTorch's that multiplies matrices, such as a distance or a pseudoinverse, needs all its digits.
_PRODUCTS = re.compile(
    r"(linalg_)?(matmul|multi_dot)|chain_matmul|(add|badd)?b?mm|(add)?mv|einsum|tensordot|inner|_grouped_mm"
    r"|(bi|_tri)?linear|linear_cross_entropy|_?conv(olution.*|[123]d|_transpose[123]d|_tbc)"
    r"|_?scaled_dot_product.*|_native_multi_head_attention|_transformer_encoder_layer_fwd"
    r"|(lstm|gru|rnn_tanh|rnn_relu)(_cell)?"
)


def scope_of(node: Node) -> lithe.PrecisionScope:
    """The scope to trace an op's node in."""
    op: Any = node.target
    library, _, name = op._schema.name.partition("::")
    result = node.meta.get("val")
    is_full = (
        node.meta.get(FULL_PRECISION)
        or (library == "aten" and not _PRODUCTS.fullmatch(name.removesuffix("_")))
        or (torch.is_tensor(result) and result.is_complex())
    )
    return lithe.PrecisionScope("float32" if is_full else None)
