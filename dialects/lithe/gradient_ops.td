include "dialects/lithe/control_ops.td"

// Autodiff expands the requests, then removes every op of this file except
// `barrier`.

def Lithe_GradientOp : Lithe_Op<"gradient", [Pure, AttrSizedOperandSegments,
    Lithe_Expanded, Lithe_Opaque, Lithe_PerProcess]> {
  let summary = "Requests the gradient of the sum of outputs times cotangents";
  let description = [{
    There is a result for each of `sources`, then for each of `variables`: zeros
    if it is unconnected. A source is any earlier value in scope. A variable's
    gradient sums over the reads that the outputs depend on; threading turns
    variables into sources. Inside a loop, the trip's state is a constant.
  }];
  let arguments = (ins Variadic<Lithe_Value>:$outputs,
                       Variadic<Lithe_Value>:$cotangents,
                       Variadic<Lithe_Value>:$sources,
                       DenseI64ArrayAttr:$variables);
  let results = (outs Variadic<Lithe_Value>:$results);
  let assemblyFormat = Typed<[{
    `of` `(` $outputs `)` `times` `(` $cotangents `)` `for` `(` $sources `)`
    $variables }]>.format;
}

def Lithe_StopGradientOp : Lithe_Op<"stop_gradient", [Pure,
    SameOperandsAndResultType, Lithe_Expanded, Lithe_Opaque, Lithe_Marker]> {
  let summary = "Its input, as a constant to every gradient";
  let arguments = (ins Lithe_Value:$input);
  let results = (outs Lithe_Value:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Lithe_TapOp : Lithe_Op<"tap", [Pure, SameOperandsAndResultType,
    Lithe_Expanded, Lithe_Opaque, Lithe_Marker, Lithe_Movable]> {
  let summary = "The value of `input`, whose gradient goes to `anchor` instead";
  let arguments = (ins Lithe_Tensor:$input, Lithe_Tensor:$anchor);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` qualified(type($result))";
}

def Lithe_CustomGradientOp : Lithe_Op<"custom_gradient", [Pure,
    AttrSizedOperandSegments, Lithe_Expanded, Lithe_Opaque,
    Lithe_BindsOnEntry<"{}">, Lithe_Chooses]> {
  let summary = "Returns `outputs`, with the region as their gradient rule";
  let description = [{
    The region takes a cotangent for each output, and yields one for each input.
    It runs only in a backward pass. No gradient flows into `outputs` from here.
  }];
  let arguments = (ins Variadic<Lithe_Tensor>:$inputs,
                       Variadic<Lithe_Tensor>:$outputs);
  let results = (outs Variadic<Lithe_Tensor>:$results);
  let regions = (region SizedRegion<1>:$backward);
  let assemblyFormat =
      Typed<"`(` $inputs `)` `to` `(` $outputs `)` $backward">.format;
}

def Lithe_RecomputeOp : Lithe_RegionOp<"recompute", [Lithe_Expanded,
    Lithe_Branch, Lithe_Binds]> {
  let summary = "Runs its region; a backward pass runs it again";
  let description = "Results bind symbols as those of `cond` do.";
  let results = (outs Variadic<Lithe_Value>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = Typed<"$body">.format;
}

def Lithe_BarrierOp : Lithe_Op<"barrier", [Pure, Lithe_Hosted, Lithe_Opaque,
    Lithe_HandsOn]> {
  let summary = "Returns its inputs, opaquely and only once all are computed";
  let description = [{
    It keeps recomputed work apart from the original, and after the cotangents.
  }];
  let arguments = (ins Variadic<Lithe_Value>:$inputs);
  let results = (outs Variadic<Lithe_Value>:$results);
  let assemblyFormat = Typed<"$inputs">.format;
}
