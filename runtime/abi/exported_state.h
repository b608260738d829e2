// What a ProgramState holds.

#ifndef LITHE_RUNTIME_ABI_EXPORTED_STATE_H_
#define LITHE_RUNTIME_ABI_EXPORTED_STATE_H_

#include <map>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "lithe/library.h"

namespace lithe::internal {

struct ExportedState {
  struct Generator {
    int64_t variable;
    // The name that its seed depends on: the variable's, without any scope
    // that a checkpoint added.
    std::string seed_name;
  };
  using Extra = std::variant<Tensor, std::string>;

  static ExportedState& Of(const ProgramState& state) { return *state.state_; }

  void ListExtras(StateList& state);
  absl::StatusOr<Extra> ReadExtra(const std::string& name) const;

  std::vector<Variable> variables;
  std::vector<Generator> generators;
  // A restore replaces values, under the mutex, but never adds a name.
  std::map<std::string, Extra> extras;
  mutable std::mutex extras_mutex;
};

// "there is no <what> "x"; there are "a", "b"".
absl::Status NoSuch(const char* what, std::string_view name,
                    const std::vector<std::string>& names);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_ABI_EXPORTED_STATE_H_
