"""A max pool that is taken before its activation, against the interpreter, which keeps their order."""

import re

import numpy as np
import pytest

import lithe


def straight_through(x):
    return lithe.custom_gradient([x], lithe.relu(x), lambda cotangent: [cotangent])


KEEP_ORDER = [
    lithe.relu, lithe.elu, lithe.selu, lithe.tanh, lithe.leaky_relu,
    lambda x: lithe.maximum(0, x) * 2,
    lambda x: lithe.select(x <= 0, 0, lithe.tanh(x)),
]
OTHERS = [
    lithe.silu, lithe.relu6, lithe.abs, straight_through,
    # The input gets the gradient at zero, so it matters which of the zeros wins.
    lambda x: lithe.maximum(x, 0),
    # A NaN becomes zero, and loses.
    lambda x: lithe.select(x > 0, x, 0),
    lambda x: lithe.leaky_relu(x, -0.5),
    lambda x: lithe.relu(x) * x.mean(),
    lambda x: lithe.custom_gradient([x], x * 2, lambda cotangent: [cotangent + 1]),
]


def pools_its_input(tmp_path, body):
    def both(x):
        y = body(x)
        return y, lithe.gradient(y.sum(), x)

    spec = lithe.TensorSpec(["b", "n", 16])
    fast = lithe.function(both, input_signature=[spec], backend="jit", dump_directory=tmp_path)
    slow = lithe.function(both, input_signature=[spec], backend="interpreter")
    # Few values, so that windows have ties, zeros and nothing but negatives.
    finite = np.random.default_rng(0).choice(np.float32([-2, -1, -0.5, 0, 0, 1, 3, 7, 8]), (3, 9, 16))
    for x in (finite, finite[:, :2], finite[:0]):
        for found, needed in zip(fast(x), slow(x), strict=True):
            np.testing.assert_allclose(found, needed, rtol=1e-5, atol=1e-6)
    x = np.where(finite == 3, np.float32("nan"), finite)
    np.testing.assert_allclose(fast(x)[0], slow(x)[0], rtol=1e-5, atol=1e-6)
    before_pool = sorted(tmp_path.glob("*pool-first*"))[0].read_text().split("lithe.pool")[0]
    return not re.search(r"lithe\.(unary|binary|select|custom_gradient)", before_pool)


@pytest.mark.parametrize("activation", KEEP_ORDER + OTHERS)
def test_only_an_activation_that_keeps_order_runs_on_the_maxima(tmp_path, activation):
    moved = pools_its_input(tmp_path, lambda x: lithe.max_pool(activation(x), window=[3], strides=[2], padding="same"))
    assert moved == (activation in KEEP_ORDER)


def test_the_check_of_a_windows_size_is_no_obstacle(tmp_path):
    assert pools_its_input(tmp_path, lambda x: lithe.max_pool(lithe.relu(x), window=[2]))


def test_a_window_of_padding_alone_is_not_activated(tmp_path):
    assert not pools_its_input(
        tmp_path, lambda x: lithe.max_pool(lithe.relu(x), window=[2], dilations=[3], strides=[1], padding="same"))


def test_an_activation_that_has_another_reader_stays(tmp_path):
    def body(x):
        y = lithe.relu(x)
        return lithe.max_pool(y, window=[2]).sum() + y

    assert not pools_its_input(tmp_path, body)


@pytest.mark.parametrize("around", [lambda body: body(), lithe.recompute])
def test_what_a_relu_does_not_choose_adds_nothing_through_an_infinite_slope(around):
    def slope(x):
        return lithe.gradient(lithe.max_pool(lithe.relu(around(lambda: lithe.sqrt(x) - 1)), window=[2]).sum(), x)

    found = lithe.function(slope, backend="jit")(np.float32([[[0], [4], [0], [0]]]))
    np.testing.assert_array_equal(np.ravel(found), [0, 0.25, 0, 0])
