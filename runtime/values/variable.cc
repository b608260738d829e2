#include "lithe/variable.h"

#include "lithe/status_macros.h"
#include "runtime/values/errors.h"
#include "runtime/values/format.h"
#include "runtime/values/sink_scope.h"
#include "runtime/values/tensor_access.h"
#include "runtime/values/variable_observer.h"
#include "runtime/values/variable_state.h"

namespace lithe {
namespace {

using core::HostAccess;
using internal::LockRequest;
using internal::VariableState;

std::atomic<int64_t> next_id = 0;
std::atomic<core::VariableObserver*> variable_observer = nullptr;

// An error has failed the trace too, so only an assignment need heed it.
absl::Status Observe(absl::Span<const Variable> variables, HostAccess access,
                     Location loc) {
  core::VariableObserver* observer = variable_observer;
  if (observer == nullptr) return absl::OkStatus();
  for (const Variable& variable : variables) {
    LITHE_RETURN_IF_ERROR(observer(variable, access, loc));
  }
  return absl::OkStatus();
}

std::vector<LockRequest> RequestsFor(absl::Span<const Variable> variables,
                                     bool exclusive) {
  std::vector<LockRequest> requests;
  for (const Variable& variable : variables) {
    requests.push_back({&VariableState::Of(variable), exclusive});
  }
  return internal::InLockOrder(std::move(requests));
}

}  // namespace

std::vector<LockRequest> internal::InLockOrder(
    std::vector<LockRequest> requests) {
  // Of two requests for one variable, the exclusive one comes first and stays.
  std::ranges::sort(requests, {}, [](const LockRequest& request) {
    return std::pair(request.variable->id, !request.exclusive);
  });
  auto repeats = std::ranges::unique(requests, {}, &LockRequest::variable);
  requests.erase(repeats.begin(), repeats.end());
  return requests;
}

void VariableState::RenewLock() {
  static constinit core::LongMutex mutex;
  const std::lock_guard renewing(mutex);
  if (generation == core::ForkGeneration()) return;
  lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  generation = core::ForkGeneration();
}

void core::SetVariableObserver(VariableObserver* observer) {
  variable_observer = observer;
}

Variable::Variable(std::string name, const Tensor& initial_value,
                   VariableOptions options, Location loc)
    : state_(std::make_shared<VariableState>()) {
  state_->name = std::move(name);
  state_->dtype = initial_value.dtype();
  state_->shape.assign(initial_value.shape().begin(),
                       initial_value.shape().end());
  state_->id = next_id++;
  state_->value = initial_value.Clone();
  set_trainable(options.trainable);
  Observe({this, 1}, HostAccess::kCreate, loc).IgnoreError();
}

const std::string& Variable::name() const { return state_->name; }
DType Variable::dtype() const { return state_->dtype; }
ShapeView Variable::shape() const { return state_->shape; }
int64_t Variable::size() const { return internal::Count(shape()); }
int64_t Variable::id() const { return state_->id; }
bool Variable::trainable() const { return state_->trainable; }

bool Variable::row_wise() const { return state_->row_wise; }

void Variable::set_row_wise(bool row_wise) const {
  state_->row_wise = row_wise;
}

void Variable::set_name(std::string name) const {
  state_->name = std::move(name);
}

void Variable::set_trainable(bool trainable) const {
  state_->trainable = trainable && IsFloat(dtype());
}

Tensor Variable::Read(Location loc) const {
  return ReadVariables({this, 1}, loc)[0];
}

absl::Status Variable::Assign(const Tensor& value, Location loc) const {
  return AssignVariables({this, 1}, {&value, 1}, loc);
}

std::vector<Tensor> ReadVariables(absl::Span<const Variable> variables,
                                  Location loc) {
  Observe(variables, HostAccess::kRead, loc).IgnoreError();
  std::vector<Tensor> values;
  if (!core::CheckOutsidePrintSink().ok()) {
    for (const Variable& variable : variables) {
      values.push_back(
          Tensor::Zeros(variable.dtype(), variable.shape()).value_or(Tensor()));
    }
    return values;
  }
  std::vector<LockRequest> requests = RequestsFor(variables, false);
  internal::VariableLocks locks(requests);
  for (const Variable& variable : variables) {
    values.push_back(VariableState::Of(variable).value.Clone());
  }
  return values;
}

absl::Status AssignVariables(absl::Span<const Variable> variables,
                             absl::Span<const Tensor> values, Location loc) {
  LITHE_RETURN_IF_ERROR(Observe(variables, HostAccess::kAssign, loc));
  LITHE_RETURN_IF_ERROR(core::CheckOutsidePrintSink());
  if (variables.size() != values.size()) {
    return internal::Invalid("cannot assign ", values.size(), " values to ",
                             variables.size(), " variables");
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& variable = variables[i];
    if (values[i].dtype() != variable.dtype() ||
        values[i].shape() != variable.shape()) {
      return internal::Invalid(
          "cannot assign ", values[i].TypeString(), " to variable \"",
          variable.name(), "\", which is ",
          internal::FormatType(variable.dtype(), variable.shape()));
    }
  }
  std::vector<LockRequest> requests = RequestsFor(variables, true);
  internal::VariableLocks locks(requests);
  const core::ForkGuard whole;
  for (size_t i = 0; i < variables.size(); ++i) {
    internal::CopyBytes(VariableState::Of(variables[i]).value.mutable_data(),
                        values[i].data(), values[i].byte_size());
  }
  return absl::OkStatus();
}

}  // namespace lithe
