// Asks for memory a few lines at a time, between the products of the work that
// comes before its use. A transform does too little with each line to wait for
// it.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LOOKAHEAD_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LOOKAHEAD_H_

#include <algorithm>
#include <cstdint>

#include "runtime/convolutions/convolution.h"

namespace lithe::core::convolutions {

inline constexpr int64_t kLineBytes = 64;

class Lookahead {
 public:
  // These drop what there is no room for.
  void Add(const WeightBlock& weights, int64_t element_bytes);
  // For neighbours that are `side` pixels apart.
  void Add(const Patches& patches, int64_t side);

  void Add(const char* data, int64_t bytes) { Add({data, 1, 0, bytes}); }

  bool empty() const { return next_ == count_; }
  // Spreads what has been added over so many calls of Step.
  void Pace(int64_t steps) { step_lines_ = DivideUp(lines_, steps); }

  void Step() {
    for (int64_t left = step_lines_; left > 0 && next_ < count_;) {
      Rows& rows = list_[next_];
      const int64_t end = std::min(at_ + left * kLineBytes, rows.bytes);
      const char* row = rows.data;
      int64_t at = at_;
      for (; at < end; at += kLineBytes, --left) {
        __builtin_prefetch(row + at, /*rw=*/0, /*locality=*/2);
      }
      at_ = at < rows.bytes ? at : 0;
      if (at_ != 0) return;
      rows.data += rows.stride;
      if (--rows.count == 0) ++next_;
    }
  }

 private:
  struct Rows {
    const char* data;
    int64_t count;
    int64_t stride;
    int64_t bytes;
  };
  static constexpr int kCapacity = 32;

  void Add(Rows rows);

  Rows list_[kCapacity];
  int count_ = 0;
  int64_t lines_ = 0;
  int64_t step_lines_ = 0;
  // The next line is this far into the first row of that entry.
  int next_ = 0;
  int64_t at_ = 0;
};

}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LOOKAHEAD_H_
