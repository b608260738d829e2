"""Prints the time and the memory of attention: long, short, ragged, and for one token with a cache.

Each case runs in a process of its own, so that its peak memory is its own. Name cases to run only those.
"""

import math
import resource
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import lithe
from lithe import Expr, Variable

Attend = Callable[[Expr, Expr, Expr], Expr]


def normal(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def milliseconds(call: Callable[[], object]) -> float:
    call()
    number = max(1, int(0.02 / timeit.timeit(call, number=1)))
    return min(timeit.repeat(call, number=number, repeat=5 if number > 1 else 2)) / number * 1e3


def with_gradient(attend: Attend, spec: Any) -> Any:
    def step(q: Expr, k: Expr, v: Expr) -> Any:
        y = attend(q, k, v)
        return [(g * g).sum() for g in lithe.gradient((y * y).sum(), (q, k, v))]

    return lithe.function(step, input_signature=[spec] * 3)


def full(q: Expr, k: Expr, v: Expr) -> Expr:
    return lithe.scaled_dot_product_attention(q, k, v)


def causal(q: Expr, k: Expr, v: Expr) -> Expr:
    return lithe.scaled_dot_product_attention(q, k, v, causal=True)


def plain(q: Expr, k: Expr, v: Expr) -> Expr:
    """Causal, with a soft cap and ALiBi."""
    lag = lithe.range(q.shape[1])[:, None] - lithe.range(k.shape[1])
    slopes = lithe.exp(-lithe.cast(lithe.range(q.shape[2]) + 4, "float32"))[:, None, None]
    scores = 30 * lithe.tanh(lithe.einsum("bqhd,bkhd->bhqk", q, k) / 240) - slopes * lithe.cast(lag, "float32")
    return lithe.einsum("bhqk,bkhd->bqhd", lithe.softmax(lithe.select(lag >= 0, scores, -math.inf)), v)


def long(attend: Attend) -> str:
    x = normal(1, 8000, 2, 64)
    step = with_gradient(attend, lithe.TensorSpec(["batch", "length", 2, 64], "float32"))
    time = milliseconds(lambda: step(x, x, x))
    return f"{time:.1f} ms, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB for the process"


def short() -> str:
    step = with_gradient(full, lithe.TensorSpec(["batch", "length", 4, 32], "float32"))

    def time(length: int) -> float:
        x = normal(32, length, 4, 32)
        return milliseconds(lambda: step(x, x, x))

    return ", ".join(f"{length} steps {time(length):.3f} ms" for length in (10, 16, 20, 33, 48, 64))


def ragged() -> str:
    step = with_gradient(full, lithe.RaggedTensorSpec(["batch", lithe.Ragged("length"), 4, 32], "float32"))

    def time(lengths: list[int]) -> float:
        x = lithe.RaggedTensor.from_lengths(normal(sum(lengths), 4, 32), lengths)
        return milliseconds(lambda: step(x, x, x))

    many, one, both = time([10] * 1000), time([5000]), time([10] * 500 + [5000] + [10] * 500)
    return f"1,000 rows of 10 {many:.1f} ms, one of 5,000 {one:.1f} ms, together {both / (many + one):.2f} of the sum"


def token_of_op(q: Expr, keys: Variable, values: Variable, position: Expr) -> Expr:
    return lithe.scaled_dot_product_attention(q, keys, values, causal=True, query_offset=position)


def token_of_plain_ops(q: Expr, keys: Variable, values: Variable, position: Expr) -> Expr:
    scores = lithe.einsum("bqhd,bkhd->bhqk", q, keys) / 8
    weights = lithe.softmax(lithe.select(lithe.range(keys.shape[1]) <= position, scores, -1e9))
    return lithe.einsum("bhqk,bkhd->bqhd", weights, values)


def decode(attend: Callable[[Expr, Variable, Variable, Expr], Expr]) -> str:
    def time(capacity: int) -> float:
        keys, values = (Variable(np.zeros((1, capacity, 12, 64), np.float32)) for _ in range(2))

        @lithe.function
        def step(x: Expr, position: Expr) -> Expr:
            for cache in (keys, values):
                cache.assign(lithe.update_slice(cache, x, [0, position, 0, 0]))
            return attend(x, keys, values, position)

        x = normal(1, 1, 12, 64)
        return milliseconds(lambda: step(x, np.int64(100)))

    return "token 100 at a capacity of " + ", ".join(f"{n} {time(n) * 1e3:.0f} µs" for n in (128, 1024, 8192))


CASES: dict[str, Callable[[], str]] = {
    "full": lambda: long(full),
    "causal": lambda: long(causal),
    "plain": lambda: long(plain),
    "short": short,
    "ragged": ragged,
    "decode": lambda: decode(token_of_op),
    "decode-plain": lambda: decode(token_of_plain_ops),
}


def main() -> None:
    names = sys.argv[1:] or list(CASES)
    if len(names) == 1:
        print(f"{names[0]:13}{CASES[names[0]]()}")
        return
    for name in names:
        subprocess.run([sys.executable, __file__, name], check=True)


if __name__ == "__main__":
    main()
