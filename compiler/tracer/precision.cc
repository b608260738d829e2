#include "compiler/tracer/precision.h"

#include "compiler/tracer/tracer.h"
#include "llvm/ADT/TypeSwitch.h"

namespace lithe::internal {
namespace {

using mlir::Operation;

constexpr llvm::StringLiteral kOpen = "open_precision";

// An outer product and a depthwise convolution have too few terms to gain, and
// the first may be of positions, which bfloat16 cannot tell apart.
bool MayRound(Operation* op) {
  return llvm::TypeSwitch<Operation*, bool>(op)
             .Case([](ir::MatmulOp it) {
               return ir::ShapeOf(it.getLhs()).back() != 1;
             })
             .Case<ir::ConvOp, ir::ConvGradOp>([](auto it) {
               return it.getGroups() == 1 ||
                      ir::ShapeOf(it.getKernel()).end()[-2] != 1;
             })
             .Case([](ir::AttentionOp) { return true; })
             .Default(false) &&
         ir::TypeOf(op->getResult(0)).getElement().isF32();
}

void Give(Operation* op, Precision precision) {
  if (precision == Precision::kUnspecified) {
    return op->setDiscardableAttr(kOpen, mlir::UnitAttr::get(op->getContext()));
  }
  op->removeDiscardableAttr(kOpen);
  if (precision != Precision::kBFloat16) return;
  llvm::TypeSwitch<Operation*>(op)
      .Case<ir::MatmulOp, ir::ConvOp, ir::ConvGradOp>(
          [](auto it) { it.setRounds(true); })
      .Case([](ir::AttentionOp it) {
        it.setRoundsScores(true);
        it.setRoundsValues(true);
      });
}

}  // namespace

UserProducts::UserProducts(OpContext& op)
    : op_(op),
      block_(op.emit().getInsertionBlock()),
      before_(block_->empty() ? nullptr : &block_->back()) {}

UserProducts::~UserProducts() {
  if (!op_.ok()) return;
  for (Operation& made : llvm::reverse(*block_)) {
    if (&made == before_) break;
    if (MayRound(&made)) Give(&made, op_.tracer().precision());
  }
}

void SettlePrecision(Operation* root, Precision precision) {
  root->walk([&](Operation* op) {
    if (op->getDiscardableAttr(kOpen)) Give(op, precision);
  });
}

}  // namespace lithe::internal
