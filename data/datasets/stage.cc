#include "data/datasets/stage.h"

#include <algorithm>
#include <exception>

#include "absl/strings/str_format.h"
#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

// SplitMix64's finaliser. The standard library's distributions differ between
// vendors, and a saved position must mean the same order everywhere.
uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace

uint64_t Draw(uint64_t seed, uint64_t epoch, uint64_t index) {
  return Mix(Mix(Mix(seed) ^ epoch) ^ index);
}

Dataset NegativeCount(const char* step, int64_t count) {
  return Stage::Invalid(
      absl::StrFormat("%s needs a count of 0 or more, not %d", step, count));
}

absl::Status Overlaps(const char* step, const char* advice) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s after Shuffle, or after a Filter of random values, would give other "
      "elements in each epoch, so its part would overlap the rest; %s",
      step, advice));
}

CursorPtr Replay(CursorPtr cursor, int64_t start) {
  if (start == 0) return cursor;
  return MakeCursor([cursor = std::move(cursor), start]() mutable -> Pulled {
    for (; start > 0; --start) {
      LITHE_ASSIGN_OR_RETURN(const auto skipped, cursor->Next());
      if (!skipped) return std::nullopt;
    }
    return cursor->Next();
  });
}

Pulled GuardedNext(Cursor& cursor) {
  try {
    return cursor.Next();
  } catch (const std::exception& exception) {
    return absl::UnknownError(
        std::string("a dataset's function threw an exception: ") +
        exception.what());
  }
}

Stage Stage::After(const Dataset& input) {
  Stage stage = *input.stage_;
  stage.index = nullptr;
  stage.stored = false;
  return stage;
}

void Stage::SetIndex(Index elements, bool is_stored) {
  index = std::move(elements);
  stored = is_stored;
  open = [index = index](uint64_t epoch, int64_t next) {
    return MakeCursor(
        [index, epoch, next, all = Elements()]() mutable -> Pulled {
          if (!all.get) {
            LITHE_ASSIGN_OR_RETURN(all, index(epoch));
          }
          if (next >= all.size) return std::nullopt;
          return all.get(next++);
        });
  };
}

void Stage::IndexRange(const Dataset& input, int64_t first, int64_t count,
                       int64_t step) {
  if (!Of(input).index) return;
  SetIndex(
      [=](uint64_t epoch) -> absl::StatusOr<Elements> {
        LITHE_ASSIGN_OR_RETURN(const Elements all, Of(input).index(epoch));
        const int64_t there =
            all.size > first ? (all.size - first - 1) / step + 1 : 0;
        return Choose(all, std::min(count, there),
                      [=](int64_t i) { return first + i * step; });
      },
      Of(input).stored);
}

Dataset Stage::Failed(absl::Status error) {
  return Stage{.status = std::move(error)}.Finish();
}

Dataset Stage::Finish() && {
  if (!source_size || size == kEndless) source_size = size;
  if (!status.ok()) {
    size = kUnknownSize;
    index = nullptr;
    stored = false;
    signature = [error = status] { return error; };
    open = [error = status](uint64_t, int64_t) {
      return MakeCursor([error] { return error; });
    };
  }
  return Dataset(std::make_shared<const Stage>(std::move(*this)));
}

}  // namespace lithe::internal
