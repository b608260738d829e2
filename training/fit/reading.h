#ifndef LITHE_TRAINING_FIT_READING_H_
#define LITHE_TRAINING_FIT_READING_H_

#include <cstdint>
#include <string>
#include <vector>

#include "training/fit/batches.h"

namespace lithe::internal {

// The digest of some consecutive batches, and how to read them again.
struct Reading {
  // A damaged or empty text gives a reading of no batches.
  static Reading Parse(const std::string& text);
  std::string ToString() const;

  void Add(const Fields& batch, const std::vector<std::string>& names);
  // The reading of the same place in `batches`.
  absl::StatusOr<Reading> Repeat(const Dataset& batches,
                                 const std::vector<std::string>& names) const;

  Order order = {};
  int64_t pass = 0;
  int64_t first = 0;
  int64_t count = 0;
  // 1 if the batches are all those of the pass, else 0.
  int64_t is_whole = 0;
  uint64_t digest = 0;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_READING_H_
