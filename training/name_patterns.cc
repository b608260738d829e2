#include "training/name_patterns.h"

#include <fnmatch.h>

#include "absl/strings/str_join.h"

namespace lithe::internal {

bool IsNamed(const std::string& name, const std::string& pattern) {
  return name == pattern ||
         fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0 ||
         ((pattern.starts_with("*/") || pattern.starts_with("*.")) &&
          IsNamed(name, pattern.substr(2)));
}

// Names that come from PyTorch have dots for slashes.
bool IsUnder(const std::string& name, const std::string& pattern) {
  return IsNamed(name, pattern + "/*") || IsNamed(name, pattern + ".*");
}

std::string SomeNames(const std::vector<Variable>& variables) {
  constexpr size_t kShown = 4;
  std::vector<std::string> names;
  for (size_t i = 0; i < variables.size() && i < kShown; ++i) {
    names.push_back('"' + variables[i].name() + '"');
  }
  if (variables.size() > kShown) names.emplace_back("...");
  return absl::StrJoin(names, ", ");
}

}  // namespace lithe::internal
