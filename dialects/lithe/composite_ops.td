include "dialects/lithe/base.td"

// Ops that stay whole until a pass chooses how to run them. They take floats of
// one type. Each has a `_grad` op, which takes the cotangent of its result and
// its own operands and attributes, and gives a cotangent for each float operand
// that is present, in their order.

class Lithe_CompositeOp<string mnemonic, list<Trait> traits = []>
    : Lithe_Op<mnemonic, !listconcat([Pure, Lithe_Lowered], traits)>;

// Sliding windows over `[batch, space..., channels]`.
//
// `window`, `strides` and `dilations` have a number for each space axis, and
// `padding` two: before, then after. An axis of length `n` with a window that
// spans `w` has `max(n + before + after - w + stride, 0) / stride` windows. With
// `same` it has `ceil(n / stride)`, and instead of `padding` the least that they
// need, of which an odd element goes after.
//
// With `splits`, input and result are the flat values `[total, channels]` of
// ragged rows. There are two: those of the input, then those of the result.
// They may give a row fewer windows than it has room for.

defvar Lithe_WindowArguments = (ins Variadic<Lithe_Tensor>:$splits,
    DenseI64ArrayAttr:$window, DenseI64ArrayAttr:$strides,
    DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$padding, UnitAttr:$same);

defvar Lithe_ConvArguments = !con(
    (ins Lithe_Tensor:$input, Lithe_Tensor:$kernel), Lithe_WindowArguments,
    (ins I64Attr:$groups, UnitAttr:$rounds));

def Lithe_ConvOp : Lithe_CompositeOp<"conv", [Lithe_Costly,
    Lithe_MovableIf<"getSplits().empty()">,
    Lithe_TimesWeightIf<"getKernel()", "getSplits().empty()">]> {
  let summary = "Multiplies each window by a kernel; padding is zero";
  let description = [{
    The kernel is `[window..., channels / groups, filters]`. Channels and filters
    are divided into `groups` equal runs, and a filter sees those of its own.
    `rounds` is as for `matmul`, and a depthwise convolution never has it.
  }];
  let arguments = Lithe_ConvArguments;
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"operands">.format;
}

def Lithe_ConvGradOp : Lithe_CompositeOp<"conv_grad", [Lithe_Costly]> {
  let summary = "The cotangents of a conv's input and kernel";
  let arguments = !con((ins Lithe_Tensor:$cotangent), Lithe_ConvArguments);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat = Typed<"operands">.format;
}

def Lithe_PoolKind : Lithe_Enum<"PoolKind",
    [["Max", "max"], ["Average", "average"]]>;

defvar Lithe_PoolArguments = !con(
    (ins Lithe_PoolKind:$kind, Lithe_Tensor:$input), Lithe_WindowArguments);

def Lithe_PoolOp : Lithe_CompositeOp<"pool", [
    Lithe_MovableIf<"getSplits().empty()">,
    Lithe_KeepsApartIf<"axis == 0 && getSplits().empty()">]> {
  let summary = "The maximum or the mean of each window, channel by channel";
  let description = [{
    To `max` the padding is -inf, NaN propagates, and the first maximum gets the
    gradient. `average` does not count the padding.
  }];
  let arguments = Lithe_PoolArguments;
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$kind operands">.format;
}

def Lithe_PoolGradOp : Lithe_CompositeOp<"pool_grad"> {
  let summary = "The cotangent of a pool's input";
  let arguments = !con((ins Lithe_Tensor:$cotangent), Lithe_PoolArguments);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat = Typed<"$kind operands">.format;
}

// Attention and the norm. An optional operand other than a seed or `splits` has
// the rank of what it applies to, and each of its dims is that one's or 1.

