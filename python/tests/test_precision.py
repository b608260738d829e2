"""What precision="bfloat16" rounds: against NumPy, and compiled code against the interpreter."""

import numpy as np
import pytest

import lithe
from lithe import nn

BACKENDS = pytest.mark.parametrize("backend", ["jit", "interpreter"])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def rounded(x):
    """To nearest even, as float64."""
    fraction, exponent = np.frexp(np.asarray(x, np.float32).astype(np.float64))
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


def run(body, arguments, precision="bfloat16", backend="jit"):
    """With the first dim of the first argument unknown."""
    specs = [lithe.TensorSpec(x.shape if i else ["n", *x.shape[1:]], x.dtype) for i, x in enumerate(arguments)]
    results = lithe.function(body, input_signature=specs, precision=precision, backend=backend)(*arguments)
    return [np.asarray(y) for y in results]


def with_gradients(formula):
    def body(*inputs):
        y = formula(*inputs)
        return [y, *lithe.gradient(lithe.sin(y).sum(), list(inputs))]

    return body


def assert_near(found, wanted, tolerance=2e-6):
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max(initial=0))


def assert_rounds_alike(body, *arguments):
    """The back ends differ by the rare element that is near a tie. One lost rounding would be a third of the effect."""
    compiled, reference = run(body, arguments), run(body, arguments, backend="interpreter")
    full = run(body, arguments, "float32", "interpreter")
    effects = [np.linalg.norm(y - exact) for y, exact in zip(reference, full)]
    assert max(effects) > 0
    for i, (found, wanted, effect) in enumerate(zip(compiled, reference, effects)):
        assert np.linalg.norm(found - wanted) <= max(0.15 * effect, 1e-5 * np.linalg.norm(wanted)), f"result {i}"


@BACKENDS
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("k, n", [(2, 1), (37, 19), (300, 130)])
def test_a_product_and_its_gradients_round_both_factors(backend, transposed, k, n):
    specs = [lithe.TensorSpec(shape) for shape in (["m", k], [n, k] if transposed else [k, n], ["m", n])]

    @lithe.function(input_signature=specs, precision="bfloat16", backend=backend)
    def step(x, w, g):
        y = lithe.matmul(2 * x, w, transpose_b=transposed)
        return y, *lithe.vector_jacobian_product([y], [g], [x, w])

    for m in (0, 1, 3, 61, 260):
        x, w, g = np.maximum(normal(m, k) - 0.5, 0), normal(k, n, seed=1), normal(m, n, seed=2)
        y, dx, dw = step(x, w.T.copy() if transposed else w, g)
        assert_near(y, 2 * rounded(x) @ rounded(w))
        assert_near(dx, 2 * rounded(g) @ rounded(w).T)
        assert_near(np.asarray(dw).T if transposed else dw, 2 * rounded(x).T @ rounded(g))


@BACKENDS
def test_operands_may_be_any_view(backend):
    def views(x, w):
        return [x[::-2, 1::3] @ w[:3], lithe.broadcast_to(x[0], [5, 9]) @ w, x[:, None, :] @ w[None, :, ::-1],
                x[:2, :4].T @ x[:2, ::2], x[:1] @ w[:, :1]]

    x, w = normal(7, 9), normal(9, 20)
    wanted = run(views, [rounded(x).astype("float32"), rounded(w).astype("float32")], "float32", "interpreter")
    for found, exact in zip(run(views, [x, w], backend=backend), wanted, strict=True):
        assert_near(found, exact)


@BACKENDS
def test_ties_go_to_even_and_nan_stays(backend):
    bits = np.array([0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x7F800001, 0xFFFFFFFF], np.uint32)
    x = np.stack([bits.view(np.float32), np.zeros(6, np.float32)], 1)
    wanted = [1, 1 + 2**-6, 1 + 2**-7, np.inf, np.nan, np.nan]
    ones = np.ones((2, 2), np.float32)
    for y in run(lambda x, w: [(x @ w)[:, 0], (w @ x.T)[0], ((-x) @ (-w))[:, 0]], [x, ones], backend=backend):
        np.testing.assert_array_equal(y, wanted)


