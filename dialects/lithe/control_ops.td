include "dialects/lithe/base.td"

// Regions have one block, and may use any value or symbol in scope. Where the
// type of a result or block argument binds a symbol, the values that flow into
// it may have any size on that axis; all other dims are equal.

class Lithe_RegionOp<string mnemonic, list<Trait> traits = []>
    : Lithe_Op<mnemonic, !listconcat(traits, [RecursiveMemoryEffects])>;

def Lithe_YieldOp : Op<Lithe_Dialect, "yield", [Pure, Terminator, Lithe_Hosted,
    Lithe_NoGradient, Lithe_HandsOn]> {
  let summary = "Ends a region";
  let arguments = (ins Variadic<Lithe_Value>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Lithe_CondOp : Lithe_RegionOp<"cond", [Lithe_Hosted, Lithe_Branch,
    Lithe_Binds]> {
  let summary = "Runs one of two regions, chosen by an i1 scalar";
  let arguments = (ins Lithe_Tensor:$condition);
  let results = (outs Variadic<Lithe_Value>:$results);
  let regions = (region SizedRegion<1>:$then_region,
                        SizedRegion<1>:$else_region);
  let assemblyFormat =
      Typed<"$condition $then_region `else` $else_region">.format;
}

def Lithe_WhileOp : Lithe_RegionOp<"while", [Lithe_Hosted, Lithe_Loop,
    Lithe_Binds]> {
  let summary = "Repeats its body while an i1 scalar is true";
  let description = [{
    `condition` decides on the first trip. The body takes the state, and yields
    the condition for the next trip, then the next state.
  }];
  let arguments = (ins Lithe_Tensor:$condition, Variadic<Lithe_Value>:$inits);
  let results = (outs Variadic<Lithe_Value>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = Typed<"$condition `state` `(` $inits `)` $body">.format;
}

def Lithe_ScanOp : Lithe_RegionOp<"scan", [AttrSizedOperandSegments,
    Lithe_Hosted, Lithe_Loop, Lithe_BindsOnEntry<"Shape(getSegments())">]> {
  let summary = "A counted loop over consecutive blocks of rows";
  let description = [{
    The body takes the state, then a block of rows of each sequence. It yields
    the next state, then a block of rows of each output. The results are the
    last state, then the outputs. `reverse` runs the last trip first; blocks
    keep their places.

    `segments` names one symbol for each of `splits` (each `[trips + 1]`). On
    trip `t` it is bound to `splits[t + 1] - splits[t]`. The first dim of a
    block is either such a symbol, for rows `splits[t]:splits[t + 1]`, or a
    size `r` from outside the loop, for rows `t * r:(t + 1) * r` of `trips * r`.
    Its other dims come from outside the loop.

    State has the type of its initial value, with one exception: where the first
    dim of the block argument is a segment symbol, the trip sees and replaces
    only that many leading rows, and the others keep their values. The op's
    results bind no symbol. With no state, trips may run in parallel.

    `map` changes no result. It asks for the trips to be batched, and promises
    that every trip sees the whole state.
  }];
  let arguments = (ins Variadic<Lithe_Value>:$inits,
                       Variadic<Lithe_Tensor>:$sequences,
                       Variadic<Lithe_Tensor>:$splits, Lithe_SizeAttr:$trips,
                       Lithe_SizesAttr:$segments, UnitAttr:$reverse,
                       UnitAttr:$map);
  let results = (outs Variadic<Lithe_Value>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = Typed<[{
    `trips` $trips `state` `(` $inits `)` `sequences` `(` $sequences `)`
    `splits` `(` $splits `)` $segments $body }]>.format;
}

def Lithe_RaggedScanOp : Lithe_RegionOp<"ragged_scan", [
    AttrSizedOperandSegments, Lithe_Expanded, Lithe_Loop,
    Lithe_BindsOnEntry<"{getActive()}">]> {
  let summary = "Steps along all rows of ragged sequences at once";
  let description = [{
    `sequences` and outputs are flat values `[total, ...]` divided by `splits`.
    On each step the body sees the rows that are long enough, in no stated
    order, and `active` is the symbol for their number. It takes the state, then
    one element of each of those rows, `[active, ...]`, for each sequence. It
    yields the next state, then the outputs.

    State whose block argument is `[active, ...]` belongs to the rows, and is
    `[rows, ...]` outside; a row's result is its state after its own last step.
    Other state is shared. With `reverse` each row starts at its own end.
  }];
  let arguments = (ins Variadic<Lithe_Value>:$inits,
                       Variadic<Lithe_Tensor>:$sequences, Lithe_Tensor:$splits,
                       Lithe_SizeAttr:$active, UnitAttr:$reverse);
  let results = (outs Variadic<Lithe_Value>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = Typed<[{
    `state` `(` $inits `)` `sequences` `(` $sequences `)`
    `splits` `(` $splits `)` $active $body }]>.format;
}
