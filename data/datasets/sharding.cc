// The steps that divide a dataset between processes.

#include "absl/strings/str_format.h"
#include "data/datasets/rows.h"
#include "data/datasets/signatures.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::MakeCursor;
using internal::Open;
using internal::Pulled;
using internal::Stage;

absl::Status CheckRank(int64_t ranks, int64_t rank) {
  if (rank >= 0 && rank < ranks) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "cannot take shard %d of %d: the number of ranks comes first, then a "
      "rank from 0 to one below it",
      rank, ranks));
}

}  // namespace

Dataset Dataset::Shard(AnyInt ranks, AnyInt rank) const {
  Stage stage = Stage::After(*this);
  stage.status.Update(CheckRank(ranks, rank));
  if (stage.reorders && ranks > 1) {
    stage.status.Update(internal::Overlaps(
        "Shard",
        "use Shard before Shuffle, ShardBatches after batching, or Split"));
  }
  if (!stage.status.ok()) return std::move(stage).Finish();
  if (size()) stage.size = *size() / ranks + (rank < *size() % ranks);
  stage.open = [input = *this, ranks, rank](uint64_t epoch, int64_t start) {
    return MakeCursor(
        [cursor = Open(input, epoch, internal::MultiplyAdd(start, ranks, rank)),
         ranks, gap = int64_t{0}]() mutable -> Pulled {
          for (; gap > 0; --gap) {
            LITHE_ASSIGN_OR_RETURN(const auto other, cursor->Next());
            if (!other) return std::nullopt;
          }
          gap = ranks - 1;
          return cursor->Next();
        });
  };
  stage.IndexRange(*this, rank, internal::kNoLimit, ranks);
  return std::move(stage).Finish();
}

Dataset Dataset::ShardBatches(AnyInt ranks, AnyInt rank) const {
  Stage stage = Stage::After(*this);
  stage.status.Update(CheckRank(ranks, rank));
  stage.signature = [input = *this]() -> absl::StatusOr<Signature> {
    LITHE_ASSIGN_OR_RETURN(Signature signature, input.signature());
    for (Spec& spec : signature) {
      if (spec.kind() == Spec::Kind::kTensorArray || spec.rank() == 0) continue;
      std::vector<Dim> dims = spec.dims();
      dims[0] = internal::kBatchDim;
      spec = internal::WithDims(spec, std::move(dims));
    }
    return signature;
  };
  stage.open = [input = *this, ranks, rank](uint64_t epoch, int64_t start) {
    return MakeCursor(
        [cursor = Open(input, epoch, start), ranks, rank]() -> Pulled {
          LITHE_ASSIGN_OR_RETURN(const auto batch, cursor->Next());
          if (!batch) return std::nullopt;
          const absl::StatusOr<int64_t> rows = internal::CountRows(*batch);
          LITHE_RETURN_IF_ERROR(
              internal::WithContext("ShardBatches", rows.status()));
          const auto begin = [&](int64_t r) {
            return *rows / ranks * r + std::min(r, *rows % ranks);
          };
          return internal::SliceRows(*batch, begin(rank), begin(rank + 1));
        });
  };
  return std::move(stage).Finish();
}

}  // namespace lithe
