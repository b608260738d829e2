// What the copies of a Function share.

#ifndef LITHE_COMPILER_FUNCTION_FUNCTION_STATE_H_
#define LITHE_COMPILER_FUNCTION_FUNCTION_STATE_H_

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "compiler/function/specialization.h"
#include "runtime/system/fork.h"

namespace lithe::internal {

class FunctionState {
 public:
  // With a declared signature.
  FunctionState(TracedFunction traced, const TraceOptions& options);
  // With none.
  FunctionState(Body body, const TraceOptions& options, Location loc);

  static Function Wrap(std::shared_ptr<FunctionState> state);
  static FunctionState* Of(const Function& f) { return f.state_.get(); }

  const TraceOptions& options() const { return options_; }
  // Exactly one of these is not null.
  Specialization* declared() const { return declared_; }
  const Body* body() const { return body_ ? &*body_ : nullptr; }

  // With no declared signature: the arguments of a call by name in order, and
  // a trace that serves them, made now if need be.
  absl::StatusOr<std::vector<Value>> InOrder(const Fields& fields);
  absl::StatusOr<Specialization*> Specialize(absl::Span<const Value> arguments);

  // Oldest first.
  std::vector<std::shared_ptr<Specialization>> specializations() const;
  std::vector<std::string> retrace_reasons() const;

 private:
  absl::StatusOr<Specialization*> Retrace(absl::Span<const Value> arguments);

  const TraceOptions options_;
  const std::optional<Body> body_;
  const Location location_;
  Specialization* declared_ = nullptr;

  // Never held while the body runs, which may ask about its own function or
  // wait for another language's lock.
  mutable core::LongMutex mutex_;
  // One thread traces at a time, because a body may build a model.
  std::thread::id tracing_thread_;
  // The fork generation of that thread, or 0. In a child, it is gone.
  uint32_t tracing_in_ = 0;
  std::vector<std::shared_ptr<Specialization>> specializations_;
  std::vector<std::string> retrace_reasons_;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_FUNCTION_STATE_H_
