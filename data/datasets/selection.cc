// The steps that choose, order and change whole elements.

#include <algorithm>
#include <cmath>
#include <mutex>

#include "absl/strings/str_format.h"
#include "data/datasets/signatures.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::kEndless;
using internal::kUnknownSize;
using internal::MakeCursor;
using internal::MultiplyAdd;
using internal::Open;
using internal::Pulled;
using internal::Replay;
using internal::Stage;

constexpr size_t kInferenceSamples = 64;

// SplitMix64's finaliser. The standard library's distributions differ between
// vendors, and a saved position must mean the same order everywhere.
uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

uint64_t Draw(uint64_t seed, uint64_t epoch, uint64_t index) {
  return Mix(Mix(Mix(seed) ^ epoch) ^ index);
}

// Runs `compute` on first use, and again only if it failed.
template <typename T>
std::function<absl::StatusOr<T>()> Lazy(
    std::function<absl::StatusOr<T>()> compute) {
  struct Memo {
    std::mutex mutex;
    absl::StatusOr<T> value;
  };
  return [compute = std::move(compute), memo = std::make_shared<Memo>()] {
    const std::lock_guard lock(memo->mutex);
    if (!memo->value.ok()) memo->value = compute();
    return memo->value;
  };
}

absl::StatusOr<Signature> InferSignature(const Dataset& input,
                                         const Dataset::RandomMapper& function,
                                         uint64_t seed) {
  LITHE_ASSIGN_OR_RETURN(const Signature before, input.signature());
  LITHE_ASSIGN_OR_RETURN(const std::vector<Fields> inputs,
                         input.Take(kInferenceSamples).ToVector());
  if (inputs.empty()) {
    return absl::InvalidArgumentError(
        "Map cannot infer a signature from no elements; pass it one");
  }
  LITHE_ASSIGN_OR_RETURN(
      const std::vector<Fields> outputs,
      Dataset::FromExamples(inputs).MapRandom(seed, function).ToVector());
  return internal::MappedSignature(before, inputs, outputs);
}

Stage Mapped(const Dataset& input, uint64_t seed,
             Dataset::RandomMapper function, Signature declared) {
  Stage stage = Stage::After(input);
  stage.status.Update(internal::ValidateFields(declared));
  stage.signature = Lazy<Signature>([=]() -> absl::StatusOr<Signature> {
    if (!declared.empty()) return declared;
    return InferSignature(input, function, seed);
  });
  stage.open = [=](uint64_t epoch, int64_t next) {
    return MakeCursor(
        [=, cursor = Open(input, epoch, next)]() mutable -> Pulled {
          LITHE_ASSIGN_OR_RETURN(auto element, cursor->Next());
          if (!element) return std::nullopt;
          const int64_t index = next++;
          absl::StatusOr<Fields> result =
              function(*std::move(element), Draw(seed, epoch, index));
          const absl::Status status =
              result.ok() && !declared.empty()
                  ? internal::CheckElement(declared, *result)
                  : result.status();
          if (status.ok()) return result;
          return internal::WithContext(
              "Map of element " + std::to_string(index), status);
        });
  };
  return stage;
}

Dataset NegativeCount(const char* step, int64_t count) {
  return Stage::Invalid(
      absl::StrFormat("%s needs a count of 0 or more, not %d", step, count));
}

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

Dataset Dataset::Map(Mapper function, Signature signature) const {
  const auto unseeded = [function = std::move(function)](Fields element,
                                                         uint64_t) {
    return function(std::move(element));
  };
  return Mapped(*this, 0, unseeded, std::move(signature)).Finish();
}

Dataset Dataset::MapRandom(uint64_t seed, RandomMapper function,
                           Signature signature) const {
  Stage stage = Mapped(*this, seed, std::move(function), std::move(signature));
  stage.varies_by_epoch = true;
  return std::move(stage).Finish();
}

Dataset Dataset::Filter(std::function<bool(const Fields&)> keep) const {
  Stage stage = Stage::After(*this);
  if (!endless()) stage.size = kUnknownSize;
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
  return std::move(stage).Finish();
}

Dataset Dataset::Skip(AnyInt count) const {
  if (count < 0) return NegativeCount("Skip", count);
  Stage stage = Stage::After(*this);
  if (size()) stage.size = std::max<int64_t>(*size() - count, 0);
  stage.open = [input = *this, count](uint64_t epoch, int64_t start) {
    return Open(input, epoch, MultiplyAdd(start, 1, count));
  };
  return std::move(stage).Finish();
}

Dataset Dataset::Repeat(std::optional<int64_t> count) const {
  if (count && *count < 0) return NegativeCount("Repeat", *count);
  if (count == 0) return Take(0);
  Stage stage = Stage::After(*this);
  if (size() && count) stage.size = MultiplyAdd(*size(), *count, 0);
  if (!count) stage.size = kEndless;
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

Dataset Dataset::Cache() const {
  using Held = std::shared_ptr<const std::vector<Fields>>;
  const auto load = Lazy<Held>([input = *this]() -> absl::StatusOr<Held> {
    LITHE_ASSIGN_OR_RETURN(std::vector<Fields> elements, input.ToVector());
    return std::make_shared<const std::vector<Fields>>(std::move(elements));
  });
  Stage stage = Stage::After(*this);
  stage.varies_by_epoch = false;
  stage.open = [load](uint64_t, int64_t index) {
    return MakeCursor([load, index]() mutable -> Pulled {
      LITHE_ASSIGN_OR_RETURN(const Held held, load());
      if (index >= std::ssize(*held)) return std::nullopt;
      return (*held)[index++];
    });
  };
  return std::move(stage).Finish();
}

Dataset Dataset::Shuffle(ShuffleOptions options) const {
  if (options.buffer < 0) return NegativeCount("Shuffle", options.buffer);
  if (options.buffer == 0 && endless()) {
    return Stage::Invalid(
        "Shuffle cannot hold all of an endless dataset; shuffle before Repeat, "
        "or set a buffer");
  }
  Stage stage = Stage::After(*this);
  stage.varies_by_epoch = true;
  stage.open = [input = *this, options](uint64_t epoch, int64_t start) {
    auto next = [cursor = Open(input, epoch), options, epoch,
                 held = std::vector<Fields>(),
                 draws = uint64_t{0}]() mutable -> Pulled {
      while (cursor &&
             (options.buffer == 0 || std::ssize(held) < options.buffer)) {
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
    };
    return Replay(MakeCursor(std::move(next)), start);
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
  } else {
    count = Count(*this);
  }
  if (!count.ok()) {
    const Dataset failed = Stage::Failed(count.status());
    return {failed, failed};
  }
  Stage stage = Stage::After(*this);
  stage.size = *count;
  stage.varies_by_epoch = false;
  stage.open = [input = *this](uint64_t, int64_t start) {
    return Open(input, 0, start);
  };
  const Dataset fixed = std::move(stage).Finish();
  const int64_t leading = std::llround(fraction * static_cast<double>(*count));
  return {fixed.Take(leading), fixed.Skip(leading)};
}

}  // namespace lithe