def test_a_kept_copy_of_a_weight_serves_one_precision():
    w, x = lithe.Variable(normal(128, 160)), normal(2, 128)
    full, narrow = (lithe.function(lambda x: x @ w, precision=precision) for precision in ("float32", "bfloat16"))
    for _ in range(40):
        assert_near(narrow(x), rounded(x) @ rounded(normal(128, 160)))
        assert_near(full(x), x.astype("float64") @ normal(128, 160))


UNROUNDED = {
    "an outer product": lambda x: x[:, :1] @ x[:1],
    "two vectors": lambda x: x[0] @ x[1] + lithe.einsum("ij,ij->i", x, x),
    "float64": lambda x: x.astype("float64") @ x.astype("float64").T,
    "depthwise": lambda x: lithe.conv(x[None], x[0] * lithe.ones([3, 1, 8]), groups=8),
    "linear algebra": lambda x: lithe.solve(x[:8] + 4 * lithe.eye(8), x[:8]),
}


@pytest.mark.parametrize("name", UNROUNDED)
def test_what_stays_float32(name):
    body, x = with_gradients(UNROUNDED[name]), [normal(8, 8)]
    for found, wanted in zip(run(body, x, backend="interpreter"), run(body, x, "float32", "interpreter")):
        np.testing.assert_array_equal(found, wanted)


@BACKENDS
def test_a_block_and_its_gradient_keep_full_precision(backend):
    def formula(x, w):
        with lithe.PrecisionScope("float32"):
            return x @ w

    body, arguments = with_gradients(formula), [normal(5, 8), normal(8, 8)]
    for found, wanted in zip(run(body, arguments, backend=backend), run(body, arguments, "float32", backend)):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("signature", [None, [lithe.TensorSpec([None, 4])]])
@pytest.mark.parametrize("own", [None, "float32"])
def test_a_called_function_takes_the_precision_unless_it_states_one(signature, own):
    x, callee = normal(4, 4), lithe.function(lambda x: x @ x.T, input_signature=signature, precision=own)
    factor = x if own else rounded(x)
    assert_near(run(lambda x: [callee(x)], [x], backend="interpreter")[0], factor @ factor.T)


def test_an_unknown_precision_is_refused():
    with pytest.raises(lithe.Error, match="precision must be one of .*'bfloat16', but is 'float16'"):
        lithe.function(precision="float16")


