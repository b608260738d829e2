// Expands gradient requests into ordinary ops.
//
// Expects: variables threaded, ragged scans lowered.
// Ensures: of gradient_ops.td, only `barrier` is left.
//
// Requests are expanded in program order, so each differentiates code that has
// none left in it. That is all that higher derivatives need.

#include "compiler/autodiff/markers.h"
#include "compiler/autodiff/rule.h"
#include "compiler/passes.h"

namespace lithe {
namespace autodiff {
namespace {

using mlir::Operation;
using mlir::Value;

// Lays out all that runs before `op` in its block and in those around it.
void AppendCodeBefore(Operation* op, Pullback& pullback) {
  if (!mlir::isa<mlir::func::FuncOp>(op->getParentOp())) {
    AppendCodeBefore(op->getParentOp(), pullback);
  }
  mlir::Block* block = op->getBlock();
  pullback.scope().Enter(*block);
  for (Operation& earlier :
       llvm::make_range(block->begin(), op->getIterator())) {
    pullback.Append(&earlier);
  }
}

mlir::LogicalResult Expand(ir::GradientOp request, ir::SymbolNamer& namer) {
  if (!request.getVariables().empty()) {
    return request.emitOpError("needs its variables threaded first");
  }
  ir::Emitter emit(request);
  emit.setLoc(GradientLoc(request.getLoc()));
  llvm::SmallVector<Seed> outputs, sources;
  for (auto [output, cotangent] :
       llvm::zip(request.getOutputs(), request.getCotangents())) {
    outputs.push_back({output, cotangent});
  }
  for (Value source : request.getSources()) {
    sources.push_back({source, nullptr});
  }
  Pullback pullback(emit, namer, /*outer=*/nullptr);
  AppendCodeBefore(request, pullback);
  llvm::SmallVector<Value> gradients = pullback.Run(outputs, sources);

  for (auto [gradient, source] : llvm::zip(gradients, request.getSources())) {
    const mlir::Type type = source.getType();
    if (!gradient) gradient = Zeros(emit, type);
    if (mlir::isa<ir::ArrayType>(type)) {
      gradient = ir::ArrayFillOp::create(emit, type, gradient, source);
    } else {
      gradient = emit.Cast(gradient, ir::TypeOf(source).getElement());
    }
  }
  request.replaceAllUsesWith(gradients);
  request.erase();
  return mlir::failure(pullback.failed());
}

struct AutodiffPass : NamedPass<AutodiffPass> {
  static constexpr char kName[] = "lithe-autodiff";
  static constexpr char kSummary[] = "Expands gradient requests";

  void runOnOperation() override {
    std::vector<ir::GradientOp> requests;
    getOperation().walk([&](ir::GradientOp op) { requests.push_back(op); });
    ir::SymbolNamer namer(getOperation());
    for (ir::GradientOp request : requests) {
      if (mlir::failed(Expand(request, namer))) return signalPassFailure();
    }
    RemoveMarkers(getOperation(), namer);
  }
};

}  // namespace
}  // namespace autodiff

void RegisterGradientRules(mlir::DialectRegistry& registry) {
  registry.addExtension(+[](mlir::MLIRContext* context, ir::LitheDialect*) {
#define LITHE_FILE(name, Name) autodiff::Attach##Name##Rules(*context);
#include "gradient_rules.inc"
#undef LITHE_FILE
  });
}

std::unique_ptr<mlir::Pass> CreateAutodiffPass() {
  return std::make_unique<autodiff::AutodiffPass>();
}

}  // namespace lithe
