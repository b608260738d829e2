"""The ops of math_ops.h and activations.h, and division of floats."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch_cases import Family, Ragged, dense, normal, ragged

family = Family("elementwise")
Function = Callable[..., Any]


def between(low: float, high: float, count: int = 19) -> torch.Tensor:
    return low + (high - low) * torch.rand(count)


def unary(name: str, expected: Function, x: torch.Tensor, **options: Any) -> None:
    family.add(f"{name}.vector", [dense("x", [None])], expected, [[x], [x[:0]]], **options)


for name in ["atan", "sinh", "cosh", "asinh", "exp2", "erfc", "trunc"]:
    unary(name, getattr(torch, name), 2 * normal(19))
for name in ["tan", "asin", "acos", "atanh", "erfinv"]:
    unary(name, getattr(torch, name), between(-0.9, 0.9))
for name in ["acosh", "log2", "log10"]:
    unary(name, getattr(torch, name), between(1.1, 30))
off_the_poles = torch.cat([between(0.3, 30), torch.tensor([-0.4, -1.3, -6.6, 1.0, 2.0, 1.46])])
unary("lgamma", torch.lgamma, off_the_poles)
unary("digamma", torch.digamma, off_the_poles)
unary("polygamma", lambda x: torch.polygamma(2, x), off_the_poles, attrs={"order": 2})

# A corner has a conventional slope, and no second derivative.
corners = torch.tensor([-3.0, 0, 3, 6])
smooth = torch.cat([3 * normal(18), torch.tensor([30.0, -30])])
for name, activation in [("relu6", F.relu6), ("hard_swish", F.hardswish), ("mish", F.mish), ("selu", F.selu)]:
    unary(name, activation, smooth)
    family.add(f"{name}.corners", [dense("x", [4])], activation, [[corners]], derivatives=1)
unary("hard_sigmoid", F.hardsigmoid, torch.cat([smooth, corners]), derivatives=1)
channels = [dense("x", [None, 4]), dense("alpha", [4])]
family.add("prelu.channels", channels, F.prelu, [[smooth.view(5, 4), normal(4)], [normal(0, 4), normal(4)]])
family.add("prelu.corners", channels, F.prelu, [[corners[None], normal(4)]], derivatives=1)
family.add("glu.last", [dense("x", [None, None])], F.glu, [[normal(3, 10)], [normal(0, 2)]], {"axis": -1})

special = torch.tensor([0.0, -0.0, 1, -2, torch.inf, -torch.inf])
unary("is_inf", torch.isinf, special)
unary("sign_bit", torch.signbit, special)


def binary(name: str, expected: Function, x: torch.Tensor, y: torch.Tensor, *roles: str, **options: Any) -> None:
    dtype = str(x.dtype).removeprefix("torch.")
    signature = [dense(role, [None], dtype) for role in roles or ("lhs", "rhs")]
    family.add(f"{name}.{dtype}", signature, expected, [[x, y], [x[:0], y[:0]]], **options)


binary("atan2", torch.atan2, normal(19), normal(19), "y", "x")
binary("copy_sign", torch.copysign, normal(6), special, "x", "sign")
pair = [dense("x", [6]), dense("sign", [6])]
family.add("copy_sign.corner", pair, torch.copysign, [[torch.zeros(6), special]], derivatives=1)
dividends = torch.cat([9 * normal(15), torch.tensor([6.0, -6, 0, 1])])
divisors = torch.cat([normal(15), torch.tensor([-2.0, 3, -1, 0.1])])
binary("fmod", torch.fmod, dividends, divisors)
binary("floor_mod", torch.remainder, dividends, divisors)
binary("floor_div", lambda x, y: torch.div(x, y, rounding_mode="floor"), dividends, divisors)
for width in [torch.int32, torch.int64]:
    bits = torch.randint(-(2**31), 2**31, (19,), dtype=width)
    counts = torch.tensor([-1, 0, 1, 5, 30, 31, 32, 33, 63, 64, 65, *range(8)], dtype=width)
    binary("fmod", torch.fmod, bits, 2 * counts - 9)
    binary("left_shift", torch.bitwise_left_shift, bits, counts, "x", "count")
    binary("right_shift", torch.bitwise_right_shift, bits, counts, "x", "count")
for name in ["bitwise_and", "bitwise_or", "bitwise_xor"]:
    binary(name, getattr(torch, name), bits, bits.flip(0) * 1_000_003)
family.add("bitwise_not.int32", [dense("x", [None], "int32")], torch.bitwise_not, [[bits]])


def running(label: str, along: Function, x: torch.Tensor, **attrs: bool) -> None:
    """`along(x, axis)` runs forwards. `x` is `[9, 3]`, and is also cut into ragged rows."""

    def expected(value: torch.Tensor, axis: int) -> tuple[torch.Tensor, ...]:
        if not attrs.get("reverse"):
            return tuple(along(value, axis))
        values, *indices = (result.flip(axis) for result in along(value.flip(axis), axis))
        return values, *(value.shape[axis] - 1 - found for found in indices)

    def by_rows(value: Ragged) -> tuple[Ragged, ...]:
        parts = zip(*(expected(row, 0) for row in value.rows()))
        return tuple(Ragged(torch.cat(part), value.lengths) for part in parts)

    family.add(
        f"{label}_dense",
        [dense("x", [None, None])],
        lambda value: expected(value, 1),
        [[x.T], [x[:1, :1]], [x[:0]], [x[:, :0]]],
        {"axis": 1, **attrs},
    )
    calls = [[Ragged(x, [5, 0, 1, 3])], [Ragged(x[:0], [0])]]
    family.add(f"{label}_ragged", [ragged("x", [None, None, 3])], by_rows, calls, {"axis": 1, **attrs})


def products_before(x: torch.Tensor, axis: int) -> list[torch.Tensor]:
    ones = torch.ones_like(x.sum(axis, keepdim=True))
    return [torch.cat([ones, x], axis).cumprod(axis).narrow(axis, 0, x.shape[axis])]


with_zeros = normal(9, 3)
with_zeros[[1, 3, 2, 6], [0, 0, 1, 2]] = 0
with_ties = torch.randint(4, (9, 3)).float()
running("cumprod.zeros", lambda x, axis: [x.cumprod(axis)], with_zeros)
running("cumprod.after", products_before, with_zeros, exclusive=True, reverse=True)
running("log_cumsum_exp.plain", lambda x, axis: [x.logcumsumexp(axis)], 3 * normal(9, 3))
running("cummax.ties", torch.cummax, with_ties)
running("cummin.reverse", torch.cummin, with_ties, reverse=True)

family.write()
