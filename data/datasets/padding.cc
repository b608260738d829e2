// PaddedBatch.

#include <algorithm>
#include <cstring>

#include "absl/strings/str_format.h"
#include "data/datasets/batcher.h"
#include "data/datasets/rows.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

using internal::Batcher;
using internal::IsSequence;
using internal::JoinDense;
using internal::kInferredAdvice;
using internal::Stacked;
using internal::Stage;
using internal::Varies;
using internal::WithDims;

// `padded` with its second axis cut or filled to `length`.
absl::StatusOr<Tensor> WithLength(const Tensor& padded, int64_t length,
                                  double padding) {
  if (padded.dim(1) >= length) return padded.Slice(0, length, 1);
  std::vector<int64_t> shape(padded.shape().begin(), padded.shape().end());
  shape[1] = length;
  LITHE_ASSIGN_OR_RETURN(
      Tensor result, VisitDType(padded.dtype(), [&]<typename T>(T) {
        return Tensor::Full(shape, *Tensor::Scalar(padding).Item<T>());
      }));
  const int64_t from = padded.byte_size() / shape[0];
  const int64_t to = result.byte_size() / shape[0];
  for (int64_t row = 0; row < shape[0] && from > 0; ++row) {
    std::memcpy(static_cast<char*>(result.mutable_data()) + row * to,
                static_cast<const char*>(padded.data()) + row * from, from);
  }
  return result;
}

// True where the padded form of `ragged` is real, up to its last ragged axis.
absl::StatusOr<Tensor> MaskOf(const RaggedTensor& ragged) {
  LITHE_ASSIGN_OR_RETURN(Tensor real,
                         Tensor::Full({ragged.values().dim(0)}, true));
  LITHE_ASSIGN_OR_RETURN(
      const RaggedTensor rows,
      RaggedTensor::FromPartitions(std::move(real), ragged.partitions()));
  return rows.ToPadded();
}

absl::Status JoinPadded(const Spec& spec, const std::vector<Fields>& rows,
                        const PaddedBatchOptions& options, Fields& result) {
  if (!Varies(spec)) return JoinDense(spec, rows, kInferredAdvice, result);
  const auto given = options.padding.find(spec.name());
  const double padding = given == options.padding.end() ? 0 : given->second;
  LITHE_ASSIGN_OR_RETURN(const RaggedTensor ragged,
                         internal::StackRagged(spec, rows));
  LITHE_ASSIGN_OR_RETURN(Tensor padded, ragged.ToPadded(padding));
  LITHE_ASSIGN_OR_RETURN(Tensor mask, MaskOf(ragged));
  if (IsSequence(spec) && options.length > 0) {
    if (padded.dim(1) > options.length && !options.truncate) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "PaddedBatch: the field \"%s\" has a sequence of %d steps, above the "
          "length of %d; raise that, or set `truncate`",
          spec.name(), padded.dim(1), options.length.value()));
    }
    LITHE_ASSIGN_OR_RETURN(padded, WithLength(padded, options.length, padding));
    LITHE_ASSIGN_OR_RETURN(mask, WithLength(mask, options.length, 0));
  }
  result.Set(spec.name(), std::move(padded));
  result.Set(spec.name() + kMaskSuffix, std::move(mask));
  return absl::OkStatus();
}

void DescribePadded(const Spec& spec, const Dim& batch, int64_t length,
                    Signature& result) {
  // Padding keeps equal lengths equal, but only along one and the same axis.
  std::vector<Dim> dims =
      Stacked(spec, batch, [](const Dim&) { return Dim(None); }).dims();
  if (IsSequence(spec)) {
    const std::string& name = spec.dims()[0].name();
    const bool named = !name.empty() && name != internal::kBatchDim;
    dims[1] =
        length > 0 ? Dim(length) : Dim(named ? name : spec.name() + "_length");
  }
  result.push_back(WithDims(spec, dims));
  if (!Varies(spec)) return;
  while (spec.dims()[dims.size() - 2].is_static()) dims.pop_back();
  result.push_back(TensorSpec(spec.name() + kMaskSuffix, kBool, dims));
}

absl::Status CheckPadded(const Signature& elements,
                         const PaddedBatchOptions& options) {
  for (const auto& [name, value] : options.padding) {
    LITHE_RETURN_IF_ERROR(internal::GetSpec(elements, name));
  }
  for (const Spec& spec : elements) {
    const std::string mask = spec.name() + kMaskSuffix;
    if (!Varies(spec) || !internal::GetSpec(elements, mask).ok()) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "PaddedBatch adds a field \"%s\", but there is one already", mask));
  }
  if (options.length == 0 || std::ranges::any_of(elements, IsSequence)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "PaddedBatch was given a length, but no field of %s varies in length; "
      "list those to pad in `sequences`",
      ToString(elements)));
}

}  // namespace

Dataset Dataset::PaddedBatch(AnyInt size, PaddedBatchOptions options) const {
  if (options.length < 0) {
    return Stage::Invalid(
        absl::StrFormat("PaddedBatch needs a length of 0 or more, not %d",
                        options.length.value()));
  }
  Batcher batcher = {options.drop_remainder, options.sequences};
  batcher.check = [options](const Signature& elements) {
    return CheckPadded(elements, options);
  };
  batcher.describe = [options](const Spec& spec, Dim batch, Signature& result) {
    DescribePadded(spec, batch, options.length, result);
  };
  batcher.join = [options](const Spec& spec, const auto& rows, Fields& result) {
    return JoinPadded(spec, rows, options, result);
  };
  return Batched(*this, size, std::move(batcher));
}

}  // namespace lithe
