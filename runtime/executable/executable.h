// The one call path, for JIT, interpreted and ahead-of-time code alike.
//
// A function's code sees its arguments and results as leaves:
// - A dense tensor is one leaf.
// - A ragged tensor with k ragged axes is 2k + 1: a carrier and i64 splits for
//   each of those axes, then the flat values. A carrier is an empty bool tensor
//   whose dims are the uniform ones before its axis, then 0; after the first,
//   its leading dim is the total of the previous ragged axis.
// - A tensor array is two: the carrier [element dims..., 0], with 0 for each
//   dim that may differ between elements, then the array.

#ifndef LITHE_RUNTIME_EXECUTABLE_EXECUTABLE_H_
#define LITHE_RUNTIME_EXECUTABLE_EXECUTABLE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "lithe/spec.h"
#include "lithe/value.h"
#include "lithe/variable.h"
#include "runtime/contract/context.h"

namespace lithe::core {

int LeafCount(const Spec& spec);

struct VariableUse {
  Variable variable;
  bool read = true;
  bool assigned = false;
  // The variable's flag at the time of the trace, if the trace depended on it.
  // A call fails while the flag differs.
  std::optional<bool> trainable;
};

// What a caller needs to know about a function's code.
struct Interface {
  // If not empty, starts the message of a call that does not fit.
  std::string name;
  Signature signature;
  // Only the kinds, the dtypes and the places of ragged axes matter to a call.
  std::vector<Spec> results;
  // In the order that the code numbers them, each once.
  std::vector<VariableUse> variables;
};

// Runs a function without machine code. Run may be called on several threads.
class Interpreter {
 public:
  struct Outcome {
    // A Tensor or a TensorArray for each result leaf.
    std::vector<Value> results;
    // Arrives with an empty entry for each variable; set those assigned.
    std::vector<std::optional<Tensor>> assigned;
    // Arrives with the number of the result that each leaf belongs to.
    std::vector<int> result_numbers;
    // Arrives with what the memory limit leaves for the run.
    int64_t memory_budget = 0;
  };

  virtual ~Interpreter() = default;

  // `inputs` has a Tensor or a TensorArray for each argument leaf. Neither they
  // nor `variables` may be written to, but the outcome may share their memory.
  virtual absl::Status Run(absl::Span<const Value> inputs,
                           absl::Span<const Tensor> variables,
                           Outcome& outcome) const = 0;
};

// A cheap handle to immutable code, callable from any number of threads.
class Executable {
 public:
  // `memory` keeps the machine code loaded.
  static absl::StatusOr<Executable> Create(Interface interface, Entry* entry,
                                           std::shared_ptr<void> memory = {});
  static absl::StatusOr<Executable> Create(
      Interface interface, std::shared_ptr<const Interpreter> interpreter);

  const Interface& interface() const;

  // Runs one transaction, and fills `results`, which has an entry for each of
  // the interface's. After an error neither they nor any variable has changed.
  absl::Status Call(absl::Span<const Value> arguments,
                    absl::Span<Value> results) const;
  // Takes each argument from the field of its name, and ignores other fields.
  absl::Status Call(const Fields& arguments, absl::Span<Value> results) const;

  // The error that Call would give because the arguments do not fit, if any.
  absl::Status Match(absl::Span<const Value> arguments) const;

 private:
  struct State;

  explicit Executable(std::shared_ptr<const State> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_EXECUTABLE_EXECUTABLE_H_
