// One step of a dataset's pipeline.

#ifndef LITHE_DATA_DATASETS_STAGE_H_
#define LITHE_DATA_DATASETS_STAGE_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "lithe/dataset.h"

namespace lithe::internal {

// An element, the end, or an error.
using Pulled = absl::StatusOr<std::optional<Fields>>;

// One pass over a stage. It is not used again after the end or an error.
class Cursor {
 public:
  virtual ~Cursor() = default;
  virtual Pulled Next() = 0;
};
using CursorPtr = std::unique_ptr<Cursor>;

// A cursor whose state is the captures of a lambda.
template <typename Function>
CursorPtr MakeCursor(Function next) {
  struct Wrapper : Cursor {
    explicit Wrapper(Function next) : next(std::move(next)) {}
    Pulled Next() override { return next(); }
    Function next;
  };
  return std::make_unique<Wrapper>(std::move(next));
}

// Starts `cursor` at element `start` by reading those before it.
CursorPtr Replay(CursorPtr cursor, int64_t start);

// The next element, with an exception from the user's code as an error.
Pulled GuardedNext(Cursor& cursor);

inline constexpr int64_t kUnknownSize = -1;
inline constexpr int64_t kEndless = -2;

class Stage {
 public:
  // A copy of the stage behind `input`, for a step to change parts of.
  static Stage After(const Dataset& input) { return *input.stage_; }
  static const Stage& Of(const Dataset& dataset) { return *dataset.stage_; }
  static Dataset Failed(absl::Status error);
  static Dataset Invalid(const std::string& message) {
    return Failed(absl::InvalidArgumentError(message));
  }

  // A stage with an error gives nothing else, whatever its other members say.
  Dataset Finish() &&;

  absl::Status status;
  int64_t size = kUnknownSize;
  bool varies_by_epoch = false;
  bool batched = false;
  std::function<absl::StatusOr<Signature>()> signature;
  // Does no work: errors come from the cursor. `start` may be past the end.
  std::function<CursorPtr(uint64_t epoch, int64_t start)> open;
};

inline CursorPtr Open(const Dataset& dataset, uint64_t epoch,
                      int64_t start = 0) {
  return Stage::Of(dataset).open(epoch, start);
}

// `a * b + c` for counts, which stays at the largest one past an overflow.
inline int64_t MultiplyAdd(int64_t a, int64_t b, int64_t c) {
  int64_t result;
  return __builtin_mul_overflow(a, b, &result) ||
                 __builtin_add_overflow(result, c, &result)
             ? std::numeric_limits<int64_t>::max()
             : result;
}

}  // namespace lithe::internal

#endif  // LITHE_DATA_DATASETS_STAGE_H_
