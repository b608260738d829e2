// The settings that an optimiser's groups give each variable.

#ifndef LITHE_TRAINING_PARAMETER_GROUPS_H_
#define LITHE_TRAINING_PARAMETER_GROUPS_H_

#include <optional>
#include <vector>

#include "lithe/optimizers.h"

namespace lithe::internal {

// That of the first group which holds `variable` and states it.
std::optional<double> SettingOf(const std::vector<ParameterGroup>& groups,
                                std::optional<double> ParameterGroup::* setting,
                                const Variable& variable);

// Fails the trace over a bad setting, or a name that none of `variables` has.
// The optimiser was made with `first_rate`.
bool RequireGroups(const std::vector<ParameterGroup>& groups, double first_rate,
                   const std::vector<Variable>& variables);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_PARAMETER_GROUPS_H_
