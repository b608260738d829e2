// One tensor in NumPy's .npy format.

#ifndef LITHE_NPY_H_
#define LITHE_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe {

// Takes either byte order, and C or Fortran order. Types that Lithe lacks are
// widened as in ReadSafetensors. Pickled objects are refused.
absl::StatusOr<Tensor> ReadNpy(const std::string& path);
absl::StatusOr<Tensor> ParseNpy(std::string_view bytes);

// Replaces `path` atomically. NumPy has no bfloat16, so that becomes float32.
absl::Status WriteNpy(const std::string& path, const Tensor& tensor);
std::string SerializeNpy(const Tensor& tensor);

}  // namespace lithe

#endif  // LITHE_NPY_H_
