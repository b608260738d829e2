// PyTorch's weights in Lithe's layouts.

#ifndef LITHE_TRAINING_PYTORCH_LAYOUTS_H_
#define LITHE_TRAINING_PYTORCH_LAYOUTS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe::internal {

// PyTorch's [out, in, window...] as [window..., in, out]; a matrix is simply
// transposed.
Tensor ToKerasLayout(const Tensor& weight);

// The given thirds of the first axis, joined.
absl::StatusOr<Tensor> Thirds(const Tensor& tensor, std::vector<int> thirds);

// The weight that PyTorch's weight_norm makes. `gain` is a scalar, or has a dim
// of 1 on all axes but one.
absl::StatusOr<Tensor> WithLengths(const Tensor& direction, const Tensor& gain);

// bias + weight @ earlier: one bias for two layers, of which the second has the
// `weight` [out, in, 1...]. `bias` may be null.
absl::StatusOr<Tensor> JoinBiases(const Tensor& earlier, const Tensor& weight,
                                  const Tensor* bias);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_PYTORCH_LAYOUTS_H_
