// The steps that hold elements back: Shuffle and Cache.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

using internal::Draw;
using internal::Elements;
using internal::Pulled;
using internal::Stage;

absl::StatusOr<Elements> HoldEpoch(const Dataset& input, uint64_t epoch) {
  return internal::Hold(*internal::Open(input, epoch));
}

// Each draw swaps the chosen element with the last one held, whose place the
// next from the input then takes. Saved positions rely on this very order.
internal::CursorPtr ShuffleStream(internal::CursorPtr cursor,
                                  ShuffleOptions options, uint64_t epoch) {
  return internal::MakeCursor([cursor = std::move(cursor), options, epoch,
                               held = std::vector<Fields>(),
                               draws = uint64_t{0}]() mutable -> Pulled {
    while (cursor && std::ssize(held) < options.buffer) {
      LITHE_ASSIGN_OR_RETURN(auto element, cursor->Next());
      if (element) {
        held.push_back(*std::move(element));
      } else {
        cursor.reset();
      }
    }
    if (held.empty()) return std::nullopt;
    std::swap(held[Draw(options.seed, epoch, draws++) % held.size()],
              held.back());
    Fields element = std::move(held.back());
    held.pop_back();
    return element;
  });
}

// The order in which ShuffleStream would give `size` elements.
std::vector<int64_t> Order(int64_t size, ShuffleOptions options,
                           uint64_t epoch) {
  int64_t held =
      options.buffer == 0 ? size : std::min(size, options.buffer.value());
  // The buffer is the first `held` places. What is drawn fills the rest from
  // the back, and then the places that the buffer gives up.
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.begin() + held, 0);
  for (int64_t drawn = 0; drawn < size; ++drawn) {
    std::swap(order[Draw(options.seed, epoch, drawn) % held], order[held - 1]);
    if (held + drawn < size) {
      order[size - 1 - drawn] = std::exchange(order[held - 1], held + drawn);
    } else {
      --held;
    }
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace

Dataset Dataset::Shuffle(ShuffleOptions options) const {
  if (options.buffer < 0) {
    return internal::NegativeCount("Shuffle", options.buffer);
  }
  if (options.buffer == 0 && endless()) {
    return Stage::Invalid(
        "Shuffle cannot hold all of an endless dataset; shuffle before Repeat, "
        "or set a buffer");
  }
  Stage stage = Stage::After(*this);
  stage.varies_by_epoch = true;
  // No position of an endless dataset is meant to hold a certain element.
  stage.reorders = !endless();
  const bool holds_all = size() && options.buffer >= *size();
  absl::StrAppend(&stage.shuffles, options.seed.value(), " ",
                  holds_all ? 0 : options.buffer.value(), ";");
  if (options.buffer > 0 && !stage_->index) {
    stage.open = [input = *this, options](uint64_t epoch, int64_t start) {
      return internal::Replay(
          ShuffleStream(internal::Open(input, epoch), options, epoch), start);
    };
    return std::move(stage).Finish();
  }
  stage.SetIndex(
      [input = *this, options](uint64_t epoch) -> absl::StatusOr<Elements> {
        const Stage::Index& index = Stage::Of(input).index;
        LITHE_ASSIGN_OR_RETURN(const Elements all,
                               index ? index(epoch) : HoldEpoch(input, epoch));
        const auto order = std::make_shared<const std::vector<int64_t>>(
            Order(all.size, options, epoch));
        return internal::Choose(all, all.size,
                                [order](int64_t i) { return (*order)[i]; });
      },
      stage_->stored || !stage_->index);
  return std::move(stage).Finish();
}

Dataset Dataset::Cache() const {
  if (endless()) {
    return Stage::Invalid(
        "Cache cannot hold a dataset that repeats for ever; cache before "
        "Repeat, or use Take");
  }
  const auto load = internal::Lazy<Elements>([input = *this] {
    const Stage& source = Stage::Of(input);
    return source.stored ? source.index(0) : HoldEpoch(input, 0);
  });
  Stage stage = Stage::After(*this);
  stage.varies_by_epoch = stage.reorders = stage.draws = false;
  stage.SetIndex([load](uint64_t) { return load(); }, /*is_stored=*/true);
  return std::move(stage).Finish();
}

}  // namespace lithe
