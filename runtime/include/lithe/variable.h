// State that lasts from call to call.

#ifndef LITHE_VARIABLE_H_
#define LITHE_VARIABLE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/location.h"
#include "lithe/tensor.h"

namespace lithe {
namespace internal {
struct VariableState;
}  // namespace internal

struct VariableOptions {
  // Whether optimisers update it. Only float variables can be trainable.
  bool trainable = true;
};

// A named tensor of fixed type and shape, which functions read and assign.
// Copies are handles to the same variable, so even a const one can be assigned.
// It is safe to use from any thread.
class Variable {
 public:
  // Copies `initial_value`.
  Variable(std::string name, const Tensor& initial_value,
           VariableOptions options = {}, Location loc = Location::current());
  // A move is a copy, so a handle is never empty.
  Variable(const Variable&) = default;
  Variable& operator=(const Variable&) = default;

  const std::string& name() const;
  // Not while another thread uses the variable.
  void set_name(std::string name) const;
  DType dtype() const;
  ShapeView shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  // The number of elements.
  int64_t size() const;
  // Unique in the process, and larger for a variable that was made later.
  int64_t id() const;

  // A function whose trace depended on this flag refuses to run while it has
  // the other value.
  bool trainable() const;
  void set_trainable(bool trainable) const;

  // Marks a table whose updates by Adam and AdamW, in steps traced from now on,
  // touch only the rows that are looked up: PyTorch's `sparse=True`.
  bool row_wise() const;
  void set_row_wise(bool row_wise) const;

  // These two act now, on the host. A traced body runs once and not on each
  // call, so there they fail the trace: use the variable as an Expr, and the
  // function Assign.
  //
  // A snapshot, which no later call or assignment changes.
  Tensor Read(Location loc = Location::current()) const;
  // Copies `value`, which must have the variable's type and shape.
  absl::Status Assign(const Tensor& value,
                      Location loc = Location::current()) const;

  // Whether two handles are the same variable.
  bool operator==(const Variable&) const = default;

 private:
  friend internal::VariableState;

  std::shared_ptr<internal::VariableState> state_;
};

// Snapshots of several variables at one moment: a call on another thread is
// seen in all of them or in none.
std::vector<Tensor> ReadVariables(absl::Span<const Variable> variables,
                                  Location loc = Location::current());

// Assigns every variable at one moment or, on an error, none.
absl::Status AssignVariables(absl::Span<const Variable> variables,
                             absl::Span<const Tensor> values,
                             Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_VARIABLE_H_
