#include "training/parameter_groups.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "training/inputs.h"
#include "training/name_patterns.h"

namespace lithe {
namespace internal {
namespace {

bool Picks(const std::string& pattern, const Variable& variable) {
  return IsNamed(variable.name(), pattern) || IsUnder(variable.name(), pattern);
}

bool Holds(const ParameterGroup& group, const Variable& variable) {
  return std::ranges::any_of(
             group.names,
             [&](const std::string& name) { return Picks(name, variable); }) ||
         std::ranges::count(group.variables, variable) > 0 ||
         (group.filter && group.filter(variable));
}

}  // namespace

std::optional<double> SettingOf(const std::vector<ParameterGroup>& groups,
                                std::optional<double> ParameterGroup::* setting,
                                const Variable& variable) {
  for (const ParameterGroup& group : groups) {
    if (group.*setting && Holds(group, variable)) return group.*setting;
  }
  return std::nullopt;
}

bool RequireGroups(const std::vector<ParameterGroup>& groups, double first_rate,
                   const std::vector<Variable>& variables) {
  for (const ParameterGroup& group : groups) {
    Require(!group.names.empty() || !group.variables.empty() || group.filter,
            "a group picks no variable: give it `names` or a `filter`. A "
            "model's variables() are empty until it is built or traced");
    RequireNotNegative("learning_rate", group.learning_rate.value_or(0));
    RequireNotNegative("weight_decay", group.weight_decay.value_or(0));
    Require(!group.learning_rate || first_rate > 0,
            "a group's rate stays in proportion to the optimiser's, which is "
            "0. Make the optimiser with a rate above 0");
    for (const std::string& name : group.names) {
      const auto is_picked = [&](const Variable& each) {
        return Picks(name, each);
      };
      if (std::ranges::any_of(variables, is_picked)) continue;
      FailTrace(absl::StrFormat(
          "a group names \"%s\", which is none of the variables (%s) nor a "
          "module of theirs. For a group that may be empty, use `filter`",
          name, SomeNames(variables)));
    }
  }
  return TraceOk();
}

}  // namespace internal

ParameterGroup NoDecayOnBiasesAndNorms() {
  const auto is_bias_or_norm = [](const Variable& variable) {
    const std::string& name = variable.name();
    return variable.rank() < 2 || name.ends_with("bias") ||
           name.ends_with("gamma") || name.ends_with("beta");
  };
  return {.filter = is_bias_or_norm, .weight_decay = 0};
}

}  // namespace lithe
