include "dialects/lithe/base.td"

// Sources.

def Lithe_ConstantOp : Lithe_Op<"constant", [Pure, Lithe_Hosted,
    Lithe_NoGradient, Lithe_Movable, Lithe_Borrowed]> {
  let summary = "A tensor of static shape with the given elements";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "$value attr-dict `->` qualified(type($result))";
}

def Lithe_FillOp : Lithe_Op<"fill", [Pure, Lithe_Indexing, Lithe_NoGradient,
    Lithe_Movable, Lithe_KeepsPosition, Lithe_Repeats]> {
  let summary = "A tensor of any shape, all one float or integer attribute";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "$value attr-dict `->` qualified(type($result))";
}

def Lithe_IotaOp : Lithe_Op<"iota", [Pure, Lithe_Indexing, Lithe_NoGradient,
    Lithe_Movable]> {
  let summary = "Each element is its own index on one axis, as i64";
  let arguments = (ins I64Attr:$axis);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "`axis` $axis attr-dict `:` qualified(type($result))";
}

def Lithe_SizeOp : Lithe_Op<"size", [Pure, Lithe_Indexing, Lithe_NoGradient,
    Lithe_Movable, Lithe_KeepsPosition]> {
  let summary = "The value of a size expression, as an i64 scalar";
  let arguments = (ins Lithe_SizeAttr:$value);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "$value attr-dict `:` qualified(type($result))";
}

def Lithe_BindSizeOp : Lithe_Op<"bind_size", [Pure, Lithe_Hosted,
    Lithe_NoGradient, Lithe_Binds, Lithe_Borrowed]> {
  let summary = "Binds a symbol to an i64 scalar that is known not negative";
  let description = "The result is the carrier `[symbol, 0]`.";
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input">.format;
}

def Lithe_RandomBitsOp : Lithe_Op<"random_bits", [Pure, Lithe_Fusable,
    Lithe_NoGradient, Lithe_Movable, Lithe_PerProcess]> {
  let summary = "Uniform i32 bits from an i64 scalar key and the position";
  let description = [{
    With `k` the SplitMix64 finaliser of the key, `i` the row-major position,
    and `lo` and `hi` the halves of a 64-bit number, an element is
    `mix(mix(lo(i) + lo(k)) ^ (hi(k) + hi(i)))`, where `mix(x)` is
    `x ^= x >> 16; x *= 0x21f0aaad; x ^= x >> 15; x *= 0x735a2d97; x ^= x >> 15`
    on unsigned 32-bit numbers.
  }];
  let arguments = (ins Lithe_Tensor:$key);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$key">.format;
}

// Elementwise ops. Nothing broadcasts implicitly, and integers wrap.

