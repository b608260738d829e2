// Batches that take each example by a chance of its own.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "data/datasets/rows.h"
#include "data/datasets/stage.h"
#include "lithe/poisson_batches.h"
#include "lithe/status_macros.h"
#include "runtime/system/entropy.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::Pulled;
using internal::Stage;

// Draws the gaps between the chosen positions, so the cost follows the batch.
absl::StatusOr<std::vector<int64_t>> Choose(int64_t count, double chance,
                                            std::optional<uint64_t> seed) {
  constexpr int kDrawsAtATime = 32;
  uint64_t draws[kDrawsAtATime];
  std::vector<int64_t> chosen;
  for (int64_t next = 0;;) {
    const size_t slot = chosen.size() % kDrawsAtATime;
    if (seed) {
      draws[slot] = internal::Draw(*seed, 0, chosen.size());
    } else if (slot == 0 && !core::ReadEntropy(draws, sizeof(draws))) {
      return core::NoEntropy();
    }
    const double unit = static_cast<double>((draws[slot] >> 11) + 1) * 0x1p-53;
    const double gap = std::floor(std::log(unit) / std::log1p(-chance));
    if (gap >= static_cast<double>(count - next)) return chosen;
    next = chosen.emplace_back(next + static_cast<int64_t>(gap)) + 1;
  }
}

// `all` are the elements of `examples`.
Pulled Join(const Dataset& examples, const Elements& all,
            std::vector<int64_t> positions) {
  // An empty batch takes its shapes from one that is not.
  const auto rows = std::ssize(positions);
  if (rows == 0) positions = {0};
  const auto count = std::ssize(positions);
  const auto shared = std::make_shared<std::vector<int64_t>>(positions);
  Stage stage = Stage::After(examples);
  stage.size = count;
  stage.SetIndex(
      [=](uint64_t) {
        return internal::Choose(all, count,
                                [shared](int64_t i) { return (*shared)[i]; });
      },
      /*is_stored=*/false);
  const Dataset one = std::move(stage).Finish().RaggedBatch(count);
  LITHE_ASSIGN_OR_RETURN(auto batch, internal::Open(one, 0)->Next());
  if (rows > 0) return batch;
  return internal::SliceRows(*batch, 0, 0);
}

absl::Status Check(const Stage& examples, int64_t batch_size,
                   const PoissonOptions& options) {
  const auto invalid = [](const auto&... parts) {
    return absl::InvalidArgumentError(
        absl::StrCat("PoissonBatches: ", parts...));
  };
  if (examples.batched || examples.repeats) {
    return invalid(
        "it takes single examples, each once; leave out Batch and Repeat");
  }
  if (examples.size < 0) {
    return invalid(
        "the number of examples must be known; make the dataset with "
        "FromTensors or FromExamples, as from ToVector()");
  }
  if (options.example_count.value_or(examples.size) != examples.size) {
    return invalid("the dataset has ", examples.size,
                   " examples, but example_count is ", *options.example_count,
                   "; epsilon holds only if they are equal");
  }
  if (batch_size < 1 || batch_size > examples.size) {
    return invalid("the batch size must be from 1 to the ", examples.size,
                   " examples, but is ", batch_size);
  }
  return absl::OkStatus();
}

}  // namespace

Dataset PoissonBatches(const Dataset& examples, AnyInt batch_size,
                       const PoissonOptions& options) {
  absl::Status status = examples.status();
  if (status.ok()) status = Check(Stage::Of(examples), batch_size, options);
  if (!status.ok()) return Stage::Failed(status);
  Stage stage = Stage::After(examples.RaggedBatch(batch_size));
  stage.varies_by_epoch = stage.reorders = stage.repeats = true;
  const double chance = static_cast<double>(batch_size.value()) /
                        static_cast<double>(*examples.size());
  stage.open = [=, batches = stage.size](uint64_t epoch, int64_t start) {
    return internal::MakeCursor([=, all = std::optional<Elements>(),
                                 index = start]() mutable -> Pulled {
      if (index >= batches) return std::nullopt;
      if (!all) {
        const Stage::Index& by_index = Stage::Of(examples).index;
        LITHE_ASSIGN_OR_RETURN(
            all, by_index ? by_index(epoch)
                          : internal::Hold(*internal::Open(examples, epoch)));
      }
      std::optional<uint64_t> seed;
      if (options.seed) seed = internal::Draw(*options.seed, epoch, index);
      ++index;
      LITHE_ASSIGN_OR_RETURN(auto positions, Choose(all->size, chance, seed));
      return Join(examples, *all, std::move(positions));
    });
  };
  return std::move(stage).Finish();
}

}  // namespace lithe
