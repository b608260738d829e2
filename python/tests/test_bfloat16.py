"""bfloat16 as an element type: on the host, in each kind of op, in layers, and in files and libraries."""

import copy
import os
import pickle
import subprocess

import numpy as np
import pytest

import lithe
from lithe import nn


def stored(*shape, seed=0):
    return lithe.Tensor(np.random.default_rng([seed, *shape]).standard_normal(shape), "bfloat16")


def test_numpy_gets_a_float32_copy():
    x = lithe.Tensor([[0.1, 257], [-3, 1e30]], lithe.bfloat16)
    assert x.dtype is lithe.bfloat16 and x.dtype == "bfloat16" != lithe.float32 and x.byte_size == 8
    assert lithe.is_float(x.dtype) and lithe.dtype_name(x.dtype) == "bf16"
    array = x.numpy()
    assert array.dtype == np.float32 and array[0].tolist() == [0.10009765625, 256]
    assert x.row(1).slice(0, 1).item() == -3 and (x + 1)[0, 1] == 257
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 0
    with pytest.raises(BufferError, match="bfloat16"):
        memoryview(x)
    with pytest.raises(TypeError):
        np.ones(2).astype(lithe.bfloat16)
    with pytest.raises(lithe.Error, match="does not fit in bfloat16"):
        lithe.Tensor([1e39], "bfloat16")


def test_an_array_is_rounded_once():
    above_tie = 257 + 2.0**-30
    assert lithe.Tensor(np.array([above_tie]), "bf16").item() == lithe.Tensor(above_tie, "bf16").item() == 258
    assert lithe.Tensor(np.array([257 * 2**50 + 1]), "bf16").item() == 258 * 2**50
    assert lithe.Tensor(lithe.Tensor([2.5], "bf16"), "int32").to_list() == [2]


def test_copies_keep_the_type():
    x = stored(3, 2)
    rows = lithe.RaggedTensor.from_list([x.row(0), x.row(1).slice(0, 1)])
    copies = [x.clone(), copy.deepcopy(x), lithe.Tensor(x), lithe.Tensor([x.row(i) for i in range(3)]),
              pickle.loads(pickle.dumps(lithe.Variable(x))).read(), lithe.Tensor.concat([x, x]).slice(3, 6)]
    assert all(each.dtype is lithe.bfloat16 and each.to_list() == x.to_list() for each in copies)
    assert pickle.loads(pickle.dumps(rows)).type_string() == "bf16[2, ragged]"
    assert pickle.loads(pickle.dumps(lithe.bfloat16)) is lithe.bfloat16


def test_a_variable_is_assigned_on_the_host():
    v = lithe.Variable([1.0, 256.0], dtype="bfloat16")
    v.assign_add(1)
    assert v.numpy().tolist() == [2, 256] and v.dtype is lithe.bfloat16
    v.assign(3)
    v.assign_sub([1, 0.5])
    assert v.numpy().tolist() == [2, 2.5]
    with pytest.raises(lithe.Error, match=r'lithe.Tensor\(x, "bfloat16"\)'):
        v.assign(np.ones(2, np.float32))


def test_arguments_take_the_declared_type():
    specs = [lithe.TensorSpec([], "bfloat16"), lithe.RaggedTensorSpec([None, lithe.Ragged], "bfloat16")]
    scale = lithe.function(lambda factor, rows: rows * factor, input_signature=specs, backend="interpreter")
    assert repr(scale(2, [[257, 1], []])) == "<lithe.RaggedTensor bf16[2, ragged]: [[512, 2], []]>"
    batch = next(iter(lithe.Dataset.from_tensors({"x": stored(4, 2)}).batch(3)))
    assert batch["x"].dtype is lithe.bfloat16 and batch["x"].to_list() == stored(4, 2).to_list()[:3]


def test_float16_is_read_as_float32():
    assert repr(lithe.Tensor(np.array([0.5], np.float16))) == "<lithe.Tensor f32[1]: [0.5]>"


def ragged(x):
    return lithe.ragged_from_padded(x, [5, 299])


def padded(x):
    return x.with_mask(lithe.sequence_mask([5, 299], 300))


def image(x):
    return x.reshape([2, 3, 100, 4])


def square(x):
    return x[0, :4]


