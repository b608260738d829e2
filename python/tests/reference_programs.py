"""The programs of the reference cases that came from TensorFlow, as tests/reference/README.md describes them.

Each takes the case's inputs, and its attributes by name. One that has variables returns a `WithWeights`.
"""

import math
from typing import Any, NamedTuple

import lithe
from lithe import TensorArrayExpr, nn


class WithWeights(NamedTuple):
    outputs: Any
    module: nn.Module
    # Of the loss, by the weight's name, in a training step.
    gradients: dict | None = None


def renamed(function, **names):
    """`function`, given each attribute under the name that `names` has for it."""
    return lambda *inputs, **attrs: function(*inputs, **{names.get(name, name): value for name, value in attrs.items()})


def sliced(x, slices):
    return x[tuple(slice(*each) if isinstance(each, list) else each for each in slices)]


OPS = {
    "reduce_logsumexp": lithe.reduce_log_sum_exp,
    "avg_pool": lithe.average_pool,
    "conv1d": renamed(lithe.conv, stride="strides", dilation="dilations"),
    "conv2d": lithe.conv,
    "transpose": renamed(lithe.transpose, perm="permutation"),
    "sequence_mask": renamed(lithe.sequence_mask, maxlen="width"),
    **{name: renamed(getattr(lithe, name), num_segments="segments")
       for name in ("segment_sum", "segment_mean", "segment_max")},
    "one_hot": lambda indices, depth: lithe.one_hot(indices, depth, zeros_out_of_range=True),
    "concat": lambda *values, axis: lithe.concat(values, axis),
    "stack": lambda *values, axis: lithe.stack(values, axis),
    "einsum": lambda *operands, equation: lithe.einsum(equation, operands),
    "reshape": lambda x, shape: x.reshape([x.shape[int(dim[3:])] if isinstance(dim, str) else dim for dim in shape]),
    "strided_slice": sliced,
    "ragged_from_row_lengths": lithe.ragged_from_lengths,
    "ragged_from_dense": lithe.ragged_from_padded,
    "ragged_to_dense": renamed(lithe.to_padded, value="padding"),
    "ragged_row_lengths": lithe.row_lengths,
}


def counted(first, limit, state, body, **options):
    """`for i in range(first, limit): state = body(i, state)`."""
    end = lithe.cast(limit, "int64")
    return lithe.while_loop((lithe.constant(first, "int64"), state), lambda i, _: i < end,
                            lambda i, current: (i + 1, body(i, current)), **options)[1]


def summed_pieces(x, lengths):
    starts = lithe.cumsum(lengths, exclusive=True)

    def write(i, pieces):
        start = lithe.to_size(starts[i])
        return pieces.write(i, lithe.cumsum(x[start : start + lithe.to_size(lengths[i])]))

    return counted(0, lengths.shape[0], TensorArrayExpr.fixed("float32", [None, x.shape[1]], lengths.shape[0]), write)


