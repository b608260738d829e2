// Emits a nest of loops, and puts each value in the outermost one it can be in.
//
// LLVM cannot hoist a load past the stores of a loop, nor anything that depends
// on it. A kernel never reads what it has written, so here both move freely.

#ifndef LITHE_COMPILER_CODEGEN_LOOP_BUILDER_H_
#define LITHE_COMPILER_CODEGEN_LOOP_BUILDER_H_

#include <array>
#include <map>

#include "compiler/codegen/builder.h"

namespace lithe::codegen {

using Values = llvm::SmallVector<mlir::Value>;

// The lanes of a vector, or 1.
int LanesOf(mlir::Value value);

class LoopBuilder : public Builder {
 public:
  using Builder::Builder;
  using Key = std::array<const void*, 7>;

  void BeginBody(mlir::Block* entry) { scopes_.push_back({entry, {}}); }

  // Folded, shared and hoisted. A scalar that meets a vector is repeated.
  Value Int(int64_t value) override;
  Value Compute(Arithmetic kind, Value lhs, Value rhs) override;

  // For one lane, these give a scalar.
  mlir::Type TypeWithLanes(mlir::Type element, int lanes);
  Value Constant(mlir::TypedAttr scalar, int lanes);
  Value Repeat(Value value, int lanes);
  Value LaneNumbers(mlir::Type integer, int lanes);
  // Lanes `first` to `first + count` of `lhs` followed by `rhs`.
  Value SomeLanes(Value lhs, Value rhs, int first, int count);

  bool IsInScope(Value value) const;

  // Runs `emit` in the outermost scope that has all `inputs`, skipping nulls.
  Value Hoisted(llvm::ArrayRef<Value> inputs, llvm::function_ref<Value()> emit);
  // Runs `emit` unless a scope that is still open has seen `key`.
  Value Shared(const Key& key, llvm::function_ref<Value()> emit);

  // Each body takes the carried values and returns their next ones.
  Values For(Value begin, Value end, int64_t step, Values carried,
             llvm::function_ref<Values(Value index, Values)> body);
  Values If(Value condition, Values carried,
            llvm::function_ref<Values(Values)> body);
  // Whole vectors of `lanes`, then single elements.
  void ForEachElement(Value begin, Value end, int lanes,
                      llvm::function_ref<void(Value index, int lanes)> body);

 private:
  struct Scope {
    mlir::Block* block;
    std::map<Key, Value> shared;
  };

  size_t DepthOf(Value value) const;
  void EmitScope(mlir::Block* block, llvm::function_ref<Values()> body);
  std::optional<int64_t> ConstantOf(Value value) const;

  llvm::SmallVector<Scope, 6> scopes_;
  llvm::DenseMap<Value, int64_t> constants_;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_LOOP_BUILDER_H_
