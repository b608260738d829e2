include "mlir/Interfaces/InferTypeOpInterface.td"

include "dialects/lithe/base.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::lithe::kernel";
  let summary = "Fused loops, and the buffers that they run on";
  let description = [{
    These ops stand beside the control flow, checks and array ops of the lithe
    dialect. Once buffers are planned, a tensor value is a pointer to its
    elements and the heap block, if any, that owns them. Tensors are only read,
    and only buffers are written. compiler/verify_buffers.h has the
    rules that span a function.
  }];
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::lithe::ir::LitheDialect"];
}

def Kernel_HoldsTensor : NativeTypeTrait<"HoldsTensor"> {
  let cppNamespace = "::lithe::ir";
}

def Kernel_Buffer : TypeDef<Kernel_Dialect, "Buffer",
    [Kernel_HoldsTensor]> {
  let mnemonic = "buffer";
  let summary = "memory that may be written with the elements of a tensor";
  let parameters = (ins "::lithe::ir::TensorType":$tensor);
  let builders = [TypeBuilderWithInferredContext<
      (ins "::lithe::ir::TensorType":$tensor),
      [{ return $_get(tensor.getContext(), tensor); }]>];
  let assemblyFormat = "`` $tensor";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

// An op with rules that its types and traits do not state.
class Kernel_VerifiedOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, traits> {
  let hasVerifier = 1;
}

def Kernel_FusedOp : Kernel_VerifiedOp<"fused",
    [AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "Computes the values that its body yields, in one pass";
  let description = [{
    Result `i` is `rows` rows of `widths[i]` elements, and rows are independent.
    The body is a graph of elementwise and indexing ops around at most one of:
    last-axis reductions with a result for each row; a segment or block
    reduction; a scatter; or a product, which is then the last result.

    An input is `overwritable` if each element is read only for the same element
    of the results. Planning adds `buffers`, one for each result to live in.
  }];
  let arguments = (ins Variadic<Lithe_Tensor>:$inputs,
                       Variadic<Kernel_Buffer>:$buffers, Lithe_SizeAttr:$rows,
                       Lithe_SizesAttr:$widths,
                       DenseBoolArrayAttr:$overwritable);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = Typed<[{`(` $inputs `)` (`into` `(` $buffers^ `)`)?
      `rows` $rows `widths` $widths $overwritable $body}]>.format;
  let extraClassDeclaration = [{
    ::mlir::OperandRange Yielded() {
      return getBody().front().getTerminator()->getOperands();
    }
    // The first op of this kind in the body, or null.
    template <typename Member>
    Member Find() {
      auto members = getBody().getOps<Member>();
      return members.empty() ? Member() : *members.begin();
    }
  }];
}

def Kernel_BlockReduceOp : Kernel_VerifiedOp<"block_reduce",
    [Pure, Lithe_Fusable, Lithe_CombinesRows, Lithe_Reduces]> {
  let summary = "Row r reduces rows `r * block` up to `(r + 1) * block` or the end";
  let description = [{
    The inputs are matrices of one type, and their results lie side by side.
    With `span`, the blocks start afresh after every `span` rows, and each span
    has at least one.
  }];
  let arguments = (ins Lithe_Reduction:$kind, Variadic<Lithe_Tensor>:$inputs,
                       Lithe_SizeAttr:$block,
                       OptionalAttr<Lithe_SizeAttr>:$span);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      Typed<"$kind $inputs `block` $block (`span` $span^)?">.format;
  let extraClassDeclaration = [{
    // The first, which has the type of all.
    ::mlir::Value getInput() { return getInputs().front(); }
  }];
}

def Kernel_ChannelWindowsOp : Kernel_VerifiedOp<"channel_windows", [Pure,
    Lithe_RoutineInterface,
    Lithe_Method<"::llvm::StringRef", "RoutineName()", "getRoutine()">,
    Lithe_Method<"::lithe::ir::Shape", "Parameters()",
        "::lithe::ir::Shape(getGeometry().begin(), getGeometry().end())">]> {
  let summary = "Sliding windows in which each channel stays alone";
  let description = [{
    A pass of a depthwise convolution or of a pool. The routines, their operands
    and the `geometry` are those of runtime/channels/routines.cc.
  }];
  let arguments = (ins StrAttr:$routine, Variadic<Lithe_Tensor>:$inputs,
                       DenseI64ArrayAttr:$geometry);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat = Typed<"$routine `(` $inputs `)` $geometry">.format;
}

def Kernel_ProductOp : Kernel_VerifiedOp<"product", [Pure, Lithe_Lowered]> {
  let summary = "A matmul on strided operands";
  let description = [{
    `dims` is `[batch..., m, n, k]`. A layout is an offset, then a stride for
    each batch axis, the rows and the columns. If `packed`, `rhs` comes from
    `pack`.

    With a `routine` the product is *implicit*, as a convolution is: its operands
    are not matrices, and only that routine knows what they and their layouts
    mean. Its result is still `[m, n]`, and `k` only gives the cost. The routine
    gets the operands, and as parameters the epilogue, the epilogue's arguments,
    the three layouts and `parameters`.

    `rounds` is that of lithe.matmul. An operand that `is_rounded` holds values
    of bf16, as either type, and the runtime rounds any other. A routine takes
    only the first kind.
  }];
  let arguments = (ins Lithe_Tensor:$lhs, Lithe_Tensor:$rhs,
                       Variadic<Lithe_Tensor>:$others, Lithe_SizesAttr:$dims,
                       Lithe_SizesAttr:$lhs_layout, Lithe_SizesAttr:$rhs_layout,
                       Lithe_SizesAttr:$result_layout, UnitAttr:$packed,
                       OptionalAttr<StrAttr>:$routine,
                       OptionalAttr<Lithe_SizesAttr>:$parameters,
                       UnitAttr:$rounds, UnitAttr:$lhs_is_rounded,
                       UnitAttr:$rhs_is_rounded);
  let results = (outs Lithe_Tensor:$result);
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$lhs,
      "::mlir::Value":$rhs, "::llvm::ArrayRef<::lithe::ir::Size>":$dims,
      "::llvm::ArrayRef<::lithe::ir::Size>":$lhs_layout,
      "::llvm::ArrayRef<::lithe::ir::Size>":$rhs_layout,
      "::llvm::ArrayRef<::lithe::ir::Size>":$result_layout,
      CArg<"bool", "false">:$packed), [{
    build($_builder, $_state, type, lhs, rhs, ::mlir::ValueRange(), dims,
          lhs_layout, rhs_layout, result_layout, packed, ::mlir::StringAttr(),
          ir::SizesAttr());
  }]>];
  let assemblyFormat = Typed<[{$lhs $lhs_layout `,` $rhs $rhs_layout
      (`with` $others^)? `to` $result_layout `dims` $dims
      (`by` $routine^ $parameters)?}]>.format;
}

