include "dialects/lithe/base.td"

def Lithe_AddNoiseOp : Lithe_Op<"add_noise", [MemoryEffects<[MemWrite]>,
    Lithe_Opaque, Lithe_PerProcess, Lithe_Routine<"add_noise">,
    Lithe_Verify<[{
      rules.Result(getInput().getType()) &&
      rules.Require(getType().IsFloat(), "takes floats") &&
      rules.Rank("stddev", getStddev(), 0) &&
      rules.Require(TypeOf(getStddev()).getElement().isF64(),
                    "stddev must be f64") &&
      (!getKey() || (rules.Integers("key", getKey(), 32, 1) &&
                     rules.Require(ShapeOf(getKey())[0] == 8,
                                   "the key has 8 elements")))
    }]>]> {
  let summary = "Adds Gaussian noise from a cryptographic generator";
  let description = [{
    The sum is taken in f64 and rounded once. The noise is a function of the key
    and the position, by ChaCha20. Without `key`, each run of the op takes a new
    one from the system, so a backward pass cannot repeat it.
  }];
  let arguments = (ins Lithe_Tensor:$input, Lithe_Tensor:$stddev,
                       Optional<Lithe_Tensor>:$key);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$input `,` $stddev (`key` $key^)?">.format;
}