// The assembly format of the optional operands with these names.
class Optionals<list<string> names> {
  string format = !interleave(
      !foreach(name, names, " (`" # name # "` $" # name # "^)?"), "");
}

def Lithe_Causal : Lithe_Enum<"Causal",
    [["None", "none"], ["Start", "start"], ["End", "end"]]>;

defvar Lithe_AttentionArguments = (ins Lithe_Tensor:$query, Lithe_Tensor:$key,
    Lithe_Tensor:$value, Optional<Lithe_Tensor>:$bias,
    Optional<Lithe_Tensor>:$allowed, Optional<Lithe_Tensor>:$seed,
    Variadic<Lithe_Tensor>:$splits, Variadic<Lithe_Tensor>:$extras,
    F64Attr:$scale, Lithe_Causal:$causal, F64Attr:$dropout,
    OptionalAttr<I64Attr>:$behind, OptionalAttr<I64Attr>:$ahead,
    OptionalAttr<ArrayAttr>:$change, OptionalAttr<ArrayAttr>:$reweight,
    UnitAttr:$nan_if_blind, UnitAttr:$rounds_scores, UnitAttr:$rounds_values);
defvar Lithe_AttentionFormat = "$query `,` $key `,` $value" #
    Optionals<["bias", "allowed", "seed"]>.format #
    " (`within` `(` $splits^ `)`)? (`with` `(` $extras^ `)`)? `causal` $causal";

def Lithe_AttentionOp : Lithe_CompositeOp<"attention",
    [AttrSizedOperandSegments, Lithe_Costly,
     Lithe_MovableIf<"getSplits().empty()">]> {
  let summary = "softmax(scale * query keyT + bias) value, head by head";
  let description = [{
    `[batch..., queries, heads, d]`, `[batch..., keys, key_heads, d]` and
    `[batch..., keys, key_heads, e]` give `[batch..., queries, heads, e]`. Each
    key head serves a run of `heads / key_heads` heads.

    `bias` and the i1 `allowed` apply to the weights, `[batch..., heads, queries,
    keys]`. Query `i` is level with key `i` if `causal` is `start`, and with key
    `i + keys - queries` if it is `end`. It then sees only a band: at most `behind`
    keys before that one, by default all, and `ahead` keys after it, by default
    none. A query with no score above -inf has weights of zero, or of NaN with
    `nan_if_blind`.

    There may be two `splits`, which divide the queries and the keys into as many
    rows. A query then sees only the keys of its row, and the band counts within
    it. Whatever applies to the weights is read only there.

    With the i64 scalar `seed`, a weight is dropped where the `random_bits` of
    that key are among the lowest `floor(dropout * 2^32)` values of an i32. The
    others are divided by `1 - dropout`. A seed may instead have the first batch
    dims or, with `splits`, an element for each row. Each part then draws as if
    it ran alone.

    `change` and `reweight` are programs of compiler/formulas/element_program.h.
    The first maps each scaled product, before the bias. The second maps each
    weight, before dropout, and is linear in it. Their other inputs are the
    `extras`, which apply to the weights. An i64 of a lower rank among those is
    shaped like a `seed`, and stands for its `random_bits`. Only
    --lithe-raise-attention gives an op these.

    `rounds_scores` and `rounds_values` are the `rounds` of the two matmuls of
    the formula: of queries and keys, before the scale, and of the final weights
    and the values.
  }];
  let arguments = Lithe_AttentionArguments;
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<Lithe_AttentionFormat>.format;
}

def Lithe_AttentionGradOp : Lithe_CompositeOp<"attention_grad",
    [AttrSizedOperandSegments, Lithe_Costly]> {
  let summary = "The cotangents of attention's float operands";
  let arguments = !con((ins Lithe_Tensor:$cotangent), Lithe_AttentionArguments);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat =
      Typed<!strconcat("$cotangent `,` ", Lithe_AttentionFormat)>.format;
}

defvar Lithe_NormArguments = (ins Lithe_Tensor:$input,
    Optional<Lithe_Tensor>:$scale, Optional<Lithe_Tensor>:$offset,
    Optional<Lithe_Tensor>:$mask, DenseI64ArrayAttr:$axes, F64Attr:$epsilon,
    UnitAttr:$center);
defvar Lithe_NormFormat = "$input" #
    Optionals<["scale", "offset", "mask"]>.format # " `axes` $axes";

def Lithe_NormOp : Lithe_CompositeOp<"norm",
    [AttrSizedOperandSegments, Lithe_Movable]> {
  let summary = "d / sqrt(mean(d * d) + epsilon) * scale + offset";
  let description = [{
    Means are over the ascending `axes`. `d` is the input, less its mean if
    `center` is set. Where the i1 `mask` is false, an element does not count,
    whatever it holds, and its result and its gradient are zero.
  }];
  let arguments = Lithe_NormArguments;
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<Lithe_NormFormat>.format;
}

def Lithe_NormGradOp : Lithe_CompositeOp<"norm_grad",
    [AttrSizedOperandSegments]> {
  let summary = "The cotangents of a norm's input, scale and offset";
  let arguments = !con((ins Lithe_Tensor:$cotangent), Lithe_NormArguments);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat =
      Typed<!strconcat("$cotangent `,` ", Lithe_NormFormat)>.format;
}
