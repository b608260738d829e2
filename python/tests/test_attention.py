"""Streamed attention against the interpreter, which stores the weights and raises no pattern."""

import math

import numpy as np
import pytest
from programs import python

import lithe
from lithe import nn

attend = lithe.scaled_dot_product_attention
# Batch, queries and keys: empty, one of each, a few lanes, and several tiles and blocks with odd ends.
SIZES = [(2, 0, 5), (1, 3, 0), (0, 2, 2), (1, 1, 1), (2, 1, 70), (2, 19, 19), (1, 150, 150), (2, 70, 131)]


def normal(*shape, dtype="float32"):
    return np.random.default_rng(sum(shape) + len(shape)).standard_normal(shape).astype(dtype)


def arrays(results):
    return [np.asarray(x.values if isinstance(x, lithe.RaggedTensor) else x) for x in results]


def with_gradients(body):
    def both(*inputs):
        y = body(*inputs)
        learned = [x for x in inputs if x.dtype in (lithe.float32, lithe.float64)]
        return y, *lithe.gradient(lithe.sin(y + 1).sum(), learned)

    return both


def compare(tmp_path, make_body, specs, calls, *, streams=True):
    """`make_body` is called for each back end, so that both draw the same numbers."""
    fast, slow = (lithe.function(make_body(), input_signature=specs, mode="training", **options)
                  for options in ({"backend": "jit", "dump_directory": tmp_path}, {"backend": "interpreter"}))
    for inputs in calls:
        for found, needed in zip(arrays(fast(*inputs)), arrays(slow(*inputs)), strict=True):
            finite = np.abs(needed[np.isfinite(needed)])
            tolerance = (1e-5 if needed.dtype == np.float32 else 1e-12) * max(1, finite.max(initial=0))
            np.testing.assert_allclose(found, needed, rtol=0, atol=tolerance)
    lowered = sorted(tmp_path.glob("*lower-attention*"))[0].read_text()
    assert ("kernel.attend" in lowered) == streams
    return sorted(tmp_path.glob("*lithe-fuse*"))[0].read_text()


def compare_dense(tmp_path, make_body, *, more=(), heads=(6, 2), widths=(16, 5), dtype="float32", sizes=SIZES,
                  streams=True):
    """`more` are the shapes of further inputs, by the names b, q and k."""
    shapes = [["b", "q", heads[0], widths[0]], ["b", "k", heads[1], widths[0]], ["b", "k", heads[1], widths[1]], *more]
    calls = [[normal(*[dict(zip("bqk", size, strict=True)).get(dim, dim) for dim in shape], dtype=dtype) * (1 + i / 8)
              for i, shape in enumerate(shapes)] for size in sizes]
    return compare(tmp_path, make_body, [lithe.TensorSpec(shape, dtype) for shape in shapes], calls, streams=streams)


def stores_a_square(text):
    return "q, k]" in text or "k, q]" in text or "k*q]" in text or "q*k]" in text


