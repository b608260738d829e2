// The steps that start a pipeline.

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "data/datasets/rows.h"
#include "data/datasets/signatures.h"
#include "data/datasets/stage.h"
#include "lithe/npy.h"
#include "lithe/safetensors.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::CursorPtr;
using internal::Elements;
using internal::MakeCursor;
using internal::Pulled;
using internal::Stage;
using internal::WithContext;

Dataset Stored(Elements elements, Signature signature) {
  Stage stage = {
      .size = elements.size,
      .signature = [signature = std::move(signature)] { return signature; }};
  stage.SetIndex(
      [elements = std::move(elements)](uint64_t) { return elements; },
      /*is_stored=*/true);
  return std::move(stage).Finish();
}

absl::StatusOr<Fields> ReadFields(
    const std::string& path, const std::map<std::string, std::string>& splits,
    const std::vector<std::string>& wanted) {
  LITHE_ASSIGN_OR_RETURN(const Safetensors file, ReadSafetensors(path));
  Fields all;
  for (const auto& [name, tensor] : file.tensors) all.Set(name, tensor);
  Fields fields = wanted.empty() ? all : Fields();
  for (const std::string& name : wanted) {
    const auto value = all.Get(name);
    LITHE_RETURN_IF_ERROR(WithContext(path, value.status()));
    fields.Set(name, *value);
  }
  for (const auto& [name, splits_name] : splits) {
    const auto values = all.Get<Tensor>(name);
    const auto offsets = all.Get<Tensor>(splits_name);
    LITHE_RETURN_IF_ERROR(WithContext(path, values.status()));
    LITHE_RETURN_IF_ERROR(WithContext(path, offsets.status()));
    const auto ragged = RaggedTensor::FromSplits(*values, *offsets);
    LITHE_RETURN_IF_ERROR(
        WithContext(path + ": " + splits_name, ragged.status()));
    fields.Set(name, *ragged).Erase(splits_name);
  }
  LITHE_RETURN_IF_ERROR(
      WithContext(path, internal::CountRows(fields).status()));
  return fields;
}

absl::Status DuplicateField(const std::string& name) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "Zip: two parts have a field \"%s\"; rename one with Map", name));
}

// Whether two parts may have begun as pairs, which shuffles have since parted.
bool AreOutOfStep(const Stage& a, const Stage& b) {
  if (a.source_size != b.source_size || a.source_size == internal::kEndless) {
    return false;
  }
  // An order that is fixed may be the one that the other part was made in.
  if (a.shuffles.empty() != b.shuffles.empty()) return a.reorders || b.reorders;
  return a.shuffles != b.shuffles ||
         (!a.shuffles.empty() && a.reorders != b.reorders);
}

absl::Status CheckInStep(const std::vector<Dataset>& parts) {
  for (size_t later = 1; later < parts.size(); ++later) {
    for (size_t i = 0; i < later; ++i) {
      if (!AreOutOfStep(Stage::Of(parts[i]), Stage::Of(parts[later]))) continue;
      return absl::InvalidArgumentError(absl::StrFormat(
          "Zip: parts %d and %d are not shuffled alike, so an element would "
          "meet another's partner, such as its label; Zip first, then Shuffle. "
          "To pair them at random, add Repeat().Take(count) to one",
          i, later));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Signature> ZipSignature(const std::vector<Dataset>& parts) {
  Signature joined;
  std::set<std::string> fields;
  std::map<std::string, const Dataset*> dim_owners;
  for (const Dataset& part : parts) {
    LITHE_ASSIGN_OR_RETURN(const Signature signature, part.signature());
    for (const Spec& spec : signature) {
      if (!fields.insert(spec.name()).second) {
        return DuplicateField(spec.name());
      }
      // The "length" of one part says nothing about that of another.
      std::vector<Dim> dims = spec.dims();
      for (Dim& dim : dims) {
        if (dim.name().empty() || dim.name() == internal::kBatchDim) continue;
        if (dim_owners.emplace(dim.name(), &part).first->second != &part) {
          dim = dim.is_ragged() ? Dim(Ragged) : Dim(None);
        }
      }
      joined.push_back(internal::WithDims(spec, std::move(dims)));
    }
  }
  return joined;
}

absl::Status AddFields(const Fields& part, Fields& joined) {
  for (const auto& [name, value] : part) {
    if (joined.Find(name)) return DuplicateField(name);
    joined.Set(name, value);
  }
  return absl::OkStatus();
}

Pulled NextZipped(const std::vector<CursorPtr>& cursors, int64_t index) {
  std::optional<Fields> joined;
  for (size_t part = 0; part < cursors.size(); ++part) {
    LITHE_ASSIGN_OR_RETURN(auto element, cursors[part]->Next());
    if (part == 0) {
      joined = std::move(element);
    } else if (joined.has_value() != element.has_value()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "Zip: part %d ends after %d elements, but part %d goes on; the parts "
          "must be of one length, so check the data or use Take",
          joined ? part : 0, index, joined ? 0 : part));
    } else if (element) {
      LITHE_RETURN_IF_ERROR(AddFields(*element, *joined));
    }
  }
  return joined;
}

// The parts are of one size.
absl::StatusOr<Elements> ZipElements(const std::vector<Dataset>& parts,
                                     uint64_t epoch) {
  std::vector<Elements> all;
  for (const Dataset& part : parts) {
    LITHE_ASSIGN_OR_RETURN(all.emplace_back(), Stage::Of(part).index(epoch));
  }
  const auto from_each = [&all](auto read) {
    return [all, read](const auto& which) -> absl::StatusOr<Fields> {
      Fields joined;
      for (const Elements& part : all) {
        LITHE_ASSIGN_OR_RETURN(const Fields fields, (part.*read)(which));
        LITHE_RETURN_IF_ERROR(AddFields(fields, joined));
      }
      return joined;
    };
  };
  Elements zipped = {all[0].size, from_each(&Elements::get)};
  if (std::ranges::all_of(
          all, [](const Elements& part) { return part.gather != nullptr; })) {
    zipped.gather = from_each(&Elements::gather);
  }
  return zipped;
}

}  // namespace

