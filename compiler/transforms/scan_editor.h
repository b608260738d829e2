// Moves values across the boundary of a scan.

#ifndef LITHE_COMPILER_TRANSFORMS_SCAN_EDITOR_H_
#define LITHE_COMPILER_TRANSFORMS_SCAN_EDITOR_H_

#include "compiler/transforms/regions.h"
#include "dialects/lithe/emitter.h"

namespace lithe {

// The type under which a value of the body is a block: a scalar gains an axis.
ir::TensorType BlockType(mlir::Type type);

// The number of rows that `splits` divide, bound to a fresh symbol.
ir::Size BindTotal(ir::Emitter& emit, mlir::Value splits,
                   ir::SymbolNamer& namer);

// A value's *whole* is what it is on every trip, joined on the first axis.
class ScanEditor {
 public:
  // Where a whole will be once the edits are committed.
  struct Collected {
    mlir::Value sequence;
    size_t output = 0;  // If there is no sequence.
    ir::TensorType type;
  };

  // `outside` tells the symbols that are bound before the scan, and must
  // outlive the editor.
  ScanEditor(ir::ScanOp scan, IsBound outside, ir::SymbolNamer& namer);

  ir::ScanOp scan() const { return scan_; }
  mlir::Block& body() { return scan_.getBody().front(); }
  mlir::Operation* yield() { return &body().back(); }
  size_t states() { return scan_.getInits().size(); }
  mlir::Block::BlockArgListType blocks() {
    return body().getArguments().drop_front(states());
  }

  // Whether a value of the body has a whole, and the whole's type.
  bool HasWhole(mlir::Value value);
  ir::TensorType WholeType(mlir::Value value);

  // Returns the block argument.
  mlir::Value AddSequence(mlir::Value whole, ir::TensorType block);
  // Adds last the state that `step` takes to its next value. It is called with
  // an emitter at the end of the body.
  void AddState(
      mlir::Value init,
      llvm::function_ref<mlir::Value(ir::Emitter&, mlir::Value)> step);
  // Finds the whole among the sequences and outputs, or adds an output.
  Collected Collect(mlir::Value value);

  // After AddState or Collect, makes a scan with the results that they need.
  // `replace` gets the old scan, which it must erase sooner or later, and the
  // values that take the place of its results.
  void Commit(
      llvm::function_ref<void(mlir::Operation*, mlir::ValueRange)> replace);
  mlir::Value Whole(ir::Emitter& emit, const Collected& collected);

  // Erases dead ops of the body, unused sequences, and state that is only
  // passed along. Edits must be committed.
  void Tidy();

 private:
  ir::Size Total(size_t segment);

  ir::ScanOp scan_;
  IsBound outside_;
  ir::SymbolNamer& namer_;
  llvm::SmallVector<mlir::Type> result_types_;
  size_t committed_states_;
  llvm::SmallVector<std::optional<ir::Size>> totals_;  // By segment.
  llvm::DenseMap<mlir::Value, Collected> wholes_;      // By BeforeReshapes().
};

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_SCAN_EDITOR_H_
