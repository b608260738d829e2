"""Work of which a slice or a select reads some rows, against the interpreter, which does all of it."""

import re

import numpy as np
import pytest
from programs import floats

import lithe
from lithe import nn

attend = lithe.scaled_dot_product_attention
TOKENS = lithe.TensorSpec(["b", "n", 8])
WEIGHT = lithe.TensorSpec([8, 8])
SIZES = [(2, 9), (1, 3), (0, 4), (3, 70)]


def heads(x):
    return x.reshape([*x.shape[:-1], 2, 4])


def layer(x, w, mix=attend):
    x = x + mix(heads(x @ w), heads(x), heads(x * 2)).reshape(x.shape) @ w
    return lithe.softmax(lithe.gelu(x @ w + w[0]) @ w) + x


def narrowed(tmp_path, make_body, specs=(TOKENS, WEIGHT), calls=None):
    """Compares results and gradients, and returns the products and attentions that have all n tokens."""

    def with_gradients(body):
        def both(x, w):
            y = body(x, w)
            return y, *lithe.gradient(lithe.sin(y + 1).sum(), [x, w])

        return both

    fast, slow = (lithe.function(with_gradients(make_body()), input_signature=list(specs), mode="training", **options)
                  for options in ({"backend": "jit", "dump_directory": tmp_path}, {"backend": "interpreter"}))
    for x in calls or [floats(b, n, 8) for b, n in SIZES]:
        for pair in zip(fast(x, floats(8, 8) / 4), slow(x, floats(8, 8) / 4), strict=True):
            found, needed = (np.asarray(getattr(each, "values", each)) for each in pair)
            np.testing.assert_allclose(found, needed, rtol=0, atol=1e-5 * np.abs(needed).max(initial=1))
    text = sorted(tmp_path.glob("*lithe-narrow*"))[0].read_text()
    return re.findall(r"lithe\.(matmul|attention) .*-> [^\[]*\[(?:b, |b\*)?(?:n|length)[,*]", text)


@pytest.mark.parametrize("part", [0, -1, 2, slice(-1, None), slice(0, 3), slice(1, 6, 2)], ids=str)
def test_a_layer_runs_on_the_tokens_that_are_read(tmp_path, part):
    assert narrowed(tmp_path, lambda: lambda x, w: layer(x, w)[:, part]) == []


def test_the_layers_before_the_last_give_all_keys(tmp_path):
    whole = narrowed(tmp_path, lambda: lambda x, w: layer(layer(x, w), w)[:, 0])
    assert sorted(whole) == ["attention"] + ["matmul"] * 4


@pytest.mark.parametrize("index, stays", [(0, False), (-1, False), (1, True)])
@pytest.mark.parametrize("options", [{}, {"window": 3}, {"alignment": "start"}], ids=str)
def test_a_causal_query_keeps_its_keys(tmp_path, index, stays, options):
    def causal(q, k, v):
        return attend(q, k, v, causal=True, **options)

    assert ("attention" in narrowed(tmp_path, lambda: lambda x, w: layer(x, w, causal)[:, index])) == stays


def test_a_query_keeps_its_row_of_a_bias_and_a_mask(tmp_path):
    def biased(q, k, v):
        lag = lithe.range(q.shape[1])[:, None] - lithe.range(k.shape[1])
        return attend(q, k, v, bias=lithe.sin(lithe.cast(lag, "float32")) * q.mean([1, 3])[:, :, None, None],
                      mask=lag % 3 != 1)

    assert "attention" not in narrowed(tmp_path, lambda: lambda x, w: layer(x, w, biased)[:, 2])


def test_dropout_draws_what_it_would_have(tmp_path):
    def make():
        generator, drop = lithe.Generator(3), nn.Dropout(0.4)
        drop.set_seed(5)
        return lambda x, w: (drop(layer(x, w, lambda *qkv: attend(*qkv, dropout=0.3, generator=generator))) @ w)[:, 1]

    assert sorted(narrowed(tmp_path, make)) == ["attention", "matmul"]


def test_each_ragged_row_gives_its_own_last_token(tmp_path):
    spec = lithe.RaggedTensorSpec(["b", lithe.Ragged("length"), 8])
    rows = [lithe.RaggedTensor.from_lengths(floats(sum(lengths), 8), lengths) for lengths in ([3, 1, 70], [2])]
    assert narrowed(tmp_path, lambda: lambda x, w: lithe.map(x, lambda row: layer(row[None], w)[0, -1]),
                    [spec, WEIGHT], rows) == []


@pytest.mark.parametrize("step", [
    lambda y: y - y.mean(1, keepdims=True),
    lambda y: lithe.cumsum(y, 1),
    lambda y: y + y[:, -1][:, None],
    # Zero cotangents become ones, so the rows that are not read have a gradient too.
    lambda y: lithe.custom_gradient([y], y * 2, lambda cotangent: [cotangent + 1]),
])
def test_a_step_that_needs_the_other_tokens_gets_them(tmp_path, step):
    assert narrowed(tmp_path, lambda: lambda x, w: (step(x @ w) @ w)[:, 0]) == ["matmul"]


