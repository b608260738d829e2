#include "compiler/aot/library.h"

#include "compiler/aot/descriptor.h"
#include "compiler/aot/linking.h"
#include "compiler/codegen/machine_code.h"
#include "compiler/pipeline.h"
#include "dialects/lithe/custom_names.h"
#include "lithe/status_macros.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/files/file.h"
#include "runtime/routines/optional.h"
#include "runtime/system/cpu.h"
#include "runtime/values/errors.h"

namespace lithe::aot {
namespace {

namespace LLVM = mlir::LLVM;
using codegen::CodeFormat;
using internal::Invalid;

// Not the machine's count, which would make the library's bytes depend on it.
constexpr int kThreads = 4;

absl::Status CheckOptions(const LibraryOptions& options) {
  const std::string& name = options.name;
  if (name.empty() || Identifier(name) != name || llvm::isDigit(name[0])) {
    return Invalid(
        "the library's name must be words of ASCII letters and "
        "digits, joined by '_' and starting with a letter, but it is "
        "\"",
        name, "\"");
  }
  if (llvm::StringRef(name).split('_').first.equals_insensitive("lithe")) {
    return Invalid("the library cannot be named \"", name,
                   "\": names that start with lithe are the runtime's");
  }
  if (!options.link.empty() && options.output != Output::kShared) {
    return Invalid(
        "only a shared library is linked with other files; give them to the "
        "link of the program instead");
  }
  if (options.targets.empty()) return Invalid("there is no target");
  for (const core::CpuLevel target : options.targets) {
    if (llvm::count(options.targets, target) > 1) {
      return Invalid("target ", core::CpuLevelName(target), " is given twice");
    }
    if (target == core::CpuLevel::kNeon && options.targets.size() > 1) {
      return Invalid(
          "neon and x86-64 code cannot share a library; compile one "
          "for each");
    }
  }
  return absl::OkStatus();
}

// Keeps the code of each target and library apart in one link, and out of
// sight. Users' functions get their own names.
void PrefixSymbols(mlir::ModuleOp module, const std::string& prefix) {
  llvm::StringMap<std::string> renamed;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    const llvm::StringRef name = function.getName();
    if (function.isExternal()) {
      if (!name.starts_with(ir::kCustomSymbolPrefix)) continue;
      function.setName(renamed[name] =
                           name.substr(ir::kCustomSymbolPrefix.size()).str());
      function.setLinkage(LLVM::Linkage::External);
      continue;
    }
    function.setName(renamed[name] = prefix + name.str());
    if (function.getLinkage() == LLVM::Linkage::External) {
      function.setVisibility_(LLVM::Visibility::Hidden);
    }
  }
  module.walk([&](mlir::Operation* op) {
    if (auto address = mlir::dyn_cast<LLVM::AddressOfOp>(op)) {
      const auto found = renamed.find(address.getGlobalName());
      if (found != renamed.end()) address.setGlobalName(found->second);
    } else if (auto call = mlir::dyn_cast<LLVM::CallOp>(op)) {
      const auto found = renamed.find(call.getCallee().value_or(""));
      if (found != renamed.end()) call.setCallee(found->second);
    }
  });
}

struct TargetCode {
  std::vector<std::string> parts;
  // The symbols of the optional routines that it runs.
  std::vector<std::string> routines;
};

// All functions are lowered as one module, so that they share equal kernels.
absl::StatusOr<TargetCode> CompileTarget(const Program& program,
                                         const std::string& name,
                                         const PipelineOptions& pipeline,
                                         CodeFormat format) {
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  mlir::OwningOpRef module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
  for (auto [index, traced] : llvm::enumerate(program.functions)) {
    LITHE_ASSIGN_OR_RETURN(auto alone, ParseModule(traced, *context));
    auto function = *alone->getOps<mlir::func::FuncOp>().begin();
    function->remove();
    function.setName(EntryName(index));
    module->push_back(function);
  }
  LITHE_RETURN_IF_ERROR(LowerToLlvm(*module, pipeline));
  PrefixSymbols(*module, SymbolPrefix(name, pipeline.level));
  TargetCode code;
  for (auto function : module->getOps<LLVM::LLVMFuncOp>()) {
    if (function.getName().starts_with(core::routines::kOptionalSymbolPrefix)) {
      code.routines.push_back(function.getName().str());
    }
  }
  LITHE_ASSIGN_OR_RETURN(
      code.parts,
      codegen::EmitMachineCode(*module, pipeline.level, format,
                               format == CodeFormat::kObject ? kThreads : 1));
  return code;
}

absl::Status WriteListings(const Program& program,
                           const LibraryOptions& options) {
  const bool assembly = options.output == Output::kAssembly;
  for (const core::CpuLevel target : options.targets) {
    const std::string stem = absl::StrCat(options.folder, "/", options.name,
                                          ".", core::CpuLevelName(target));
    PipelineOptions pipeline = {.level = target};
    if (options.output == Output::kStages) {
      pipeline.dump_directory = stem;
      LITHE_RETURN_IF_ERROR(internal::MakeDirectories(stem));
    }
    LITHE_ASSIGN_OR_RETURN(
        const TargetCode code,
        CompileTarget(program, options.name, pipeline,
                      assembly ? CodeFormat::kAssembly : CodeFormat::kLlvmIr));
    if (options.output == Output::kStages) continue;
    for (auto [index, part] : llvm::enumerate(code.parts)) {
      LITHE_RETURN_IF_ERROR(internal::WriteFileAtomically(
          absl::StrCat(stem, ".", index, assembly ? ".s" : ".ll"), {part}));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteLibrary(Program& program, const LibraryOptions& options) {
  std::vector<std::string> objects;
  std::vector<std::string> routines;
  for (const core::CpuLevel target : options.targets) {
    LITHE_ASSIGN_OR_RETURN(
        const TargetCode code,
        CompileTarget(program, options.name, {.level = target},
                      CodeFormat::kObject));
    llvm::append_range(objects, code.parts);
    routines = code.routines;
  }
  // Whichever is linked with the runtime must ask for them: the library, or
  // else the program that includes its header.
  std::vector<std::string> for_program;
  if (options.output == Output::kShared && options.runtime.empty()) {
    std::swap(routines, for_program);
  }
  objects.insert(objects.begin(), EmitDescriptor(program, options, routines));
  LITHE_RETURN_IF_ERROR(options.output == Output::kShared
                            ? LinkShared(objects, options)
                            : WriteArchive(objects, options));
  const std::string stem = options.folder + "/" + options.name;
  if (!options.embed_weights) {
    LITHE_RETURN_IF_ERROR(
        Checkpoint().Add(program).Save(stem + ".safetensors"));
  }
  return internal::WriteFileAtomically(
      stem + ".h", {EmitHeader(program, options.name, for_program)});
}

}  // namespace

absl::Status CompileLibrary(const std::string& path,
                            const LibraryOptions& options) {
  LITHE_ASSIGN_OR_RETURN(Program program, ReadProgram(path));
  LITHE_RETURN_IF_ERROR(CheckOptions(options));
  LITHE_RETURN_IF_ERROR(internal::MakeDirectories(options.folder));
  if (options.output == Output::kStatic || options.output == Output::kShared) {
    return WriteLibrary(program, options);
  }
  return WriteListings(program, options);
}

}  // namespace lithe::aot
