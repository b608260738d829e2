// The interpreter's tensor arrays.

#ifndef LITHE_COMPILER_INTERPRETER_ARRAY_H_
#define LITHE_COMPILER_INTERPRETER_ARRAY_H_

#include <optional>
#include <variant>

#include "compiler/interpreter/tensor.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace lithe::interpreter {

class Array;
using Value = std::variant<Tensor, Array>;

// An immutable list of slots. A change costs the logarithm of the index, and
// unwritten slots cost nothing.
class Array {
 public:
  explicit Array(int64_t length = 0) : length_(length) {}

  int64_t length() const { return length_; }
  // Null if the slot is unwritten or past the end.
  const Value* Find(int64_t index) const;
  // Visits the written slots, in no stated order.
  void ForEach(llvm::function_ref<void(int64_t, const Value&)> visit) const;

  Array Write(int64_t index, const Value& value) const;
  Array Erase(int64_t index) const;
  // The slots of both, combined where both are written. It costs what the
  // sparser one holds.
  static Array Merge(
      const Array& lhs, const Array& rhs,
      llvm::function_ref<Value(const Value&, const Value&)> combine);

 private:
  struct Node;
  using Tree = std::shared_ptr<const Node>;

  Array(int64_t length, Tree root) : length_(length), root_(std::move(root)) {}

  int64_t length_;
  Tree root_;
};

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_ARRAY_H_
