// Batches for differentially private training.

#ifndef LITHE_POISSON_BATCHES_H_
#define LITHE_POISSON_BATCHES_H_

#include <cstdint>
#include <optional>

#include "lithe/any_int.h"
#include "lithe/dataset.h"

namespace lithe {

struct PoissonOptions {
  // For tests: the batches then repeat, and are no secret.
  std::optional<uint64_t> seed = {};
  // The number of examples that an accountant assumes. Another is an error.
  std::optional<int64_t> example_count = {};
};

// Each batch has each of the `examples` by a chance of its own, so that it has
// `batch_size` of them on average, and may be empty. An epoch has as many
// batches as Batch would give, and they are joined as by RaggedBatch.
//
// The choices come from the system's entropy: no pass is like another, even
// over the same epoch.
Dataset PoissonBatches(const Dataset& examples, AnyInt batch_size,
                       const PoissonOptions& options = {});

}  // namespace lithe

#endif  // LITHE_POISSON_BATCHES_H_
