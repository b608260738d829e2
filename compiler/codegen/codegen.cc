// Emits code for one CPU level.
//
// Expects: work scheduled, and buffers planned and released.
// Ensures: each function is an llvm.func with the signature of core::Entry, and
// each distinct kernel is one core::Kernel. Loops are scf ops on vectors.

#include "compiler/codegen/host_emitter.h"
#include "compiler/passes.h"
#include "dialects/kernel/fusable.h"
#include "dialects/lithe/bfloat16.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace lithe::codegen {
namespace {

// Whether an earlier pass should have removed or completed the op.
bool IsUnfinished(mlir::Operation* op) {
  if (auto fused = mlir::dyn_cast<kernel::FusedOp>(op)) {
    return fused.getBuffers().empty() ||
           !(fused.Find<kernel::ProductOp>() || scheduling::ScheduleOf(fused));
  }
  if (ir::ComputesInBFloat16(op)) return true;
  if (mlir::isa<kernel::FusedOp>(op->getParentOp())) return false;
  if (mlir::isa<ir::LitheDialect>(op->getDialect())) {
    return !op->hasTrait<ir::Hosted>() && !mlir::isa<ir::Routine>(op);
  }
  return kernel::IsFusable(op) || op->hasTrait<ir::Lowered>() ||
         mlir::isa<mlir::func::CallOp>(op);
}

class CodegenPass : public NamedPass<CodegenPass, mlir::ModuleOp> {
 public:
  static constexpr char kName[] = "lithe-codegen";
  static constexpr char kSummary[] = "Emits kernels and the code between them";

  explicit CodegenPass(core::CpuLevel level) { level_ = level; }
  CodegenPass(const CodegenPass& other) : NamedPass(other) {}

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<mlir::LLVM::LLVMDialect, mlir::scf::SCFDialect>();
  }

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    ModuleEmitter emitter(module, level_);
    for (auto function : llvm::to_vector(module.getOps<mlir::func::FuncOp>())) {
      mlir::WalkResult walk = function.getBody().walk([](mlir::Operation* op) {
        if (!IsUnfinished(op)) return mlir::WalkResult::advance();
        op->emitOpError("is not ready for code generation");
        return mlir::WalkResult::interrupt();
      });
      if (walk.wasInterrupted()) return signalPassFailure();
      HostEmitter::EmitEntry(emitter, function);
      function.erase();
    }
  }

 private:
  Option<core::CpuLevel> level_{
      *this, "level", llvm::cl::desc("The instruction set"),
      llvm::cl::values(
          clEnumValN(core::CpuLevel::kX86Baseline, "x86-64", "SSE2"),
          clEnumValN(core::CpuLevel::kX86V3, "x86-64-v3", "AVX2"),
          clEnumValN(core::CpuLevel::kX86V4, "x86-64-v4", "AVX-512"),
          clEnumValN(core::CpuLevel::kNeon, "neon", "AArch64"))};
};

}  // namespace
}  // namespace lithe::codegen

std::unique_ptr<mlir::Pass> lithe::CreateCodegenPass(core::CpuLevel level) {
  return std::make_unique<codegen::CodegenPass>(level);
}
