// A type switch over ops that says whether a case matched.

#ifndef LITHE_COMPILER_CODEGEN_CASES_H_
#define LITHE_COMPILER_CODEGEN_CASES_H_

#include "mlir/IR/Operation.h"

namespace lithe::codegen {

class Cases {
 public:
  explicit Cases(mlir::Operation* op) : op_(op) {}

  template <typename Emit>
  Cases& On(Emit emit) {
    using Op = typename llvm::function_traits<Emit>::template arg_t<0>;
    if (auto op = mlir::dyn_cast<Op>(op_)) {
      emit(op);
      matched_ = true;
    }
    return *this;
  }
  bool Matched() const { return matched_; }

 private:
  mlir::Operation* op_;
  bool matched_ = false;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_CASES_H_
