// Turns the loops and branches of generated code into basic blocks.
//
// Expects: llvm.func bodies of llvm ops, scf.for, scf.if and scf.while.
// Ensures: only the llvm dialect is left.
//
// All other ops are emitted in the llvm dialect already, so this is one quick
// walk, where a dialect conversion would visit every op several times.

#include "compiler/passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using mlir::Block;
using mlir::Operation;
using mlir::Value;

// Moves the ops that follow `op` to a new block, which receives its results.
Block* SplitAfter(Operation* op) {
  Block* rest = op->getBlock()->splitBlock(op->getNextNode());
  for (Value result : op->getResults()) {
    result.replaceAllUsesWith(
        rest->addArgument(result.getType(), op->getLoc()));
  }
  return rest;
}

struct Inlined {
  Block* entry;
  Operation* terminator;
};

Inlined InlineBefore(mlir::Region& region, Block* before) {
  Inlined inlined = {&region.front(), region.back().getTerminator()};
  before->getParent()->getBlocks().splice(before->getIterator(),
                                          region.getBlocks());
  return inlined;
}

void Jump(Operation* replaced, Block* to, mlir::ValueRange values) {
  mlir::OpBuilder builder(replaced);
  LLVM::BrOp::create(builder, replaced->getLoc(), values, to);
  replaced->erase();
}

void Lower(scf::IfOp op) {
  Block* rest = SplitAfter(op);
  auto targets =
      llvm::map_to_vector(op->getRegions(), [&](mlir::Region& region) {
        if (region.empty()) return rest;
        auto [entry, yield] = InlineBefore(region, rest);
        Jump(yield, rest, yield->getOperands());
        return entry;
      });
  mlir::OpBuilder builder(op);
  LLVM::CondBrOp::create(builder, op.getLoc(), op.getCondition(), targets[0],
                         targets[1]);
  op.erase();
}

// The test stands before the loop and at its end, which is the form that LLVM
// would rotate it into.
void Lower(scf::ForOp op) {
  Block* rest = SplitAfter(op);
  auto [body, yield] = InlineBefore(op.getRegion(), rest);
  auto continue_from = [&](mlir::OpBuilder& builder, Value index,
                           mlir::ValueRange carried) {
    llvm::SmallVector<Value> arguments = {index};
    llvm::append_range(arguments, carried);
    Value more =
        LLVM::ICmpOp::create(builder, op.getLoc(), LLVM::ICmpPredicate::slt,
                             index, op.getUpperBound());
    LLVM::CondBrOp::create(builder, op.getLoc(), more, body, arguments, rest,
                           carried);
  };
  mlir::OpBuilder builder(yield);
  continue_from(
      builder,
      LLVM::AddOp::create(builder, op.getLoc(), body->getArgument(0),
                          op.getStep(), LLVM::IntegerOverflowFlags::nsw),
      yield->getOperands());
  yield->erase();
  builder.setInsertionPoint(op);
  continue_from(builder, op.getLowerBound(), op.getInitArgs());
  op.erase();
}

void Lower(scf::WhileOp op) {
  Block* rest = SplitAfter(op);
  auto [test, end_of_test] = InlineBefore(op.getBefore(), rest);
  auto [body, yield] = InlineBefore(op.getAfter(), rest);
  auto condition = mlir::cast<scf::ConditionOp>(end_of_test);
  mlir::OpBuilder builder(condition);
  LLVM::CondBrOp::create(builder, op.getLoc(), condition.getCondition(), body,
                         condition.getArgs(), rest, condition.getArgs());
  condition.erase();
  Jump(yield, test, yield->getOperands());
  Jump(op, test, op.getInits());
}

struct LowerToLlvmPass : NamedPass<LowerToLlvmPass, mlir::ModuleOp> {
  static constexpr char kName[] = "lithe-lower-to-llvm";
  static constexpr char kSummary[] =
      "Turns loops and branches into basic blocks";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    llvm::SmallVector<Operation*> ops;
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](Operation* op) {
      if (mlir::isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op)) ops.push_back(op);
    });
    // Last first, so that no op moves to a new block twice.
    for (Operation* op : llvm::reverse(ops)) {
      llvm::TypeSwitch<Operation*>(op)
          .Case<scf::IfOp, scf::ForOp, scf::WhileOp>(
              [](auto structured) { Lower(structured); });
    }
  }
};

}  // namespace
}  // namespace lithe::codegen

std::unique_ptr<mlir::Pass> lithe::CreateLowerToLlvmPass() {
  return std::make_unique<codegen::LowerToLlvmPass>();
}
