#include "compiler/jit/loader.h"

#include <unistd.h>

#include "compiler/codegen/machine_code.h"
#include "lithe/status_macros.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/SymbolSize.h"
#include "runtime/files/file.h"
#include "runtime/system/fork.h"

namespace lithe {
namespace {

absl::Status ToStatus(llvm::Error error) {
  if (!error) return absl::OkStatus();
  return absl::InternalError("could not load compiled code: " +
                             llvm::toString(std::move(error)));
}

absl::Status AddToPerfMap(llvm::orc::LLJIT& jit, const std::string& object) {
  auto file = llvm::object::ObjectFile::createObjectFile({object, "kernels"});
  LITHE_RETURN_IF_ERROR(ToStatus(file.takeError()));
  std::string lines;
  for (auto [symbol, size] : llvm::object::computeSymbolSizes(**file)) {
    if (llvm::cantFail(symbol.getType()) !=
        llvm::object::SymbolRef::ST_Function) {
      continue;
    }
    llvm::StringRef name = llvm::cantFail(symbol.getName());
    auto address = jit.lookup(name);
    LITHE_RETURN_IF_ERROR(ToStatus(address.takeError()));
    absl::StrAppendFormat(&lines, "%x %x %s\n", address->getValue(), size,
                          name.str());
  }
  // The place is perf's choice.
  return internal::AppendToFile(absl::StrFormat("/tmp/perf-%d.map", getpid()),
                                lines);
}

}  // namespace

absl::StatusOr<JitCode> LoadObjects(const std::vector<std::string>& objects,
                                    const std::string& entry) {
  const core::ForkGuard llvm_locks;
  codegen::InitializeTargets();
  auto jit = llvm::orc::LLJITBuilder()
                 .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                 .create();
  LITHE_RETURN_IF_ERROR(ToStatus(jit.takeError()));
  for (const std::string& object : objects) {
    LITHE_RETURN_IF_ERROR(ToStatus(
        (*jit)->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object))));
  }
  auto address = (*jit)->lookup(entry);
  LITHE_RETURN_IF_ERROR(ToStatus(address.takeError()));
  const char* perf = std::getenv("LITHE_PERF_MAP");
  if (perf != nullptr && llvm::StringRef(perf) == "1") {
    for (const std::string& object : objects) {
      LITHE_RETURN_IF_ERROR(AddToPerfMap(**jit, object));
    }
  }
  const auto unload = [](llvm::orc::LLJIT* loaded) {
    const core::ForkGuard unwinder_lock;
    delete loaded;
  };
  return JitCode{address->toPtr<core::Entry>(), {jit->release(), unload}};
}

}  // namespace lithe
