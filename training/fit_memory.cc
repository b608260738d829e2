#include "training/fit_memory.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace lithe::internal {

std::vector<VariableStore::Entry> FitMemory::Entries(const nn::Module& module) {
  std::vector<VariableStore::Entry> all = module.store_->entries();
  for (const nn::Module* child : module.children()) {
    std::ranges::move(Entries(*child), std::back_inserter(all));
  }
  return all;
}

std::vector<Variable> FitMemory::CarriedState(const nn::Module& module) {
  std::vector<Variable> state;
  for (const auto& [path, part] : module.Parts()) {
    for (const VariableStore::Entry& entry : part->store_->entries()) {
      if (!entry.is_weight) state.push_back(entry.variable);
    }
    for (const Generator& generator : part->generators_) {
      state.push_back(generator.state());
    }
  }
  return state;
}

std::vector<Variable> FitMemory::AllGuests(const nn::Module& module) {
  std::vector<Variable> all;
  const std::vector<Variable> own = module.variables();
  for (const auto& [path, part] : module.Parts()) {
    std::ranges::copy_if(Of(*part).guests, std::back_inserter(all),
                         [&](const Variable& guest) {
                           return std::ranges::find(own, guest) == own.end();
                         });
  }
  return all;
}

// The note has a line for each name, escaped as in C.
void FitMemory::ListState(StateList& state, const std::string& name) {
  std::string text;
  for (const std::string& input : inputs) text += absl::CEscape(input) + "\n";
  if (inputs.size() == 1) text.clear();
  state.AddNote(name, text, [this](const std::string& saved) {
    *this = {.inputs = saved.empty() ? inputs : std::vector<std::string>()};
    for (const auto line : absl::StrSplit(saved, '\n', absl::SkipEmpty())) {
      absl::CUnescape(line, &inputs.emplace_back());
    }
  });
}

}  // namespace lithe::internal
