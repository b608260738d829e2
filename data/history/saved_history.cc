#include <string>

#include "lithe/history.h"
#include "lithe/safetensors.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

// The figures are a safetensors file of their own, with an f64[epochs, 2] for
// each: 1 and its value, or 0 and 0 where an epoch lacks it.
std::string Serialize(const std::vector<Figures>& epochs) {
  Safetensors file;
  for (size_t epoch = 0; epoch < epochs.size(); ++epoch) {
    for (const auto& [name, value] : epochs[epoch]) {
      Tensor& curve = file.tensors[name];
      if (curve.size() == 0) {
        curve = *Tensor::Zeros(kFloat64, {std::ssize(epochs), 2});
      }
      curve.mutable_data<double>()[2 * epoch] = 1;
      curve.mutable_data<double>()[2 * epoch + 1] = value;
    }
  }
  // A name that this refuses is one of a metric, which the save refuses too.
  return SerializeSafetensors(file).value_or("");
}

absl::StatusOr<std::vector<Figures>> Parse(const std::string& bytes) {
  LITHE_ASSIGN_OR_RETURN(const Safetensors file, ParseSafetensors(bytes));
  std::vector<Figures> epochs;
  for (const auto& [name, curve] : file.tensors) {
    const std::vector<double> pairs = curve.ToVector<double>();
    epochs.resize(pairs.size() / 2);
    for (size_t epoch = 0; epoch < epochs.size(); ++epoch) {
      if (pairs[2 * epoch] != 0) epochs[epoch][name] = pairs[2 * epoch + 1];
    }
  }
  return epochs;
}

}  // namespace

void SavedHistory::ListState(StateList& state) {
  using Loaded = absl::StatusOr<StateList::Install>;
  state.AddBytes("history", Serialize(history_.epochs),
                 [this](const std::string& saved) -> Loaded {
                   LITHE_ASSIGN_OR_RETURN(auto epochs, Parse(saved));
                   return [this, epochs] { history_.epochs = epochs; };
                 });
  state.AddCount("steps", history_.steps);
}

}  // namespace lithe
