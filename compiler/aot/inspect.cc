// Reads back the summary that a library holds, without loading the library.

#include "compiler/aot/descriptor.h"
#include "lithe/status_macros.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"
#include "runtime/files/file.h"
#include "runtime/system/cpu.h"
#include "runtime/values/errors.h"

namespace lithe::aot {
namespace {

namespace object = llvm::object;

std::optional<std::string> FindSummary(llvm::MemoryBufferRef bytes) {
  const auto binary = llvm::expectedToOptional(object::createBinary(bytes));
  if (!binary) return std::nullopt;
  std::optional<std::string> summary;
  if (auto* archive = llvm::dyn_cast<object::Archive>(binary->get())) {
    llvm::Error error = llvm::Error::success();
    for (const object::Archive::Child& child : archive->children(error)) {
      const auto member = llvm::expectedToOptional(child.getMemoryBufferRef());
      if (member && !summary) summary = FindSummary(*member);
    }
    llvm::consumeError(std::move(error));
  } else if (auto* file = llvm::dyn_cast<object::ObjectFile>(binary->get())) {
    for (const object::SectionRef& section : file->sections()) {
      if (llvm::expectedToOptional(section.getName()) != kSummarySection) {
        continue;
      }
      const auto text = llvm::expectedToOptional(section.getContents());
      if (text) summary = text->rtrim('\0').str();
    }
  }
  return summary;
}

absl::StatusOr<std::string> ReadSummary(const std::string& path) {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  std::optional<std::string> summary = FindSummary({bytes, path});
  if (summary) return *std::move(summary);
  return internal::Invalid(path, ": this is not a library that lithe made");
}

}  // namespace

bool IsLibrary(const std::string& path) {
  llvm::file_magic kind = llvm::file_magic::unknown;
  return !llvm::identify_magic(path, kind) &&
         (kind == llvm::file_magic::archive ||
          kind == llvm::file_magic::elf_shared_object);
}

absl::StatusOr<std::string> Inspect(const std::string& path) {
  if (IsLibrary(path)) return ReadSummary(path);
  LITHE_ASSIGN_OR_RETURN(const Program program, ReadProgram(path));
  return absl::StrCat(Summarize(program),
                      "Targets: any, once compiled; this CPU runs ",
                      core::CpuLevelName(core::HostCpuLevel()), "\n");
}

absl::StatusOr<std::string> FindLibrarySymbol(const std::string& path) {
  LITHE_ASSIGN_OR_RETURN(const std::string summary, ReadSummary(path));
  llvm::StringRef symbol = llvm::StringRef(summary).split('\n').first;
  symbol.consume_front(kSymbolLabel);
  return symbol.str();
}

}  // namespace lithe::aot
