// Copies of a variable's matrices in the layout that products read fastest.
// They last until the variable is next assigned.

#ifndef LITHE_RUNTIME_VALUES_KEPT_COPIES_H_
#define LITHE_RUNTIME_VALUES_KEPT_COPIES_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace lithe::internal {

// Several threads may use one at once, while they share the variable's lock.
class KeptCopies {
 public:
  // A smaller matrix is in the cache, and is copied from there in no time.
  static constexpr int64_t kMinElements = 16 << 10;

  struct Source {
    const void* data;
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;
    const void* layout;  // Any address that stands for the copy's layout.

    bool operator==(const Source&) const = default;
  };

  ~KeptCopies() { Drop(); }

  // The copy of `source`, or null.
  const char* Find(const Source& source) const;

  // Counts uses that found no copy, and returns how many there have been.
  int64_t CountUses(int64_t uses) {
    return uses_.fetch_add(uses, std::memory_order_relaxed) + uses;
  }

  // Returns a new copy, whose `bytes` come from `fill`. It is null if there is
  // no memory to spare, or if the sources would have more elements together
  // than the variable's `size`.
  const char* Keep(const Source& source, int64_t size, int64_t bytes,
                   absl::FunctionRef<void(char*)> fill);

  // Needs the variable's exclusive lock.
  void Drop() {
    if (uses_.load(std::memory_order_relaxed) != 0) DropAll();
  }

  // Of all variables.
  static int64_t TotalBytes();

 private:
  struct Copy;

  void DropAll();

  std::atomic<Copy*> first_ = nullptr;
  std::atomic<int64_t> uses_ = 0;
  std::atomic<int64_t> elements_ = 0;
};

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_VALUES_KEPT_COPIES_H_
