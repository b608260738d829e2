// The steps that add or remove a first axis.

#include <algorithm>
#include <cstring>
#include <deque>

#include "absl/strings/str_format.h"
#include "data/datasets/rows.h"
#include "data/datasets/signatures.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::MakeCursor;
using internal::MultiplyAdd;
using internal::Open;
using internal::Pulled;
using internal::Stage;
using internal::WithDims;

// One way to batch, which deals with a field at a time.
struct Batcher {
  bool drop_remainder = false;
  // Fields whose first dim is taken to be unknown.
  std::vector<std::string> sequences;
  // Refuses options that do not suit the elements. May be null.
  std::function<absl::Status(const Signature& elements)> check;
  std::function<void(const Spec& field, Dim batch, Signature& result)> describe;
  std::function<absl::Status(const Spec& field, const std::vector<Fields>& rows,
                             Fields& result)>
      join;
  // Whether the rows of a ragged tensor join into such a tensor again.
  bool keeps_ragged = false;
};

bool Varies(const Spec& spec) {
  return !std::all_of(spec.dims().begin(), spec.dims().end(),
                      std::mem_fn(&Dim::is_static));
}

bool IsSequence(const Spec& spec) {
  return spec.rank() > 0 && !spec.dims()[0].is_static();
}

// The spec of a stack, with `change` applied to each dim that is not static.
template <typename Change>
Spec Stacked(const Spec& spec, const Dim& first, Change change) {
  std::vector<Dim> dims = {first};
  for (const Dim& dim : spec.dims()) {
    const Dim inner = dim.name() == internal::kBatchDim ? Dim(None) : dim;
    dims.push_back(dim.is_static() ? dim : change(inner));
  }
  return WithDims(spec, std::move(dims));
}

void DescribeDense(const Spec& spec, Dim first, Signature& result) {
  result.push_back(Stacked(spec, first, std::identity()));
}

absl::Status JoinDense(const Spec& spec, const std::vector<Fields>& rows,
                       const char* advice, Fields& result) {
  LITHE_ASSIGN_OR_RETURN(Tensor stack,
                         internal::StackDense(spec, rows, advice));
  result.Set(spec.name(), std::move(stack));
  return absl::OkStatus();
}

constexpr char kInferredAdvice[] =
    "the signature fixes its shape, so give Map a signature, or list the field "
    "in `sequences`";

absl::StatusOr<Signature> ElementSignature(const Dataset& input,
                                           const Batcher& batcher) {
  LITHE_ASSIGN_OR_RETURN(Signature signature, input.signature());
  for (const std::string& name : batcher.sequences) {
    LITHE_RETURN_IF_ERROR(internal::GetSpec(signature, name));
  }
  for (Spec& spec : signature) {
    const bool listed = std::ranges::count(batcher.sequences, spec.name()) > 0;
    if (spec.kind() == Spec::Kind::kTensorArray ||
        (listed && spec.rank() == 0)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "cannot batch the field \"%s\" as %s, because it is %s", spec.name(),
          listed ? "a sequence" : "a tensor", spec.ToString()));
    }
    if (!listed || IsSequence(spec)) continue;
    std::vector<Dim> dims = spec.dims();
    dims[0] = None;
    spec = WithDims(spec, std::move(dims));
  }
  if (batcher.check) LITHE_RETURN_IF_ERROR(batcher.check(signature));
  return signature;
}

// The signature and the element for a group of rows, whatever chose them.
absl::StatusOr<Signature> Describe(const Dataset& input, const Batcher& batcher,
                                   const Dim& first) {
  LITHE_ASSIGN_OR_RETURN(const Signature elements,
                         ElementSignature(input, batcher));
  Signature result;
  for (const Spec& spec : elements) batcher.describe(spec, first, result);
  return result;
}

absl::StatusOr<Fields> Join(const Batcher& batcher,
                            const std::vector<Fields>& rows,
                            const Signature& elements) {
  for (const Fields& row : rows) {
    if (row.size() == std::ssize(elements)) continue;
    return internal::WithContext("cannot batch an element",
                                 internal::CheckElement(elements, row));
  }
  Fields result;
  for (const Spec& spec : elements) {
    LITHE_RETURN_IF_ERROR(batcher.join(spec, rows, result));
  }
  return result;
}

// Inferring a signature starts a generator again, so it is asked for before a
// pass reads anything. An empty dataset may have none, and needs none.
using LazySignature = std::optional<absl::StatusOr<Signature>>;

