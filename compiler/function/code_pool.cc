#include "lithe/code_pool.h"

#include "compiler/function/function_state.h"
#include "compiler/function/kept_code.h"
#include "compiler/jit/code_cache.h"
#include "compiler/tracer/precision.h"
#include "lithe/status_macros.h"
#include "runtime/system/cpu.h"
#include "runtime/system/fork.h"

namespace lithe {
namespace {

// Checks hold their source lines as text.
void EraseMessages(mlir::Operation* op) {
  for (llvm::StringRef name : {"message", "where"}) {
    if (op->getAttrOfType<mlir::StringAttr>(name)) {
      op->setAttr(name, mlir::StringAttr::get(op->getContext()));
    }
  }
}

}  // namespace

namespace internal {

std::string KeptCode::KeyOf(const TracedFunction& traced) {
  return HexDigest({traced.bytecode, core::CpuLevelName(core::HostCpuLevel())});
}

std::optional<JitCode> KeptCode::Find(const std::string& key) {
  const core::BriefLock lock(mutex_);
  const auto found = llvm::find_if(
      entries_, [&](const auto& entry) { return entry.first == key; });
  if (found == entries_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, found);
  return found->second;
}

void KeptCode::Add(const std::string& key, const JitCode& code) {
  const core::BriefLock lock(mutex_);
  ++added_count_;
  entries_.emplace_front(key, code);
  if (std::ssize(entries_) > capacity_) entries_.pop_back();
}

int64_t KeptCode::added_count() const {
  const core::BriefLock lock(mutex_);
  return added_count_;
}

}  // namespace internal

CodePool::CodePool(AnyInt capacity)
    : kept_(std::make_shared<internal::KeptCode>(capacity)) {}

absl::Status CodePool::Compile(const Function& function) const {
  LITHE_RETURN_IF_ERROR(internal::GetTraced(function));
  const auto all = internal::FunctionState::Of(function)->specializations();
  return all.back()->executable(kept_.get()).status();
}

int64_t CodePool::compile_count() const { return kept_->added_count(); }

absl::StatusOr<std::string> Fingerprint(const Function& function) {
  LITHE_ASSIGN_OR_RETURN(const auto traced, internal::GetTraced(function));
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  LITHE_ASSIGN_OR_RETURN(auto module, ParseModule(*traced, *context));
  module->walk(EraseMessages);
  internal::SettlePrecision(*module, Precision::kFloat32);
  std::string text, names;
  llvm::raw_string_ostream stream(text);
  module->print(stream, mlir::OpPrintingFlags().assumeVerified());
  for (const core::VariableUse& use : traced->interface.variables) {
    names += use.variable.name() + '\n';
  }
  return HexDigest({text, names});
}

}  // namespace lithe
