#include "training/fit_memory.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace lithe::internal {

// The note has a line for each name, escaped as in C.
void FitMemory::ListState(StateList& state, const std::string& name) {
  std::string text;
  for (const std::string& input : inputs) text += absl::CEscape(input) + "\n";
  state.AddNote(name, text, [this](const std::string& saved) {
    *this = {.inputs = saved.empty() ? inputs : std::vector<std::string>()};
    for (const auto line : absl::StrSplit(saved, '\n', absl::SkipEmpty())) {
      absl::CUnescape(line, &inputs.emplace_back());
    }
  });
}

}  // namespace lithe::internal