// What joining the rows of `gathered` would give, if that is what it holds.
std::optional<Fields> AsJoined(const Fields& gathered, const Batcher& batcher,
                               const Signature& elements) {
  if (!batcher.sequences.empty() || gathered.size() != std::ssize(elements)) {
    return std::nullopt;
  }
  Fields joined;
  for (const Spec& spec : elements) {
    const Value* value = gathered.Find(spec.name());
    if (value == nullptr ||
        (Varies(spec) ? !value->ragged() || !batcher.keeps_ragged
                      : !value->tensor())) {
      return std::nullopt;
    }
    joined.Set(spec.name(), *value);
  }
  return joined;
}

// Group i has `size` elements `stride` apart, from the one at `i * shift`.
struct Grouping {
  int64_t Count(int64_t elements, bool drop_remainder) const {
    const int64_t least = drop_remainder ? MultiplyAdd(size - 1, stride, 1) : 1;
    return elements < least ? 0 : (elements - least) / shift + 1;
  }

  int64_t size;
  int64_t shift;
  int64_t stride = 1;
};

absl::StatusOr<Elements> Groups(const Dataset& input, const Batcher& batcher,
                                Grouping grouping, uint64_t epoch) {
  LITHE_ASSIGN_OR_RETURN(Elements all, Stage::Of(input).index(epoch));
  const int64_t count = grouping.Count(all.size, batcher.drop_remainder);
  Signature elements;
  if (count > 0) {
    LITHE_ASSIGN_OR_RETURN(elements, ElementSignature(input, batcher));
  }
  if (count > 0 && all.gather) {
    LITHE_ASSIGN_OR_RETURN(const Fields sample, all.gather({0}));
    if (!AsJoined(sample, batcher, elements)) all.gather = nullptr;
  }
  const auto get = [=](int64_t group) -> absl::StatusOr<Fields> {
    std::vector<int64_t> indices;
    for (int64_t index = group * grouping.shift;
         index < all.size && std::ssize(indices) < grouping.size;
         index = MultiplyAdd(index, 1, grouping.stride)) {
      indices.push_back(index);
    }
    if (all.gather) {
      LITHE_ASSIGN_OR_RETURN(const Fields rows, all.gather(std::move(indices)));
      return *AsJoined(rows, batcher, elements);
    }
    std::vector<Fields> rows;
    for (int64_t index : indices) {
      LITHE_ASSIGN_OR_RETURN(rows.emplace_back(), all.get(index));
    }
    return Join(batcher, rows, elements);
  };
  return Elements{count, get};
}

Dataset Batched(const Dataset& input, int64_t size, Batcher batcher) {
  if (size < 1) {
    return Stage::Invalid(
        absl::StrFormat("a batch needs a size of 1 or more, not %d", size));
  }
  Stage stage = Stage::After(input);
  stage.batched = true;
  const Grouping grouping = {size, size};
  if (stage.size >= 0) {
    stage.size = grouping.Count(stage.size, batcher.drop_remainder);
  }
  stage.signature = [=] {
    return Describe(input, batcher,
                    batcher.drop_remainder ? Dim(size) : internal::kBatchDim);
  };
  stage.open = [=](uint64_t epoch, int64_t start) {
    return MakeCursor([=,
                       cursor = Open(input, epoch, MultiplyAdd(start, size, 0)),
                       elements = LazySignature()]() mutable -> Pulled {
      if (!elements) elements = ElementSignature(input, batcher);
      std::vector<Fields> rows;
      while (cursor && std::ssize(rows) < size) {
        LITHE_ASSIGN_OR_RETURN(auto row, cursor->Next());
        if (row) {
          rows.push_back(*std::move(row));
        } else {
          cursor.reset();
        }
      }
      if (std::ssize(rows) < (batcher.drop_remainder ? size : 1)) {
        return std::nullopt;
      }
      LITHE_RETURN_IF_ERROR(elements->status());
      return Join(batcher, rows, **elements);
    });
  };
  if (Stage::Of(input).index) {
    stage.SetIndex(std::bind_front(Groups, input, batcher, grouping),
                   /*is_stored=*/false);
  }
  return std::move(stage).Finish();
}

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

Batcher DenseBatcher(bool drop_remainder, const char* advice) {
  return {.drop_remainder = drop_remainder,
          .describe = DescribeDense,
          .join = [advice](const Spec& spec, const auto& rows, Fields& result) {
            return JoinDense(spec, rows, advice, result);
          }};
}

}  // namespace

