#include "compiler/codegen/machine_code.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "compiler/codegen/module_emitter.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "runtime/system/affinity.h"
#include "runtime/system/fork.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;

std::unique_ptr<llvm::TargetMachine> CreateMachine(core::CpuLevel level,
                                                   bool optimise) {
  InitializeTargets();
  constexpr const char* kCpus[] = {"x86-64", "x86-64-v3", "x86-64-v4",
                                   "generic"};
  llvm::Triple triple(level == core::CpuLevel::kNeon
                          ? "aarch64-unknown-linux-gnu"
                          : "x86_64-unknown-linux-gnu");
  std::string error;
  const llvm::Target* target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  llvm::TargetOptions options;
  // A fused multiply-add is always written out, so that bits never depend on
  // what the instruction selector happens to see.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, kCpus[static_cast<int>(level)], "", options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small,
      optimise ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
}

// At each call, the quick register allocator visits every value that the block
// has seen, which is quadratic in a long block.
void SplitLongBlocks(llvm::Function& function) {
  constexpr int kInstructions = 512;
  llvm::SmallVector<llvm::Instruction*> cuts;
  for (llvm::BasicBlock& block : function) {
    int count = 0;
    for (llvm::Instruction& each :
         llvm::make_range(block.getFirstNonPHIIt(), block.end())) {
      if (++count % kInstructions == 0) cuts.push_back(&each);
    }
  }
  // From the end, so that each instruction moves once.
  for (llvm::Instruction* cut : llvm::reverse(cuts)) {
    cut->getParent()->splitBasicBlock(cut);
  }
}

// LLVM 22's instruction selector takes a lane of 0 / 0 to be 0, and so drops
// the select that hides the NaN. A fence costs nothing, and it cannot see past
// one.
void FenceVectorDivisions(llvm::Function& function) {
  for (llvm::Instruction& each : llvm::instructions(function)) {
    if (each.getOpcode() != llvm::Instruction::FDiv ||
        !each.getType()->isVectorTy()) {
      continue;
    }
    llvm::IRBuilder<> builder(each.getNextNode());
    llvm::Value* fence = builder.CreateArithmeticFence(&each, each.getType());
    each.replaceUsesWithIf(
        fence, [&](llvm::Use& use) { return use.getUser() != fence; });
  }
}

std::string Compile(llvm::Module& module, core::CpuLevel level,
                    CodeFormat format, bool optimise) {
  std::unique_ptr<llvm::TargetMachine> machine = CreateMachine(level, optimise);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    if (!optimise) SplitLongBlocks(function);
    FenceVectorDivisions(function);
    // A caller built with UBSan reads the bytes before a function, and in the
    // JIT the first one starts a mapping.
    function.setPrefixData(llvm::Constant::getNullValue(
        llvm::Type::getInt128Ty(module.getContext())));
    function.setDoesNotThrow();
    function.addFnAttr("prefer-vector-width", "512");
    function.addFnAttr("min-legal-vector-width", "512");
  }
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  // Kernels are emitted hoisted, shared and vectorised, so LLVM's own pipelines
  // would find little to do.
  llvm::legacy::PassManager passes;
  // Without this, LLVM takes the target to lack masked loads and indexed
  // addresses, and spells them out lane by lane.
  passes.add(llvm::createTargetTransformInfoWrapperPass(
      machine->getTargetIRAnalysis()));
  if (optimise) {
    passes.add(llvm::createEarlyCSEPass());
    passes.add(llvm::createCFGSimplificationPass());
  }
  if (format != CodeFormat::kLlvmIr) {
    machine->addPassesToEmitFile(passes, stream, nullptr,
                                 format == CodeFormat::kObject
                                     ? llvm::CodeGenFileType::ObjectFile
                                     : llvm::CodeGenFileType::AssemblyFile);
  }
  passes.run(module);
  if (format == CodeFormat::kLlvmIr) module.print(stream, nullptr);
  return code.str().str();
}

// Moves the kernels of `module` to `count` new modules of about equal size,
// and leaves their declarations. Those must not be made hidden here: the JIT
// may load the modules further apart than a relative address reaches.
std::vector<mlir::OwningOpRef<mlir::ModuleOp>> TakeKernels(
    mlir::ModuleOp module, size_t count) {
  llvm::SmallVector<LLVM::LLVMFuncOp> kernels;
  llvm::SmallVector<LLVM::LLVMFuncOp> externals;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (function->hasAttr(kKernelAttribute)) kernels.push_back(function);
    if (function.isExternal()) externals.push_back(function);
  }
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
  std::vector<size_t> sizes(std::min(count, kernels.size()));
  while (modules.size() < sizes.size()) {
    modules.emplace_back(mlir::ModuleOp::create(module.getLoc()));
    for (auto function : externals) modules.back()->push_back(function.clone());
  }
  for (LLVM::LLVMFuncOp kernel : kernels) {
    auto smallest = std::ranges::min_element(sizes);
    kernel.walk([&](mlir::Operation*) { ++*smallest; });
    kernel->removeAttr(kKernelAttribute);
    kernel->remove();
    module.push_back(kernel->cloneWithoutRegions());
    modules[smallest - sizes.begin()]->push_back(kernel);
  }
  return modules;
}

}  // namespace

void InitializeTargets() {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

absl::StatusOr<std::vector<std::string>> EmitMachineCode(mlir::ModuleOp module,
                                                         core::CpuLevel level,
                                                         CodeFormat format,
                                                         int threads) {
  const core::ForkGuard llvm_locks;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> kernels =
      TakeKernels(module, threads == 1 ? 1 : 2 * static_cast<size_t>(threads));
  std::vector<mlir::ModuleOp> sources;
  for (auto& part : kernels) sources.push_back(*part);
  sources.push_back(module);

  std::vector<std::string> code(sources.size());
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::mutex mlir_mutex;  // The MLIR context is for one thread at a time.
  auto work = [&] {
    for (size_t index = next++; index < sources.size(); index = next++) {
      llvm::LLVMContext context;
      std::unique_ptr<llvm::Module> part;
      {
        std::lock_guard lock(mlir_mutex);
        part = mlir::translateModuleToLLVMIR(sources[index], context, "lithe",
                                             /*disableVerification=*/true);
      }
      if (part == nullptr) {
        failed = true;
      } else {
        code[index] = Compile(*part, level, format, sources[index] != module);
      }
    }
  };
  std::vector<std::thread> helpers(
      std::min<size_t>(threads, kernels.size() + 1) - 1);
  for (std::thread& helper : helpers) {
    helper = std::thread(work);
    core::Unpin(helper.native_handle(), threads);
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  if (failed) return absl::InternalError("could not translate to LLVM IR");
  return code;
}

std::string EmitData(llvm::Module& module, core::CpuLevel level) {
  const core::ForkGuard llvm_locks;
  return Compile(module, level, CodeFormat::kObject, /*optimise=*/false);
}

}  // namespace lithe::codegen
