#include "compiler/aot/linking.h"

#include "absl/cleanup/cleanup.h"
#include "compiler/aot/descriptor.h"
#include "lithe/status_macros.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "runtime/files/file.h"

namespace lithe::aot {
namespace {

namespace fs = llvm::sys::fs;

// Runs the command with no shell. `log` takes its messages.
absl::Status RunLinker(const std::vector<std::string>& command,
                       const std::string& log) {
  const auto program = llvm::sys::findProgramByName(command[0]);
  if (!program) {
    return absl::NotFoundError(
        "a shared library needs a C compiler to link it, but there is no \"" +
        command[0] + "\"; install one, or name it with --linker");
  }
  std::string error;
  if (llvm::sys::ExecuteAndWait(
          *program, llvm::to_vector_of<llvm::StringRef>(command), std::nullopt,
          {"", log, log}, 0, 0, &error) == 0) {
    return absl::OkStatus();
  }
  if (error.empty()) error = internal::ReadFile(log).value_or("");
  return absl::FailedPreconditionError(
      command[0] + " could not link the library: " +
      llvm::StringRef(error).split('\n').first.str());
}

}  // namespace

absl::Status WriteArchive(const std::vector<std::string>& objects,
                          const LibraryOptions& options) {
  std::vector<std::string> names;
  for (size_t i = 0; i < objects.size(); ++i) {
    names.push_back(absl::StrCat(options.name, ".", i, ".o"));
  }
  std::vector<llvm::NewArchiveMember> members;
  for (auto [bytes, name] : llvm::zip(objects, names)) {
    members.emplace_back(llvm::MemoryBufferRef(bytes, name));
  }
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                 llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) return absl::InternalError(llvm::toString(archive.takeError()));
  return internal::WriteFileAtomically(
      absl::StrCat(options.folder, "/lib", options.name, ".a"),
      {std::string_view((*archive)->getBuffer())});
}

absl::Status LinkShared(const std::vector<std::string>& objects,
                        const LibraryOptions& options) {
  llvm::SmallString<128> made;
  if (const std::error_code error = fs::createUniqueDirectory("lithe", made)) {
    return absl::UnavailableError("cannot make a temporary folder: " +
                                  error.message());
  }
  const absl::Cleanup remove = [&] { (void)fs::remove_directories(made); };
  const std::string scratch = made.str().str();
  const std::string file = "lib" + options.name + ".so";
  LITHE_RETURN_IF_ERROR(internal::AppendToFile(
      scratch + "/exports",
      "{ global: lithe_*; " + LibrarySymbol(options.name) + "; local: *; };"));
  std::vector<std::string> command = {
      options.linker,
      "-shared",
      "-o",
      scratch + "/" + file,
      "-Xlinker",
      "--version-script=" + scratch + "/exports",
      "-Wl,--gc-sections,--as-needed,-soname," + file};
  for (auto [index, bytes] : llvm::enumerate(objects)) {
    command.push_back(absl::StrCat(scratch, "/", index, ".o"));
    LITHE_RETURN_IF_ERROR(internal::AppendToFile(command.back(), bytes));
  }
  for (const std::string& input : options.link) {
    // With "./", no name can pass for a flag.
    command.push_back(input.starts_with('/') ? input : "./" + input);
  }
  if (!options.runtime.empty()) {
    // Its worker threads outlive any dlclose.
    command.push_back("-Wl,-z,nodelete,--undefined=lithe_create");
    command.push_back(options.runtime);
  }
  command.push_back("-lm");
  LITHE_RETURN_IF_ERROR(RunLinker(command, scratch + "/log"));
  LITHE_ASSIGN_OR_RETURN(const std::string library,
                         internal::ReadFile(scratch + "/" + file));
  return internal::WriteFileAtomically(options.folder + "/" + file, {library});
}

}  // namespace lithe::aot
