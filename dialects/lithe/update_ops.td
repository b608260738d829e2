include "dialects/lithe/base.td"

def Lithe_UpdateSliceOp : Lithe_Op<"update_slice", [Pure, Lithe_Lowered,
    Lithe_Linear, Lithe_UpdatesPart,
    Lithe_Verify<[{
      rules.Result(getBase().getType()) &&
      rules.SameElement(getUpdate(), getBase()) &&
      rules.Rank("update", getUpdate(), getType().Rank()) &&
      rules.Count("starts", getStarts().size(), getType().Rank())
    }]>]> {
  let summary = "result[starts + i] = update[i], and base elsewhere";
  let description = "Whoever emits it has checked that the slice is inside.";
  let arguments = (ins Lithe_Tensor:$base, Lithe_Tensor:$update,
                       Lithe_SizesAttr:$starts);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"$base `,` $update `at` $starts">.format;
}
