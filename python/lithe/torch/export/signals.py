"""Lets `torch.istft` take an unknown `length`, which PyTorch's own op would fix."""

from collections.abc import Callable
from typing import Any

import torch

from lithe.torch.export.shape_rules import shape_rule

_LIBRARY = torch.library.Library("lithe", "FRAGMENT")
_LIBRARY.define(
    "istft(Tensor input, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, "
    "bool normalized=False, bool? onesided=None, SymInt length=0, bool return_complex=False) -> Tensor"
)
ISTFT = torch.ops.lithe.istft.default


@shape_rule(ISTFT)
def _signal(z: torch.Tensor, *options: Any) -> torch.Tensor:
    return z.new_empty(*z.shape[:-2], options[7], dtype=z.dtype.to_real())


def inverse_stft(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    is_unknown = any(isinstance(x, torch.SymInt) for x in [*args[8:9], kwargs.get("length")])
    return (ISTFT if is_unknown else original)(*args, **kwargs)