# Of x [2, 300, 4] and w [4]. With more than 256 steps, a count or a position that is rounded shows.
OPS = {
    "gelu": lambda x, w: lithe.gelu(x, approximate=True),
    "glu": lambda x, w: lithe.glu(x),
    "clip": lambda x, w: lithe.clip(x, -0.3, w),
    "floor_mod": lambda x, w: x % w,
    "softmax": lambda x, w: lithe.softmax(x, 1),
    "padded softmax": lambda x, w: lithe.log_softmax(padded(x), 1).with_mask(None),
    "mean": lambda x, w: lithe.reduce_mean(ragged(x), 1),
    "padded variance": lambda x, w: lithe.reduce_variance(padded(x), 1),
    "padded max": lambda x, w: lithe.reduce_max(padded(x), 1),
    "argmax": lambda x, w: lithe.argmax(x, 1),
    "cumsum": lambda x, w: lithe.cumsum(ragged(x), 1).flat_values,
    "log_cumsum_exp": lambda x, w: lithe.log_cumsum_exp(x, 1),
    "cummax": lambda x, w: lithe.cummax(x, 1).indices,
    "sort": lambda x, w: lithe.sort(x, 1),
    "top_k": lambda x, w: lithe.top_k(x, 2).values,
    "segment_mean": lambda x, w: lithe.segment_mean(x[0], lithe.range(300) // 299, 2),
    "segment_softmax": lambda x, w: lithe.segment_softmax(x[0], lithe.range(300) // 299, 2),
    "scatter_add": lambda x, w: lithe.scatter_add(x[0], lithe.range(300) % 2, x[1]),
    "embedding_bag": lambda x, w: lithe.embedding_bag(x[0], lithe.range(299)[None], mode="mean"),
    "matmul": lambda x, w: x @ w,
    "einsum": lambda x, w: lithe.einsum("bti,btj,j->ij", [x, x, w]),
    "cross entropy": lambda x, w: lithe.sparse_softmax_cross_entropy([0, 299], x[:, :, 0]),
    "normalize": lambda x, w: lithe.normalize(x, -1, scale=w, offset=w),
    "rms_normalize": lambda x, w: lithe.rms_normalize(x, scale=w),
    "group_normalize": lambda x, w: lithe.group_normalize(ragged(x), 2, scale=w).flat_values,
    "instance_normalize": lambda x, w: lithe.instance_normalize(x, offset=w),
    "l2_normalize": lambda x, w: lithe.l2_normalize(x),
    "weight_normalize": lambda x, w: lithe.weight_normalize(x, w),
    "attention": lambda x, w: lithe.scaled_dot_product_attention(*[x[:, :40, None]] * 3, causal=True),
    "ragged attention": lambda x, w: lithe.scaled_dot_product_attention(*[ragged(x[:, :, None])] * 3).flat_values,
    "rotary": lambda x, w: lithe.rotary_embedding(x[:, :, None]),
    "conv": lambda x, w: lithe.conv(x, x[0, :12].reshape([3, 4, 4])),
    "conv_transpose": lambda x, w: lithe.conv_transpose(x, x[0, :12].reshape([3, 4, 4]), strides=2),
    "average_pool": lambda x, w: lithe.average_pool(padded(x), window=3).with_mask(None),
    "max_pool_indices": lambda x, w: lithe.max_pool_indices(image(x), window=2),
    "adaptive_average_pool": lambda x, w: lithe.adaptive_average_pool(image(x), [2, 7]),
    "adaptive_max_pool_indices": lambda x, w: lithe.adaptive_max_pool_indices(image(x), [2, 7]),
    "resize": lambda x, w: lithe.resize(image(x), [4, 33], interpolation="bilinear"),
    "grid_sample": lambda x, w: lithe.grid_sample(x, x[:, :9, :1]),
    "solve": lambda x, w: lithe.solve(square(x), w),
    "det": lambda x, w: lithe.det(square(x)),
    "svdvals": lambda x, w: lithe.svdvals(square(x)),
    "rfft": lambda x, w: lithe.rfft(x, axis=1),
    "stft": lambda x, w: lithe.stft(x[:, :, 0], 16),
    "crf": lambda x, w: lithe.crf_log_partition(x, square(x)),
    "crf_marginals": lambda x, w: lithe.crf_marginals(x, square(x)),
    "ctc": lambda x, w: lithe.ctc_loss(lithe.Tensor([[1, 2], [2, 3]]), x),
}


@pytest.mark.parametrize("name", OPS)
def test_an_op_computes_in_float32_and_rounds_once(name):
    def both(x, w):
        return OPS[name](x, w), OPS[name](x.astype("float32"), w.astype("float32"))

    narrow, wide = lithe.function(both, backend="interpreter")(stored(2, 300, 4), stored(4))
    wanted = wide.cast("bfloat16") if lithe.is_float(wide.dtype) else wide
    assert narrow.dtype == wanted.dtype
    np.testing.assert_array_equal(narrow, wanted)


def test_draws_stay_in_their_range():
    generator = lithe.Generator(1)
    draw = lithe.function(lambda: (generator.uniform([4000], dtype="bfloat16"), generator.normal([4000], dtype="bf16")))
    uniform, normal = draw()
    assert uniform.dtype is normal.dtype is lithe.bfloat16
    assert uniform.min() >= 0 and uniform.max() == 255 / 256 and abs(normal.std() - 1) < 0.05


def test_attention_reads_a_bias_and_rounded_scores():
    def attend(x, bias):
        scores = lithe.einsum("bqd,bkd->bqk", [x, x]) + bias
        return [lithe.softmax(each) @ x for each in (scores, scores.astype("bfloat16").astype("float32"))]

    arguments = np.round(stored(2, 50, 4).numpy() * 8) / 8, stored(50, 50)
    for found, wanted in zip(*(lithe.function(attend, backend=each)(*arguments) for each in ("jit", "interpreter"))):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("make", [
    lambda: nn.Dense(3), lambda: nn.Conv1D(3, 2), nn.BatchNorm, nn.LayerNorm, lambda: nn.Lstm(3),
    nn.GlobalAveragePooling,
])
def test_layers_and_losses_are_float32(make):
    layer, x = make(), stored(2, 300, 4)

    def both(x):
        return [lithe.mean_squared_error(lithe.zeros_like(y), y) for y in (layer(x), layer(x.astype("float32")))]

    narrow, wide = lithe.function(both, mode="training", backend="interpreter")(x)
    assert narrow.dtype == lithe.float32 and narrow.item() == wide.item()
    assert not any(each.dtype == lithe.bfloat16 for each in layer.variables)


def test_an_optimizer_refuses_it():
    w, sgd = lithe.Variable("w", stored(3)), lithe.Sgd(0.1)
    with pytest.raises(lithe.Error, match='"w" is bf16.*float32'):
        lithe.function(lambda: sgd.minimize(lithe.reduce_sum(w), [w]))()


def shipped(folder):
    table = lithe.Variable("table", [1.0, 256.0], dtype="bfloat16")

    @lithe.function(input_signature=[lithe.TensorSpec([], "bfloat16", "x")])
    def step(x):
        table.assign_add(lithe.Tensor([0.5, 4], "bfloat16") * x)
        return lithe.reduce_sum(table), table + 0

    lithe.export({"step": step}, folder / "adder.lithe")


def test_an_export_keeps_it(tmp_path):
    shipped(tmp_path)
    assert list(map(repr, lithe.load(tmp_path / "adder.lithe")["step"](2))) == [
        "<lithe.Tensor bf16[]: 266>", "<lithe.Tensor bf16[2]: [2, 264]>"]


CLIENT = """
#include "adder.h"
int main(void) {
  lithe_instance* instance;
  lithe_tensor table;
  uint16_t sum;
  if (lithe_create(&adder_library, NULL, &instance) || adder_step(instance, 0x4000, &sum, &table)) return 1;
  const uint16_t* bits = table.data;
  return sum == 0x4385 && table.dtype == LITHE_BFLOAT16 && bits[0] == 0x4000 && bits[1] == 0x4384 ? 0 : 2;
}
"""


@pytest.mark.skipif("LITHE_BINARIES" not in os.environ, reason="needs the command, which ctest names")
def test_c_and_the_command_take_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["LITHE_BINARIES"], prepend=os.pathsep)
    shipped(tmp_path)
    (tmp_path / "main.c").write_text(CLIENT)
    lithe.write_npy(tmp_path / "x.npy", lithe.Tensor(2, "bfloat16"))
    script = """lithe compile adder.lithe --emit=shared >/dev/null
                cc main.c ./libadder.so -o main; LD_LIBRARY_PATH=. ./main
                lithe run libadder.so step x.npy --output=out.safetensors"""
    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True)
    assert printed == "bf16[] 266\nbf16[2] [2, 264]\n"
    assert lithe.read_safetensors(tmp_path / "out.safetensors", keep_bfloat16=True).tensors["1"].dtype == "bfloat16"
