"""Trains unchanged PyTorch models. It needs PyTorch, which the rest of Lithe does not."""

from lithe.torch import rules
from lithe.torch.comparison import Difference, compare
from lithe.torch.errors import ConversionError, Unsupported
from lithe.torch.module import ConvertedModule, convert
from lithe.torch.registry import Call, rule

__all__ = [
    "Call",
    "ConversionError",
    "ConvertedModule",
    "Difference",
    "Unsupported",
    "compare",
    "convert",
    "rule",
    "rules",
]