Dataset Dataset::FromTensors(Fields fields) {
  const absl::StatusOr<int64_t> rows = internal::CountRows(fields);
  if (!rows.ok()) {
    return Stage::Failed(WithContext("FromTensors", rows.status()));
  }
  Signature whole;
  for (const auto& [name, value] : fields) whole.push_back(value.ToSpec(name));
  return Stored(internal::RowsOf(std::move(fields), *rows),
                internal::RowSignature(whole));
}

Dataset Dataset::FromExamples(std::vector<Fields> examples) {
  absl::StatusOr<Signature> signature =
      examples.empty() ? Signature() : internal::CommonSignature(examples);
  if (!signature.ok()) return Stage::Failed(signature.status());
  return Stored(internal::ListOf(std::move(examples)), *std::move(signature));
}

Dataset Dataset::FromGenerator(
    Signature signature,
    std::function<absl::StatusOr<Generator>(int64_t epoch)> start) {
  const auto open = [signature, start](uint64_t epoch, int64_t first) {
    auto next = [signature, start, epoch, generator = Generator(),
                 index = int64_t{0}]() mutable -> Pulled {
      if (!generator) {
        LITHE_ASSIGN_OR_RETURN(generator, start(epoch));
      }
      LITHE_ASSIGN_OR_RETURN(const auto element, generator());
      if (!element) return std::nullopt;
      LITHE_RETURN_IF_ERROR(
          WithContext("element " + std::to_string(index++) + " of a generator",
                      internal::CheckElement(signature, *element)));
      return internal::DeepCopy(*element);
    };
    return internal::Replay(MakeCursor(std::move(next)), first);
  };
  return Stage{.status = internal::ValidateFields(signature),
               .signature = [signature] { return signature; },
               .open = open}
      .Finish();
}

Dataset Dataset::FromSafetensors(const std::string& path,
                                 const FromSafetensorsOptions& options) {
  absl::StatusOr<Fields> read =
      ReadFields(path, options.splits, options.fields);
  return read.ok() ? FromTensors(*std::move(read))
                   : Stage::Failed(read.status());
}

Dataset Dataset::FromNpy(const std::map<std::string, std::string>& paths) {
  Fields fields;
  for (const auto& [name, path] : paths) {
    absl::StatusOr<Tensor> tensor = ReadNpy(path);
    if (!tensor.ok()) return Stage::Failed(tensor.status());
    fields.Set(name, *std::move(tensor));
  }
  return FromTensors(std::move(fields));
}

Dataset Dataset::Zip(const std::vector<Dataset>& parts) {
  if (parts.empty()) return Stage::Invalid("Zip needs at least one dataset");
  Stage stage = Stage::After(parts[0]);
  const auto length = [](const Dataset& part) {
    return part.endless() ? "no end" : std::to_string(*part.size());
  };
  for (size_t i = 1; i < parts.size(); ++i) {
    const Stage& part = Stage::Of(parts[i]);
    stage.status.Update(part.status);
    stage.varies_by_epoch |= part.varies_by_epoch;
    stage.reorders |= part.reorders;
    stage.draws |= part.draws;
    // A short part is often repeated to match a long one.
    stage.repeats &= part.repeats;
    if (stage.size == part.size) continue;
    if (stage.size != internal::kUnknownSize &&
        part.size != internal::kUnknownSize) {
      return Stage::Invalid(absl::StrFormat(
          "Zip: the parts must be of one length, but part 0 has %s and part %d "
          "has %s; check the data or use Take",
          length(parts[0]), i, length(parts[i])));
    }
    stage.size = internal::kUnknownSize;
  }
  stage.status.Update(CheckInStep(parts));
  stage.signature = [parts] { return ZipSignature(parts); };
  stage.open = [parts](uint64_t epoch, int64_t index) {
    std::vector<CursorPtr> cursors;
    for (const Dataset& part : parts) {
      cursors.push_back(internal::Open(part, epoch, index));
    }
    return MakeCursor([cursors = std::move(cursors), index]() mutable {
      return NextZipped(cursors, index++);
    });
  };
  const auto each = [&](auto holds) {
    return std::ranges::all_of(parts, holds, Stage::Of);
  };
  if (each([](const Stage& part) { return part.index && part.size >= 0; })) {
    stage.SetIndex(
        [parts](uint64_t epoch) { return ZipElements(parts, epoch); },
        each([](const Stage& part) { return part.stored; }));
  }
  return std::move(stage).Finish();
}

}  // namespace lithe