Dataset Dataset::Batch(AnyInt size, BatchOptions options) const {
  return Batched(
      *this, size,
      DenseBatcher(options.drop_remainder, "use RaggedBatch or PaddedBatch"));
}

Dataset Dataset::RaggedBatch(AnyInt size, RaggedBatchOptions options) const {
  Batcher batcher = {options.drop_remainder, std::move(options.sequences)};
  batcher.describe = [](const Spec& spec, Dim batch, Signature& result) {
    result.push_back(Stacked(spec, batch, [](const Dim& dim) {
      return dim.name().empty() ? Dim(Ragged) : Ragged(dim.name());
    }));
  };
  batcher.join = [](const Spec& spec, const auto& rows, Fields& result) {
    if (!Varies(spec)) return JoinDense(spec, rows, kInferredAdvice, result);
    absl::StatusOr<RaggedTensor> stack = internal::StackRagged(spec, rows);
    if (stack.ok()) result.Set(spec.name(), *stack);
    return stack.status();
  };
  batcher.keeps_ragged = true;
  return Batched(*this, size, std::move(batcher));
}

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

Dataset Dataset::Window(AnyInt size, WindowOptions options) const {
  if (size < 1 || options.shift < 1 || options.stride < 1) {
    return Stage::Invalid(absl::StrFormat(
        "Window needs a size, shift and stride of 1 or more, not %d, %d and %d",
        size, options.shift.value(), options.stride.value()));
  }
  const int64_t span = MultiplyAdd(size - 1, options.stride, 1);
  const Batcher batcher =
      DenseBatcher(true, "a window needs dense elements of one shape");
  const Dataset input = *this;
  Stage stage = Stage::After(input);
  const Grouping grouping = {size, options.shift, options.stride};
  if (stage.size >= 0) stage.size = grouping.Count(stage.size, true);
  stage.batched = false;
  stage.signature = [=] { return Describe(input, batcher, size); };
  stage.open = [=](uint64_t epoch, int64_t start) {
    return MakeCursor(
        [=, cursor = Open(input, epoch, MultiplyAdd(start, options.shift, 0)),
         held = std::deque<Fields>(), stale = int64_t{0},
         elements = LazySignature()]() mutable -> Pulled {
          if (!elements) elements = ElementSignature(input, batcher);
          while (stale > 0 || std::ssize(held) < span) {
            LITHE_ASSIGN_OR_RETURN(auto element, cursor->Next());
            if (!element) return std::nullopt;
            held.push_back(*std::move(element));
            if (stale == 0) continue;
            held.pop_front();
            --stale;
          }
          stale = options.shift;
          std::vector<Fields> rows;
          for (int64_t i = 0; i < size; ++i) {
            rows.push_back(held[i * options.stride]);
          }
          LITHE_RETURN_IF_ERROR(elements->status());
          return Join(batcher, rows, **elements);
        });
  };
  // By index, an element is read again for each window that it is in.
  if (Stage::Of(input).stored) {
    stage.SetIndex(std::bind_front(Groups, input, batcher, grouping),
                   /*is_stored=*/false);
  }
  return std::move(stage).Finish();
}

Dataset Dataset::Unbatch() const {
  Stage stage = Stage::After(*this);
  stage.batched = false;
  if (!endless()) stage.size = internal::kUnknownSize;
  stage.signature = [input = *this]() -> absl::StatusOr<Signature> {
    LITHE_ASSIGN_OR_RETURN(const Signature batch, input.signature());
    for (const Spec& spec : batch) {
      if (spec.rank() > 0 || spec.kind() == Spec::Kind::kTensorArray) continue;
      return absl::InvalidArgumentError(absl::StrFormat(
          "Unbatch: the field \"%s\" is a scalar, so it has no rows",
          spec.name()));
    }
    return internal::RowSignature(batch);
  };
  stage.open = [input = *this](uint64_t epoch, int64_t start) {
    auto next = [cursor = Open(input, epoch), batch = std::optional<Fields>(),
                 rows = int64_t{0}, index = int64_t{0}]() mutable -> Pulled {
      while (index == rows) {
        LITHE_ASSIGN_OR_RETURN(batch, cursor->Next());
        if (!batch) return std::nullopt;
        const absl::StatusOr<int64_t> count = internal::CountRows(*batch);
        LITHE_RETURN_IF_ERROR(internal::WithContext("Unbatch", count.status()));
        rows = *count;
        index = 0;
      }
      return internal::Row(*batch, index++);
    };
    return internal::Replay(MakeCursor(std::move(next)), start);
  };
  return std::move(stage).Finish();
}

}  // namespace lithe
