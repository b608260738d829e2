include "dialects/lithe/base.td"

// A *spectrum* of n floats is `[floordiv(n, 2) + 1, 2]`: the real and the
// imaginary part of the sum of x[t] exp(-2πi k t / n), for each k.

class Lithe_SignalOp<string mnemonic, list<Trait> traits = []>
    : Lithe_Op<mnemonic, !listconcat(
          [Pure, Lithe_Costly, Lithe_Routine<mnemonic>], traits)> {
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"operands">.format;
}

def Lithe_RfftOp : Lithe_SignalOp<"rfft", [Lithe_Linear, Lithe_Movable,
    Lithe_KeepsApartIf<"axis < getType().Rank() - 2">]> {
  let summary = "The spectrum of the last axis";
  let arguments = (ins Lithe_Tensor:$input);
}

def Lithe_RfftAdjointOp : Lithe_SignalOp<"rfft_adjoint", [Lithe_Linear,
    Lithe_KeepsApartIf<"axis < getType().Rank() - 1">]> {
  let summary = "The transpose of rfft as a linear map";
  let arguments = (ins Lithe_Tensor:$input);
}

// Frame f of a vector is the elements from starts[f] on, as many as the vector
// `window` has. `starts` is an i64 vector. Whoever emits one of these has
// checked that every frame is inside the vector.

def Lithe_FrameSpectraOp : Lithe_SignalOp<"frame_spectra"> {
  let summary = "The spectrum of each frame of `signal` times `window`";
  let arguments = (ins Lithe_Tensor:$signal, Lithe_Tensor:$starts,
                       Lithe_Tensor:$window);
}

def Lithe_OverlapAddOp : Lithe_SignalOp<"overlap_add"> {
  let summary = "Zeros, with each row of `frames` times `window` added to a frame";
  let arguments = (ins Lithe_Tensor:$frames, Lithe_Tensor:$starts,
                       Lithe_Tensor:$window);
}
