"""Operators, indexing and sizes against NumPy's, and Python's traps."""

import math
import random

import numpy as np
import pytest
from programs import VECTOR, floats, line, run

import lithe

WEIGHTS = floats(4, 2)


@pytest.mark.parametrize("body", [
    lambda x: (1 - x) * 2 / (3 + abs(x)) ** 1.5 + 2**x - x**2,
    lambda x: (np.float32(2) * x @ WEIGHTS, WEIGHTS.T @ x.T, WEIGHTS[:, 0] < x[:, :4]),
    lambda x: ((x > 0) & ~(x >= 1) | (x == x) ^ (x != 0), x // 0.25, x % 0.25),
    lambda x: (x.sum(), x.mean(0), x.max(axis=(0, 1), keepdims=True), x.std(1), (x > 0).sum(), (x > 0).any(-1)),
    lambda x: (x.argmax(), x.argmin(1), x.cumsum(), x.clip(0, None), x.reshape(-1, 2), x.swapaxes(0, 1), x.flatten()),
    lambda x: (x / x.shape[0], x * x.shape[0] ** -0.5, x * (1 / x.size), x + x.shape[0] // 2, x + (-x.shape[0]) % 2),
    lambda x: (x.argmax(keepdims=True), x.argmin(-2, keepdims=True), *divmod(x, 0.5), *divmod(3, x)),
    lambda x: [(n**3, n // 3, n % 3, n & 6, ~n, n << 1) for n in [(x * 9).astype("int32")]][0],
])
def test_operators(body):
    x = floats(3, 4)
    for got, expected in zip(*(lithe.nest.flatten(each)[0] for each in (run(body, x), body(x))), strict=True):
        assert got.shape == np.shape(expected)
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("body", [
    lambda n: n + 1, lambda n: 3 - n, lambda n: -n // 2, lambda n: n % 7, lambda n: n * 3, lambda n: n & 6,
    lambda n: n >> 1, lambda n: n**1, lambda n: n == 2**53, lambda n: n > np.int64(2**53),
])
def test_an_integer_argument_stays_exact(body):
    got, expected = lithe.function(body, backend="interpreter")(2**53 + 1).item(), body(2**53 + 1)
    assert got == expected and not isinstance(got, float)


def test_numpys_spellings():
    def body(x, low):
        with pytest.raises(TypeError, match="not both"):
            lithe.reduce_sum(x, 0, axis=1)
        with pytest.raises(TypeError, match="`axes` is missing"):
            lithe.reverse(x)
        with pytest.raises(TypeError, match="use a closure"):
            lithe.leaky_relu(x, low)
        with pytest.raises(AttributeError, match=r"use lithe.exp\(x\)"):
            x.exp()
        return (lithe.reduce_sum(x, axis=0), lithe.reverse(x, axis=1), lithe.l2_normalize(x, axis=0),
                lithe.einsum("ij,kj->ik", x, x), lithe.einsum("ij->j", [x]), x[:1, None].squeeze(),
                lithe.constant([1, 2], "float64"), lithe.constant(low, "float64"), lithe.clip(x, low=low, high=1))

    x = floats(3, 4).astype(np.float64)
    expected = (x.sum(0), x[:, ::-1], x / np.linalg.norm(x, axis=0), x @ x.T, x.sum(0), x[0], [1, 2], 0.1,
                x.clip(0.1, 1))
    for got, wanted in zip(lithe.function(body, backend="interpreter")(x, 0.1), expected, strict=True):
        np.testing.assert_allclose(got, np.array(wanted, np.float64), rtol=1e-12, strict=True)


def random_key(choose, shape):
    parts, axis = [], 0
    while axis < len(shape) and choose.random() < 0.85:
        dim = shape[axis]
        part = choose.choice([
            None, choose.randrange(-dim, dim), [choose.randrange(-dim, dim) for _ in range(2)],
            np.array([[choose.randrange(-dim, dim)]] * 3), np.arange(dim) < 2, slice(None),
            slice(choose.randint(-4, 4), choose.choice([None, -1, 9]), choose.choice([None, 2, -1])),
            np.arange(math.prod(shape[axis:axis + 2])).reshape(shape[axis:axis + 2]) < 2,
        ])
        if not any(each is Ellipsis for each in parts) and choose.random() < 0.2:
            part = Ellipsis
        parts.append(part)
        axis += 0 if part is None or part is Ellipsis else part.ndim if getattr(part, "dtype", 0) == bool else 1  # noqa
    return tuple(parts)


def test_indexing_is_numpys():
    choose, x, compared = random.Random(0), floats(2, 3, 4, 5), 0
    for _ in range(160):
        key = random_key(choose, x.shape)
        try:
            expected = x[key]
        except IndexError:
            with pytest.raises(lithe.Error):
                run(lambda x, key=key: x[key], x)
            continue
        if expected.ndim <= 7:
            np.testing.assert_array_equal(run(lambda x, key=key: x[key], x), expected, str(key), strict=True)
            compared += 1
    assert compared > 100


def test_traced_indices():
    x, i, k = floats(5, 3), np.array([4, -1, 0], np.int32), np.array(-2)

    def body(x, i, k):
        return x[i], x[i, k], x[k:], x[:k, -k], x[x > 0], x[:, x[0] > 0], x[x.shape[0] // 2:], x[[k, k]]

    for got, expected in zip(run(body, x, i, k, backend="jit"), body(x, i, k)):
        np.testing.assert_array_equal(got, expected, strict=True)
    with pytest.raises(IndexError, match=line(1) + ".*-6"):
        run(lambda x, i: x[i], x, np.array([-6]))


def test_shapes():
    @lithe.function(input_signature=[lithe.RaggedTensorSpec(["n", None, 3], "float32"), VECTOR])
    def f(x, y):
        n = y.shape[0]
        assert x.shape == (n, None, 3) and type(x.shape[2]) is int and x.dtype == np.float32
        assert {n + 1: "found"}[1 + x.shape[0]] == "found" and n - n == 0 and n + 1 != n and n >= 0 and not n + 1 < n
        assert isinstance(n == 3, lithe.Expr) and lithe.provably_different(2 * n + 1, 0)
        assert (repr(x), repr(2 * n + 1)) == ("<lithe.Expr f32[n, ragged, 3]>", "2*n + 1")
        lithe.assert_(n > 1, "needs two rows, not {}", n)
        return lithe.zeros([lithe.to_size(y.sum().astype("int32")), n]), x[:, :1, None]

    assert f([[[1, 2, 3]] * 2, []], [1, 2])[0].shape == (3, 2)
    with pytest.raises(ValueError, match="needs two rows, not 1"):
        f([[]], [1])


@pytest.mark.parametrize("trap, advice", [
    (lambda x: 1 if x.sum() > 0 else 0, "lithe.cond"),
    (lambda x: 1 if x.shape[0] > 2 else 0, "lithe.cond"),
    (lambda x: max(x.shape[0], 2), "lithe.select"),
    (lambda x: len(x), r"x.shape\[0\]"),
    (lambda x: [row for row in x], "lithe.map"),
    (lambda x: int(x[0]), "lithe.cast"),
    (lambda x: float(x.shape[0]), "lithe.cast"),
    (lambda x: math.sqrt(x[0]), "Keep it traced"),
    (lambda x: range(x.shape[0]), "lithe.range"),
    (lambda x: [0] * x.shape[0], "lithe.scan"),
    (lambda x: x[0].item(), "lithe.print"),
    (lambda x: f"{x[0]:.3f}", "lithe.print"),
    (lambda x: np.tanh(x), "lithe.tanh"),
    (lambda x: np.sum(x), "lithe.reduce_sum"),
    (lambda x: np.concatenate([x, x]), "lithe.concat"),
    (lambda x: np.asarray(x), "Lithe's ops"),
    (lambda x: np.array([x[0], x[1]]), "lithe.stack"),
    (lambda x: np.zeros(x.shape), "lithe.range"),
    (lambda x: np.zeros(x.shape[0]), "lithe.range"),
    (lambda x: lithe.Tensor(x), "return it"),
    (lambda x: np.arange(x.shape[0]), "lithe"),
    (lambda x: np.sqrt(x.shape[0]), "lithe.sqrt"),
    (lambda x: WEIGHTS[x.argmax()], "Lithe's ops"),
])
def test_traps_name_the_line_and_the_fix(trap, advice):
    with pytest.raises(lithe.Error, match=f"(?s)test_exprs.py:{trap.__code__.co_firstlineno}:.*{advice}") as error:
        lithe.function(trap, input_signature=[VECTOR])
    assert isinstance(error.value, TypeError)


def test_an_op_raises_where_it_stands():
    after = []

    def body(x):
        with lithe.Scope("block"):
            x + np.zeros(2, np.int32)
        after.append(x)

    with pytest.raises(lithe.Error, match=line(-3) + " in block: Add"):
        run(body, floats(2))
    assert not after


def test_source_sets_the_place_of_errors():
    def body(x):
        with lithe.source("/models/net.py", 17, "encoder/0"):
            return x[5]

    with pytest.raises(IndexError, match="net.py:17: in encoder/0: "):
        run(body, floats(2))


def test_values_stay_in_their_trace():
    leaked = []
    run(leaked.append, floats(2))
    with pytest.raises(RuntimeError, match="inside a function"):
        leaked[0] + 1
    with pytest.raises(lithe.Error, match="another trace"):
        run(lambda x: x + leaked[0], floats(2))
