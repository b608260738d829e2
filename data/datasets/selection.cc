// The steps that choose whole elements.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

using internal::kEndless;
using internal::kUnknownSize;
using internal::MakeCursor;
using internal::MultiplyAdd;
using internal::NegativeCount;
using internal::Open;
using internal::Pulled;
using internal::Replay;
using internal::Stage;

absl::StatusOr<int64_t> Count(const Dataset& dataset) {
  if (dataset.size()) return *dataset.size();
  int64_t count = 0;
  LITHE_RETURN_IF_ERROR(dataset.ForEach([&](const Fields&) {
    ++count;
    return absl::OkStatus();
  }));
  return count;
}

}  // namespace

Dataset Dataset::Filter(std::function<bool(const Fields&)> keep) const {
  Stage stage = Stage::After(*this);
  if (!endless()) stage.size = kUnknownSize;
  stage.reorders |= stage.draws;
  stage.open = [input = *this, keep](uint64_t epoch, int64_t start) {
    auto next = [cursor = Open(input, epoch), keep]() -> Pulled {
      while (true) {
        LITHE_ASSIGN_OR_RETURN(auto element, cursor->Next());
        if (!element || keep(*element)) return element;
      }
    };
    return Replay(MakeCursor(std::move(next)), start);
  };
  return std::move(stage).Finish();
}

Dataset Dataset::Take(AnyInt count) const {
  if (count < 0) return NegativeCount("Take", count);
  Stage stage = Stage::After(*this);
  if (size()) stage.size = std::min(*size(), count.value());
  // An endless repeat of data of unknown size may turn out to be empty, but
  // that is reported as an error.
  if (endless()) stage.size = count;
  stage.open = [input = *this, count](uint64_t epoch, int64_t index) {
    return MakeCursor(
        [cursor = Open(input, epoch, index), count, index]() mutable -> Pulled {
          if (index++ >= count) return std::nullopt;
          return cursor->Next();
        });
  };
  stage.IndexRange(*this, 0, count);
  return std::move(stage).Finish();
}

Dataset Dataset::Skip(AnyInt count) const {
  if (count < 0) return NegativeCount("Skip", count);
  Stage stage = Stage::After(*this);
  if (stage.reorders && count > 0) {
    stage.status.Update(internal::Overlaps(
        "Skip",
        "use Split, which never overlaps, or Skip before Shuffle; to go on "
        "from a position, use a DatasetIterator"));
  }
  if (size()) stage.size = std::max<int64_t>(*size() - count, 0);
  stage.open = [input = *this, count](uint64_t epoch, int64_t start) {
    return Open(input, epoch, MultiplyAdd(start, 1, count));
  };
  stage.IndexRange(*this, count, internal::kNoLimit);
  return std::move(stage).Finish();
}

Dataset Dataset::Repeat(std::optional<int64_t> count) const {
  if (count && *count < 0) return NegativeCount("Repeat", *count);
  if (count == 0) return Take(0);
  Stage stage = Stage::After(*this);
  if (size() && count) stage.size = MultiplyAdd(*size(), *count, 0);
  if (!count) stage.size = kEndless;
  if (count != 1) {
    // Its parts share elements in any order, which is what it was asked for.
    stage.reorders = false;
    stage.repeats = true;
  }
  stage.open = [input = *this, count](uint64_t epoch, int64_t start) {
    // Whole passes are skipped unread when their size is known.
    const int64_t period = input.size().value_or(0);
    const int64_t first_pass = period > 0 ? start / period : 0;
    const int64_t offset = period > 0 ? start % period : 0;
    const uint64_t base = epoch * count.value_or(int64_t{1} << 32);
    auto next = [=, pass = first_pass,
                 cursor = Open(input, base + first_pass, offset),
                 empty = true]() mutable -> Pulled {
      while (!count || pass < *count) {
        LITHE_ASSIGN_OR_RETURN(auto element, cursor->Next());
        if (element) {
          empty = false;
          return element;
        }
        if (std::exchange(empty, true) && !count) {
          return absl::InvalidArgumentError(
              "Repeat: a dataset with no elements cannot repeat for ever");
        }
        cursor = Open(input, base + ++pass);
      }
      return std::nullopt;
    };
    return Replay(MakeCursor(std::move(next)), period > 0 ? 0 : start);
  };
  return std::move(stage).Finish();
}

std::pair<Dataset, Dataset> Dataset::Split(double fraction) const {
  absl::StatusOr<int64_t> count;
  if (!(fraction >= 0 && fraction <= 1)) {
    count = absl::InvalidArgumentError(absl::StrFormat(
        "Split needs a fraction from 0 to 1, not %g", fraction));
  } else if (endless()) {
    count = absl::InvalidArgumentError(
        "Split cannot divide an endless dataset; split before Repeat");
  } else if (stage_->repeats) {
    count = absl::InvalidArgumentError(
        "Split after Repeat would put copies of an element in both parts; "
        "split before Repeat");
  } else if (stage_->draws) {
    count = absl::InvalidArgumentError(
        "Split after MapRandom would give every epoch the random numbers of "
        "the first; split before MapRandom, or add Cache before Split if that "
        "is meant");
  } else {
    count = Count(*this);
  }
  if (!count.ok()) {
    const Dataset failed = Stage::Failed(count.status());
    return {failed, failed};
  }
  Stage stage = Stage::After(*this);
  stage.size = *count;
  stage.varies_by_epoch = stage.reorders = false;
  stage.open = [input = *this](uint64_t, int64_t start) {
    return Open(input, 0, start);
  };
  if (stage_->index) {
    stage.SetIndex([input = stage_](uint64_t) { return input->index(0); },
                   stage_->stored);
  }
  const Dataset fixed = std::move(stage).Finish();
  const int64_t leading = std::llround(fraction * static_cast<double>(*count));
  return {fixed.Take(leading), fixed.Skip(leading)};
}

}  // namespace lithe
