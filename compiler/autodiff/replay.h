// Builds the backward form of a region: a copy of its code, then the copy's own
// backward pass, less whatever that does not need.

#ifndef LITHE_COMPILER_AUTODIFF_REPLAY_H_
#define LITHE_COMPILER_AUTODIFF_REPLAY_H_

#include "compiler/autodiff/pullback.h"
#include "mlir/IR/IRMapping.h"

namespace lithe::autodiff {

// Emits at the end of a new block. Use the methods in the order below.
class Replay : public ir::Emitter {
 public:
  // `region` belongs to the current op of `outer`.
  Replay(Pullback& outer, mlir::Region& region);

  mlir::Block& block() { return block_; }
  mlir::Type Renamed(mlir::Type type);
  // Renames a symbol that the new block's op will bind on entry.
  ir::Size AddSegment(const ir::Size& segment);
  Value AddArgument(mlir::Type type) {
    return block_.addArgument(type, getLoc());
  }

  // Each argument of the region needs a value; a capture may have one.
  void Map(Value original, Value value) { mapping_.map(original, value); }

  // Copies the region's ops, and returns what it yields. The first leaves out
  // prints and checks, which the forward pass has been through.
  llvm::SmallVector<Value> Recompute();
  llvm::SmallVector<Value> CopyWithEffects();
  // The copy of a value that does not come from a check or an op with regions.
  Value CopyOf(Value original) { return mapping_.lookupOrDefault(original); }

  // As Pullback::Run, over the copy.
  llvm::SmallVector<Value> Pull(llvm::ArrayRef<Seed> outputs,
                                llvm::ArrayRef<Seed> sources);

  void Yield(mlir::ValueRange values) { ir::YieldOp::create(*this, values); }
  void EraseDeadOps();

  void MoveInto(mlir::Region& region);
  // Moves the ops to where the outer pass emits, and returns what they yield.
  llvm::SmallVector<Value> Inline();

 private:
  mlir::Operation* CopyOps();

  Pullback& outer_;
  mlir::Block& original_;
  Renamer renamer_;
  mlir::IRMapping mapping_;
  llvm::StringSet<> segments_;
  mlir::Block block_;
};

// A *tape* is an array with one value of a loop's state for each trip.
mlir::Value EmptyTape(ir::Emitter& emit, mlir::Type state);
mlir::Value WriteTape(ir::Emitter& emit, mlir::Value tape, mlir::Value trip,
                      mlir::Value state);
// Binds the symbols of `state` that belong to the loop.
mlir::Value ReadTape(ir::Emitter& emit, mlir::Value tape, mlir::Value trip,
                     mlir::Type state);

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_REPLAY_H_
