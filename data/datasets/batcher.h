// What the ways to batch share.

#ifndef LITHE_DATA_DATASETS_BATCHER_H_
#define LITHE_DATA_DATASETS_BATCHER_H_

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "data/datasets/signatures.h"
#include "lithe/dataset.h"

namespace lithe::internal {

// One way to batch, which deals with a field at a time.
struct Batcher {
  bool drop_remainder = false;
  // Fields whose first dim is taken to be unknown.
  std::vector<std::string> sequences;
  // Refuses options that do not suit the elements. May be null.
  std::function<absl::Status(const Signature& elements)> check;
  std::function<void(const Spec& field, Dim batch, Signature& result)> describe;
  std::function<absl::Status(const Spec& field, const std::vector<Fields>& rows,
                             Fields& result)>
      join;
  // Whether the rows of a ragged tensor join into such a tensor again.
  bool keeps_ragged = false;
};

inline bool Varies(const Spec& spec) {
  return !std::all_of(spec.dims().begin(), spec.dims().end(),
                      std::mem_fn(&Dim::is_static));
}

inline bool IsSequence(const Spec& spec) {
  return spec.rank() > 0 && !spec.dims()[0].is_static();
}

// The spec of a stack, with `change` applied to each dim that is not static.
template <typename Change>
Spec Stacked(const Spec& spec, const Dim& first, Change change) {
  std::vector<Dim> dims = {first};
  for (const Dim& dim : spec.dims()) {
    const Dim inner = dim.name() == internal::kBatchDim ? Dim(None) : dim;
    dims.push_back(dim.is_static() ? dim : change(inner));
  }
  return WithDims(spec, std::move(dims));
}

inline constexpr char kInferredAdvice[] =
    "the signature fixes its shape, so give Map a signature, or list the field "
    "in `sequences`";

// Stacks a field into `result`. `advice` ends the error if its shape varies.
absl::Status JoinDense(const Spec& spec, const std::vector<Fields>& rows,
                       const char* advice, Fields& result);

Dataset Batched(const Dataset& input, int64_t size, Batcher batcher);

}  // namespace lithe::internal

#endif  // LITHE_DATA_DATASETS_BATCHER_H_
