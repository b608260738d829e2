// One step of a dataset's pipeline.

#ifndef LITHE_DATA_DATASETS_STAGE_H_
#define LITHE_DATA_DATASETS_STAGE_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "data/datasets/elements.h"
#include "lithe/dataset.h"
#include "runtime/system/fork.h"

namespace lithe::internal {

// An element, the end, or an error.
using Pulled = absl::StatusOr<std::optional<Fields>>;

// One pass over a stage. It is not used again after the end or an error. An
// element shares no memory with another or with the source, so whoever gets it
// may change it.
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
inline constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

class Stage {
 public:
  using Index = std::function<absl::StatusOr<Elements>(uint64_t epoch)>;

  // A copy of the stage behind `input`, with no index, for a step to change
  // parts of.
  static Stage After(const Dataset& input);
  static const Stage& Of(const Dataset& dataset) { return *dataset.stage_; }
  static Dataset Failed(absl::Status error);
  static Dataset Invalid(const std::string& message) {
    return Failed(absl::InvalidArgumentError(message));
  }

  // Sets `index` and `stored`, and an `open` that reads by them.
  void SetIndex(Index elements, bool is_stored);
  // If `input` has an index, sets one of at most `count` of its elements, from
  // the one at `first` and `step` apart.
  void IndexRange(const Dataset& input, int64_t first, int64_t count,
                  int64_t step = 1);

  // A stage with an error gives nothing else, whatever its other members say.
  Dataset Finish() &&;

  absl::Status status;
  int64_t size = kUnknownSize;
  bool varies_by_epoch = false;
  // Two ways in which it may: a position holds another element in each epoch,
  // and an element has other random numbers.
  bool reorders = false;
  bool draws = false;
  // An element comes more than once in an epoch.
  bool repeats = false;
  // The options of each shuffle so far. Equal ones move data of one size alike.
  std::string shuffles = {};
  // The size that the pipeline began with, or kEndless once it has no end.
  std::optional<int64_t> source_size = {};
  bool batched = false;
  std::function<absl::StatusOr<Signature>()> signature;
  // Does no work: errors come from the cursor. `start` may be past the end.
  std::function<CursorPtr(uint64_t epoch, int64_t start)> open;
  // Null if the elements can only be read in order.
  Index index;
  // The index reads from memory, so reading an element again costs little.
  bool stored = false;
};

Dataset NegativeCount(const char* step, int64_t count);
// The error for a step that takes its part by position after a shuffle.
absl::Status Overlaps(const char* step, const char* advice);

// A random number that depends on its arguments alone.
uint64_t Draw(uint64_t seed, uint64_t epoch, uint64_t index);

// Runs `compute` on first use, and again only if it failed.
template <typename T>
std::function<absl::StatusOr<T>()> Lazy(
    std::function<absl::StatusOr<T>()> compute) {
  struct Memo {
    core::LongMutex mutex;
    absl::StatusOr<T> value;
  };
  return [compute = std::move(compute), memo = std::make_shared<Memo>()] {
    const std::lock_guard lock(memo->mutex);
    if (!memo->value.ok()) {
      absl::StatusOr<T> value = compute();
      const core::ForkGuard whole;
      memo->value = std::move(value);
    }
    return memo->value;
  };
}

inline CursorPtr Open(const Dataset& dataset, uint64_t epoch,
                      int64_t start = 0) {
  return Stage::Of(dataset).open(epoch, start);
}

// `a * b + c` for counts, which stays at the largest one past an overflow.
inline int64_t MultiplyAdd(int64_t a, int64_t b, int64_t c) {
  int64_t result;
  return __builtin_mul_overflow(a, b, &result) ||
                 __builtin_add_overflow(result, c, &result)
             ? kNoLimit
             : result;
}

}  // namespace lithe::internal

#endif  // LITHE_DATA_DATASETS_STAGE_H_
