// An entry is its objects, each after its size in 8 bytes, then a digest of the
// key and all of that.

#include "compiler/jit/code_cache.h"

#include <cstdlib>

#include "dialects/lithe/bytecode.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Endian.h"
#include "runtime/call/message.h"
#include "runtime/files/file.h"
#include "runtime/system/cpu.h"

namespace lithe {
namespace {

constexpr size_t kDigestLength = 2 * LLVM_BLAKE3_OUT_LEN;

}  // namespace

std::string HexDigest(std::initializer_list<llvm::StringRef> parts) {
  llvm::BLAKE3 hasher;
  for (llvm::StringRef part : parts) hasher.update(part);
  return llvm::toHex(hasher.final(), /*LowerCase=*/true);
}

std::optional<CacheEntry> CacheEntry::For(mlir::ModuleOp module,
                                          core::CpuLevel level) {
  const char* folder = std::getenv("LITHE_CACHE_DIR");
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  // Locations count, because the code holds them for the profiler.
  CacheEntry entry;
  entry.folder_ = folder;
  entry.key_ = HexDigest({kCompilerDigest, LLVM_VERSION_STRING,
                          core::CpuLevelName(level), ir::ToBytecode(module)});
  return entry;
}

std::optional<std::vector<std::string>> CacheEntry::Read() const {
  absl::StatusOr<std::string> file = internal::ReadFile(folder_ + "/" + key_);
  if (!file.ok() || file->size() < kDigestLength) return std::nullopt;
  llvm::StringRef rest = llvm::StringRef(*file).drop_back(kDigestLength);
  if (!file->ends_with(HexDigest({key_, rest}))) return std::nullopt;
  std::vector<std::string> objects;
  while (rest.size() >= sizeof(uint64_t)) {
    uint64_t size = llvm::support::endian::read64le(rest.data());
    objects.emplace_back(rest.substr(sizeof(size), size));
    rest = rest.drop_front(sizeof(size) + objects.back().size());
  }
  return objects;
}

void CacheEntry::Write(const std::vector<std::string>& objects) const {
  std::string bytes;
  for (const std::string& object : objects) {
    char size[sizeof(uint64_t)];
    llvm::support::endian::write64le(size, object.size());
    bytes.append(size, sizeof(size)).append(object);
  }
  absl::Status status = internal::MakeDirectories(folder_);
  if (status.ok()) {
    status = internal::WriteFileAtomically(folder_ + "/" + key_,
                                           {bytes, HexDigest({key_, bytes})});
  }
  if (!status.ok()) {
    core::PrintLine(
        absl::StrCat("warning: LITHE_CACHE_DIR: ", status.message()))
        .IgnoreError();
  }
}

}  // namespace lithe
