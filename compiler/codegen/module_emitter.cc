#include "compiler/codegen/module_emitter.h"

#include "llvm/ADT/StringExtras.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {

std::string KernelSummary(kernel::FusedOp op) {
  constexpr size_t kMaxWords = 4;
  llvm::SetVector<llvm::StringRef> words;
  for (mlir::Operation& member :
       llvm::reverse(op.getBody().front().without_terminator())) {
    if (words.size() >= kMaxWords && !mlir::isa<kernel::ProductOp>(member))
      continue;
    if (auto unary = mlir::dyn_cast<ir::UnaryOp>(member)) {
      words.insert(ir::stringifyUnaryKind(unary.getKind()));
    } else if (auto binary = mlir::dyn_cast<ir::BinaryOp>(member)) {
      words.insert(ir::stringifyBinaryKind(binary.getKind()));
    } else if (auto product = mlir::dyn_cast<kernel::ProductOp>(member)) {
      words.insert(product.getRoutine().value_or("product"));
    } else if (words.empty() || !member.hasTrait<ir::Indexing>()) {
      words.insert(member.getName().stripDialect());
    }
  }
  return llvm::join(llvm::reverse(words), "_");
}

std::string ModuleEmitter::UniqueName(llvm::StringRef stem) {
  return "lithe." + stem.str() + "." + std::to_string(names_++);
}

const EmittedKernel& ModuleEmitter::Kernel(CanonicalKernel& kernel) {
  families_.Generalize(kernel);
  auto [entry, is_new] = kernels_.try_emplace(kernel.key);
  if (is_new) {
    entry->second = EmitKernel(module_, UniqueName(KernelSummary(*kernel.op)),
                               kernel, level_);
    module_.getBody()->back().setAttr(
        kKernelAttribute, mlir::UnitAttr::get(module_.getContext()));
  }
  return entry->second;
}

std::string ModuleEmitter::Constant(llvm::StringRef bytes) {
  const auto value = mlir::StringAttr::get(module_.getContext(), bytes);
  std::string& name = constants_[value];
  if (name.empty()) {
    name = UniqueName("constant");
    auto builder = mlir::OpBuilder::atBlockBegin(module_.getBody());
    mlir::LLVM::GlobalOp::create(
        builder, module_.getLoc(),
        mlir::LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size()),
        /*isConstant=*/true, mlir::LLVM::Linkage::Private, name, value,
        /*alignment=*/8);
  }
  return name;
}

void ModuleEmitter::Declare(llvm::StringRef symbol) {
  if (!declared_.insert(symbol).second) return;
  auto builder = mlir::OpBuilder::atBlockBegin(module_.getBody());
  mlir::LLVM::LLVMFuncOp::create(
      builder, module_.getLoc(), symbol,
      mlir::LLVM::LLVMFunctionType::get(
          mlir::LLVM::LLVMVoidType::get(module_.getContext()), {}),
      mlir::LLVM::Linkage::ExternWeak);
}

}  // namespace lithe::codegen