@BACKENDS
@pytest.mark.parametrize("window, options", [(3, {"padding": "same"}), (1, {}), (2, {"strides": 2, "groups": 2})])
def test_a_convolution_rounds_both_factors(backend, window, options):
    def body(x, w, g):
        y = lithe.conv(-x, w, **options)
        return [y, *lithe.vector_jacobian_product([y], [g], [x, w])]

    side = 12 // options.get("strides", 1)
    arguments = [normal(2, 12, 12, 16), normal(window, window, 16 // options.get("groups", 1), 16, seed=1),
                 normal(2, side, side, 16, seed=2)]
    wanted = run(body, [rounded(x).astype("float32") for x in arguments], "float32", "interpreter")
    for found, exact in zip(run(body, arguments, backend=backend), wanted):
        assert_near(found, exact, 1e-5)


def plain_attention(q, k, v, change=lambda scores: scores, of_scores=None, of_values=None):
    with lithe.PrecisionScope(of_scores):
        scores = lithe.einsum("bqhd,bkhd->bhqk", q, k) * 12**-0.5
    weights = lithe.softmax(change(scores))
    with lithe.PrecisionScope(of_values):
        return lithe.einsum("bhqk,bkhd->bqhd", weights, v)


ATTENTIONS = {
    "the op": lithe.scaled_dot_product_attention,
    "a window": lambda q, k, v: lithe.scaled_dot_product_attention(q, k[:, :, :1], v[:, :, :1], causal=True, window=70),
    "a bias": lambda q, k, v: lithe.scaled_dot_product_attention(2 * q, 2 * k, 2 * v, bias=k[0, :, 0, 0]),
    "plain": plain_attention,
    "a cap": lambda q, k, v: plain_attention(q, k, v, lambda scores: 3 * lithe.tanh(scores / 3)),
    "full scores": lambda q, k, v: plain_attention(q, k, v, of_scores="float32"),
    "full values": lambda q, k, v: plain_attention(q, k, v, of_values="float32"),
}


@pytest.mark.parametrize("name", ATTENTIONS)
@pytest.mark.parametrize("queries, keys", [(40, 40), (1, 150), (45, 150)])
def test_attention_rounds_its_final_weights_at_any_length(name, queries, keys):
    def formula(q, k, v):
        return ATTENTIONS[name](q.reshape([2, queries, 2, 12]), k, v)

    assert_rounds_alike(with_gradients(formula), normal(2, queries, 2, 12), normal(2, keys, 2, 12, seed=1),
                        normal(2, keys, 2, 12, seed=2) + 3)


def test_the_op_rounds_as_plain_attention_does():
    arguments = [normal(1, 20, 2, 12, seed=seed) for seed in range(3)]
    results = [run(with_gradients(ATTENTIONS[name]), arguments, backend="interpreter") for name in ("the op", "plain")]
    for found, wanted in zip(*results):
        assert_near(found, wanted, 1e-5)


def test_attention_with_dropout():
    def results(backend):
        options = {"dropout": 0.3, "generator": lithe.Generator(seed=1)}
        body = with_gradients(lambda x: lithe.scaled_dot_product_attention(x, x / 2, -x, **options))
        return run(body, [normal(1, 80, 1, 12)], backend=backend)

    for found, wanted in zip(results("jit"), results("interpreter")):
        assert np.linalg.norm(found - wanted) < 2e-4 * np.linalg.norm(wanted)


def recurrence(x, u, w):
    def cell(h, row):
        h = lithe.tanh(lithe.concat([row, h], 1) @ w / 4 + h @ u * lithe.sigmoid(h @ w[:8]) / 4)
        return h, h

    return lithe.scan(lithe.zeros([3, 8]), x, cell)[1]


def vocabulary_loss(x, w):
    return lithe.sparse_cross_entropy(lithe.range(x.shape[0]), x @ w)


def pooled(x, w, u):
    rows = lithe.ragged_from_lengths(x, lithe.Expr(np.array([30, 1, 29])))
    return lithe.reduce_max(lithe.relu(rows @ w) @ u, 1)


def on_ragged_rows(formula):
    def mapped(x, q):
        rows = lithe.ragged_from_lengths(x, lithe.Expr(np.array([30, 1, 29])))
        return lithe.map((rows, q), formula)

    return mapped


REWRITTEN = {
    "two layers": (lambda x, w: lithe.relu(lithe.tanh(x @ w) @ w.T) @ w, [(50, 16), (16, 24)]),
    "a transposed result": (lambda x, w: (x @ w).T, [(9, 16), (16, 24)]),
    "a recurrence": (recurrence, [(5, 3, 8), (8, 8), (16, 8)]),
    "logits in blocks": (vocabulary_loss, [(1100, 4), (4, 2048)]),
    "rows that won": (pooled, [(60, 8), (8, 8), (8, 4)]),
    "a shared weight": (lambda x, w: lithe.map(x, lambda row: w.T @ (row @ w.T)), [(6, 8), (5, 8)]),
    "mapped vectors": (on_ragged_rows(lambda row, q: lithe.tanh(row @ q) @ row), [(60, 8), (3, 8)]),
    "a transposed convolution": (lambda x, w: lithe.conv_transpose(x, w, strides=2), [(2, 5, 5, 8), (3, 3, 4, 8)]),
    "a second derivative": (
        lambda x: lithe.gradient(lithe.sin(lithe.scaled_dot_product_attention(x, 2 * x, -x)).sum(), x), [(1, 9, 1, 8)]),
}


@pytest.mark.parametrize("name", REWRITTEN)
def test_a_rewrite_keeps_what_is_rounded(name):
    formula, shapes = REWRITTEN[name]
    assert_rounds_alike(with_gradients(formula), *(normal(*shape, seed=i) / 2 for i, shape in enumerate(shapes)))


@pytest.mark.parametrize("layer, x, w", [(lithe.matmul, (6, 3, 96), (96, 96)),
                                         (lithe.conv, (6, 1, 5, 64), (3, 64, 64))])
def test_a_clipped_gradient_keeps_to_its_bound(layer, x, w):
    def clipped_sum(rows, w):
        def clipped(row):
            gradient = lithe.gradient(lithe.sin(layer(row, w)).sum(), w)
            return gradient * 0.7 / lithe.sqrt((gradient * gradient).sum())

        return [lithe.map(rows, clipped).sum(0)]

    assert_rounds_alike(clipped_sum, normal(*x), normal(*w) / 8)
    (alone,) = run(clipped_sum, [normal(*x)[:1], normal(*w) / 8])
    assert np.linalg.norm(alone.astype("float64")) == pytest.approx(0.7, rel=2e-6)


def test_threads_change_no_bit():
    arguments = [normal(2, 200, 2, 12), normal(12, 12)]
    body = with_gradients(lambda x, w: plain_attention(x @ w, x, x @ w.T))
    results = []
    try:
        for threads in (1, 2):
            lithe.set_thread_count(threads)
            results.append(run(body, arguments))
    finally:
        lithe.set_thread_count(0)
    for first, second in zip(*results):
        np.testing.assert_array_equal(first, second)


def fits_in(mebibytes, body, arguments, precision):
    lithe.set_memory_limit(int(mebibytes * 2**20))
    try:
        return bool(run(body, arguments, precision))
    except lithe.errors.ResourceExhaustedError:
        return False
    finally:
        lithe.set_memory_limit(0)


def test_the_backward_pass_keeps_half():
    def body(x, w):
        y = x
        for _ in range(24):
            y = lithe.relu(y @ w)
        return [lithe.gradient(y.sum(), w)]

    # Each layer's result takes 1 MiB in float32.
    arguments = [normal(8192, 32), normal(32, 32) / 4]
    assert fits_in(19, body, arguments, "bfloat16") and not fits_in(19, body, arguments, "float32")


def test_plain_attention_still_streams():
    x = normal(1, 2048, 1, 12)
    assert fits_in(6, with_gradients(plain_attention), [x, x, x], "bfloat16")


def test_fit_evaluate_and_predict_take_it():
    x, label = normal(16, 8), normal(16, 4)
    data = lithe.Dataset.from_tensors({"x": x, "label": label})
    model = nn.Dense(4)
    before = np.asarray(lithe.predict(model, data, batch_size=16, precision="bfloat16"))
    assert_near(before, rounded(x) @ rounded(model.variables[0].read()))
    loss = pytest.approx(np.mean((before - label) ** 2), rel=1e-6)
    assert lithe.evaluate(model, lithe.mean_squared_error, data, batch_size=16, precision="bfloat16")["loss"] == loss
    history = lithe.fit(model, lithe.Sgd(learning_rate=0.0), lithe.mean_squared_error, data, batch_size=16,
                        validation=data, progress=False, precision="bfloat16")
    assert history.epochs[0]["loss"] == loss and history.epochs[0]["val_loss"] == loss


def test_an_export_gives_its_precision(tmp_path):
    x = normal(4, 4)
    square = lithe.function(lambda x: x @ x, input_signature=[lithe.TensorSpec([4, 4])])
    lithe.export({"square": square}, tmp_path / "square.lithe", precision="bfloat16")
    assert_near(lithe.load(tmp_path / "square.lithe")["square"](x), rounded(x) @ rounded(x))
