include "mlir/Interfaces/InferTypeOpInterface.td"

include "dialects/lithe/base.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::lithe::kernel";
  let summary = "Fused loops, and the buffers that they run on";
  let description = [{
    These ops stand beside the control flow, checks and array ops of the lithe
    dialect, and use its types. Once buffers are planned, a tensor value is a
    pointer to its elements and the heap block, if any, that owns them.
  }];
  let dependentDialects = ["::lithe::ir::LitheDialect"];
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_FusedOp : Kernel_Op<"fused",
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
                       Variadic<Lithe_Tensor>:$buffers, Lithe_SizeAttr:$rows,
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

def Kernel_BlockReduceOp : Kernel_Op<"block_reduce", [Pure]> {
  let summary = "Row r reduces rows `r * block` up to `(r + 1) * block` or the end";
  let description = "The input and the result are matrices of one width.";
  let arguments = (ins Lithe_Reduction:$kind, Lithe_Tensor:$input,
                       Lithe_SizeAttr:$block);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$kind $input `block` $block">.format;
}

def Kernel_ProductOp : Kernel_Op<"product", [Pure]> {
  let summary = "A matmul on strided operands";
  let description = [{
    `dims` is `[batch..., m, n, k]`. A layout is an offset, then a stride for
    each batch axis, the rows and the columns. If `packed`, `rhs` comes from
    `pack`.
  }];
  let arguments = (ins Lithe_Tensor:$lhs, Lithe_Tensor:$rhs,
                       Lithe_SizesAttr:$dims, Lithe_SizesAttr:$lhs_layout,
                       Lithe_SizesAttr:$rhs_layout,
                       Lithe_SizesAttr:$result_layout, UnitAttr:$packed);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<[{$lhs $lhs_layout `,` $rhs $rhs_layout `to`
      $result_layout `dims` $dims}]>.format;
}

def Kernel_PackOp : Kernel_Op<"pack", [Pure]> {
  let summary = "A `[k, n]` matrix in the order that products read it";
  let arguments = (ins Lithe_Tensor:$input, Lithe_SizesAttr:$layout);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input $layout">.format;
}

def Kernel_ViewOp : Kernel_Op<"view", [Pure]> {
  let summary = "Consecutive elements of a buffer, with no copy";
  let arguments = (ins Lithe_Tensor:$input, Lithe_SizeAttr:$offset);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input `at` $offset">.format;
}

def Kernel_RequireOp : Kernel_Op<"require"> {
  let summary = "A size check that guards all that follows it";
  let arguments = (ins Lithe_Predicate:$predicate, Lithe_SizeAttr:$lhs,
                       Lithe_SizeAttr:$rhs, Lithe_SizesAttr:$sizes,
                       StrAttr:$message);
  let assemblyFormat = "$lhs $predicate $rhs $message $sizes attr-dict";
}

// Buffers. An op that makes a buffer gives its block one reference, which is
// either released or handed on as loop state or as the result of a branch.

def Kernel_AllocateOp : Kernel_Op<"allocate"> {
  let summary = "A buffer from the call's heap";
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Kernel_RetainOp : Kernel_Op<"retain", [SameOperandsAndResultType]> {
  let summary = "One more reference to a buffer";
  let arguments = (ins Lithe_Value:$input);
  let results = (outs Lithe_Value:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Kernel_WritableOp : Kernel_Op<"writable", [SameOperandsAndResultType]> {
  let summary = "One more reference to a buffer that has only one, else a copy";
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($result))";
}

def Kernel_ReleaseOp : Kernel_Op<"release"> {
  let summary = "Gives up one reference to a buffer";
  let arguments = (ins Lithe_Value:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Kernel_CopyOp : Kernel_Op<"copy"> {
  let summary = "Copies the elements of one buffer to another";
  let arguments = (ins Lithe_Tensor:$from, Lithe_Tensor:$to);
  let assemblyFormat = Typed<"$from `to` $to">.format;
}

// Memory that the function does not own.
class Kernel_PlaceOp<string mnemonic, string what> : Kernel_Op<mnemonic> {
  let summary = what;
  let arguments = (ins I64Attr:$index);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "$index attr-dict `:` qualified(type($result))";
}

def Kernel_ResultOp : Kernel_PlaceOp<"result", "A result of the function">;
def Kernel_OutputBlockOp : Kernel_PlaceOp<"output_block",
    "This trip's block of an output of the enclosing scan">;
def Kernel_StagedOp : Kernel_PlaceOp<"staged",
    "The next value of a variable, which a successful call swaps in">;

def Kernel_ArrayResultOp : Kernel_Op<"array_result"> {
  let summary = "Copies an array out as a result of the function";
  let arguments = (ins I64Attr:$index, Lithe_Array:$array);
  let assemblyFormat = "$index `,` $array attr-dict `:` qualified(type($array))";
}

def Kernel_CommitOp : Kernel_Op<"commit"> {
  let summary = "Nothing that follows can fail";
  let assemblyFormat = "attr-dict";
}
