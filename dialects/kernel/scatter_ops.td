// Part of ops.td: what a scatter needs before it runs.

def Kernel_SortIndicesOp : Kernel_Op<"sort_indices", [Pure,
    Lithe_Routine<"sort_indices">]> {
  let summary = "A scatter's indices in rising order, and where each came from";
  let description = [{
    `sorted[i]` is `indices[order[i]]`, and both are i64 vectors. The sort is
    stable, and compares as unsigned. Its cost follows the number of indices.
  }];
  let arguments = (ins Lithe_Tensor:$indices);
  let results = (outs Lithe_Tensor:$sorted, Lithe_Tensor:$order);
  let assemblyFormat = Typed<"$indices">.format;
}
