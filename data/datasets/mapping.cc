// The steps that change elements.

#include "data/datasets/mapping.h"

#include <atomic>

#include "data/datasets/rows.h"
#include "data/datasets/signatures.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::Pulled;
using internal::Stage;

constexpr size_t kInferenceSamples = 64;

absl::StatusOr<Signature> InferSignature(const Dataset& input,
                                         const Dataset::RandomMapper& function,
                                         uint64_t seed,
                                         std::atomic<bool>& sampled) {
  LITHE_ASSIGN_OR_RETURN(const Signature before, input.signature());
  LITHE_ASSIGN_OR_RETURN(const std::vector<Fields> inputs,
                         input.Take(kInferenceSamples).ToVector());
  if (inputs.empty()) {
    return absl::InvalidArgumentError(
        "Map cannot infer a signature from no elements; pass it one");
  }
  sampled = true;
  LITHE_ASSIGN_OR_RETURN(
      const std::vector<Fields> outputs,
      Dataset::FromExamples(inputs).MapRandom(seed, function).ToVector());
  return internal::MappedSignature(before, inputs, outputs);
}

// For the end of a pass. A source that does not start again has given its first
// elements to the samples, and so not to this pass.
absl::Status CheckRestarts(const Dataset& input, std::atomic<bool>& sampled) {
  if (!sampled) return absl::OkStatus();
  LITHE_ASSIGN_OR_RETURN(const auto first, internal::Open(input, 0)->Next());
  sampled = !first;
  if (first) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the generator can be read only once, and Map used up its first elements "
      "to infer a signature; pass Map a signature, or make the generator's "
      "`start` go back to the beginning");
}

struct Mapping {
  absl::StatusOr<Fields> Apply(Fields element, uint64_t epoch,
                               int64_t index) const {
    const absl::StatusOr<Fields> result =
        function(std::move(element), internal::Draw(seed, epoch, index));
    const absl::Status status = result.ok() && !declared.empty()
                                    ? internal::CheckElement(declared, *result)
                                    : result.status();
    // The function may give one buffer each time, or a tensor that it keeps.
    if (status.ok()) return internal::DeepCopy(*result);
    return internal::WithContext("Map of element " + std::to_string(index),
                                 status);
  }

  uint64_t seed;
  Dataset::RandomMapper function;
  Signature declared;
};

// Each pass has its own copy of the function, and so of any state in it.
Stage Mapped(const Dataset& input, const Mapping& mapping) {
  Stage stage = Stage::After(input);
  stage.status.Update(internal::ValidateFields(mapping.declared));
  const auto sampled = std::make_shared<std::atomic<bool>>(false);
  stage.signature =
      internal::Lazy<Signature>([=]() -> absl::StatusOr<Signature> {
        if (!mapping.declared.empty()) return mapping.declared;
        return InferSignature(input, mapping.function, mapping.seed, *sampled);
      });
  stage.open = [=](uint64_t epoch, int64_t next) {
    return internal::MakeCursor(
        [=, cursor = internal::Open(input, epoch, next)]() mutable -> Pulled {
          LITHE_ASSIGN_OR_RETURN(auto element, cursor->Next());
          if (element) return mapping.Apply(*std::move(element), epoch, next++);
          LITHE_RETURN_IF_ERROR(CheckRestarts(input, *sampled));
          return std::nullopt;
        });
  };
  if (!Stage::Of(input).index) return stage;
  const auto index = [=](uint64_t epoch) -> absl::StatusOr<Elements> {
    LITHE_ASSIGN_OR_RETURN(const Elements all, Stage::Of(input).index(epoch));
    if (all.size == 0) LITHE_RETURN_IF_ERROR(CheckRestarts(input, *sampled));
    return Elements{all.size, [=](int64_t i) -> absl::StatusOr<Fields> {
                      LITHE_ASSIGN_OR_RETURN(Fields element, all.get(i));
                      return mapping.Apply(std::move(element), epoch, i);
                    }};
  };
  stage.SetIndex(index, /*is_stored=*/false);
  return stage;
}

Dataset::RandomMapper Unseeded(Dataset::Mapper function) {
  return [function = std::move(function)](Fields element, uint64_t) {
    return function(std::move(element));
  };
}

}  // namespace

Dataset Dataset::Map(Mapper function, Signature signature) const {
  return Mapped(*this, {0, Unseeded(std::move(function)), std::move(signature)})
      .Finish();
}

Dataset Dataset::MapRandom(uint64_t seed, RandomMapper function,
                           Signature signature) const {
  Stage stage =
      Mapped(*this, {seed, std::move(function), std::move(signature)});
  stage.varies_by_epoch = stage.draws = true;
  return std::move(stage).Finish();
}

Dataset internal::MapRowwise(const Dataset& input,
                             const Dataset::Mapper& function,
                             const Signature& signature) {
  if (!Stage::Of(input).index) return input.Map(function, signature);
  const auto after = [function](auto read) {
    return [function, read](auto which) -> absl::StatusOr<Fields> {
      LITHE_ASSIGN_OR_RETURN(Fields fields, read(std::move(which)));
      return function(std::move(fields));
    };
  };
  Stage stage = Stage::After(input);
  stage.SetIndex(
      [input, after](uint64_t epoch) -> absl::StatusOr<Elements> {
        LITHE_ASSIGN_OR_RETURN(Elements all, Stage::Of(input).index(epoch));
        all.get = after(all.get);
        if (all.gather) all.gather = after(all.gather);
        return all;
      },
      Stage::Of(input).stored);
  return std::move(stage).Finish();
}

}  // namespace lithe
