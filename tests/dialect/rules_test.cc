// Every op of the lithe dialect has each of its rules.

#include "compiler/interpreter/rules.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/autodiff/rule.h"
#include "compiler/batching/rule.h"
#include "compiler/pipeline.h"
#include "runtime/routines/optional.h"
#include "runtime/services/find_routine.h"

namespace lithe {
namespace {

using Names = std::vector<std::string>;
using testing::ElementsAre;
using testing::IsEmpty;

bool RuntimeHasRoutine(mlir::RegisteredOperationName name) {
  mlir::Operation* op = mlir::Operation::create(
      mlir::OperationState(mlir::UnknownLoc::get(name.getContext()), name));
  core::routines::LinkLinalg();
  core::routines::LinkSignals();
  const bool found =
      core::HasRoutine(mlir::cast<ir::Routine>(op).RoutineName());
  op->destroy();
  return found;
}

Names MissingRules(mlir::RegisteredOperationName op) {
  Names missing;
  const bool is_routine = op.hasInterface<ir::Routine>();
  const bool ways[] = {op.hasTrait<ir::Fusable>(), is_routine,
                       op.hasTrait<ir::Hosted>(), op.hasTrait<ir::Lowered>(),
                       op.hasTrait<ir::Expanded>()};
  if (llvm::count(ways, true) != 1)
    missing.emplace_back("one way to compile it");
  if (is_routine && !RuntimeHasRoutine(op)) missing.emplace_back("its routine");
  if (op.hasInterface<autodiff::Differentiable>() ==
      op.hasTrait<ir::NoGradient>()) {
    missing.emplace_back("a gradient rule, or else NoGradient");
  }
  if (interpreter::RuleTable::Find(op) == nullptr &&
      !op.hasTrait<ir::Expanded>() &&
      !op.hasTrait<mlir::OpTrait::IsTerminator>()) {
    missing.emplace_back("an interpretation");
  }
  if (batching::RuleTable::Find(op) == nullptr) {
    missing.emplace_back("a batching rule, or else RunAsLoop");
  }
  if (!op.hasInterface<mlir::MemoryEffectOpInterface>() &&
      !op.hasTrait<mlir::OpTrait::HasRecursiveMemoryEffects>()) {
    missing.emplace_back("its effects, or Pure");
  }
  return missing;
}

TEST(Rules, NoOpLacksOne) {
  const auto context = CreateContext();
  const auto ops = context->getRegisteredOperationsByDialect("lithe");
  EXPECT_THAT(ops, testing::Contains(mlir::OperationName(
                       ir::MatmulOp::getOperationName(), context.get())));
  for (mlir::RegisteredOperationName op : ops) {
    EXPECT_THAT(MissingRules(op), IsEmpty()) << op.getStringRef().str();
  }
}

// NOLINTBEGIN(readability-identifier-naming): MLIR's names.
class BareOp : public mlir::Op<BareOp> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BareOp)
  using Op::Op;
  static llvm::StringRef getOperationName() { return "lithe.bare"; }
  static llvm::ArrayRef<llvm::StringRef> getAttributeNames() { return {}; }
};

class UnwrittenOp
    : public mlir::Op<UnwrittenOp, ir::Routine::Trait, ir::NoGradient,
                      mlir::OpTrait::HasRecursiveMemoryEffects> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UnwrittenOp)
  using Op::Op;
  static llvm::StringRef getOperationName() { return "lithe.unwritten"; }
  static llvm::ArrayRef<llvm::StringRef> getAttributeNames() { return {}; }
  llvm::StringRef RoutineName() { return "unwritten"; }
  ir::Shape Parameters() { return {}; }
};
// NOLINTEND(readability-identifier-naming)

template <typename Op>
mlir::RegisteredOperationName Register(mlir::MLIRContext& context) {
  mlir::RegisteredOperationName::insert<Op>(
      *context.getLoadedDialect<ir::LitheDialect>());
  return *mlir::RegisteredOperationName::lookup(Op::getOperationName(),
                                                &context);
}

TEST(Rules, EachMissingOneIsReported) {
  const auto context = CreateContext();
  EXPECT_THAT(
      MissingRules(Register<BareOp>(*context)),
      ElementsAre("one way to compile it",
                  "a gradient rule, or else NoGradient", "an interpretation",
                  "a batching rule, or else RunAsLoop",
                  "its effects, or Pure"));
  EXPECT_THAT(MissingRules(Register<UnwrittenOp>(*context)),
              ElementsAre("its routine", "an interpretation",
                          "a batching rule, or else RunAsLoop"));
}

TEST(Rules, AnOpThatDeclaresNothingIsLeftAlone) {
  const auto context = CreateContext();
  mlir::Operation* op = mlir::Operation::create(mlir::OperationState(
      mlir::UnknownLoc::get(context.get()), Register<BareOp>(*context)));
  EXPECT_FALSE(ir::CanRunAnywhere(op));
  EXPECT_FALSE(ir::KeepsRowsApart(op));
  EXPECT_FALSE(ir::IsLinear(op));
  EXPECT_FALSE(mlir::isMemoryEffectFree(op));
  op->destroy();
}

}  // namespace
}  // namespace lithe