def Lithe_UnaryOp : Lithe_Op<"unary", [Pure, Lithe_Elementwise,
    SameOperandsAndResultType,
    Lithe_LinearIf<"getKind() == UnaryKind::kNeg">]> {
  let summary = "A function of each element";
  let description = [{
    `not` takes i1; `neg`, `abs` and `sign` take floats and integers; the others
    take floats. `round` is half to even, and `sign` keeps NaN.
  }];
  let arguments = (ins Lithe_UnaryKind:$kind, Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` qualified(type($result))";
}

def Lithe_BinaryOp : Lithe_Op<"binary", [Pure, Lithe_Elementwise,
    SameOperandsAndResultType,
    Lithe_LinearIf<[{
      getKind() == BinaryKind::kAdd || getKind() == BinaryKind::kSub }]>,
    Lithe_ChoosesExtreme]> {
  let summary = "A function of each pair of elements";
  let description = [{
    `div`, `pow`, `atan2`, `fmod` and `copy_sign` take floats; `floor_div`,
    `floor_mod`, the `bit_` kinds and the shifts integers; `and` and `or` i1;
    and the others floats and integers. An integer divisor of 0 gives 0: the
    tracer puts a check before it. `max` and `min` propagate NaN, and on a tie
    `lhs` gets the gradient. `shift_right` keeps the sign, and a count that is
    negative or past the width shifts every bit out.
  }];
  let arguments = (ins Lithe_BinaryKind:$kind, Lithe_Tensor:$lhs,
                       Lithe_Tensor:$rhs);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      "$kind $lhs `,` $rhs attr-dict `:` qualified(type($result))";
}

def Lithe_CompareOp : Lithe_Op<"compare", [Pure, Lithe_Elementwise,
    Lithe_NoGradient]> {
  let summary = "Compares each pair of elements; only `ne` is true of NaN";
  let arguments = (ins Lithe_Predicate:$predicate, Lithe_Tensor:$lhs,
                       Lithe_Tensor:$rhs);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$predicate $lhs `,` $rhs">.format;
}

def Lithe_SelectOp : Lithe_Op<"select", [Pure, Lithe_Elementwise,
    Lithe_Chooses]> {
  let summary = "Picks each element from one of two tensors";
  let arguments = (ins Lithe_Tensor:$condition, Lithe_Tensor:$on_true,
                       Lithe_Tensor:$on_false);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"operands">.format;
}

def Lithe_CastOp : Lithe_Op<"cast", [Pure, Lithe_Elementwise,
    Lithe_TypeDecides]> {
  let summary = "Converts each element";
  let description = [{
    Float to integer truncates and saturates, and NaN gives 0. To i1 is
    `x != 0`; from i1 is 0 or 1. To a float rounds once, to nearest even.
  }];
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input">.format;
}

// Ops that move elements. None checks anything at run time: whoever emits one
// has proved its sizes and indices, or passed an operand through a check.

def Lithe_BroadcastOp : Lithe_Op<"broadcast", [Pure, Lithe_Indexing,
    Lithe_Linear, Lithe_Copies, Lithe_Repeats, Lithe_Strided, Lithe_TypeDecides,
    Lithe_Movable,
    Lithe_KeepsApartIf<"ShapeOf(*this)[axis] == ShapeOf(getInput())[axis]">]> {
  let summary = "Stretches axes of static size 1; the rank stays";
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input">.format;
}

def Lithe_ReshapeOp : Lithe_Op<"reshape", [Pure, Lithe_Indexing, Lithe_Linear,
    Lithe_Copies, Lithe_KeepsPosition, Lithe_KeepsApart, Lithe_TypeDecides,
    Lithe_HandsOn,
    Lithe_MovableIf<"getType().Count() == getInput().getType().Count()">]> {
  let summary = "The same elements in row-major order, under another shape";
  let description = [{
    The two counts are equal at run time, though that may not be provable.
  }];
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input">.format;
}

def Lithe_TransposeOp : Lithe_Op<"transpose", [Pure, Lithe_Indexing,
    Lithe_Linear, Lithe_Copies, Lithe_Strided, Lithe_Movable,
    Lithe_KeepsApartIf<"getPermutation()[axis] == axis">]> {
  let summary = "Axis i of the result is axis permutation[i] of the input";
  let arguments = (ins Lithe_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input $permutation">.format;
}

def Lithe_SliceOp : Lithe_Op<"slice", [Pure, Lithe_Indexing, Lithe_Linear,
    Lithe_Copies, Lithe_Strided, Lithe_MovableIf<"StaysInside(*this)">,
    Lithe_KeepsApartIf<[{
      axis != static_cast<int>(getAxis()) && getStart().IsStatic() }]>]> {
  let summary = "result[i] = input[start + i * step] on one axis; step is not 0";
  let arguments = (ins Lithe_Tensor:$input, I64Attr:$axis,
                       Lithe_SizeAttr:$start, SI64Attr:$step);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      Typed<"$input `axis` $axis `start` $start `step` $step">.format;
}

def Lithe_UnsliceOp : Lithe_Op<"unslice", [Pure, Lithe_Indexing, Lithe_Linear,
    Lithe_MovableIf<"StaysInside(*this)">,
    Lithe_KeepsApartIf<[{
      axis != static_cast<int>(getAxis()) && getStart().IsStatic() }]>]> {
  let summary = "result[start + i * step] = input[i], and zero elsewhere";
  let arguments = (ins Lithe_Tensor:$input, I64Attr:$axis,
                       Lithe_SizeAttr:$start, SI64Attr:$step);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      Typed<"$input `axis` $axis `start` $start `step` $step">.format;
}

def Lithe_GatherOp : Lithe_Op<"gather", [Pure, Lithe_Indexing,
    Lithe_LinearIn<"getInput()">, Lithe_Copies, Lithe_Repeats]> {
  let summary = "result[i, ...] = input[indices[i], ...]";
  let description = "`indices` is an i32 or i64 vector.";
  let arguments = (ins Lithe_Tensor:$input, Lithe_Tensor:$indices);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"operands">.format;
}

def Lithe_ScatterOp : Lithe_Op<"scatter", [Pure, Lithe_Fusable,
    Lithe_CombinesRows, Lithe_ChoosesExtreme, Lithe_UpdatesPart]> {
  let summary = "Combines updates[i, ...] into base[indices[i], ...], in order";
  let description = [{
    Tied extremes share the gradient equally. With `set`, the last update of a
    row alone gets it.
  }];
  let arguments = (ins Lithe_Reduction:$kind, Lithe_Tensor:$base,
                       Lithe_Tensor:$indices, Lithe_Tensor:$updates);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$kind operands">.format;
}

def Lithe_ConcatOp : Lithe_Op<"concat", [Pure, Lithe_Fusable, Lithe_Linear,
    Lithe_Copies, Lithe_Movable, Lithe_AlongAxis]> {
  let summary = "Joins tensors along one axis";
  let arguments = (ins Variadic<Lithe_Tensor>:$inputs, I64Attr:$axis);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$inputs `axis` $axis">.format;
}

// Ops that combine elements. Over nothing, `sum` is 0, `prod` 1, `max` the
// lowest value (-inf, false) and `min` the highest. `max` and `min` propagate
// NaN, take i1 too, and share the gradient equally among ties.

def Lithe_ReduceOp : Lithe_Op<"reduce", [Pure, Lithe_Fusable, Lithe_Reduces,
    Lithe_Costly, Lithe_TypeDecides, Lithe_Movable,
    Lithe_LinearIf<"getKind() == Reduction::kSum">,
    Lithe_KeepsApartIf<"!llvm::is_contained(getAxes(), axis)">,
    Lithe_ChoosesExtreme]> {
  let summary = "Reduces the given ascending axes, which keep a dim of 1";
  let arguments = (ins Lithe_Reduction:$kind, Lithe_Tensor:$input,
                       DenseI64ArrayAttr:$axes);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$kind $input `axes` $axes">.format;
}

def Lithe_SegmentReduceOp : Lithe_Op<"segment_reduce", [Pure, Lithe_Fusable,
    Lithe_CombinesRows, Lithe_Reduces, Lithe_Costly,
    Lithe_LinearIn<"getInput()", "getKind() == Reduction::kSum">,
    Lithe_ChoosesExtreme]> {
  let summary = "result[r, ...] reduces input[splits[r]:splits[r + 1], ...]";
  let description = [{
    Here and everywhere, splits are an i64 vector that rises from 0 to the
    length of the axis that they divide. `kind` is `sum`, `max` or `min`.
  }];
  let arguments = (ins Lithe_Reduction:$kind, Lithe_Tensor:$input,
                       Lithe_Tensor:$splits);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$kind operands">.format;
}

def Lithe_MatmulOp : Lithe_Op<"matmul", [Pure, Lithe_Lowered, Lithe_Costly,
    Lithe_Movable, Lithe_TimesWeightIf<"getRhs()", "getType().Rank() == 2">]> {
  let summary = "[batch..., m, k] times [batch..., k, n], in floats";
  let description = [{
    The batch dims are equal. Transposes, slices and broadcasts of an operand
    cost nothing: they become its strides.

    With `rounds`, the operands are f32, and each is first rounded to bf16. The
    sums stay f32. The gradients are such products again.
  }];
  let arguments = (ins Lithe_Tensor:$lhs, Lithe_Tensor:$rhs, UnitAttr:$rounds);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"operands">.format;
}

def Lithe_CumsumOp : Lithe_Op<"cumsum", [Pure, SameOperandsAndResultType,
    Lithe_Linear, Lithe_Costly, Lithe_Movable, Lithe_AlongAxis,
    Lithe_Routine<"cumsum", "getAxis(), getExclusive(), getReverse()">,
    Lithe_Verify<[{
      rules.Axis(getAxis(), getInput()) && rules.Result(getInput().getType()) &&
      rules.Require(!getType().getElement().isInteger(1), "does not take i1")
    }]>]> {
  let summary = "Running sums along one axis";
  let arguments = (ins Lithe_Tensor:$input, I64Attr:$axis, UnitAttr:$exclusive,
                       UnitAttr:$reverse);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      "$input `axis` $axis attr-dict `:` qualified(type($result))";
}

def Lithe_ArgsortOp : Lithe_Op<"argsort", [Pure, Lithe_Hosted, Lithe_NoGradient,
    Lithe_Costly, Lithe_Movable]> {
  let summary = "The i64 indices that sort the last axis, largest first";
  let description = "The sort is stable, and NaN is the largest value.";
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input">.format;
}

def Lithe_SortOp : Lithe_Op<"sort", [Pure, Lithe_Costly, Lithe_Copies,
    Lithe_LinearIn<"getValues()">, Lithe_MovableIf<"!getSplits()">,
    Lithe_KeepsApartIf<"!getSplits() && axis != static_cast<int>(getAxis())">,
    Lithe_Routine<"sort", "getAxis(), getDescending()">,
    Lithe_Verify<[{
      rules.Axis(getAxis(), getKeys()) && rules.Result(getValues().getType()) &&
      rules.Result(getType().WithShape(ShapeOf(getKeys()))) &&
      (!getSplits() || (rules.Splits(getSplits()) &&
                        rules.Require(getAxis() == 0, "splits divide axis 0")))
    }]>]> {
  let summary = "`values` in the order that sorts `keys` along one axis";
  let description = [{
    The sort is stable in both directions, and NaN is the largest key. With
    `splits`, each row of axis 0 is sorted alone.
  }];
  let arguments = (ins Lithe_Tensor:$keys, Lithe_Tensor:$values,
                       Optional<Lithe_Tensor>:$splits, I64Attr:$axis,
                       UnitAttr:$descending);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      Typed<"$values `by` $keys (`within` $splits^)? `axis` $axis">.format;
}

def Lithe_RowIdsOp : Lithe_Op<"row_ids", [Pure, Lithe_Hosted,
    Lithe_NoGradient]> {
  let summary = "The i64 row of each flat value; binds no symbol";
  let arguments = (ins Lithe_Tensor:$splits);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$splits">.format;
}

def Lithe_PackRowsOp : Lithe_Op<"pack_rows", [Pure, Lithe_Hosted,
    Lithe_NoGradient, Lithe_Binds]> {
  let summary = "The order that puts ragged values step by step";
  let description = [{
    Rows are ranked longest first, ties in order. Packed values hold step 0 of
    every row that has one, by rank, then step 1, and so on. `step_splits`
    `[longest + 1]` divides them into steps, and binds `longest`.

    `row_order[rank]` is a row and `token_order[packed position]` a flat
    position; `row_place` and `token_place` are their inverses. All are i64.
  }];
  let arguments = (ins Lithe_Tensor:$splits);
  let results = (outs Lithe_Tensor:$step_splits, Lithe_Tensor:$row_order,
                      Lithe_Tensor:$row_place, Lithe_Tensor:$token_order,
                      Lithe_Tensor:$token_place);
  let assemblyFormat = Typed<"$splits">.format;
}
