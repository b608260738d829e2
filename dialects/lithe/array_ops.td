include "dialects/lithe/base.td"

// Lengths and indices are i64 scalars that are known not negative. The
// cotangent of an array is an array whose unwritten slots stand for zeros.
// `where` starts the message of a run-time failure.

class Lithe_ArrayOp<string mnemonic, list<Trait> traits = []>
    : Lithe_Op<"array_" # mnemonic, !listconcat([Pure, Lithe_Hosted], traits)> {
  let assemblyFormat = Typed<"operands">.format;
}

def Lithe_ArrayCreateOp : Lithe_ArrayOp<"create", [Lithe_NoGradient]> {
  let summary = "An array of unwritten slots";
  let arguments = (ins Lithe_Tensor:$length);
  let results = (outs Lithe_Array:$result);
}

def Lithe_ArraySizeOp : Lithe_ArrayOp<"size", [Lithe_NoGradient]> {
  let summary = "The number of slots";
  let arguments = (ins Lithe_Array:$array);
  let results = (outs Lithe_Tensor:$result);
}

def Lithe_ArrayWriteOp : Lithe_ArrayOp<"write", [Lithe_KeepsOperands,
    Lithe_HandsOn]> {
  let summary = "The array with one slot set, grown to hold it if need be";
  let description = [{
    The result's element type may have `?` where the operand's has a size.
  }];
  let arguments = (ins Lithe_Array:$array, Lithe_Tensor:$index,
                       Lithe_Value:$value);
  let results = (outs Lithe_Array:$result);
}

def Lithe_ArrayEraseOp : Lithe_ArrayOp<"erase"> {
  let summary = "The array with one slot unwritten; its length stays";
  let arguments = (ins Lithe_Array:$array, Lithe_Tensor:$index);
  let results = (outs Lithe_Array:$result);
}

def Lithe_ArrayReadOp : Lithe_ArrayOp<"read", [
    Lithe_BindsIf<"getWhere().has_value()">]> {
  let summary = "The element in one slot; binds symbols for `?` dims";
  let description = [{
    A slot that is unwritten or past the end fails the call. Without `where` it
    gives zeros (or an empty array) instead, and the op binds no symbol.
  }];
  let arguments = (ins Lithe_Array:$array, Lithe_Tensor:$index,
                       OptionalAttr<StrAttr>:$where);
  let results = (outs Lithe_Value:$result);
}

def Lithe_ArrayAddOp : Lithe_ArrayOp<"add"> {
  let summary = "Adds slot by slot; an unwritten or missing slot adds nothing";
  let arguments = (ins Lithe_Array:$lhs, Lithe_Array:$rhs);
  let results = (outs Lithe_Array:$result);
}

def Lithe_ArrayFillOp : Lithe_ArrayOp<"fill"> {
  let summary = "`array` at the length of `like`, with zeros where only `like` "
                "is written";
  let arguments = (ins Lithe_Array:$array, Lithe_Array:$like);
  let results = (outs Lithe_Array:$result);
}

def Lithe_ArrayStackOp : Lithe_ArrayOp<"stack", [Lithe_Binds]> {
  let summary = "The elements along a new first axis";
  let description = [{
    An unwritten slot or unequal shapes fail the call. Binds symbols for the
    length and for `?` dims, which are 0 for an empty array.
  }];
  let arguments = (ins Lithe_Array:$array, StrAttr:$where);
  let results = (outs Lithe_Tensor:$result);
}

def Lithe_ArrayConcatOp : Lithe_ArrayOp<"concat", [Lithe_Binds]> {
  let summary = "The elements joined on their first axis, and their splits";
  let description = "Fails and binds symbols as `array_stack` does.";
  let arguments = (ins Lithe_Array:$array, StrAttr:$where);
  let results = (outs Lithe_Tensor:$values, Lithe_Tensor:$splits);
}

def Lithe_ArrayUnstackOp : Lithe_ArrayOp<"unstack", [Lithe_KeepsOperands]> {
  let summary = "An element for each index of the first axis";
  let arguments = (ins Lithe_Tensor:$input);
  let results = (outs Lithe_Array:$result);
}

def Lithe_ArraySplitOp : Lithe_ArrayOp<"split", [Lithe_KeepsOperands]> {
  let summary = "An element for each row of a ragged value";
  let arguments = (ins Lithe_Tensor:$values, Lithe_Tensor:$splits);
  let results = (outs Lithe_Array:$result);
}
