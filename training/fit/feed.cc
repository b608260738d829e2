#include "training/fit/feed.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

bool Has(const Signature& signature, const std::string& field) {
  return std::ranges::count(signature, field, &Spec::name) > 0;
}

bool IsMask(const Signature& signature, const std::string& field) {
  return std::ranges::any_of(signature, [&](const Spec& other) {
    return other.name() + kMaskSuffix == field;
  });
}

absl::StatusOr<std::vector<std::string>> ChooseInputs(const Signature& fields,
                                                      const Roles& roles) {
  if (fields.empty()) {
    return absl::InvalidArgumentError("the dataset has no elements");
  }
  if (roles.needs_label && !Has(fields, roles.label)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the dataset has no label field \"%s\"; its fields are %s. Name one "
        "with {.label = ...}, or add the labels with Zip or Map",
        roles.label, ToString(fields)));
  }
  std::vector<std::string> inputs = roles.inputs;
  if (!inputs.empty()) return inputs;
  for (const Spec& spec : fields) {
    const std::string& name = spec.name();
    if (name == roles.label || name == roles.weights || IsMask(fields, name)) {
      continue;
    }
    inputs.push_back(name);
  }
  if (!inputs.empty()) return inputs;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the dataset %s has no field left to be the model's input; name one with "
      "{.inputs = {...}}",
      ToString(fields)));
}

// The fields that the step takes, each once, with their masks.
std::vector<std::string> UsedFields(const Signature& fields,
                                    std::vector<std::string> names,
                                    const Roles& roles) {
  if (roles.needs_label) names.push_back(roles.label);
  if (!roles.weights.empty()) names.push_back(roles.weights);
  std::vector<std::string> used;
  const auto use = [&used](const std::string& name) {
    if (std::ranges::count(used, name) == 0) used.push_back(name);
  };
  for (const std::string& name : names) {
    use(name);
    if (Has(fields, name + kMaskSuffix)) use(name + kMaskSuffix);
  }
  return used;
}

std::string BatchAdvice(const Signature& signature) {
  return absl::StrFormat(
      "the dataset's elements are %s. If each is one example, set "
      "{.batch_size = ...} or batch the dataset",
      ToString(signature));
}

}  // namespace

absl::Status During(const std::string& part, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrFormat("%s: %s", part, status.message())};
}

absl::StatusOr<std::vector<std::string>> BindInputs(
    const ModelRef& model, const Dataset& batches, const Roles& roles,
    const std::vector<std::string>& trained_on) {
  LITHE_ASSIGN_OR_RETURN(const Signature fields, batches.signature());
  LITHE_ASSIGN_OR_RETURN(const std::vector<std::string> inputs,
                         ChooseInputs(fields, roles));
  // A lone input cannot be taken for another.
  if (!roles.inputs.empty() || trained_on.empty() || inputs.size() == 1) {
    return inputs;
  }
  const bool has_all = std::ranges::all_of(
      trained_on, [&](const std::string& name) { return Has(fields, name); });
  if (has_all && (inputs.size() <= trained_on.size() ||
                  !model.ForwardFor(inputs.size()))) {
    return trained_on;
  }
  // Without its one field, the model is being put to another use.
  if (!has_all && trained_on.size() == 1) return inputs;
  const auto [here, there] = std::ranges::mismatch(inputs, trained_on);
  if (here == inputs.end() || there == trained_on.end()) return inputs;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the model was fitted on the inputs (%s), but this data has (%s). Give "
      "the fields those names, or list them in the model's order with "
      "{.inputs = {...}}",
      absl::StrJoin(trained_on, ", "), absl::StrJoin(inputs, ", ")));
}

bool IsBatched(const Dataset& data) {
  if (data.batched()) return true;
  const absl::StatusOr<Signature> signature = data.signature();
  return signature.ok() &&
         std::ranges::any_of(*signature, [](const Spec& spec) {
           return spec.rank() > 0 && spec.dims()[0] == Dim("batch");
         });
}

absl::StatusOr<Dataset> InBatches(const Dataset& data, int64_t batch_size) {
  LITHE_RETURN_IF_ERROR(data.status());
  if (batch_size == 0) return data;
  if (IsBatched(data)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the dataset is already of batches, %s, so batch_size would add a "
        "second batch axis; leave it at 0",
        ToString(*data.signature())));
  }
  const Dataset batches = data.RaggedBatch(batch_size);
  LITHE_RETURN_IF_ERROR(batches.status());
  return batches;
}

absl::StatusOr<Function> TraceModel(
    const ModelRef& model, const Dataset& batches, const Roles& roles,
    const std::function<std::vector<Expr>(const Outcome&)>& finish,
    const TraceOptions& options, Location loc) {
  LITHE_ASSIGN_OR_RETURN(const Signature fields, batches.signature());
  LITHE_ASSIGN_OR_RETURN(const std::vector<std::string> inputs,
                         ChooseInputs(fields, roles));
  LITHE_ASSIGN_OR_RETURN(const Signature signature,
                         batches.signature(UsedFields(fields, inputs, roles)));
  const ModelRef::Forward forward = model.ForwardFor(inputs.size());
  if (!forward) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the model cannot be called with the %d input fields (%s); choose them "
        "with {.inputs = {...}}, or pass ModelRef(module, function)",
        inputs.size(), absl::StrJoin(inputs, ", ")));
  }
  if (std::ranges::count(signature, 0, &Spec::rank) > 0) {
    return absl::InvalidArgumentError("a field has no batch axis: " +
                                      BatchAdvice(signature));
  }

  const auto body = [&](std::vector<Expr> arguments) {
    // Many models also run on a lone example, and would quietly do so.
    if (roles.warns && !IsBatched(batches) &&
        !signature[0].dims()[0].is_unknown()) {
      WarnTrace("the data may have no batch axis: " + BatchAdvice(signature),
                loc);
    }
    std::map<std::string, Expr> by_name;
    for (size_t i = 0; i < arguments.size(); ++i) {
      by_name[signature[i].name()] = arguments[i];
    }
    const auto field = [&](const std::string& name) {
      return by_name[name].WithMask(by_name[name + kMaskSuffix]);
    };
    std::vector<Expr> values;
    for (const std::string& name : inputs) values.push_back(field(name));
    return finish(
        {field(roles.label), forward(values), by_name[roles.weights]});
  };
  absl::StatusOr<Function> function = Trace(signature, body, options, loc);
  if (function.ok() || IsBatched(batches)) return function;
  return absl::Status(function.status().code(),
                      std::string(function.status().message()) +
                          "\n  note: " + BatchAdvice(signature));
}

}  // namespace lithe::internal
