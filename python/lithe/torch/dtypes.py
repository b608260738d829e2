"""Element types, and conversions between them."""

from typing import Any

import numpy as np
import torch

import lithe
from lithe.torch.errors import Unsupported

BOOL, INT32, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("bool", "int32", "int64", "float32", "float64"))
FROM_TORCH = {torch.bool: BOOL, torch.int32: INT32, torch.int64: INT64, torch.float32: FLOAT32, torch.float64: FLOAT64}
TO_TORCH = {ours: theirs for theirs, ours in FROM_TORCH.items()} | {lithe.bfloat16: torch.bfloat16}
# These are held as float32, and `rounded` after each op unless the model is stored in them.
HALVES = frozenset({torch.bfloat16, torch.float16})
FROM_TORCH |= dict.fromkeys(HALVES, FLOAT32)
# These are held as int32, and `wrapped` after each op.
NARROW = (torch.uint8, torch.int8, torch.int16)
FROM_TORCH |= dict.fromkeys(NARROW, INT32)
# These are held as pairs, along one more axis.
FROM_TORCH |= {torch.complex64: FLOAT32, torch.complex128: FLOAT64}


def from_torch(dtype: torch.dtype) -> np.dtype[Any]:
    if dtype not in FROM_TORCH:
        raise Unsupported(f"Lithe has no {dtype}; it has float32, float64, bfloat16, int32, int64 and bool")
    return FROM_TORCH[dtype]


def as_held(tensor: torch.Tensor) -> torch.Tensor:
    """With the shape that it has in Lithe."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().float() if tensor.dtype in HALVES else tensor


def to_numpy(tensor: torch.Tensor) -> np.ndarray[Any, Any]:
    values: np.ndarray[Any, Any] = as_held(widened(tensor)).numpy(force=True)
    return values.astype(from_torch(tensor.dtype), copy=False)


def wrapped(x: Any, dtype: torch.dtype) -> Any:
    """`x` as an integer type of few bits would hold it."""
    if dtype not in NARROW or not isinstance(x, lithe.Expr):
        return x
    limits = torch.iinfo(dtype)
    return ((cast(x, INT32) - limits.min) & (limits.max - limits.min)) + limits.min


def rounded(x: lithe.Expr, dtype: torch.dtype) -> lithe.Expr:
    """The float32 `x` as one of the `HALVES` would hold it. Its gradient passes unchanged."""
    if dtype == torch.bfloat16:
        return lithe.cast(lithe.cast(x, lithe.bfloat16), FLOAT32)
    # Where the logarithm errs across an integer, both steps give that power of two.
    step = lithe.exp2(lithe.clip(lithe.floor(lithe.log2(abs(x))), -14, 15) - 10)
    nearest = lithe.round(x / step) * step
    held = lithe.select(abs(nearest) > torch.finfo(dtype).max, nearest * np.inf, nearest)
    passed: lithe.Expr = lithe.custom_gradient([x], lithe.stop_gradient(held), lambda seed: [seed])
    return passed


def is_float(x: lithe.Expr) -> bool:
    return bool(x.dtype.kind == "f")


def cast(value: Any, dtype: np.dtype[Any]) -> lithe.Expr:
    """A traced value of `dtype`, from one of any type, a size or a number."""
    if isinstance(value, complex):
        raise Unsupported("it takes no complex number in Lithe")
    if isinstance(value, (bool, int, float)):
        with np.errstate(all="ignore"):
            return lithe.constant(np.array(value).astype(dtype).item(), dtype)
    return value if isinstance(value, lithe.Expr) and value.dtype == dtype else lithe.cast(value, dtype)
