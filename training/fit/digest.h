// Checksums of data, which tell one run's from another's. They are saved in
// checkpoints, so they never change.

#ifndef LITHE_TRAINING_FIT_DIGEST_H_
#define LITHE_TRAINING_FIT_DIGEST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "lithe/value.h"

namespace lithe::internal {

// `digest`, continued over the types, shapes and elements of the named fields.
uint64_t AddToDigest(uint64_t digest, const Fields& batch,
                     const std::vector<std::string>& names);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_DIGEST_H_
