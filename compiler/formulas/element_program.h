// A function of single elements, held in an attribute.
//
// It has no sizes and captures no values, so an op that carries one is moved,
// merged and copied like any other, and no pass looks inside. Its steps are
// elementwise ops, fills, stop_gradient and custom_gradient.

#ifndef LITHE_COMPILER_FORMULAS_ELEMENT_PROGRAM_H_
#define LITHE_COMPILER_FORMULAS_ELEMENT_PROGRAM_H_

#include "compiler/formulas/term.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe::formulas {

// The element type of each input.
llvm::SmallVector<mlir::Type> ProgramInputs(mlir::ArrayAttr program);

// Emits the steps, on `inputs` of one shape, and returns the outputs.
internal::ValueList RunProgram(ir::Emitter& emit, mlir::ArrayAttr program,
                               mlir::ValueRange inputs);

// A program as a function of scalar tensors, outside any module.
class ProgramDraft {
 public:
  explicit ProgramDraft(mlir::Location location);
  // With the inputs and the steps of `program`.
  ProgramDraft(mlir::Location location, mlir::ArrayAttr program);

  ir::Emitter& emit() { return emit_; }
  mlir::func::FuncOp function() { return *function_; }
  mlir::Block& block() { return function_->front(); }
  mlir::Value AddInput(mlir::Type element);

  // Afterwards nothing more is emitted.
  void SetOutputs(mlir::ValueRange values);
  mlir::ValueRange outputs() { return block().back().getOperands(); }
  // Leaves out the steps that no output needs.
  mlir::ArrayAttr Encode();

 private:
  ir::Emitter emit_;
  mlir::OwningOpRef<mlir::func::FuncOp> function_;
};

}  // namespace lithe::formulas

#endif  // LITHE_COMPILER_FORMULAS_ELEMENT_PROGRAM_H_