def lag(q, k):
    return lithe.range(q.shape[1])[:, None] - lithe.range(k.shape[1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("options", [{}, {"causal": True}, {"causal": True, "alignment": "start", "window": 40},
                                     {"window": 9, "dropout": 0.3}], ids=str)
def test_the_op(tmp_path, options, dtype):
    def make():
        generator = lithe.Generator(1)
        return with_gradients(lambda q, k, v: attend(q, k, v, generator=generator, **options))

    assert not stores_a_square(compare_dense(tmp_path, make, dtype=dtype))


@pytest.mark.parametrize(("heads", "widths"), [((1, 1), (1, 1)), ((2, 2), (3, 33)), ((3, 3), (80, 32))])
def test_widths(tmp_path, heads, widths):
    compare_dense(tmp_path, lambda: with_gradients(lambda q, k, v: attend(q, k, v, causal=True)),
                  heads=heads, widths=widths)


@pytest.mark.parametrize("shape", [[1, 6, "q", "k"], ["b", 1, 1, "k"], [6, 1, "k"], ["q", 1], [1]], ids=str)
def test_a_bias_and_its_gradient(tmp_path, shape):
    compare_dense(tmp_path, lambda: with_gradients(lambda q, k, v, bias: attend(q, k, v, bias=bias, causal=True)),
                  more=[shape])


@pytest.mark.parametrize("hidden", [None, -math.inf, -1e4, float(np.finfo("float32").min)])
def test_a_stored_mask_with_empty_blocks_and_blind_queries(tmp_path, hidden):
    def body(q, k, v, mask):
        return attend(q, k, v, mask=mask) if hidden is None else attend(q, k, v, bias=lithe.select(mask, 0.0, hidden))

    i, j = np.indices((150, 150))
    mask = (j <= i) & ((j < 3) | (j > i - 20))
    # Beside -1e4 a float32 has too few bits for the scores of a query that sees nothing.
    mask[100] = hidden == -1e4
    inputs = [normal(150, 2, 8), normal(150, 2, 8) / 2, normal(150, 2, 7), mask]
    compare(tmp_path, lambda: with_gradients(body), [lithe.TensorSpec(x.shape, x.dtype) for x in inputs], [inputs])


@pytest.mark.parametrize("poisoned", [0, 1, 2])
def test_a_nan_spreads_as_if_no_block_were_skipped(tmp_path, poisoned):
    inputs = [normal(1, 150, 1, 4) * (1 + i) for i in range(3)]
    inputs[poisoned][0, 140 if poisoned else 3, 0, 1] = math.nan
    compare(tmp_path, lambda: with_gradients(lambda q, k, v: attend(q, k, v, causal=True)),
            [lithe.TensorSpec([1, "n", 1, 4], "float32")] * 3, [inputs])


def by_hand(x):
    exps = lithe.exp(x - x.max(-1, keepdims=True))
    return exps / exps.sum(-1, keepdims=True)


def plain(change=lambda s, *_: s, softmax=lithe.softmax, reweight=lambda w, *_: w):
    def body(q, k, v, *more):
        keys, values = (lithe.transpose(lithe.repeat(x, 3, axis=2), [0, 2, 1, 3]) for x in (k, v))
        scores = lithe.matmul(lithe.transpose(q, [0, 2, 1, 3]), keys, transpose_b=True) / 4
        weights = reweight(softmax(change(scores, lag(q, k), *more)), *more)
        return lithe.transpose(weights @ values, [0, 2, 1, 3])

    return with_gradients(body)


CHANGES = {
    "none": lambda s, lag, x: s,
    "causal": lambda s, lag, x: lithe.select(lag >= 0, s, -math.inf),
    "added window": lambda s, lag, x: s + lithe.select((lag >= 0) & (lag < 30) | (lag > 60), 0.0, -math.inf),
    "soft cap": lambda s, lag, x: lithe.select(lag >= 0, 2 * lithe.tanh(s / 2), -1e9),
    "learned slopes": lambda s, lag, x: s - x * x * lithe.cast(abs(lag), "float32") / 16,
    "learned temperature": lambda s, lag, x: lithe.select(lag < 0, -math.inf, s * x),
    "a rule of its own": lambda s, lag, x: lithe.softplus(s + x) - lithe.relu(-s),
    "no gradient": lambda s, lag, x: lithe.select(lag >= 0, lithe.stop_gradient(s), -math.inf),
    "reversed gradient": lambda s, lag, x: lithe.select(lag >= 0, lithe.custom_gradient(s, s, lambda g: -g), -1e9),
}


@pytest.mark.parametrize("name", CHANGES)
def test_plain_ops_with_a_change_of_the_scores(tmp_path, name):
    text = compare_dense(tmp_path, lambda: plain(CHANGES[name]), more=[[6, 1, 1]])
    assert not stores_a_square(text)
    assert "kernel.product" not in text


def test_a_softmax_by_hand_gives_nan_to_a_blind_query(tmp_path):
    text = compare_dense(tmp_path, lambda: plain(lambda s, lag: lithe.select(lag > 0, s, -math.inf), by_hand),
                         sizes=SIZES[3:])
    assert not stores_a_square(text)


def test_dropout_and_a_learned_gate_on_the_weights(tmp_path):
    def make():
        dropout = nn.Dropout(0.25, name="dropout")
        return plain(softmax=by_hand, reweight=lambda w, gate: dropout(w) * gate)

    assert not stores_a_square(compare_dense(tmp_path, make, more=[[6, 1, "k"]], sizes=SIZES[3:]))


def test_einsums_over_groups_with_the_keys_first(tmp_path):
    def body(q, k, v):
        grouped = lithe.reshape_trailing(q, 2, [2, 3, 16])
        scores = lithe.einsum("bqhgd,bkhd->bkhgq", grouped, k) * 0.25
        return lithe.einsum("bkhgq,bkhe->bqhge", lithe.softmax(scores, 1), v)

    assert not stores_a_square(compare_dense(tmp_path, lambda: with_gradients(body)))


@pytest.mark.parametrize("divisor", ["the sum", "another"])
def test_a_division_after_the_product(tmp_path, divisor):
    def body(q, k, v):
        q, k, v = (lithe.transpose(x, [0, 2, 1, 3]) for x in (q, k, v))
        scores = lithe.matmul(q, k, transpose_b=True) / 4
        exps = lithe.exp(scores - scores.max(-1, keepdims=True))
        return exps @ v / (exps.sum(-1, keepdims=True) + int(divisor == "another"))

    compare_dense(tmp_path, lambda: with_gradients(body), heads=(2, 2), sizes=SIZES[3:], streams=divisor == "the sum")


def straight_through(x):
    return lithe.custom_gradient(x, by_hand(x), lambda g: g)


@pytest.mark.parametrize("options", [
    {"softmax": lambda x: lithe.softmax(x, -2)}, {"softmax": straight_through}, {"reweight": lambda w: w * w},
    {"softmax": lambda x: lithe.stop_gradient(lithe.softmax(x))},
    {"change": lambda s, lag: s - s.mean(-2, keepdims=True)},
], ids=["over queries", "another gradient", "squared weights", "no gradient", "not elementwise"])
def test_what_only_looks_like_attention_stays(tmp_path, options):
    compare_dense(tmp_path, lambda: plain(**options), sizes=[(2, 19, 19)], streams=False)


def test_a_sum_over_other_keys_than_the_weights_have_stays(tmp_path):
    def body(q, k, v):
        scores = lithe.matmul(q, k, transpose_b=True) / 4
        exps = lithe.exp(scores - scores[:, :20].max(-1, keepdims=True))
        return [exps[:, :12] / exps[:, :20].sum(-1, keepdims=True) @ v]

    inputs = [normal(5, 4), normal(30, 4), normal(12, 3)]
    compare(tmp_path, lambda: body, [lithe.TensorSpec(x.shape, x.dtype) for x in inputs], [inputs], streams=False)


def test_a_huge_key_does_not_drown_an_added_mask(tmp_path):
    q, k = normal(40, 1, 2), normal(40, 1, 2)
    q[..., 1], k[0, 0, 1] = 0, 1e13
    compare(tmp_path, lambda: lambda q, k: [attend(q, k, q, bias=lithe.select(lag(q[None], k[None]) >= 0, 0.0, -1e4))],
            [lithe.TensorSpec(q.shape, q.dtype)] * 2, [(q, k)])


def test_a_gradient_with_respect_to_a_computed_bias_or_repeated_keys(tmp_path):
    def body(q, k, v):
        bias, keys = lithe.cast(lag(q, k), "float32") / 8, lithe.repeat(k, 3, axis=2)
        return lithe.gradient(lithe.sin(attend(q, keys, lithe.repeat(v, 3, axis=2), bias=bias)).sum(), (bias, keys))

    compare_dense(tmp_path, lambda: body, sizes=[(2, 19, 23)])


def test_a_second_derivative_of_plain_ops(tmp_path):
    def make():
        dropout = nn.Dropout(0.25, name="dropout")
        first = plain(CHANGES["learned temperature"], reweight=lambda w, _: dropout(w))
        return lambda *inputs: lithe.gradient(sum((g * g).sum() for g in first(*inputs)[1:]), inputs)

    compare_dense(tmp_path, make, more=[[6, 1, 1]], dtype="float64", sizes=[(2, 9, 11)])


@pytest.mark.parametrize("options", [{}, {"causal": True, "window": 70, "dropout": 0.2}], ids=str)
def test_ragged_rows_are_each_what_they_would_be_alone(tmp_path, options):
    def make():
        generator = lithe.Generator(1)
        return with_gradients(lambda q, k: attend(q, k, lithe.cos(k), generator=generator, **options))

    def rows(lengths, heads):
        return [normal(length, heads, 8) for length in lengths]

    queries, keys = rows([3, 0, 150, 1, 20, 5], 4), rows([5, 4, 140, 1, 20, 0], 2)
    specs = [lithe.RaggedTensorSpec(["b", lithe.Ragged(), heads, 8], "float32") for heads in (4, 2)]
    compare(tmp_path, make, specs, [(queries, keys)])
    if not options:
        together = lithe.function(make(), input_signature=specs)(queries, keys)[0].to_list()
        alone = lithe.function(lambda q, k: attend(q, k, lithe.cos(k)))(queries[2], keys[2])
        np.testing.assert_array_equal(np.float32(together[2]), alone)


def test_each_row_of_a_cache_at_its_own_offset():
    specs = [lithe.TensorSpec(shape, "float32") for shape in (["b", "q", 4, 8], ["b", "k", 2, 8])]
    step = lithe.function(lambda q, cache, at: attend(q, cache, cache, causal=True, window=80, query_offset=at),
                          input_signature=[*specs, lithe.TensorSpec(["b"], "int32")])
    alone = lithe.function(lambda q, keys: attend(q, keys, keys, causal=True, window=80), backend="interpreter")
    q, cache, offsets = normal(3, 2, 4, 8), normal(3, 120, 2, 8), np.int32([0, 118, 70])
    for row, offset in zip(cache, offsets, strict=True):
        row[offset + 2:] = math.nan
    needed = [alone(q[i], cache[i, :offset + 2]) for i, offset in enumerate(offsets)]
    np.testing.assert_allclose(step(q, cache, offsets), needed, rtol=0, atol=1e-5, equal_nan=False)
    with pytest.raises(lithe.Error, match="2 queries at the offset 119 do not fit among 120 keys"):
        step(q, cache, offsets + 1)


def test_a_token_does_not_read_the_unwritten_part_of_a_plain_cache():
    @lithe.function(backend="jit")
    def step(q, keys, values, position):
        scores = lithe.einsum("hd,khd->hk", q, keys)
        seen = lithe.range(keys.shape[0]) <= position
        return lithe.einsum("hk,khd->hd", lithe.softmax(lithe.select(seen, scores, -1e30)), values)

    q, keys, values = normal(2, 16), normal(500, 2, 16) / 4, normal(500, 2, 16)
    needed = np.asarray(step(q, keys, values, np.int64(99)))
    values[100:] = math.nan
    np.testing.assert_array_equal(step(q, keys, values, np.int64(99)), needed)


@pytest.mark.parametrize("level", ["", "x86-64"])
def test_the_same_bits_on_any_number_of_threads_and_memory_linear_in_length(tmp_path, level):
    python(tmp_path, """
        import numpy as np
        import lithe

        @lithe.function(input_signature=[lithe.TensorSpec(["n", 2, 8], "float32")], backend="jit")
        def step(x):
            bias = lithe.sin(x[:, 0, 0])
            y = lithe.scaled_dot_product_attention(x, x[:, :1], x[:, 1:], causal=True, bias=bias)
            return lithe.gradient((y * y).sum(), x)

        x = np.random.default_rng(0).standard_normal((2000, 2, 8)).astype("float32")
        lithe.set_memory_limit(8 << 20)  # A quarter of the weights.
        results = []
        for threads in (1, 2, 5):
            lithe.set_thread_count(threads)
            results.append(np.asarray(step(x)).tobytes())
        assert len(set(results)) == 1
    """, LITHE_ASSUME_CPUS="5", **({"LITHE_CPU_LEVEL": level} if level else {}))


def test_tiles_that_go_together_but_skip_different_blocks_keep_the_bits_of_one_thread(tmp_path):
    python(tmp_path, """
        import numpy as np
        import lithe

        @lithe.function(input_signature=[lithe.TensorSpec(["n", 2, 8], "float32")], backend="jit")
        def step(x):
            at = lithe.range(x.shape[0])
            mask = (at[:, None] // 16 + at // 50) % 7 < 3
            return [lithe.gradient(lithe.sin(y).sum(), x) for y in (
                lithe.scaled_dot_product_attention(x, x[:, :1], x[:, 1:], **options)
                for options in ({"causal": True, "window": 100}, {"mask": mask}))]

        x = np.random.default_rng(0).standard_normal((3001, 2, 8)).astype("float32")
        results = []
        for threads in (1, 2, 3):
            lithe.set_thread_count(threads)
            results.append(np.asarray(step(x)).tobytes())
        assert len(set(results)) == 1
    """, LITHE_ASSUME_CPUS="3")


@pytest.mark.parametrize("group", [1, 3, 4])
def test_skipping_changes_no_bit(group):
    step = lithe.function(with_gradients(lambda q, k, v: attend(q, k, v, mask=lag(q, k) >= 3)), backend="jit")
    q, k, v = normal(2, 203, group, 32), normal(2, 203, 1, 32) / 2, normal(2, 203, 1, 32)
    skipping = arrays(step(q, k, v))
    v[1, 0, 0, 0] = math.inf  # Now every batch visits every key.
    for found, needed in zip(skipping, arrays(step(q, k, v)), strict=True):
        np.testing.assert_array_equal(found[0], needed[0])


@pytest.mark.parametrize(("dtype", "deepest"), [("float32", 80), ("float64", 700)])
def test_small_weights_keep_their_digits(dtype, deepest):
    depths = np.linspace(0, deepest, 999).astype(dtype)
    keys, values = np.array([0, -1], dtype).reshape(2, 1, 1), np.array([0, 1], dtype).reshape(2, 1, 1)
    found = lithe.function(attend, backend="jit")(depths.reshape(-1, 1, 1), keys, values)
    needed = 1 / (1 + np.exp(depths.astype(np.longdouble)))
    # Rounding log2(e) costs digits in proportion to the depth.
    assert (abs(np.asarray(found).ravel() / needed - 1) < np.finfo(dtype).eps * (4 + depths)).all()
