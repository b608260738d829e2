// Reading a dataset. Its steps are defined in the other files of this folder.

#include "lithe/dataset.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "data/datasets/signatures.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"

namespace lithe {

using internal::Pulled;

Dataset::Dataset() : Dataset(FromExamples({})) {}

Dataset::Dataset(std::shared_ptr<const internal::Stage> stage)
    : stage_(std::move(stage)) {}

absl::Status Dataset::status() const { return stage_->status; }

absl::StatusOr<Signature> Dataset::signature() const {
  return stage_->signature();
}

absl::StatusOr<Signature> Dataset::signature(
    const std::vector<std::string>& fields) const {
  LITHE_ASSIGN_OR_RETURN(const Signature all, signature());
  Signature chosen;
  for (const std::string& name : fields) {
    LITHE_ASSIGN_OR_RETURN(Spec spec, internal::GetSpec(all, name));
    chosen.push_back(std::move(spec));
  }
  return chosen;
}

std::optional<int64_t> Dataset::size() const {
  if (stage_->size < 0) return std::nullopt;
  return stage_->size;
}

bool Dataset::endless() const { return stage_->size == internal::kEndless; }

bool Dataset::varies_by_epoch() const { return stage_->varies_by_epoch; }

bool Dataset::batched() const { return stage_->batched; }

absl::Status Dataset::ForEach(
    const std::function<absl::Status(const Fields&)>& visit,
    int64_t epoch) const {
  for (DatasetIterator iterator(*this, epoch);;) {
    LITHE_ASSIGN_OR_RETURN(const auto element, iterator.Next());
    if (!element) return absl::OkStatus();
    LITHE_RETURN_IF_ERROR(visit(*element));
  }
}

absl::StatusOr<std::vector<Fields>> Dataset::ToVector(int64_t epoch) const {
  if (endless()) {
    return absl::InvalidArgumentError(
        "the dataset repeats for ever, so it cannot be read to its end; give "
        "Repeat a count, or use Take");
  }
  std::vector<Fields> elements;
  LITHE_RETURN_IF_ERROR(ForEach(
      [&](const Fields& element) {
        elements.push_back(element);
        return absl::OkStatus();
      },
      epoch));
  return elements;
}

DatasetIterator::DatasetIterator(Dataset dataset, int64_t epoch)
    : dataset_(std::move(dataset)), epoch_(epoch) {}
DatasetIterator::DatasetIterator(DatasetIterator&&) = default;
DatasetIterator& DatasetIterator::operator=(DatasetIterator&&) = default;
DatasetIterator::~DatasetIterator() = default;

Pulled DatasetIterator::Advance() {
  if (cursor_) return internal::GuardedNext(*cursor_);
  if (index_ < 0) {
    return absl::InvalidArgumentError("a position in a dataset is 0 or more");
  }
  // Reading the last element again shows that the data has not shrunk.
  cursor_ = internal::Open(dataset_, epoch_, std::max<int64_t>(index_ - 1, 0));
  if (index_ > 0) {
    LITHE_ASSIGN_OR_RETURN(const auto last, internal::GuardedNext(*cursor_));
    if (!last) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "cannot go on after element %d: the dataset now ends before that",
          index_));
    }
  }
  return internal::GuardedNext(*cursor_);
}

Pulled DatasetIterator::Next() {
  LITHE_RETURN_IF_ERROR(error_);
  if (ended_) return std::nullopt;
  Pulled next = Advance();
  error_ = next.status();
  ended_ = !next.ok() || !*next;
  if (ended_) {
    cursor_.reset();
  } else {
    ++index_;
  }
  return next;
}

void DatasetIterator::Seek(int64_t epoch, int64_t index) {
  epoch_ = epoch;
  index_ = index;
  cursor_.reset();
  ended_ = false;
  error_ = absl::OkStatus();
}

void DatasetIterator::ListState(StateList& state) {
  const int64_t size = dataset_.size().value_or(-1);
  state.AddTensor(
      "position", Tensor::Vector<int64_t>({epoch_, index_, size}),
      [this, size](const Tensor& saved) -> absl::StatusOr<StateList::Install> {
        const int64_t* fields = saved.data<int64_t>();
        if (fields == nullptr || saved.size() != 3 || fields[1] < 0) {
          return absl::InvalidArgumentError("it is not a dataset's position");
        }
        // The start of an epoch means the same in any dataset.
        if (fields[1] > 0 && fields[2] >= 0 && size >= 0 && fields[2] != size) {
          return absl::FailedPreconditionError(absl::StrFormat(
              "it was saved part way through an epoch of %d elements, but an "
              "epoch now has %d; use the same data and batch size",
              fields[2], size));
        }
        return [this, epoch = fields[0], index = fields[1]] {
          Seek(epoch, index);
        };
      });
}

}  // namespace lithe