def test_the_source_of_a_gradient_stays_whole(tmp_path):
    def body(x, w):
        hidden = x @ w
        return lithe.gradient(lithe.sin(hidden @ w)[:, 0].sum(), hidden)

    assert narrowed(tmp_path, lambda: body) == ["matmul"]


def test_a_token_that_is_not_there_is_still_refused():
    first = lithe.function(lambda x, w: layer(x, w)[:, 2], input_signature=[TOKENS, WEIGHT], backend="jit")
    with pytest.raises(lithe.Error, match="index 2"):
        first(floats(3, 2, 8), floats(8, 8))


def ignoring(tmp_path, loss, classes=2100):
    """Compares a loss and its gradients, and says whether the output product has only the rows that count."""

    def both(x, w, labels):
        total = loss(lithe.gelu(x + w[:, 0]) @ w + w[0], labels)
        return total, *lithe.gradient(lithe.sin(total).sum(), [x, w])

    specs = [TOKENS, lithe.TensorSpec([8, classes]), lithe.TensorSpec(["b", "n"], "int64")]
    fast = lithe.function(both, input_signature=specs, backend="jit", dump_directory=tmp_path)
    slow = lithe.function(both, input_signature=specs, backend="interpreter")
    random = np.random.default_rng(0)
    for shape, share in [((3, 9), 0.3), ((2, 5), 1), ((2, 5), 0), ((0, 5), 1), ((1, 1), 1)]:
        labels = np.where(random.random(shape) < share, random.integers(classes, size=shape), -100)
        arguments = floats(*shape, 8), floats(8, classes) / 4, labels
        for found, needed in zip(fast(*arguments), slow(*arguments), strict=True):
            np.testing.assert_allclose(found, needed, rtol=1e-5, atol=1e-5)
    return bool(re.search(r"lithe.matmul .*-> [^\[]*\[read_rows", next(tmp_path.glob("*lithe-narrow*")).read_text()))


def ignored_loss(logits, labels):
    return lithe.sparse_cross_entropy(labels, logits, ignore_index=-100)


@pytest.mark.parametrize("loss", [
    ignored_loss,
    lambda logits, labels: lithe.select(labels < 0, 1.5, lithe.log(lithe.exp(logits).sum(-1))),
    lambda logits, labels: lithe.select(labels[..., None] >= 0, (logits * logits).mean(-1, keepdims=True), 0),
])
def test_a_token_whose_loss_is_ignored_gets_no_logits(tmp_path, loss):
    assert ignoring(tmp_path, loss)


def test_a_few_logits_do_not_repay_a_copy_of_their_rows(tmp_path):
    assert not ignoring(tmp_path, ignored_loss, classes=10)


def test_logits_that_are_also_read_elsewhere_stay_whole(tmp_path):
    assert not ignoring(tmp_path, lambda logits, labels: ignored_loss(logits, labels) + logits.max(-1).sum() / 9)


def test_an_ignored_row_adds_nothing_to_a_value_that_others_choose_from(tmp_path):
    def slope(x, w, sizes):
        roots = lithe.sqrt(sizes)
        losses = lithe.select(sizes > 0, lithe.tanh(x @ w).sum(-1) * roots, 0)
        return lithe.gradient(losses.sum() + lithe.select(sizes > 1, roots, 0).sum(), sizes)

    specs = [lithe.TensorSpec(["n", 2]), lithe.TensorSpec([2, 2100]), lithe.TensorSpec(["n"])]
    found = lithe.function(slope, input_signature=specs, backend="jit", dump_directory=tmp_path)(
        np.zeros((3, 2), np.float32), floats(2, 2100), np.float32([0, -1, 4]))
    np.testing.assert_array_equal(found, [0, 0, 0.25])
    assert "read_rows" in next(tmp_path.glob("*lithe-narrow*")).read_text()


@pytest.mark.parametrize("choose", [
    lambda d: lithe.relu(d - 1), lambda d: d.max(), lambda d: lithe.select(d > 1, d, 0)])
def test_a_selected_row_that_a_later_op_does_not_choose_adds_nothing(tmp_path, choose):
    def slope(x, w, keep):
        return lithe.gradient(choose(lithe.select(keep, lithe.sqrt(lithe.square(x @ w).sum(-1)), 0)).sum(), x)

    specs = [lithe.TensorSpec(["n", 1]), lithe.TensorSpec([1, 1600]), lithe.TensorSpec(["n"], "bool")]
    found = lithe.function(slope, input_signature=specs, backend="jit", dump_directory=tmp_path)(
        np.float32([[0], [5], [2], [0]]), np.ones((1, 1600), np.float32), np.array([True, False, True, False]))
    np.testing.assert_allclose(np.ravel(found), [0, 0, 40, 0], rtol=1e-5)
    assert "read_rows" in next(tmp_path.glob("*lithe-narrow*")).read_text()