include "dialects/kernel/attention_ops.td"

def Kernel_PackOp : Kernel_VerifiedOp<"pack", [Pure]> {
  let summary = "A `[k, n]` matrix in the order that products read it";
  let description = "With `rounds`, its elements are rounded to bf16.";
  let arguments = (ins Lithe_Tensor:$input, Lithe_SizesAttr:$layout,
                       UnitAttr:$rounds);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input $layout">.format;
}

def Kernel_ViewOp : Kernel_VerifiedOp<"view", [Pure]> {
  let summary = "Consecutive elements of a buffer, with no copy";
  let arguments = (ins Lithe_Tensor:$input, Lithe_SizeAttr:$offset);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input `at` $offset">.format;
}

def Kernel_DistinctRowsOp : Kernel_VerifiedOp<"distinct_rows", [Pure]> {
  let summary = "Numbers the different values of an index vector";
  let description = [{
    `rows` starts with each value once, in order of first appearance; the scalar
    `count` says how many there are. `rows[places[i]]` is `indices[i]`. The
    results are i64, and the two vectors are as long as `indices`.
  }];
  let arguments = (ins Lithe_Tensor:$indices);
  let results = (outs Lithe_Tensor:$rows, Lithe_Tensor:$places,
                      Lithe_Tensor:$count);
  let assemblyFormat = Typed<"$indices">.format;
}

def Kernel_RequireOp : Kernel_Op<"require"> {
  let summary = "A size check that guards all that follows it";
  let arguments = (ins Lithe_Predicate:$predicate, Lithe_SizeAttr:$lhs,
                       Lithe_SizeAttr:$rhs, Lithe_SizesAttr:$sizes,
                       StrAttr:$message);
  let assemblyFormat = "$lhs $predicate $rhs $message $sizes attr-dict";
}

// Buffers. An op that makes a buffer gives its block one reference, which is
// either released or handed on: as loop state, as the result of a branch, or to
// `writable`.

def Kernel_AllocateOp : Kernel_Op<"allocate"> {
  let summary = "A buffer from the call's heap";
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Kernel_ReuseOp : Kernel_VerifiedOp<"reuse"> {
  let summary = "The memory of a tensor that is known to have no other holder";
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Kernel_Buffer:$result);
  let builders = [OpBuilder<(ins "::mlir::Value":$input), [{
    build($_builder, $_state, BufferType::get(ir::TypeOf(input)), input);
  }]>];
  let assemblyFormat = Typed<"$input">.format;
}

