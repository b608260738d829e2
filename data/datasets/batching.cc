// The steps that add or remove a first axis.

#include <algorithm>
#include <deque>

#include "absl/strings/str_format.h"
#include "data/datasets/batcher.h"
#include "data/datasets/rows.h"
#include "data/datasets/signatures.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::Batcher;
using internal::Elements;
using internal::IsSequence;
using internal::JoinDense;
using internal::kInferredAdvice;
using internal::MakeCursor;
using internal::MultiplyAdd;
using internal::Open;
using internal::Pulled;
using internal::Stacked;
using internal::Stage;
using internal::Varies;
using internal::WithDims;

void DescribeDense(const Spec& spec, Dim first, Signature& result) {
  result.push_back(Stacked(spec, first, std::identity()));
}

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

Batcher DenseBatcher(bool drop_remainder, const char* advice) {
  return {.drop_remainder = drop_remainder,
          .describe = DescribeDense,
          .join = [advice](const Spec& spec, const auto& rows, Fields& result) {
            return JoinDense(spec, rows, advice, result);
          }};
}

}  // namespace

absl::Status internal::JoinDense(const Spec& spec,
                                 const std::vector<Fields>& rows,
                                 const char* advice, Fields& result) {
  LITHE_ASSIGN_OR_RETURN(Tensor stack,
                         internal::StackDense(spec, rows, advice));
  result.Set(spec.name(), std::move(stack));
  return absl::OkStatus();
}

Dataset internal::Batched(const Dataset& input, int64_t size, Batcher batcher) {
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
