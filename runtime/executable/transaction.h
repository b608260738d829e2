// One call, from its arguments to its results and its commit.

#ifndef LITHE_RUNTIME_EXECUTABLE_TRANSACTION_H_
#define LITHE_RUNTIME_EXECUTABLE_TRANSACTION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "runtime/call/call_state.h"
#include "runtime/executable/binder.h"
#include "runtime/executable/executable.h"
#include "runtime/executable/fork_undo.h"
#include "runtime/values/variable_state.h"

namespace lithe::core {

// All that is known about a function before it is called.
struct Callee {
  struct ResultLeaf {
    DType dtype;
    int result;
  };

  // The signature must be valid.
  explicit Callee(Interface interface);

  Interface interface;
  IndexedSignature signature;
  std::vector<ResultLeaf> result_leaves;
  std::vector<internal::LockRequest> locks;
  std::vector<SteadyVariable> steady_variables;
  int64_t variable_bytes = 0;
  bool assigns = false;
  bool has_array_argument = false;
  bool has_array_result = false;
  // The number of the job variable, or -1 unless the function is distributed.
  int job_variable;
  // Whether a call has given this rank's variables the values of rank 0.
  mutable std::atomic<bool> joined = false;

  // Either machine code or an interpreter.
  Entry* entry = nullptr;
  std::shared_ptr<void> memory;
  std::shared_ptr<const Interpreter> interpreter;
};

// Each thread reuses one, so that a call allocates nothing but its results.
class Transaction {
 public:
  Transaction() : binder_(call_) { call_.transaction = this; }

  // The caller puts each argument here first, with null for a missing one.
  std::vector<const Value*>& arguments() { return arguments_; }

  // `fields` is where the arguments came from, if they were passed by name.
  absl::Status Match(const Callee& callee, const Fields* fields);
  absl::Status Run(const Callee& callee, const Fields* fields,
                   absl::Span<Value> results);

  bool distributed() const { return callee_->job_variable >= 0; }

  // The services of these names. Each may fail.
  void* AllocateResult(int64_t index, int64_t rank, const int64_t* dims);
  void SetArrayResult(int64_t index, void* array);
  void* StageVariable(int64_t index);
  // From here to the end of the call, variables may be half updated.
  void BeginCommit() {
    if (callee_->assigns && !commit_) commit_.emplace();
  }

 private:
  absl::Status BindAndExecute(const Fields* fields, absl::Span<Value> results);
  absl::Status JoinJob();
  absl::Status Misfit(const Fields* fields) const;
  absl::Status CheckTrainableFlags() const;
  absl::Status ChargeArguments();
  absl::Status Execute(absl::Span<Value> results);
  absl::Status Interpret();
  void PrepareInputs();
  Tensor TryAllocate(DType dtype, ShapeView shape);
  absl::StatusOr<Tensor> TryClone(const Tensor& tensor);
  void* AllocateTensor(DType dtype, ShapeView shape, Tensor& tensor);
  absl::Status BuildResults(absl::Span<Value> results);
  void End();

  CallState call_;
  ForkUndo fork_undo_{call_.undo_log};
  Binder binder_;
  const Callee* callee_ = nullptr;
  std::vector<const Value*> arguments_;
  std::vector<void*> variable_data_;
  // What the call reads in place of the job variable.
  Tensor place_in_job_;
  // The variables whose spare buffer holds their next value.
  std::vector<internal::VariableState*> staged_;
  std::optional<ForkGuard> commit_;
  // For each result leaf, its tensor or the elements of its array.
  std::vector<Tensor> tensors_;
  std::vector<std::vector<Tensor>> arrays_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_EXECUTABLE_TRANSACTION_H_
