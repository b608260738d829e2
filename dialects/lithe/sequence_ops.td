include "dialects/lithe/base.td"

def Lithe_CtcBeamSearchOp : Lithe_Op<"ctc_beam_search", [Pure, Lithe_NoGradient,
    Lithe_Costly, Lithe_Routine<"ctc_beam_search", "getBlank(), getWidth()">,
    Lithe_Verify<[{
      rules.Rank("frames", getFrames(), 2) && rules.Splits(getSplits()) &&
      rules.Require(TypeOf(getFrames()).getElement().isF64(), "takes f64") &&
      rules.Require(static_cast<int64_t>(getWidth()) > 0, "needs a width") &&
      rules.Integers("labels", getLabels(), 64, 1) &&
      rules.Integers("lengths", getLengths(), 64, 2) &&
      rules.Type("scores", getScores().getType(),
                 TypeOf(getFrames()).WithShape(ShapeOf(getLengths()))) &&
      rules.MayEqual("the number of rows", ShapeOf(getLengths())[0] + 1,
                     ShapeOf(getSplits())[0]) &&
      rules.MayEqual("the number of labels", ShapeOf(getLabels())[0],
                     ShapeOf(getFrames())[0] * ShapeOf(getLengths())[1])
    }]>]> {
  let summary = "The likeliest label sequences of each row of CTC frames";
  let description = [{
    `frames` are log probabilities `[total, classes]`, which `splits` divides into
    rows. Whoever emits the op has checked that `blank` is a class; a negative one
    counts from the end. After each frame, the `width` likeliest prefixes of a row
    are kept. Among equals, those that did not grow come first, then the order of
    their beams and labels decides.

    `lengths` and `scores` are `[rows, paths]`, likeliest first. A missing path is
    empty and scores -inf, and a row with NaN or +inf has empty paths of NaN.
    `labels` is `[total * paths]`: a row's paths follow each other from `paths`
    times its split on, and -1 fills the rest.
  }];
  let arguments = (ins Lithe_Tensor:$frames, Lithe_Tensor:$splits,
                       I64Attr:$blank, I64Attr:$width);
  let results = (outs Lithe_Tensor:$labels, Lithe_Tensor:$lengths,
                      Lithe_Tensor:$scores);
  let assemblyFormat = Typed<"$frames `within` $splits">.format;
}
