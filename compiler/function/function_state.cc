#include "compiler/function/function_state.h"

#include "absl/cleanup/cleanup.h"
#include "compiler/function/relaxing.h"
#include "lithe/status_macros.h"
#include "runtime/call/call.h"

namespace lithe::internal {
namespace {

// A condition variable could not be used, or destroyed, in the child of a fork.
constexpr std::chrono::milliseconds kPollInterval(1);

}  // namespace

FunctionState::FunctionState(TracedFunction traced, const TraceOptions& options)
    : options_(options),
      specializations_(
          {std::make_shared<Specialization>(std::move(traced), options)}) {
  declared_ = specializations_[0].get();
}

FunctionState::FunctionState(Body body, const TraceOptions& options,
                             Location loc)
    : options_(options), body_(std::move(body)), location_(loc) {}

Function FunctionState::Wrap(std::shared_ptr<FunctionState> state) {
  Function function;
  function.state_ = std::move(state);
  return function;
}

absl::StatusOr<std::vector<Value>> FunctionState::InOrder(
    const Fields& fields) {
  if (options_.argument_names.empty()) {
    return absl::InvalidArgumentError(
        "a call by name needs names: declare a signature, or set "
        "TraceOptions::argument_names");
  }
  std::vector<Value> arguments;
  for (const std::string& name : options_.argument_names) {
    LITHE_ASSIGN_OR_RETURN(arguments.emplace_back(), fields.Get(name));
  }
  return arguments;
}

absl::StatusOr<Specialization*> FunctionState::Specialize(
    absl::Span<const Value> arguments) {
  std::unique_lock lock(mutex_);
  while (true) {
    for (const auto& specialization : specializations_) {
      if (Serves(specialization->traced(), arguments))
        return specialization.get();
    }
    if (tracing_in_ != core::ForkGeneration()) break;
    if (tracing_thread_ == std::this_thread::get_id()) {
      return absl::FailedPreconditionError(
          "a function cannot be called while its own body is being traced");
    }
    LITHE_RETURN_IF_ERROR(core::CheckCancelled());
    lock.unlock();
    std::this_thread::sleep_for(kPollInterval);
    lock.lock();
  }
  tracing_thread_ = std::this_thread::get_id();
  tracing_in_ = core::ForkGeneration();
  lock.unlock();
  const absl::Cleanup end_trace = [&] {
    lock.lock();
    tracing_in_ = 0;
  };
  return Retrace(arguments);
}

// Only the thread that traces adds to `specializations_`, so it may read them
// with no lock.
absl::StatusOr<Specialization*> FunctionState::Retrace(
    absl::Span<const Value> arguments) {
  const std::vector<std::string>& names = options_.argument_names;
  Signature exact;
  for (auto [i, argument] : llvm::enumerate(arguments)) {
    exact.push_back(argument.ToSpec(i < names.size() ? names[i] : ""));
  }
  // The latest trace that differs in dims alone, or else the latest.
  const Signature* earlier = nullptr;
  std::optional<Signature> relaxed;
  for (const auto& specialization : llvm::reverse(specializations_)) {
    const Signature& signature = specialization->traced().interface.signature;
    relaxed = Relax(exact, signature);
    if (relaxed || earlier == nullptr) earlier = &signature;
    if (relaxed) break;
  }
  absl::StatusOr<TracedFunction> traced =
      TraceBody(relaxed.value_or(exact), *body_, options_, location_);
  if (!traced.ok() && relaxed && *relaxed != exact) {
    // The body may need a static size that relaxing took away.
    traced = TraceBody(exact, *body_, options_, location_);
  }
  if (!traced.ok()) return traced.status();
  const std::lock_guard lock(mutex_);
  const core::ForkGuard whole;
  if (earlier) retrace_reasons_.push_back(DescribeChange(*earlier, exact));
  return specializations_
      .emplace_back(
          std::make_shared<Specialization>(*std::move(traced), options_))
      .get();
}

std::vector<std::shared_ptr<Specialization>> FunctionState::specializations()
    const {
  const std::lock_guard lock(mutex_);
  return specializations_;
}

std::vector<std::string> FunctionState::retrace_reasons() const {
  const std::lock_guard lock(mutex_);
  return retrace_reasons_;
}

}  // namespace lithe::internal
