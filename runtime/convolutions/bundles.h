// Groups that are narrower than a vector, as in ResNeXt, side by side in one.
// A *bundle* is a group whose weights are zero off their diagonal blocks. Only
// an algorithm that notices what zero times infinity spoils may use it.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_BUNDLES_H_
#define LITHE_RUNTIME_CONVOLUTIONS_BUNDLES_H_

#include <cstdint>

#include "runtime/convolutions/convolution.h"

namespace lithe::core::convolutions {

// It does nothing to a convolution whose groups are wide.
class Bundles {
 public:
  explicit Bundles(const Convolution& convolution);

  // Its weights are valid between Open and Close.
  const Convolution& convolution() const { return bundled_; }

  // Takes memory, and fills it if the weights are an operand. May fail.
  void Open(Context* context, bool reads_weights);
  // Hands the weights on if they are the result, and releases the memory.
  void Close(Context* context, bool writes_weights);

 private:
  void Copy(bool inwards) const;

  const Convolution& original_;
  Convolution bundled_;
  // The groups in each.
  int64_t size_ = 1;
};

}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_BUNDLES_H_