def Kernel_WritableOp : Kernel_VerifiedOp<"writable"> {
  let summary = "A tensor's own memory if it has no other holder, else a copy";
  let description = [{
    It takes over a reference to `input`. If there are `rows`, or a slice of
    `dims` at `starts`, only that part may be written. Of a lent variable, the
    part is recorded for a failure to put back.
  }];
  let arguments = (ins Lithe_Tensor:$input, Optional<Lithe_Tensor>:$rows,
                       OptionalAttr<Lithe_SizesAttr>:$starts,
                       OptionalAttr<Lithe_SizesAttr>:$dims);
  let results = (outs Kernel_Buffer:$result);
  let builders = [OpBuilder<(ins "::mlir::Value":$input,
                                 CArg<"::mlir::Value", "{}">:$rows), [{
    build($_builder, $_state, BufferType::get(ir::TypeOf(input)), input, rows,
          ir::SizesAttr(), ir::SizesAttr());
  }]>];
  let assemblyFormat = Typed<
      "$input (`rows` $rows^)? (`slice` $dims^ `at` $starts)?">.format;
}

def Kernel_ContentsOp : Kernel_VerifiedOp<"contents"> {
  let summary = "The elements of a buffer, until it is next written";
  let arguments = (ins Kernel_Buffer:$buffer);
  let results = (outs Lithe_Tensor:$result);
  let builders = [OpBuilder<(ins "::mlir::Value":$buffer), [{
    build($_builder, $_state,
          ::mlir::cast<BufferType>(buffer.getType()).getTensor(), buffer);
  }]>];
  let assemblyFormat = Typed<"$buffer">.format;
}

def Kernel_RetainOp : Kernel_Op<"retain",
    [SameOperandsAndResultType, Lithe_KeepsOperands]> {
  let summary = "One more reference to the memory of a value";
  let arguments = (ins Lithe_Value:$input);
  let results = (outs Lithe_Value:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Kernel_ReleaseOp : Kernel_Op<"release"> {
  let summary = "Gives up one reference";
  let arguments = (ins AnyTypeOf<[Lithe_Value, Kernel_Buffer]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Kernel_CopyOp : Kernel_VerifiedOp<"copy"> {
  let summary = "Fills a buffer with the elements of a tensor";
  let arguments = (ins Lithe_Tensor:$from, Kernel_Buffer:$to);
  let assemblyFormat = Typed<"$from `to` $to">.format;
}

def Kernel_CopyToSliceOp : Kernel_VerifiedOp<"copy_to_slice"> {
  let summary = "Writes a tensor to the slice of a buffer that is at `starts`";
  let arguments = (ins Lithe_Tensor:$from, Kernel_Buffer:$to,
                       Lithe_SizesAttr:$starts);
  let assemblyFormat = Typed<"$from `to` $to `at` $starts">.format;
}

// Memory that the function does not own.
class Kernel_PlaceOp<string mnemonic, string what,
                     string parent = "::mlir::func::FuncOp",
                     list<Trait> traits = [Lithe_Borrowed]>
    : Kernel_Op<mnemonic, !listconcat([HasParent<parent>], traits)> {
  let summary = what;
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$index);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$index attr-dict `:` qualified(type($result))";
}

def Kernel_ResultOp : Kernel_PlaceOp<"result", "A result of the function">;
def Kernel_OutputBlockOp : Kernel_PlaceOp<"output_block",
    "This trip's block of an output of the enclosing scan",
    "::lithe::ir::ScanOp">;
def Kernel_StagedOp : Kernel_PlaceOp<"staged",
    "The next value of a variable, which a successful call swaps in">;
def Kernel_VariableOp : Kernel_PlaceOp<"variable",
    "The memory of a variable, to be written after the commit">;

def Kernel_LendOp : Kernel_PlaceOp<"lend",
    "The value of a variable, with a reference that `writable` can take",
    "::mlir::func::FuncOp", []> {
  let results = (outs Lithe_Tensor:$result);
}

def Kernel_SettleOp : Kernel_Op<"settle", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Assigns a lent variable";
  let description = "The value is staged, unless it is the variable's memory.";
  let arguments = (ins I64Attr:$index, Lithe_Tensor:$value);
  let assemblyFormat = "$index `,` $value attr-dict `:` qualified(type($value))";
}

def Kernel_ArrayResultOp : Kernel_Op<"array_result",
    [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Copies an array out as a result of the function";
  let arguments = (ins I64Attr:$index, Lithe_Array:$array);
  let assemblyFormat = "$index `,` $array attr-dict `:` qualified(type($array))";
}

def Kernel_CommitOp : Kernel_Op<"commit", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Nothing that follows can fail";
  let assemblyFormat = "attr-dict";
}

include "dialects/kernel/scatter_ops.td"
