#include "compiler/function/specialization.h"

#include <chrono>
#include <cstdlib>

#include "compiler/function/kept_code.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/jit/jit.h"
#include "compiler/pipeline.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"
#include "runtime/system/cpu.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace lithe::internal {
namespace {

// A long compile leaves tens of megabytes free inside malloc's arenas, where
// the call's heap cannot use them. After a short one the search costs too much.
void ReturnFreeMemory([[maybe_unused]] std::chrono::nanoseconds compile_time) {
#ifdef __GLIBC__
  if (compile_time > std::chrono::milliseconds(250)) malloc_trim(0);
#endif
}

absl::StatusOr<Backend> Resolve(Backend backend) {
  if (backend != Backend::kDefault) return backend;
  const char* setting = std::getenv("LITHE_BACKEND");
  const llvm::StringRef name = setting ? setting : "";
  if (name.empty() || name == "jit") return Backend::kJit;
  if (name == "interpreter") return Backend::kInterpreter;
  if (name == "finite-interpreter") return Backend::kFiniteInterpreter;
  return absl::InvalidArgumentError(
      "LITHE_BACKEND must be jit, interpreter or finite-interpreter, but is "
      "\"" +
      name.str() + "\"");
}

}  // namespace

void Specialization::CompileOnce(KeptCode* kept) {
  const std::lock_guard lock(mutex_);
  if (compiled()) return;
  const auto start = std::chrono::steady_clock::now();
  absl::StatusOr<core::Executable> executable = Compile(kept);
  ReturnFreeMemory(std::chrono::steady_clock::now() - start);
  const core::ForkGuard whole;
  executable_ = std::move(executable);
  compiled_.store(true, std::memory_order_release);
}

absl::StatusOr<core::Executable> Specialization::Compile(KeptCode* kept) const {
  LITHE_ASSIGN_OR_RETURN(const Backend backend, Resolve(backend_));
  if (backend != Backend::kJit || !dump_directory_.empty()) kept = nullptr;
  const std::string key = kept ? KeptCode::KeyOf(traced_) : "";
  if (const auto code = kept ? kept->Find(key) : std::nullopt) {
    return core::Executable::Create(traced_.interface, code->entry,
                                    code->memory);
  }
  if (!dump_directory_.empty()) {
    LITHE_RETURN_IF_ERROR(MakeDirectories(dump_directory_));
  }
  std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  LITHE_ASSIGN_OR_RETURN(auto module, ParseModule(traced_, *context));
  const PipelineOptions options = {.level = core::HostCpuLevel(),
                                   .dump_directory = dump_directory_};
  if (backend == Backend::kJit) {
    LITHE_ASSIGN_OR_RETURN(JitCode code, JitCompile(*module, options));
    if (kept) kept->Add(key, code);
    return core::Executable::Create(traced_.interface, code.entry,
                                    std::move(code.memory));
  }
  LITHE_RETURN_IF_ERROR(LowerForInterpreter(*module, options));
  return core::Executable::Create(
      traced_.interface,
      CreateInterpreter(
          std::move(context), std::move(module),
          {.stop_at_non_finite = backend == Backend::kFiniteInterpreter}));
}

}  // namespace lithe::internal