class ControlFlow:
    def cond_on_sum(x, y):
        return lithe.cond(x.sum() > 0, lambda: lithe.tanh(x) * y, lambda: x * x)

    def cond_shapes(flag, x):
        return lithe.cond(flag, lambda: lithe.concat([x, x * x]), lambda: 3 * x[1:])

    def while_shrink(x):
        return lithe.while_loop((x, lithe.constant(0, "int32")), lambda x, n: (x * x).sum() > 1,
                                lambda x, n: (0.6 * x + 0.2 * lithe.sin(x), n + 1))

    def while_grow(x, steps):
        return counted(0, steps, x, lambda _, x: lithe.concat([x, lithe.tanh(x.mean(0, keepdims=True) - x[-1:])]),
                       changing=[lithe.ChangingAxis(1, 0)])

    def while_cond(x):
        return counted(0, x.shape[0], lithe.ones(x.shape[1]),
                       lambda i, h: lithe.cond(x[i, 0] > 0, lambda: h + x[i], lambda: h * lithe.cos(x[i])))

    def while_nested(x, counts):
        return counted(0, x.shape[0], lithe.zeros(x.shape[1]),
                       lambda i, h: counted(0, counts[i], h, lambda _, h: lithe.tanh(0.9 * h + x[i])))

    def scan_rnn(xs, h0, w):
        return lithe.scan(h0, xs, lambda h, x: (lithe.tanh(x + h @ w),) * 2)[::-1]

    def map_rows(x):
        return lithe.map(x, lambda points: lithe.tanh(points @ points.T) @ points)

    def array_read_back(x):
        slots = TensorArrayExpr.fixed("float32", x.shape[1:], x.shape[0]).write(0, x[0])
        return counted(1, x.shape[0], slots,
                       lambda i, a: a.write(i, lithe.tanh(x[i] + a.read(i - 1) * a.read(i // 2)))).stack()

    def array_append(x):
        kept = counted(0, x.shape[0], TensorArrayExpr.growing("float32", x.shape[1:]),
                       lambda i, a: lithe.cond(x[i, 0] > 0, lambda: a.append(x[i] * x[i]), lambda: a))
        return kept.stack(), kept.size().astype("int32")

    array_result = summed_pieces

    def array_concat(x, lengths):
        pieces = summed_pieces(x, lengths)
        return pieces.concat(), pieces.read(pieces.size() - 1)

    def array_argument(a):
        folded = counted(0, a.size(), lithe.zeros(3), lambda i, h: 0.5 * h + lithe.square(a.read(i)).sum(0))
        return a.concat().sum(), folded, a.size().astype("int32")

    def array_map(a, w):
        return counted(0, a.size(), TensorArrayExpr.fixed("float32", [None, w.shape[1]], a.size()),
                       lambda i, b: b.write(i, lithe.tanh(a.read(a.size() - 1 - i) @ w)))

    def second_derivative(x, w):
        f = lithe.square(lithe.tanh(x @ w)).sum()
        return f, lithe.gradient(f, x)


def applied(make):
    def program(x, mask=None, masked=False, training=True, **attrs):
        layer = make(**attrs)
        with lithe.ModeScope("training" if training else "inference"):
            return WithWeights(layer(x.with_mask(mask)), layer)

    return program


def embedding(ids, input_dim, output_dim, mask_zero):
    layer = nn.Embedding(input_dim, output_dim, mask_zero)
    rows = layer(ids)
    return WithWeights([rows, rows.mask] if mask_zero else rows, layer)


def attention(x, *rest, num_heads, cross, masked, causal, **dims):
    layer = nn.MultiHeadAttention(heads=num_heads, **dims)
    memory = (rest[0] if cross else x).with_mask(rest[-1] if masked else None)
    return WithWeights(layer(x, memory=memory, causal=causal, alignment="start"), layer)


def recurrent(make):
    def program(x, *rest, masked, return_state, initial_state=False, **options):
        layer = make(**options)
        output, state = layer.run(x.with_mask(rest[0] if masked else None), rest[masked:])
        return WithWeights([output, *state] if return_state else output, layer)

    return program


def bidirectional(cell, merge_mode, **options):
    return nn.Bidirectional({"lstm": nn.Lstm, "gru": nn.Gru}[cell](**options), merge=merge_mode)


LAYERS = {
    "dense_layer": applied(nn.Dense),
    "conv1d_layer": applied(nn.Conv1D),
    "batch_norm_layer": applied(nn.BatchNorm),
    "layer_norm_layer": applied(nn.LayerNorm),
    "global_average_pool1d_layer": applied(nn.GlobalAveragePooling),
    "repeat_vector_layer": applied(renamed(nn.RepeatVector, n="count")),
    "embedding_layer": embedding,
    "attention_layer": attention,
    "simple_rnn_layer": recurrent(nn.SimpleRnn),
    "gru_layer": recurrent(nn.Gru),
    "lstm_layer": recurrent(nn.Lstm),
    "bidirectional_layer": recurrent(bidirectional),
}


def trained(loss, model, optimizer):
    weights = model.trainable_variables
    gradients = lithe.gradient(loss, weights)
    optimizer.apply_gradients(gradients, weights)
    return WithWeights(loss, model, {weight.name: gradient for weight, gradient in zip(weights, gradients)})


def regression(optimizer):
    def program(x, y, units, global_clipnorm=None, **options):
        model = nn.Dense(units)
        step = optimizer(global_clipnorm=global_clipnorm or 0, **options)
        return trained(lithe.mean_squared_error(y, model(x)), model, step)

    return program


OPTIMIZERS = {each.__name__.lower(): regression(each)
              for each in (lithe.Sgd, lithe.Adam, lithe.AdamW, lithe.RmsProp, lithe.Adagrad)}


def classified(layers, loss, x, labels, classes, adam):
    model = nn.Sequential(*layers, nn.Dense(classes, name="logits"))
    with lithe.ModeScope("training"):
        return trained(loss(labels, model(x)), model, lithe.Adam(**adam))


class Models:
    def stacked_lstm(x, labels, lstm_units, dense_units, norm_momentum, norm_epsilon, **rest):
        layers = []
        for i, units in enumerate(lstm_units):
            layers += [nn.Lstm(units, activation="relu", return_sequences=i + 1 < len(lstm_units), name=f"lstm{i}"),
                       nn.BatchNorm(norm_momentum, norm_epsilon, name=f"norm{i}")]
        layers.append(nn.Dense(dense_units, "relu", name="hidden"))
        return classified(layers, lithe.cross_entropy, x, labels, **rest)

    def tagger(ids, tags, vocabulary, embedding_dim, lstm_units, **rest):
        layers = [nn.Embedding(vocabulary, embedding_dim, mask_zero=True, name="embedding"),
                  nn.Lstm(lstm_units, return_sequences=True, name="lstm")]
        return classified(layers, lithe.sparse_cross_entropy, ids, tags, **rest)

    def conv_lstm(x, labels, filters, lstm_units, **rest):
        layers = []
        for i, size in enumerate((3, 1)):
            layers += [nn.Conv1D(filters[i], size, padding="same", activation="elu", name=f"conv{i}"), nn.MaxPooling(2)]
        last = nn.Lstm(lstm_units, activation="elu", name="lstm")
        return classified([*layers, last], lithe.cross_entropy, x, labels, **rest)

    def point_sets(points, labels, point_units, dense_units, **rest):
        layers = [nn.Dense(units, "relu", name=f"point{i}") for i, units in enumerate(point_units)]
        layers += [nn.GlobalMaxPooling(), nn.Dense(dense_units, "relu", name="hidden")]
        return classified(layers, lithe.sparse_cross_entropy, points, labels, **rest)

    def transformer(frames, lengths, tokens, targets, num_layers, d_model, num_heads, dff, vocabulary, adam, **norm):
        model, positions = nn.Module(), nn.PositionalEncoding()
        model.frames, model.logits = nn.Dense(d_model), nn.Dense(vocabulary)
        model.embedding = nn.Embedding(vocabulary, d_model)
        memory = positions(model.frames(frames)).with_mask(lithe.sequence_mask(lengths, frames.shape[1]))
        for i in range(num_layers):
            model.set_part(f"encoder{i}", nn.TransformerEncoderLayer(d_model, num_heads, dff, **norm))
            memory = model.part(f"encoder{i}")(memory)
        x = positions(model.embedding(tokens) * math.sqrt(d_model)).with_mask(tokens != 0)
        for i in range(num_layers):
            model.set_part(f"decoder{i}", nn.TransformerDecoderLayer(d_model, num_heads, dff, **norm))
            x = model.part(f"decoder{i}")(x, memory)
        loss = lithe.sparse_cross_entropy(targets, model.logits(x).with_mask(targets != 0))
        return trained(loss, model, lithe.Adam(**adam))


# An op that is not here has its public name.
PROGRAMS = {**OPS, **LAYERS, **OPTIMIZERS, **vars(ControlFlow), **vars(Models)}
