include "dialects/lithe/base.td"

// Messages are complete, location included, and use the placeholders of
// core::Message. A check returns the value that it guards, so nothing that
// relies on it can move above it.

def Lithe_CheckOp : Lithe_Op<"check", [MemoryEffects<[MemWrite]>, Lithe_Hosted,
    Lithe_Guard]> {
  let summary = "Fails the call at the first false element of an i1 tensor";
  let description = "Each of `shown` has the shape of `ok`, or one element.";
  let arguments = (ins Lithe_Tensor:$ok, Lithe_Value:$input,
                       Variadic<Lithe_Tensor>:$shown, Lithe_SizesAttr:$sizes,
                       StrAttr:$message);
  let results = (outs Lithe_Value:$result);
  let assemblyFormat =
      Typed<"$ok `guards` $input $message `(` $shown `)` $sizes">.format;
}

def Lithe_CheckSizesOp : Lithe_Op<"check_sizes", [MemoryEffects<[MemWrite]>,
    Lithe_Lowered, Lithe_Guard]> {
  let summary = "Fails the call unless two sizes compare as stated";
  let description = [{
    The result is `input` reshaped, which is how a dim takes the name of one
    that it was checked to equal.
  }];
  let arguments = (ins Lithe_Tensor:$input, Lithe_Predicate:$predicate,
                       Lithe_SizeAttr:$lhs, Lithe_SizeAttr:$rhs,
                       Lithe_SizesAttr:$sizes, StrAttr:$message);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      Typed<"$lhs $predicate $rhs `guards` $input $message $sizes">.format;
}

def Lithe_PrintOp : Lithe_Op<"print", [MemoryEffects<[MemWrite]>, Lithe_Hosted,
    Lithe_NoGradient, Lithe_Serial]> {
  let summary = "Prints a line";
  let arguments = (ins Variadic<Lithe_Tensor>:$shown, Lithe_SizesAttr:$sizes,
                       StrAttr:$message);
  let assemblyFormat = Typed<"$message `(` $shown `)` $sizes">.format;
}

def Lithe_AllReduceOp : Lithe_Op<"all_reduce", [MemoryEffects<[MemWrite]>,
    Lithe_Hosted]> {
  let summary = "Sums each input over the processes of a job, in rank order";
  let description = [{
    Shapes are static, and elements are not i1. Every process must reach the op,
    so it may not stand in a region. With one process it copies its inputs.
  }];
  let arguments = (ins Variadic<Lithe_Tensor>:$inputs);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat = Typed<"$inputs">.format;
}

// Variables have static shapes, and are numbered by the function's own list.
// Once they are threaded, a function reads each at most once, at its start, and
// assigns each at most once, at its end.

def Lithe_ReadVariableOp : Lithe_Op<"read_variable", [MemoryEffects<[MemRead]>,
    Lithe_Hosted, Lithe_NoGradient, Lithe_Opaque, Lithe_Borrowed]> {
  let summary = "The value that was last assigned to a variable";
  let arguments = (ins I64Attr:$variable);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "$variable attr-dict `:` qualified(type($result))";
}

def Lithe_AssignVariableOp : Lithe_Op<"assign_variable", [
    MemoryEffects<[MemWrite]>, Lithe_Lowered, Lithe_NoGradient]> {
  let summary = "Sets a variable; no gradient passes through";
  let arguments = (ins I64Attr:$variable, Lithe_Tensor:$value);
  let assemblyFormat =
      "$variable `,` $value attr-dict `:` qualified(type($value))";
}
