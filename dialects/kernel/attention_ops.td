// Part of ops.td: attention, block by block.

def Kernel_AttendOp : Kernel_Op<"attend", [Pure,
    Lithe_Routine<"attention">]> {
  let summary = "One direction of an attention, on strided operands";
  let description = [{
    runtime/attention/arguments.h says what the operands, the results and the
    `settings` are. Each of `programs` is empty, or becomes a function that the
    routine calls on blocks of scores. `cycles` is the rough cost of the whole.
    The last two attributes are those of lithe.attention. An operand that they
    round may be bf16 already.
  }];
  let arguments = (ins Variadic<Lithe_Tensor>:$inputs, Lithe_SizesAttr:$settings,
                       ArrayAttr:$programs, Lithe_SizeAttr:$cycles,
                       UnitAttr:$backward, UnitAttr:$rounds_scores,
                       UnitAttr:$rounds_values);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let assemblyFormat = Typed<"$inputs $settings `cycles` $cycles">.format;
}
