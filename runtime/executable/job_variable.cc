#include "runtime/executable/job_variable.h"

#include "lithe/status_macros.h"
#include "runtime/job/votes.h"
#include "runtime/values/variable_state.h"

namespace lithe::core {
namespace {

constexpr char kJobVariableName[] = "lithe/rank";

}  // namespace

Variable MakeJobVariable() {
  return {kJobVariableName, Tensor::Vector<int64_t>({0, 1})};
}

bool IsJobVariable(const Variable& variable) {
  return variable.name() == kJobVariableName && variable.dtype() == kInt64 &&
         variable.rank() == 1 && variable.size() == 2;
}

int FindJobVariable(absl::Span<const VariableUse> variables) {
  for (int i = 0; i < std::ssize(variables); ++i) {
    if (IsJobVariable(variables[i].variable)) return i;
  }
  return -1;
}

absl::Status BroadcastVariables(absl::Span<const VariableUse> variables) {
  std::vector<internal::LockRequest> requests;
  uint64_t layout = 0;
  for (const VariableUse& use : variables) {
    requests.push_back({&internal::VariableState::Of(use.variable), true});
    layout = Digest(layout, static_cast<uint64_t>(use.variable.dtype()));
    for (int64_t dim : use.variable.shape()) layout = Digest(layout, dim);
  }
  const auto in_order = internal::InLockOrder(requests);
  const internal::VariableLocks locks(in_order);
  LITHE_RETURN_IF_ERROR(Vote(Motion::kShare, layout));
  const ForkGuard whole;
  for (const internal::LockRequest& request : requests) {
    Tensor& value = request.variable->value;
    BroadcastBytes(*CurrentCommunicator(), value.mutable_data(),
                   value.byte_size());
  }
  return absl::OkStatus();
}

}  // namespace lithe::core
